import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scenes import scene

import superdb
from superdb import SuperdbError
from superdb.store.schema import own_tables

RELEASED = Path(__file__).parents[1] / "data" / "format-0001.superdb"


def test_every_row_comes_back_and_the_collection_grows_on(stocked, empty, tmp_path):
    stocked.backup(tmp_path / "now.superdb")
    copy = empty
    copy.restore(tmp_path / "now.superdb")
    for table in own_tables():
        digest = f"SELECT count(*), sum(hashtext(t::text)) FROM {table} t"
        assert copy.sql(digest) == stocked.sql(digest), table
    photo = scene(50)[0]
    assert np.array_equal(copy.parse(photo, "crf").labels, stocked.parse(photo, "crf").labels)
    copy.add(*scene(50), name="new")
    assert copy.info()["builds"]["exemplars"]["images"] == 16


def test_nothing_is_overwritten_unasked(copy, stocked_backup):
    copy.remove("scene0")
    with pytest.raises(SuperdbError, match="--replace"):
        copy.restore(stocked_backup)
    with pytest.raises(SuperdbError, match="--overwrite"):
        copy.backup(stocked_backup)
    assert copy.info()["images"]["train"] == 11
    copy.restore(stocked_backup, replace=True)
    assert copy.info()["images"]["train"] == 12


def rewritten(backup, member, change):
    """The backup with one member changed, in a zip that is itself whole."""
    with zipfile.ZipFile(backup) as old, zipfile.ZipFile(data := io.BytesIO(), "w") as new:
        for name in old.namelist():
            content = change(old.read(name)) if name == member else old.read(name)
            if content is not None:
                new.writestr(name, content)
    return data.getvalue()


def test_a_damaged_backup_replaces_nothing(copy, tmp_path):
    whole = RELEASED.read_bytes()
    directory = whole.index(b"PK\x01\x02", len(whole) - 4000)
    manifest = "superdb-backup.json"
    damaged = [b"", whole[:5000], whole[5000:]]
    for at in (len(whole) // 2, 60, directory + 10, directory + 42, len(whole) - 4):
        damaged.append(whole[:at] + bytes([whole[at] ^ 0x7F]) + whole[at + 1 :])
    for member, change in [
        (manifest, lambda _: b"[]"),
        (manifest, lambda text: text[:-9]),
        (manifest, lambda text: text.replace(b'"0001"', b"1")),
        (manifest, lambda text: text.replace(b'"sha256"', b'"absent"')),
        ("masks", lambda _: None),
        ("masks", lambda rows: rows[:-40]),
        ("images", lambda rows: rows[:19] + rows[-2:]),
    ]:
        damaged.append(rewritten(RELEASED, member, change))
    for data in damaged:
        (tmp_path / "bad").write_bytes(data)
        with pytest.raises(SuperdbError, match="bad is not a whole superdb backup"):
            copy.restore(tmp_path / "bad", replace=True)
    assert copy.evaluate().pixel_accuracy > 0.95


def test_nothing_of_superdbs_is_taken_for_the_users(stocked_backup):
    with zipfile.ZipFile(stocked_backup) as archive:
        scripts = [archive.read(name) for name in archive.namelist() if name.startswith("user/")]
    assert not scripts


USERS_OWN = r"""
CREATE EXTENSION pg_trgm;
CREATE SCHEMA "Lab notes";
CREATE TYPE stain AS ENUM ('none', 'dapi');
CREATE TABLE sites (id serial PRIMARY KEY, name text, stains stain[], place vector(2));
INSERT INTO sites VALUES (DEFAULT, E'50% é\n\\.\n', '{dapi}', '[1,2]');
CREATE INDEX ON sites USING gin (name gin_trgm_ops);
ALTER TABLE images ADD site int REFERENCES sites DEFAULT 1,
    ADD "Stain" stain NOT NULL DEFAULT 'dapi',
    ADD code serial UNIQUE, ADD area int GENERATED ALWAYS AS (width * height) STORED,
    ADD CHECK (width > 1);
COMMENT ON COLUMN images.site IS 'Where it''s from';
CREATE INDEX by_site ON images (site);
CREATE INDEX by_class ON exemplars (image_id, build_id);
CREATE TABLE "Lab notes".notes (code int REFERENCES images (code) ON DELETE CASCADE, note text);
INSERT INTO "Lab notes".notes SELECT code, name FROM images;
CREATE FUNCTION take_note() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN INSERT INTO "Lab notes".notes VALUES (NEW.code, 'new'); RETURN NULL; END $$;
CREATE TRIGGER noted AFTER INSERT ON images FOR EACH ROW EXECUTE FUNCTION take_note();
CREATE VIEW sky_by_site AS SELECT s.name, "Stain", sum(area) AS area, sum(pixels) AS pixels
    FROM image_labels JOIN images i ON i.id = image_id JOIN sites s ON s.id = site
    WHERE label = 'sky' GROUP BY 1, 2;
CREATE MATERIALIZED VIEW remembered AS SELECT * FROM sky_by_site;
"""


def test_what_users_made_comes_back(copy, new_database, tmp_path):
    def everything(collection):
        queries = [
            "TABLE sites",
            'SELECT * FROM "Lab notes".notes ORDER BY 1',
            "TABLE sky_by_site",
            "TABLE remembered",
            "SELECT last_value FROM sites_id_seq",
            """SELECT attname, attnotnull, col_description(attrelid, attnum) FROM pg_attribute
               WHERE attrelid = 'images'::regclass ORDER BY 1""",
            "SELECT indexdef FROM pg_indexes WHERE tablename IN ('sites', 'exemplars') ORDER BY 1",
            """SELECT pg_get_constraintdef(oid) FROM pg_constraint
               WHERE conrelid = 'images'::regclass ORDER BY 1""",
        ]
        return [collection.sql(query) for query in queries]

    copy.sql(USERS_OWN, write=True)
    expected = everything(copy)
    assert all(expected)
    copy.backup(tmp_path / "backup")
    with superdb.open(new_database()) as other:
        other.sql("CREATE TABLE unrelated AS SELECT 7 AS mine", write=True)
        other.restore(tmp_path / "backup")
        assert everything(other) == expected
        other.add(*scene(50), name="new")
        assert other.sql("""SELECT code FROM "Lab notes".notes WHERE note = 'new'""") == [
            {"code": 16}
        ]
        other.sql("CREATE VIEW later AS TABLE sky_by_site", write=True)
        with pytest.raises(SuperdbError, match="later depends on"):
            other.restore(tmp_path / "backup", replace=True)
        other.sql("DROP VIEW later", write=True)
        other.restore(tmp_path / "backup", replace=True)
        assert everything(other) == expected
        assert other.sql("TABLE unrelated") == [{"mine": 7}]


@pytest.mark.parametrize("other", ["SELECT 1", "CREATE TABLE mine (file oid)"])
def test_large_objects_are_replaced_and_no_script_commits_half_of_a_restore(empty, tmp_path, other):
    empty.sql(other, write=True)
    empty.sql("SELECT lo_from_bytea(4242, 'mine')", write=True)
    empty.backup(backup := tmp_path / "a.superdb")
    empty.sql("SELECT lo_put(4242, 0, 'ours')", write=True)
    empty.add_class("newer")

    committing = rewritten(backup, "user/relations.sql", lambda script: script + b"COMMIT;")
    (tmp_path / "b.superdb").write_bytes(committing)
    with pytest.raises(SuperdbError, match="a script in it commits"):
        empty.restore(tmp_path / "b.superdb", replace=True)
    assert list(empty.classes.values()) == ["newer"]

    empty.restore(backup, replace=True)
    assert (
        empty.sql("SELECT lo_get(4242)", write=True) == [{"lo_get": b"mine"}] and not empty.classes
    )
