"""Scores labelled pixels without their own labels, and judges the result."""

from dataclasses import dataclass

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.methods.exemplar.patches.clustering import cut_exemplars
from superdb.methods.exemplar.patches.retrieval import Matches
from superdb.methods.exemplar.settings import ExemplarSettings
from superdb.vision.resizing import interpolate

FOLDS = 3
_PARTS_A_SIDE = 4


def scores_at(
    planes: dict[int, np.ndarray], y: np.ndarray, x: np.ndarray, shape: tuple[int, ...]
) -> dict[int, np.ndarray]:
    """By class id: its patch scores at some pixels of an image of `shape`."""
    if not planes:
        return {}
    return dict(zip(planes, interpolate(np.dstack([*planes.values()]), y, x, shape).T))


def scores_by_parts(
    tokens: np.ndarray, image: np.ndarray, mask: np.ndarray, y: np.ndarray, x: np.ndarray
) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """For a lone image: the pixels' scores from a chequerboard's other folds, and their folds."""

    def parts(is_labelled: np.ndarray) -> np.ndarray:
        before = np.cumsum(is_labelled) - is_labelled
        return (before * _PARTS_A_SIDE // is_labelled.sum()).astype(np.uint8)

    labelled = mask != UNLABELLED
    board = (parts(labelled.any(axis=1))[:, None] + parts(labelled.any(axis=0))) % FOLDS
    folds, scores = board[y, x].astype(int), dict[int, np.ndarray]()
    for fold in range(FOLDS):
        if (own := folds == fold).any() and (labelled & (board != fold)).any():
            cut = cut_exemplars(tokens, np.where(board == fold, np.uint16(UNLABELLED), mask))
            planes = Matches.among([cut], tokens, image).planes(ExemplarSettings())
            for class_id, values in scores_at(planes, y[own], x[own], mask.shape).items():
                scores.setdefault(class_id, np.zeros(len(y), np.float32))[own] = values
    return scores, folds


@dataclass(frozen=True)
class Judge:
    """Scores (pixels, classes) logits against held-out labels."""

    labels: np.ndarray
    weights: np.ndarray
    classes: int

    @property
    def areas(self) -> np.ndarray:
        return np.bincount(self.labels, self.weights, self.classes)

    def iou(self, logits: np.ndarray) -> np.ndarray:
        """NaN for a class with no held-out pixel."""
        guesses, areas = logits.argmax(axis=1), self.areas
        both = np.bincount(self.labels, self.weights * (guesses == self.labels), self.classes)
        either = areas + np.bincount(guesses, self.weights, self.classes) - both
        return np.where(areas > 0, both / np.maximum(either, 1e-12), np.nan)

    def mean_iou(self, logits: np.ndarray) -> float:
        return float(np.nanmean(self.iou(logits)))

    def boosts(self, logits: np.ndarray) -> np.ndarray:
        """What to add to each class's logits for it to get its true area."""
        areas, boosts = self.areas, np.zeros(self.classes, np.float32)
        for step in np.linspace(1.5, 0.5, 12):
            given = np.bincount((logits + boosts).argmax(axis=1), self.weights, self.classes)
            errors = np.log((areas + 1e-9) / (given + 1e-9)).clip(-0.5, 0.5)
            boosts = (boosts + step * errors * (areas > 0)).clip(-2, 2).astype(np.float32)
        return boosts

    def sharpness(self, logits: np.ndarray, usual: float) -> float:
        """The inverse temperature at which confidence best tells right labels from wrong ones."""
        right = logits.argmax(axis=1) == self.labels
        below = np.ascontiguousarray((logits - logits.max(axis=1, keepdims=True)).T, np.float32)

        def loss(sharpness: float) -> float:
            confidence = (1 / np.exp(below * sharpness).sum(axis=0)).clip(1e-3, 1 - 1e-3)
            return -float(self.weights @ np.log(np.where(right, confidence, 1 - confidence)))

        return min((usual * 2 ** np.linspace(-5, 1.5, 27)).tolist(), key=loss)
