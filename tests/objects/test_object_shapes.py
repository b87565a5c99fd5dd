"""Numbering, measuring and matching objects, against scikit-image and against drawn shapes."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage.measure import label, regionprops

from superdb import UNLABELLED
from superdb.core.annotation import Annotation
from superdb.evaluation.objects import ObjectCounts, match_objects, object_figures
from superdb.objects import planes
from superdb.objects.numbering import number_objects, objects_of
from superdb.objects.properties import measure_properties

CLASSES = {0: "background", 1: "cell", 2: "debris"}


def blobs(seed):
    random = np.random.default_rng(seed)
    noise = random.normal(size=(3, *random.integers(1, 60, 2)))
    return gaussian_filter(noise, (0, *[random.uniform(0, 2.5)] * 2)).argmax(0).astype(np.uint16)


@pytest.mark.parametrize("side", [5, 17, 1024])
@pytest.mark.parametrize("seed", range(6))
def test_regions_and_measurements_are_scikit_images_in_windows_of_any_size(monkeypatch, seed, side):
    monkeypatch.setattr(planes, "SIDE", side)
    labels = blobs(seed)
    numbers = number_objects(labels, CLASSES)
    assert np.array_equal(numbers, label(labels, connectivity=1))

    values = np.random.default_rng(seed).random(labels.shape)
    shapes = measure_properties(numbers, labels, lambda part: [values[part]], parsed=True)
    plain, spaced = (regionprops(numbers, values, spacing=s) for s in ((1, 1), (3, 0.5)))
    border = np.concatenate([numbers[0], numbers[-1], numbers[:, 0], numbers[:, -1]])
    for found, expected in [
        (shapes.pixels, [r.area for r in plain]),
        (shapes.perimeters((1, 1)), [r.perimeter for r in plain]),
        (shapes.centroids[::-1].T, [r.centroid for r in plain]),
        (shapes.axes((0.5, 3)).T, [(r.axis_major_length, r.axis_minor_length) for r in spaced]),
        (shapes.boxes.T, [(r.bbox[1], r.bbox[0], *r.image.shape[::-1]) for r in plain]),
        (shapes.means[0], [r.intensity_mean for r in plain]),
        (shapes.at_edge, [r.label in border for r in plain]),
    ]:
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_an_image_with_no_objects_has_empty_measurements():
    labels = np.zeros((4, 5), np.uint16)
    shapes = measure_properties(number_objects(labels, CLASSES), labels, lambda _: [], parsed=True)
    assert shapes.pixels.size == shapes.perimeters((1, 1)).size == 0


def test_painted_pixels_are_objects_in_a_mask_and_specks_in_a_parse():
    labels = np.array([[1, 1, 1, 1, 0, UNLABELLED]], np.uint16)
    numbers = np.array([[7, 3, 0, 0, 2, 0]], np.int32)  # 2 was merged into the background
    assert objects_of(Annotation(labels, CLASSES, numbers)).tolist() == [[7, 3, 8, 8, 0, 0]]
    guess = Annotation(labels, CLASSES, numbers, is_guess=True)
    assert objects_of(guess).tolist() == numbers.tolist()


def row(text, dtype=np.uint16):
    return np.array([[UNLABELLED if each == "?" else int(each) for each in text]], dtype)


@pytest.mark.parametrize(
    ("true_labels", "true_numbers", "labels", "numbers", "expected"),
    [
        ("11111100", "11122200", "11111100", "55544400", (2, 2, 2)),
        ("11111111", "11122233", "11111111", "11111111", (3, 1, 0)),  # not told apart
        ("11110000", "11110000", "11110000", "11220000", (1, 2, 1)),  # exact halves
        ("11110000", "11110000", "22220011", "11110022", (1, 1, 0)),  # another class, and a spare
        ("11???0??", "11000000", "11111011", "11111022", (1, 1, 1)),  # unlabelled pixels
        ("11001111", "11000000", "11001111", "11002233", (1, 1, 1)),  # a crowd
        ("00000000", "00000000", "01100000", "01100000", (0, 1, 0)),
        ("11110000", "00000000", "11110011", "11220033", None),  # classes only
    ],
)
def test_matching(true_labels, true_numbers, labels, numbers, expected):
    truth = Annotation(row(true_labels), CLASSES, row(true_numbers, np.int32))
    counts = match_objects(row(labels), row(numbers, np.int32), truth, [1])
    assert counts == ({1: ObjectCounts(*expected)} if expected else {})


def test_errors_of_the_count_do_not_cancel():
    figures = object_figures([ObjectCounts(10, 12, 9), ObjectCounts(10, 8, 7)])
    assert (figures["f1"], figures["count_error"]) == (0.8, 0.2)
