"""No person's work is undone: options, corrections, stale saves, history and removal."""

import shutil

import numpy as np
import pytest
from scenes import GRASS, ROAD, SKY, SUN, scene, write_pair, write_scenes

from superdb import UNLABELLED, ConflictError, SuperdbError
from superdb.store import upgrades

IMAGE, MASK = scene(0)
TOP_LEFT, BOTTOM_RIGHT = np.s_[:8, :8], np.s_[-8:, -8:]


def painted(mask, *strokes):
    mask = mask.copy()
    for where, class_id in strokes:
        mask[where] = class_id
    return mask


def counts(report):
    return report.added, report.updated, report.unchanged


def shows(db, mask, name="scene0"):
    return np.array_equal(db.image(name).mask, mask)


@pytest.fixture
def folder(tmp_path):
    return write_scenes(tmp_path / "data", range(2))


@pytest.fixture
def db(unbuilt, folder):
    unbuilt.ingest(folder)
    return unbuilt


def test_options_are_remembered_said_and_can_be_changed(unbuilt, folder):
    unbuilt.ingest(folder, ignore="sky", split="test")
    report = unbuilt.ingest(write_scenes(folder, [2]))
    assert counts(report) == (1, 0, 2)
    assert "--split test" in str(report) and "--ignore sky" in str(report)
    assert unbuilt.image("scene2").split == "test"
    assert (unbuilt.image("scene2").mask[0] == UNLABELLED).all()

    assert counts(unbuilt.ingest(folder, ignore="road")) == (0, 3, 0)
    assert shows(unbuilt, np.where(MASK == ROAD, UNLABELLED, MASK.astype(int)))
    assert "--split test" in str(unbuilt.ingest(folder))

    unbuilt.ingest(folder, forget_options=True)
    assert shows(unbuilt, MASK) and not unbuilt.ingest(folder).notes


def test_stored_images_keep_their_options_when_the_folder_moves(unbuilt, folder):
    unbuilt.ingest(folder, ignore="sky", split="test")
    report = unbuilt.ingest(folder.rename(folder.with_name("moved")))
    assert counts(report) == (0, 0, 2) and "keep the --ignore" in str(report)
    assert "sky" not in unbuilt.classes.values()


def test_options_for_other_masks_of_a_folder_are_not_used(unbuilt, tmp_path):
    for name, split in (("a", "test"), ("b", None)):
        part = write_scenes(tmp_path / name, [ord(name)])
        places = {"images": part / "images", "masks": part / "masks"}
        unbuilt.ingest(tmp_path, **places, classes=part / "classes.txt", split=split)
    assert unbuilt.image("scene98").split == "train"


def test_a_move_to_another_split_outlasts_the_next_ingest(unbuilt, folder):
    unbuilt.ingest(folder, split="test")
    unbuilt.set_split("scene0", "Train")
    unbuilt.ingest(folder)
    assert unbuilt.image("scene0").split == "train"
    unbuilt.ingest(folder, split="test")
    assert unbuilt.image("scene0").split == "test"


@pytest.mark.parametrize("moved", [False, True])
def test_a_correction_and_an_edit_of_the_file_are_both_kept(db, folder, moved):
    db.relabel("scene0", painted(MASK, (TOP_LEFT, ROAD)))
    folder = folder.rename(folder.with_name("moved")) if moved else folder
    report = db.ingest(write_pair(folder, "scene0", IMAGE, painted(MASK, (BOTTOM_RIGHT, SUN))))
    assert counts(report) == (0, 1, 1) and not report.conflicts
    assert shows(db, painted(MASK, (TOP_LEFT, ROAD), (BOTTOM_RIGHT, SUN)))


def test_where_they_collide_the_stored_one_stays_and_the_report_settles_it(db, folder):
    db.relabel("scene0", painted(MASK, (TOP_LEFT, ROAD), (np.s_[60:62], SKY)))
    edited = painted(MASK, (TOP_LEFT, GRASS), (BOTTOM_RIGHT, SUN))
    (conflict,) = db.ingest(write_pair(folder, "scene0", IMAGE, edited)).conflicts
    assert "64 pixels (x 0 to 7, y 0 to 7)" in conflict
    assert conflict.endswith("superdb revert scene0 --to 3")
    assert shows(db, painted(edited, (TOP_LEFT, ROAD), (np.s_[60:62], SKY)))
    db.revert("scene0", 3)
    assert counts(db.ingest(folder)) == (0, 0, 2)
    assert shows(db, painted(edited, (np.s_[60:62], SKY)))


def test_an_old_copy_of_a_folder_undoes_nothing(db, folder):
    old = shutil.copytree(folder, folder.with_name("old"))
    db.ingest(write_pair(folder, "scene0", IMAGE, painted(MASK, (TOP_LEFT, ROAD))))
    db.ingest(write_pair(old, "scene0", IMAGE, painted(MASK, (BOTTOM_RIGHT, SUN))))
    assert shows(db, painted(MASK, (TOP_LEFT, ROAD), (BOTTOM_RIGHT, SUN)))


def test_a_file_drawn_apart_from_the_stored_labels_does_not_replace_them(unbuilt, folder):
    strokes = painted(np.full(MASK.shape, UNLABELLED), (TOP_LEFT, unbuilt.add_class("cloud")))
    unbuilt.add(folder / "images/scene0.png", strokes)
    assert len(unbuilt.ingest(folder).conflicts) == 1
    names = np.vectorize(unbuilt.classes.get)(unbuilt.image("scene0").mask)
    assert (names[TOP_LEFT] == "cloud").all() and (names[MASK == ROAD] == "road").all()


def test_a_save_from_an_old_view_keeps_newer_labels_or_is_refused(db):
    base = db.image("scene0").revision
    db.relabel("scene0", painted(MASK, (TOP_LEFT, ROAD)), base=base)
    assert db.relabel("scene0", painted(MASK, (BOTTOM_RIGHT, SUN)), base=base) == 3
    with pytest.raises(ConflictError, match="64 pixels"):
        db.relabel("scene0", painted(MASK, (TOP_LEFT, SUN), (np.s_[50], SUN)), base=base)
    with pytest.raises(ConflictError):
        db.revert("scene0", base=base)
    assert shows(db, painted(MASK, (TOP_LEFT, ROAD), (BOTTOM_RIGHT, SUN)))


def test_a_save_does_not_bring_back_a_removed_image(db, folder):
    name = db.find(IMAGE)
    db.remove("scene0")
    with pytest.raises(SuperdbError, match="was removed"):
        db.add(IMAGE, MASK, "scene0", base=1)
    assert db.find(IMAGE) is None
    db.ingest(folder)
    with pytest.raises(SuperdbError, match="was removed"):
        db.relabel(name, MASK, base=1)


def test_history_lists_revisions_and_revert_adds_one(db):
    with pytest.raises(SuperdbError, match="nothing to revert"):
        db.revert("scene0")
    db.relabel("scene0", painted(MASK, (TOP_LEFT, ROAD)))
    db.revert("scene0")
    assert shows(db, MASK)
    assert [(each.number, each.pixels_changed) for each in db.history("scene0")] == [
        (1, MASK.size),
        (2, 64),
        (3, 64),
    ]
    assert db.history("scene0")[0].origin.endswith("masks/scene0.png")
    assert (db.image("scene0", revision=2).mask[TOP_LEFT] == ROAD).all()
    for absent in (0, 4, 10**20):
        with pytest.raises(SuperdbError, match="no revision"):
            db.revert("scene0", absent)


def test_remove_says_what_it_will_destroy(db):
    db.relabel("scene0", painted(MASK, (TOP_LEFT, ROAD)))
    (removal,) = db.remove("scene0", dry_run=True)
    assert "2 revisions" in str(removal) and "1 made in superdb" in str(removal)
    assert db.remove("scene0") == [removal]


def test_objects_are_kept_through_corrections_deletions_and_reverts(db):
    objects = painted(np.zeros(MASK.shape, int), (np.s_[:4, :4], 70_000), (np.s_[:4, 4:8], 5))

    def stored():
        return db.image("scene0").annotation.objects

    db.relabel("scene0", MASK, objects=objects)
    db.relabel("scene0", painted(MASK, (np.s_[0], ROAD)))
    kept = stored()
    assert not kept[0].any()
    assert [np.unique(kept[1:4, x : x + 4]).size for x in (0, 4)] == [1, 1]
    assert len({0, kept[1, 0], kept[1, 4]}) == 3 and (kept > 0).sum() == 24
    db.delete_class("sky")
    assert not stored().any()
    db.restore_class("sky")
    assert np.array_equal(stored(), kept)
    db.revert("scene0", 1)
    assert stored() is None


def test_the_same_photo_under_a_second_name_is_one_image(db, tmp_path):
    other = write_pair(tmp_path / "other", "twin", IMAGE, painted(MASK, (TOP_LEFT, ROAD)))
    report = db.ingest(other)
    assert report.added == 0 and "twin is the same as scene0" in str(report)
    assert len(report.conflicts) == 1 and shows(db, MASK, "twin")
    assert db.add(IMAGE, MASK, "third") == "scene0"
    with pytest.raises(ConflictError):
        db.add(IMAGE, painted(MASK, (TOP_LEFT, ROAD)), "third")
    with pytest.raises(SuperdbError, match="same photo as scene0"):
        db.remove("twin")
    assert db.sql("SELECT count(*) FROM images") == [{"count": 2}]


def test_a_test_image_stays_held_out_when_its_twin_comes_for_training(unbuilt, folder, tmp_path):
    unbuilt.ingest(folder, split="test")
    unbuilt.ingest(write_pair(tmp_path / "other", "twin", IMAGE, MASK), split="train")
    assert unbuilt.image("scene0").split == "test"


def test_a_reading_by_release_0_2_is_a_base_too(db, folder):
    """It kept no names, and noted a merged class as its successor."""
    db.merge_classes("sun", "sky")
    merged = "png = (SELECT png FROM masks m WHERE m.image_id = f.image_id AND revision = 2)"
    db.sql(f"UPDATE mask_files f SET meanings = '{{}}', split = NULL, {merged}", write=True)
    upgrades.complete_readings(db._database, None)
    db.relabel("scene0", np.full_like(MASK, ROAD))
    report = db.ingest(folder)
    assert counts(report) == (0, 0, 2) and not report.conflicts


def test_a_data_set_keeps_its_repeats_and_they_never_disagree(unbuilt, folder):
    report = unbuilt.ingest(write_pair(folder, "twin", IMAGE, MASK))
    assert report.added == 3 and "twin is the same as scene0" in str(report)
    unbuilt.relabel("twin", painted(MASK, (TOP_LEFT, ROAD)))
    unbuilt.merge_classes("sun", "sky")
    unbuilt.restore_class("sun")
    unbuilt.ingest(write_pair(folder, "scene0", IMAGE, painted(MASK, (BOTTOM_RIGHT, SUN))))
    for name in ("scene0", "twin"):
        assert shows(unbuilt, painted(MASK, (TOP_LEFT, ROAD), (BOTTOM_RIGHT, SUN)), name)
        assert len(unbuilt.history(name)) == 5


def test_a_repeat_with_other_labels_is_a_conflict_and_neither_mask_is_lost(unbuilt, folder):
    (conflict,) = unbuilt.ingest(write_pair(folder, "twin", IMAGE, MASK[::-1])).conflicts
    assert "same photo as scene0" in conflict and conflict.endswith("superdb remove twin")
    assert shows(unbuilt, MASK) and shows(unbuilt, MASK[::-1], "twin")
    assert counts(unbuilt.ingest(folder)) == (0, 0, 3)


def test_an_edit_is_undone_in_a_folder_that_has_moved(db, folder):
    db.ingest(write_pair(folder, "scene0", IMAGE, painted(MASK, (TOP_LEFT, ROAD))))
    moved = write_pair(folder.rename(folder.with_name("moved")), "scene0", IMAGE, MASK)
    assert counts(db.ingest(moved)) == (0, 1, 1) and shows(db, MASK)
