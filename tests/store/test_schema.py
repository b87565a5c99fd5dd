from pathlib import Path

import numpy as np
import pytest
from alembic import command, config
from alembic.script import ScriptDirectory
from scenes import scene

import superdb
from superdb import SuperdbError
from superdb.methods.superparsing.features import FEATURE_SIZES
from superdb.store import schema
from superdb.store.database import Database
from superdb.store.models import Base

ROOT = Path(__file__).parents[2]


def test_models_and_migrations_agree(stocked):
    with schema.ddl_transaction(Database(stocked.url)) as transaction:
        settings = config.Config(ROOT / "alembic.ini", attributes={"connection": transaction})
        command.check(settings)
    assert ScriptDirectory.from_config(settings).get_current_head() == schema.HEAD


def test_every_table_and_column_is_explained():
    for table in Base.metadata.tables.values():
        assert table.comment and all(column.comment for column in table.columns), table.name


def test_the_features_table_is_the_codes(stocked):
    rows = stocked.sql("SELECT name, dimensions FROM features ORDER BY id")
    assert [tuple(row.values()) for row in rows] == list(FEATURE_SIZES.items())


def test_a_newer_database_is_refused(empty):
    empty.sql("UPDATE superdb_version SET version_num = '9999'", write=True)
    with pytest.raises(SuperdbError, match="Upgrade superdb"):
        superdb.open(empty.url)


@pytest.mark.parametrize("backup", sorted((ROOT / "tests" / "data").glob("*.superdb")), ids=str)
def test_a_released_database_restores_whole_and_parses(empty, backup):
    """These files are never made again: every later release must open them."""
    empty.restore(backup)
    assert empty.info()["images"] == {"train": 2, "test": 1}
    assert set(empty.info()["builds"]) == {"exemplars", "slico30", "hsn"}
    assert np.array_equal(empty.image("scene0").mask, scene(0, 60, 80)[1])
    assert len(empty.sql("SELECT * FROM masks")) == 4
    assert empty.sql("SELECT * FROM parsed_labels WHERE label = 'sky'")
    assert empty.evaluate().pixel_accuracy > 0.9
    assert empty.evaluate("crf", superpixels="slico30").pixel_accuracy > 0.7
    assert empty.evaluate("hsn").pixel_accuracy > 0.5
