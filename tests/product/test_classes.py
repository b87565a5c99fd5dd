"""Classes: what their names mean, and merges and deletions that can be undone."""

import json
import unicodedata

import numpy as np
import pytest
from scenes import CLASSES, GRASS, ROAD, SKY, SUN, scene, write_pair, write_scenes

from superdb import UNLABELLED, SuperdbError
from superdb.core.annotation import Annotation
from superdb.outputs.pre_annotations import labelme_document

IMAGE, MASK = scene(0)


@pytest.fixture
def folder(tmp_path):
    return write_scenes(tmp_path / "data", range(2))


@pytest.fixture
def db(unbuilt, folder):
    unbuilt.ingest(folder)
    return unbuilt


def test_names_that_differ_in_case_form_or_space_are_one_class(db, tmp_path):
    class_id = db.add_class("Café au lait")
    variants = [
        "CAFÉ AU LAIT",
        unicodedata.normalize("NFD", "café au lait"),
        " café\xa0au\u3000lait",
    ]
    assert {db.add_class(name) for name in variants} == {class_id}
    other = write_pair(tmp_path / "other", "o", *scene(5), ["Sky", "GRASS", "road", variants[1]])
    assert "Sky as sky" in str(db.ingest(other))
    assert list(db.classes.values()) == [*CLASSES, "Café au lait"]
    assert db.rename_class("SKY", "Sky") == "Renamed sky to Sky."
    with pytest.raises(SuperdbError, match="a class already"):
        db.rename_class("road", "Grass")


def test_bare_numbers_take_no_names_unless_told(db, tmp_path):
    bare = write_pair(tmp_path / "bare", "b", *scene(5), classes=None)
    with pytest.raises(SuperdbError, match=r"0 is sky.*--class-ids.*--classes FILE"):
        db.ingest(bare)
    assert db.find(scene(5)[0]) is None
    db.ingest(bare, class_ids=True)
    db.ingest(write_pair(bare, "c", *scene(6), classes=None))
    assert np.array_equal(db.image("c").mask, scene(6)[1])


def test_bare_numbers_find_the_classes_that_were_made_for_them(unbuilt, tmp_path):
    unbuilt.ingest(write_pair(tmp_path / "a", "a", IMAGE, MASK, classes=None))
    unbuilt.rename_class("class_2", "road")
    report = unbuilt.ingest(write_pair(tmp_path / "b", "b", *scene(1), classes=None))
    assert "value 2 as road" in str(report)


def test_a_merged_class_that_is_made_again_is_a_class_again(db, folder, caplog):
    db.merge_classes("sun", "sky")
    assert db.add_class("sun") == SUN and "had been merged into sky" in caplog.text
    assert db.ingest(folder).updated == 0 and SUN not in db.image("scene0").mask
    db.restore_class("sun")
    assert np.array_equal(db.image("scene0").mask, MASK)


def test_a_renamed_classes_name_makes_a_new_class_and_old_files_keep_theirs(db, folder, caplog):
    db.rename_class("sky", "heaven")
    new = db.add_class("sky")
    assert new != SKY and "another class than heaven" in caplog.text
    assert db.ingest(write_scenes(folder, [2])).updated == 0
    assert (db.image("scene0").mask[0, 0], db.image("scene2").mask[0, 0]) == (SKY, new)


@pytest.mark.parametrize("successor", [SKY, UNLABELLED])
def test_a_merge_or_deletion_holds_for_later_files_and_can_be_undone(db, folder, successor):
    db.merge_classes("sun", "sky") if successor == SKY else db.delete_class("sun")
    db.ingest(write_scenes(folder, [2]))
    for seed in (0, 2):
        mask = scene(seed)[1].astype(int)
        assert np.array_equal(db.image(f"scene{seed}").mask, np.where(mask == SUN, successor, mask))
    assert "sun" not in db.classes.values() and db.add_class("moon") != SUN
    since = np.s_[: np.nonzero(MASK == SUN)[0].min() + 3]
    corrected, expected = db.image("scene0").mask, MASK.copy()
    corrected[since] = expected[since] = ROAD
    db.relabel("scene0", corrected)
    assert db.restore_class("sun") == "Restored sun. Masks changed: 3."
    assert np.array_equal(db.image("scene0").mask, expected)
    assert np.array_equal(db.image("scene2").mask, scene(2)[1])


def test_going_back_in_one_mask_undoes_no_merge(db):
    mask = scene(0)[1]
    db.relabel("scene0", np.roll(mask, 1, axis=0))
    db.merge_classes("sun", "sky")
    assert "stays merged into sky" in db.revert("scene0", 1)
    assert "sun" not in db.classes.values()
    assert np.array_equal(db.image("scene0").mask, np.where(mask == SUN, SKY, mask))
    db.restore_class("sun")
    assert np.array_equal(db.image("scene0").mask, mask)


def test_a_deleted_class_can_be_restored_after_its_name_is_used_again(db):
    db.delete_class("sun")
    db.add_class("sun")
    assert db.catalogue().overview()["retired"] == ["sun"]
    db.restore_class("sun")
    assert db.catalogue().overview()["retired"] == []

    db.delete_class("sun")
    db.rename_class("road", "sun")
    db.rename_class("sun", "street")
    db.restore_class("sun")
    assert np.array_equal(db.image("scene0").mask, scene(0)[1])


def test_unsaved_labels_follow_a_merge_and_a_deletion_is_explained(db):
    mask = MASK.copy()
    mask[-1] = SUN
    db.merge_classes("sun", "road")
    db.relabel("scene0", mask, base=1)
    assert (db.image("scene0").mask[-1] == ROAD).all()
    mask[0] = GRASS
    db.delete_class("grass")
    with pytest.raises(SuperdbError, match="grass was deleted meanwhile"):
        db.relabel("scene0", mask, base=1)
    with pytest.raises(SuperdbError, match="sun was merged into road"):
        db.rename_class("sun", "star")


@pytest.mark.parametrize(
    "call",
    [
        lambda db, _: db.add_class("a\0b"),
        lambda db, _: db.rename_class("sky", "a\0b"),
        lambda db, _: db.delete_class("a\0b"),
        lambda db, _: db.restore_class("a\0b"),
        lambda db, _: db.add(scene(5)[0], MASK, "a\0b"),
        lambda db, _: db.history("a\0b"),
        lambda db, _: db.remove("a\0b"),
        lambda db, _: db.set_split("scene0", "a\0b"),
        lambda db, folder: db.ingest(folder, ignore="a\0b"),
    ],
)
def test_a_nul_in_a_name_gives_a_message(db, folder, call):
    with pytest.raises(SuperdbError):
        call(db, folder)
    assert list(db.classes.values()) == CLASSES


def test_a_nul_in_a_files_class_name_is_dropped(db, folder):
    document = labelme_document(Annotation(MASK, dict(enumerate(["a\0b", *"xyz"]))), "scene0.png")
    (folder / "images/scene0.json").write_text(json.dumps(document))
    db.ingest(folder / "images")
    assert "ab" in db.classes.values()


def test_a_class_takes_a_colour(db):
    db.recolour_class("sky", "#0000FF")
    db.recolour_class("sun", (255, 255, 0))
    assert (db.colours[SKY], db.colours[SUN]) == ((0, 0, 255), (255, 255, 0))
    for bad in ("blue", "red", (1, 2), (0, 0, 256)):
        with pytest.raises(SuperdbError, match="not a colour"):
            db.recolour_class("sky", bad)
