"""A collection for tests of the labels alone."""

import pytest

import superdb
from superdb.workflows import build

_SOURCES = (
    "images",
    "parses",
    "classes",
    "class_aliases",
    "retired_classes",
    "guesses",
    "old_guesses",
)


@pytest.fixture(scope="session")
def _reused(new_database):
    with superdb.open(new_database()) as collection:
        yield collection


@pytest.fixture
def unbuilt(_reused, monkeypatch):
    """An empty collection that makes no builds, and so takes milliseconds."""
    monkeypatch.setattr(build, "update", lambda *_: None)
    for table in (*_SOURCES, "ingest_options"):
        _reused.sql(f"DELETE FROM {table}", write=True)
    return _reused
