"""A reader sees the collection before a change or after it, never between."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scenes import GRASS, ROAD, SKY, SUN, scene, write_pair, write_scenes
from superdb.cli.main import app
from typer.testing import CliRunner

import superdb
from superdb.methods.exemplar import build as exemplar_build
from superdb.outputs.writer import OutputWriter
from superdb.store import builds, saved_parses

PHOTO, TRUTH = scene(50)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("three"), range(3))


@pytest.fixture(scope="module")
def db(new_database, folder):
    with superdb.open(new_database()) as collection:
        collection.ingest(folder, builds="exemplars")
        yield collection


def state(db):
    tables = "classes", "masks", "build_images", "mask_files", "ingest_options"
    return [db.sql(f"SELECT md5(t::text) FROM {table} t ORDER BY 1") for table in tables]


def edit_files(db, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    for seed in range(4):
        write_pair(copy, f"scene{seed}", scene(seed)[0], scene(seed)[1][::-1])
    db.ingest(copy, builds="exemplars")


@pytest.mark.parametrize(
    "change",
    [
        lambda db, *_: db.merge_classes("sky", "grass"),
        lambda db, *_: db.delete_class("sky"),
        lambda db, *_: db.set_split(["scene0", "scene1"], "test"),
        lambda db, *_: db.remove("scene0", "scene1"),
        edit_files,
    ],
)
def test_a_change_that_dies_at_its_last_step_never_showed(
    db, folder, tmp_path, change, monkeypatch
):
    def look_and_die(*_):
        assert state(db) == before
        raise KeyboardInterrupt

    before = state(db)
    monkeypatch.setattr(exemplar_build, "renew", look_and_die)
    with pytest.raises(KeyboardInterrupt):
        change(db, folder, tmp_path)
    assert state(db) == before


def test_a_merge_commits_between_readers(db, monkeypatch):
    before, renewed, renew = db.parse(PHOTO), threading.Event(), exemplar_build.renew
    monkeypatch.setattr(exemplar_build, "renew", lambda *rest: (renew(*rest), renewed.set()))
    with ThreadPoolExecutor() as pool:
        with builds.reading(db._database, "exemplars"):
            merging = pool.submit(db.merge_classes, "road", "grass")
            assert renewed.wait(120)
            during = db.parse(PHOTO)
            assert np.array_equal(during.labels, before.labels) and not merging.done()
        merging.result()
    assert (db.parse(PHOTO).labels == np.where(TRUTH == ROAD, GRASS, TRUTH)).mean() > 0.95
    db.restore_class("road")


def test_a_correction_does_not_wait_for_a_reader(db):
    mask = db.image("scene2").mask
    mask[:2] = SUN
    with builds.reading(db._database, "exemplars"):
        assert db.relabel("scene2", mask) > 1


def test_a_real_parse_is_remembered_as_a_guess(db, tmp_path):
    photo = write_scenes(tmp_path, [50]) / "images/scene50.png"
    with OutputWriter(tmp_path / "out", [photo], "labelme") as writer:
        writer.write(db.parse(photo), photo)
    assert db.ingest(shutil.copytree(tmp_path / "out/labelme", tmp_path / "a/b/c")).left_out == 1


def test_a_class_that_goes_during_a_saved_parse_gives_a_message(db, monkeypatch):
    def merge_then_save(*arguments, save=saved_parses.save, **options):
        db.merge_classes("sun", "sky")
        save(*arguments, **options)

    monkeypatch.setattr(saved_parses, "save", merge_then_save)
    with pytest.raises(superdb.SuperdbError, match="sun was merged into sky meanwhile"):
        db.parse(PHOTO, save=True)


def test_the_commands(unbuilt, folder):
    def run(*arguments):
        result = CliRunner().invoke(app, [*map(str, arguments), "--db", unbuilt.url])
        assert result.exit_code == 0, result.exception
        return result.stdout

    assert "3 new" in run("ingest", folder, "--ignore", "road")
    assert "remembered from an earlier ingest: --ignore road" in run("ingest", folder)
    assert "classes restore sun" in run("classes", "delete", "sun")
    assert "deletion of sun" in run("history", "scene0")
    assert "revision 1 again" in run("revert", "scene0")
    assert "Masks changed: 3" in run("classes", "restore", "sun")  # going back left it deleted
    run("classes", "recolour", "sky", "#010203")
    run("move", "scene1", "--split", "val")
    assert "4 revisions" in run("remove", "scene0")
    assert (unbuilt.colours[SKY], unbuilt.info()["images"]) == ((1, 2, 3), {"train": 1, "val": 1})
