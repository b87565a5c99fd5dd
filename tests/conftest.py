"""Fixtures over a real PostgreSQL and the real encoder."""

import hashlib
import threading
import uuid
from urllib.parse import urlsplit

import psycopg
import pytest
from cachetools import LRUCache, cached
from scenes import write_scenes

import superdb
from superdb.encoders.dinov2 import Dinov2
from superdb.formats.images import tiff
from superdb.methods.exemplar import magnification, panel
from superdb.methods.exemplar.looks import gauge
from superdb.methods.exemplar.pixels import training
from superdb.segmenter import windows

_SMALL = {
    (magnification, "_FINEST_PATCH"): 14,
    (magnification, "_TURNED_PATCHES"): 8,
    (gauge, "_PATCHES"): 8,
    (panel, "_MAX_COPIES"): 1,
    (training, "_BATCH"): 192,
}
_USUAL = {each: getattr(*each) for each in _SMALL}


def _encoding(encoder, patches, with_last=True):
    return encoder, with_last, patches.shape, hashlib.sha256(patches.tobytes()).digest()


@pytest.fixture(autouse=True)
def _no_ambient_database(monkeypatch):
    monkeypatch.delenv("SUPERDB_DB", raising=False)


@pytest.fixture(scope="session", autouse=True)
def _small_budget():
    """Fewer patches, copies and pixels to a step. `full_budget` is for tests of accuracy."""
    with pytest.MonkeyPatch.context() as patch:
        for (module, name), value in _SMALL.items():
            patch.setattr(module, name, value)
        # The tests draw the same few images again and again.
        remember = cached(LRUCache(2**29, lambda each: each.nbytes), _encoding, threading.Lock())
        patch.setattr(Dinov2, "_encode", remember(Dinov2._encode))
        yield


@pytest.fixture
def full_budget(monkeypatch):
    for (module, name), value in _USUAL.items():
        monkeypatch.setattr(module, name, value)


@pytest.fixture(scope="session")
def server_url(tmp_path_factory):
    """One embedded server, in which each test gets a database as on a user's own server."""
    with superdb.open(tmp_path_factory.mktemp("server")) as host:
        with psycopg.connect(host.url, autocommit=True) as connection:
            connection.execute("ALTER SYSTEM SET fsync = off")
            connection.execute("ALTER SYSTEM SET autovacuum = off")  # of hundreds of used copies
            connection.execute("SELECT pg_reload_conf()")
        yield host.url


@pytest.fixture(scope="session")
def new_database(server_url):
    """Makes a copy of the database at a URL, which must be closed, or else one with no tables."""

    def make(template=None):
        name = f"test_{uuid.uuid4().hex}"
        source = urlsplit(template).path[1:] if template else "template1"
        with psycopg.connect(server_url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {source}")
        return server_url.replace("/postgres?", f"/{name}?")

    return make


@pytest.fixture(scope="session")
def empty_template(new_database):
    with superdb.open(new_database()) as collection:
        return collection.url


@pytest.fixture
def empty(new_database, empty_template):
    with superdb.open(new_database(empty_template)) as collection:
        yield collection


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """12 training and 3 test images of sky, grass, road and sun."""
    folder = tmp_path_factory.mktemp("scenes")
    write_scenes(folder / "train", range(12))
    write_scenes(folder / "test", range(100, 103))
    return folder


@pytest.fixture(scope="session")
def stocked_template(new_database, scenes):
    with superdb.open(new_database()) as collection:
        collection.ingest(scenes / "train")
        collection.ingest(scenes / "test", split="test")
        return collection.url


@pytest.fixture(scope="session")
def stocked(new_database, stocked_template):
    """Shared by many tests, so they must not change it. `copy` is for those that do."""
    with superdb.open(new_database(stocked_template)) as collection:
        yield collection


@pytest.fixture(scope="session")
def stocked_backup(stocked, tmp_path_factory):
    path = tmp_path_factory.mktemp("backup") / "scenes.superdb"
    stocked.backup(path)
    return path


@pytest.fixture
def copy(new_database, stocked_template):
    with superdb.open(new_database(stocked_template)) as collection:
        yield collection


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(tiff, "_LARGE", 100**2)
    monkeypatch.setattr(windows, "_CORE", 96)
    monkeypatch.setattr(windows, "_LEAST_PATCHES", 0)
