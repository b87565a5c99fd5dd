"""Objects outlast corrections, whatever their numbers."""

import tracemalloc

import numpy as np
import pytest
import tifffile
from nuclei import nuclei, write_nuclei
from PIL import Image

from superdb import ConflictError
from superdb.core.annotation import Annotation
from superdb.objects.rims import contacts, rim_targets
from superdb.vision.differences import carried_objects

PIXELS, NUMBERS = nuclei(0)
FIRST = np.argwhere(NUMBERS == 1)
MIDDLE = int(np.median(FIRST[:, 1]))


@pytest.fixture
def db(unbuilt, tmp_path):
    unbuilt.ingest(write_nuclei(tmp_path, [0]), objects="nucleus")
    return unbuilt


def cut(column):
    return np.where((NUMBERS == 1) & (np.arange(96) < column), 99, NUMBERS)


def count(db):
    return db.sql("SELECT count(*) FROM image_objects")[0]["count"]


def test_a_split_outlasts_a_pixel_that_is_added_in_the_file(db, tmp_path):
    db.relabel("0", NUMBERS > 0, objects=cut(MIDDLE))
    grown, (y, x) = NUMBERS.copy(), FIRST[FIRST[:, 1].argmin()]
    grown[y, x - 1] = 1
    Image.fromarray(grown).save(tmp_path / "instances/0.png")
    assert db.ingest(tmp_path).updated == 1
    assert (
        count(db) == 9
        and db.image("0").annotation.objects[y, x - 1] == db.image("0").annotation.objects[y, x]
    )


def test_clashing_splits_conflict_and_both_are_kept(db, tmp_path):
    db.relabel("0", NUMBERS > 0, objects=cut(MIDDLE), base=1)
    ours = db.image("0").annotation.objects
    with pytest.raises(ConflictError):
        db.relabel("0", NUMBERS > 0, objects=cut(MIDDLE - 4), base=1)
    Image.fromarray(cut(MIDDLE - 4).astype(np.uint16)).save(tmp_path / "instances/0.png")
    (conflict,) = db.ingest(tmp_path).conflicts
    assert np.array_equal(db.image("0").annotation.objects, ours)
    db.revert("0", int(conflict.rpartition(" ")[2]))
    theirs = db.image("0").annotation.objects
    assert count(db) == 9 and np.array_equal(
        theirs == theirs[*FIRST[FIRST[:, 1].argmin()]], cut(MIDDLE - 4) == 99
    )


def test_touching_cells_stay_two_in_another_class(db):
    db.relabel("0", np.where(np.isin(NUMBERS, (3, 4)), db.add_class("dividing"), NUMBERS > 0))
    assert np.array_equal(db.image("0").annotation.objects, NUMBERS) and count(db) == 8


def test_paint_grows_a_cell_unless_it_is_as_large_as_one():
    labels, objects = np.zeros((30, 30), np.uint16), np.zeros((30, 30), np.int32)
    labels[10:20, :20], objects[10:20, :10], objects[10:20, 10:20] = 1, 5, 7

    def after(where, class_id):
        painted = labels.copy()
        painted[where] = class_id
        return carried_objects(
            Annotation(labels, objects=objects), painted, Annotation(painted), None, 0
        )

    assert after(np.s_[9, :20], 1)[9].tolist() == objects[10].tolist()
    assert not after(np.s_[10:20, 20:30], 1)[:, 20:].any()  # so it is a region of its own
    assert np.array_equal(after(np.s_[10:20, :10], 0), objects * (objects == 7))
    part = after(np.s_[10:20, :8], 2)
    assert part[15, 0] == 5 and part[15, 9] not in (0, 5, 7)


def test_huge_numbers_need_no_more_memory_and_stay_apart(unbuilt, tmp_path):
    huge = np.where(NUMBERS > 0, 2**31 - NUMBERS.astype(np.int64), 0).astype(np.int32)
    labels = (NUMBERS > 0).astype(np.uint16)
    tracemalloc.start()
    found = [
        f(Annotation(labels, objects=each))
        for f in (rim_targets, contacts)
        for each in (huge, np.int32(NUMBERS))
    ]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7 and np.array_equal(*found[:2]) and np.array_equal(*found[2:])

    (write_nuclei(tmp_path, [0]) / "instances/0.png").unlink()
    tifffile.imwrite(tmp_path / "instances/0.tif", huge)
    unbuilt.ingest(tmp_path, objects="nucleus")
    labels[:3, :3] = 1
    unbuilt.relabel("0", labels)
    numbers = [row["object"] for row in unbuilt.sql("SELECT object FROM image_objects")]
    assert len(set(numbers)) == 9 and min(numbers) > 0 and max(numbers) == 2**31 - 1
