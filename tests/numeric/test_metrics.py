from collections import Counter

import numpy as np
import pytest
from sklearn import metrics

from superdb import UNLABELLED
from superdb.evaluation.boundaries import boundary_precision_recall
from superdb.evaluation.metrics import Evaluation, ImageScore, count_confusion, headline


@pytest.mark.parametrize("seed", range(5))
def test_figures_are_scikit_learns_over_labelled_pixels_and_present_classes(seed):
    random = np.random.default_rng(seed)
    truth = random.choice([0, 3, 400, UNLABELLED], (20, 30)).astype(np.uint16)
    labels = random.choice([0, 3, 7, 400], (20, 30)).astype(np.uint16)
    pair, present = (truth[truth != UNLABELLED], labels[truth != UNLABELLED]), [0, 3, 400]
    assert headline(count_confusion(labels, truth)) == pytest.approx(
        {
            "pixel_accuracy": metrics.accuracy_score(*pair),
            "class_accuracy": metrics.recall_score(*pair, labels=present, average="macro"),
            "mean_iou": metrics.jaccard_score(*pair, labels=present, average="macro"),
        }
    )


@pytest.mark.parametrize(("pixels", "warns"), [(100, False), (900, True)])
def test_a_photo_that_outweighs_the_rest_is_named(pixels, warns):
    sizes = {"large": pixels} | dict.fromkeys("abcdefghi", 100)
    scores = [ImageScore(name, Counter({(0, 0): size}), 1, 1) for name, size in sizes.items()]
    shown = repr(Evaluation("exemplar", {}, "10 images", {0: "sky"}, scores))
    assert "mean IoU 100.00%" in shown and ("large alone has 50%" in shown) == warns


def stripes(*borders):
    return np.tile(np.searchsorted(borders, np.arange(256), "right"), (256, 1)).astype(np.uint16)


@pytest.mark.parametrize(
    ("found", "expected"),
    [((102,), (1, 1)), ((104,), (0, 0)), ((100, 200), (0.5, 1)), ((), (0, 0))],
)
def test_boundaries_match_within_the_stated_distance(found, expected):
    assert boundary_precision_recall(stripes(*found), stripes(100)) == expected


def test_a_void_band_counts_as_one_border():
    truth = stripes(100)
    truth[:, 97:103] = UNLABELLED
    assert boundary_precision_recall(stripes(100), truth) == (1, 1)
