from pathlib import Path

import numpy as np
import pytest
from alembic import config
from alembic.script import ScriptDirectory
from own_tables import listing
from scenes import scene

import superdb
from superdb import SuperdbError
from superdb.methods.superparsing.features import FEATURE_SIZES
from superdb.store import schema
from superdb.store.database import Database
from superdb.workflows import upgrade

ROOT = Path(__file__).parents[2]


def test_the_list_of_own_tables_is_what_the_migrations_make(empty):
    assert list(listing(empty).items()) == list(schema.own_tables().items())
    head = ScriptDirectory.from_config(config.Config(ROOT / "alembic.ini")).get_current_head()
    assert head == schema.HEAD


def test_every_table_and_column_is_explained(empty):
    unexplained = """
        SELECT own, attname FROM unnest(%s::text[]) own
        JOIN pg_attribute ON attrelid = own::regclass
        WHERE attnum > 0 AND NOT attisdropped
          AND (col_description(attrelid, attnum) IS NULL OR obj_description(attrelid) IS NULL)"""
    assert empty.sql(unexplained, [list(schema.own_tables())]) == []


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
    assert not empty.sql("TABLE pending_upgrades")
    assert empty.sql("SELECT 1 FROM pixel_samples") and empty.sql("TABLE image_areas")
    assert empty.info()["images"] == {"train": 2, "test": 1}
    assert set(empty.info()["builds"]) == {"exemplars", "slico30", "hsn"}
    assert np.array_equal(empty.image("scene0").mask, scene(0, 60, 80)[1])
    assert len(empty.sql("SELECT * FROM masks")) == 4
    assert empty.sql("SELECT * FROM parsed_labels WHERE label = 'sky'")
    assert empty.evaluate().pixel_accuracy > 0.9
    assert empty.evaluate("crf", superpixels="slico30").pixel_accuracy > 0.7
    assert empty.evaluate("hsn").pixel_accuracy > 0.5


def test_an_older_database_opens_with_what_its_user_made(new_database, caplog):
    url = new_database()
    with schema.ddl_transaction(Database(url)) as transaction:
        transaction.exec_driver_sql("CREATE EXTENSION vector")
        schema.migrate(transaction, "0001")
        old = transaction.exec_driver_sql(
            "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'"
        ).fetchall()
        for (name,) in old:
            transaction.exec_driver_sql(f"CREATE VIEW over_{name} AS TABLE {name}")
        transaction.exec_driver_sql("CREATE VIEW pending_upgrades AS SELECT 7 AS mine")
        transaction.exec_driver_sql("ALTER TABLE parses ADD unit integer")
    with superdb.open(url) as collection:
        for (name,) in old:
            collection.sql(f"TABLE over_{name}")
        assert collection.sql("TABLE my_pending_upgrades") == [{"mine": 7}]
        assert "my_unit" in collection.sql("TABLE parses").columns
    assert "yours is my_unit" in caplog.text


def test_a_failed_step_of_an_upgrade_is_tried_again_at_the_next_opening(empty, monkeypatch, caplog):
    def offline(*_):
        raise SuperdbError("No network.")

    empty.sql("INSERT INTO pending_upgrades VALUES ('builds')", write=True)
    with monkeypatch.context() as patched:
        patched.setitem(upgrade._STEPS, "builds", offline)
        with superdb.open(empty.url) as collection:
            assert collection.sql("TABLE pending_upgrades") and "No network." in caplog.text
    with superdb.open(empty.url) as collection:
        assert not collection.sql("TABLE pending_upgrades")
