"""Telling touching objects apart, from drawn labels and rims."""

import numpy as np
import pytest

from superdb import UNLABELLED
from superdb.core.annotation import Annotation
from superdb.objects import planes
from superdb.objects.rims import contacts, rim_targets, whole_objects
from superdb.objects.splitting import Norms, split_objects
from superdb.outputs.layers import in_steps

CLASSES = {0: "background", 1: "cell", 2: "debris"}


def norms_of(area):
    return {1: Norms(0.7 * area, area, 1.4 * area, misfit=0.05, elongation=0.3)}


def discs(centres, radius, shape):
    y, x = np.mgrid[: shape[0], : shape[1]]
    distances = np.array([np.hypot(y - row, x - column) for row, column in centres])
    return np.where(distances.min(0) <= radius, distances.argmin(0) + 1, 0).astype(np.int32)


def labels_and_rims(numbers):
    labels = (numbers > 0).astype(np.uint16)
    return labels, rim_targets(Annotation(labels, CLASSES, numbers))


def agreement(numbers, truth):
    """The least share of a true object that lies in one found object."""
    shares = (numbers[truth == each] for each in range(1, truth.max() + 1))
    return min(np.bincount(share)[1:].max() / len(share) for share in shares)


@pytest.mark.parametrize("radius", [5, 12, 40])
@pytest.mark.parametrize("with_rims", [False, True])
def test_a_clump_of_discs_is_split_at_any_size(radius, with_rims):
    """An outline alone parts a chain. Three discs that all touch need their rims."""
    centres = np.array([(1.5, 1.5), (1.5, 3.2), (3, 4 - 1.6 * with_rims), (1.5, 6)]) * radius
    truth = discs(centres, radius, (5 * radius, 8 * radius))
    labels, rims = labels_and_rims(truth)
    norms = norms_of(np.pi * radius**2)
    numbers = split_objects(labels, rims if with_rims else None, CLASSES, norms)
    assert numbers.max() == 4 and agreement(numbers, truth) > 0.9
    assert np.array_equal(numbers > 0, labels > 0)


def test_a_neck_parts_nothing_where_labelled_objects_have_necks():
    dumbbell = discs([(20, 20), (20, 39)], 10, (40, 60)).clip(max=1)
    labels, rims = labels_and_rims(dumbbell)
    irregular = {1: Norms(300, 600, 900, misfit=0.4, elongation=1)}
    assert split_objects(labels, rims, CLASSES, irregular).max() == 1
    assert split_objects(labels, rims, CLASSES, norms_of(300)).max() == 2


def test_a_sheet_of_cells_needs_its_rims():
    truth = np.kron(np.arange(1, 13).reshape(3, 4), np.ones((20, 20))).astype(np.int32)
    labels, rims = labels_and_rims(truth)
    numbers = split_objects(labels, rims, CLASSES, norms_of(400))
    assert numbers.max() == 12 and agreement(numbers, truth) > 0.85
    assert split_objects(labels, None, CLASSES, norms_of(400)).max() == 1


def test_specks_are_no_objects_but_other_classes_are_just_regions():
    labels = np.zeros((40, 60), np.uint16)
    labels[5:25, 5:25], labels[30:33, 5:8], labels[30:33, 20:23] = 1, 1, 2
    labels[:, 40:] = UNLABELLED
    numbers = split_objects(labels, None, CLASSES, norms_of(400))
    assert np.bincount(numbers.ravel())[1:].tolist() == [400, 9]
    assert numbers[31, 6] == 0


@pytest.mark.parametrize("seed", range(3))
def test_windows_give_the_objects_of_the_whole_plane(monkeypatch, seed):
    grid = np.mgrid[8:150:13, 8:150:13].reshape(2, -1).T
    random = np.random.default_rng(seed)
    centres = random.permutation(grid + random.uniform(-2, 2, grid.shape))[:60]
    labels, rims = labels_and_rims(discs(centres, 7, (150, 160)))
    rims = in_steps("rims", rims)
    whole = split_objects(labels, rims, CLASSES, norms_of(150))
    monkeypatch.setattr(planes, "SIDE", 37)
    assert whole.max() == 60
    assert np.array_equal(split_objects(labels, rims, CLASSES, norms_of(150)), whole)


def test_rims_teach_only_where_objects_are_numbered():
    numbers = np.zeros((9, 24), np.int32)
    numbers[1:8, 1:8], numbers[1:8, 8:15] = 1, 2
    labels = (numbers > 0).astype(np.uint16)
    labels[:, 18:21], labels[:, 22:] = 1, UNLABELLED
    annotation = Annotation(labels, CLASSES, numbers)
    row = rim_targets(annotation)[4]
    assert row[[0, 4, 7, 8, 11]].tolist() == [1, 0, 1, 1, 0]
    assert np.flatnonzero(np.isnan(row)).tolist() == [18, 19, 20, 22, 23]
    assert np.flatnonzero(contacts(annotation)[4]).tolist() == [6, 7, 8, 9]
    assert rim_targets(Annotation(labels, CLASSES)) is None


@pytest.mark.parametrize(("band", "whole"), [(0, [1, 2, 3]), (5, [1, 2, 3]), (20, [2, 3])])
def test_a_shape_amid_unlabelled_ground_is_not_taken_for_a_whole_object(band, whole):
    objects = np.zeros((100, 200), np.int32)
    objects[30:60, 30:60], objects[40:50, 140:146], objects[40:50, 146:152] = 1, 2, 3
    labels = (objects > 0).astype(np.uint16)
    labels[30 - band : 60 + band, 30 - band : 60 + band] = UNLABELLED
    labels[objects == 1] = 1
    found = whole_objects(Annotation(labels, {}, objects=objects))
    assert np.unique(found).tolist() == [0, *whole]
