import numpy as np
import pytest
from sklearn import metrics

from superdb import UNLABELLED
from superdb.evaluation.boundaries import boundary_precision_recall
from superdb.evaluation.metrics import count_confusion, headline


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
