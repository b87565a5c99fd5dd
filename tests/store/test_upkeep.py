"""Indexes and free space, which no autovacuum looks after in a server that runs for seconds."""

import psycopg
import pytest
from scenes import scene, write_scenes

import superdb
from superdb import SuperdbError
from superdb.store import backup, builds, loading
from superdb.workflows.ingest import storing as ingest


def test_removed_images_give_their_space_back(tmp_path, stocked_backup):
    with superdb.open(tmp_path) as collection:
        collection.restore(stocked_backup)
        before = collection.info()["builds"]["exemplars"]["bytes"]
        collection.remove(*(f"scene{number}" for number in range(2, 12)))
    # PostgreSQL may hold its count of dead rows back until the connection ends.
    with superdb.open(tmp_path) as collection:
        collection.remove("scene1")
        assert collection.info()["builds"]["exemplars"]["bytes"] < before * 0.6
        assert len(collection.sql("SELECT 1 FROM pg_indexes WHERE indexdef ~ 'hnsw'")) == 3
        photo, mask = scene(0)
        assert (collection.parse(photo).labels == mask).mean() > 0.9


def test_cleaning_never_waits_for_a_transaction_elsewhere(copy, monkeypatch):
    waits, drop = [], loading._drop_vector_indexes

    def drop_and_note_the_wait(connection, build, wait):
        with connection.transaction():
            connection.execute(wait)
            query = "SELECT setting::int FROM pg_settings WHERE name = 'lock_timeout'"
            waits.append(connection.execute(query).fetchone()[0])
        assert 0 < waits[-1] <= 1000  # milliseconds; 0 is for ever
        drop(connection, build, wait)

    monkeypatch.setattr(loading, "_drop_vector_indexes", drop_and_note_the_wait)
    with psycopg.connect(copy.url, autocommit=True) as other:
        other.execute("DELETE FROM images WHERE id > 3")
        other.execute("SELECT pg_stat_force_next_flush()")
        with other.transaction():
            other.execute("SELECT FROM exemplars, global_descriptors LIMIT 1")
            copy.add(*scene(50), name="new")
    assert waits and copy.info()["builds"]["exemplars"]["images"] == 4


def test_an_open_transaction_elsewhere_is_named_and_not_waited_for(
    copy, stocked_backup, tmp_path, monkeypatch
):
    for module in (loading, backup):
        monkeypatch.setattr(module, "LIMITED_WAIT", "SET LOCAL lock_timeout = '100ms'")
    monkeypatch.setattr(ingest, "_MOST_NEW_AT_ONCE", 8)  # a large ingest drops the indexes
    write_scenes(tmp_path, range(20, 29))
    with psycopg.connect(copy.url) as notebook:
        notebook.execute("SELECT FROM global_descriptors, class_frequency LIMIT 1")
        with pytest.raises(SuperdbError, match="holds a transaction open"):
            copy.ingest(tmp_path)
        with pytest.raises(SuperdbError, match="holds a transaction open"):
            copy.restore(stocked_backup, replace=True)
    assert copy.ingest(tmp_path).unchanged == 9
    assert copy.info()["builds"]["exemplars"]["images"] == 24


def test_copies_of_a_database_share_no_cache(copy, stocked):
    with copy._database.connection() as first, stocked._database.connection() as second:
        ones, others = builds.find(first, "exemplars"), builds.find(second, "exemplars")
    assert (ones.stamp, ones.contents) == (others.stamp, others.contents) and ones != others


def test_no_autovacuum_runs_on_a_table_that_has_a_vector_index(stocked):
    tables = stocked.sql(
        """SELECT t.reloptions FROM pg_index JOIN pg_class t ON t.oid = indrelid
           JOIN pg_class i ON i.oid = indexrelid JOIN pg_am a ON a.oid = i.relam
           WHERE amname = 'hnsw'"""
    )
    assert tables and all(each["reloptions"] == ["autovacuum_enabled=false"] for each in tables)
