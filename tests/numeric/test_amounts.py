"""The bias and the spread of areas and counts."""

import numpy as np
import pytest

from superdb import UNLABELLED
from superdb.core.annotation import Annotation
from superdb.evaluation.amounts import amounts_of
from superdb.evaluation.metrics import Evaluation, ImageScore, count_confusion
from superdb.objects.numbering import number_objects

CLASSES = {0: "background", 1: "cell"}


def squares(count, side=4):
    labels = np.zeros((20, 60), np.uint16)
    for number in range(count):
        labels[2 : 2 + side, 10 * number : 10 * number + side] = 1
    return labels


def evaluation(*pairs):
    scores = []
    for truth, found in pairs:
        confusion, numbers = count_confusion(found, truth), number_objects(found, CLASSES)
        amounts = amounts_of(found, numbers, Annotation(truth, CLASSES), confusion, [])
        scores.append(ImageScore("image", confusion, 1, 1, amounts=amounts))
    return Evaluation("exemplar", {}, "some images", CLASSES, scores)


def test_bias_and_spread_are_shares_of_the_mean_true_amount():
    result = evaluation((squares(2), squares(2, 6)), (squares(6), squares(5, 6)))
    area, count = result.as_dict()["amounts"]["cell"].values()
    assert area == pytest.approx({"bias": (40 + 84) / 128, "spread": 44 / 2**0.5 / 64, "images": 2})
    assert count == pytest.approx({"bias": -1 / 8, "spread": 1 / 2**0.5 / 4, "images": 2})
    assert result.amounts["background"]["count"] is None
    assert "+96.9% ± 48.6%" in repr(result)


def test_strokes_give_no_figure_for_an_area():
    strokes = np.full((20, 60), UNLABELLED, np.uint16)
    strokes[3, :4], strokes[15] = 1, 0
    result = evaluation((strokes, squares(1, 8)))
    assert result.mean_iou == 1 and result.amounts == {}
    assert "Label some images in full" in repr(result)
