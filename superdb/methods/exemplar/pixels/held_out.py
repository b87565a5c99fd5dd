"""Gives a training image's pixels their patch scores without its own labels.

With them, the network would learn to trust those scores blindly.
"""

from dataclasses import dataclass

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.methods.base import NoEvidenceError
from superdb.methods.exemplar.patches.clustering import cut_exemplars
from superdb.methods.exemplar.patches.retrieval import Matches, Search
from superdb.methods.exemplar.settings import ExemplarSettings
from superdb.vision.pixel_view import View
from superdb.vision.resizing import interpolate

FOLDS = 3
_PARTS_A_SIDE = 4


@dataclass(frozen=True)
class ScoredView:
    view: View
    scores: dict[int, np.ndarray]  # by class id, at each sample
    folds: np.ndarray  # of each sample
    distance: float  # as `Matches` has it; NaN where there was nothing to compare with


def at_samples(view: View, grid: np.ndarray) -> np.ndarray:
    """(samples, channels) of a (rows, columns, channels) grid over the view."""
    top, left, *shape = view.window
    return interpolate(grid, view.y - top, view.x - left, tuple(shape))


def scored_by_others(view: View, others: Search, fold: int) -> ScoredView:
    folds = np.full(len(view.y), fold)
    try:
        matches = Matches.search(others, view.layers[0], view.guide)
    except NoEvidenceError:
        return ScoredView(view, {}, folds, np.nan)
    return ScoredView(
        view, scores_at(view, matches.planes(ExemplarSettings())), folds, matches.distance
    )


def scored_by_parts(view: View, original: View, mask: np.ndarray) -> ScoredView:
    """For a lone image: the folds are a chequerboard's, and each is scored by the others."""

    def parts(is_labelled: np.ndarray) -> np.ndarray:
        before = np.cumsum(is_labelled) - is_labelled
        return (before * _PARTS_A_SIDE // is_labelled.sum()).astype(np.uint8)

    labelled = mask != UNLABELLED
    board = (parts(labelled.any(axis=1))[:, None] + parts(labelled.any(axis=0))) % FOLDS
    folds, scores = board[view.y, view.x].astype(int), dict[int, np.ndarray]()
    distances = []
    for fold in range(FOLDS):
        if (own := folds == fold).any() and (labelled & (board != fold)).any():
            rest = np.where(board == fold, np.uint16(UNLABELLED), mask)
            cut = cut_exemplars(original.layers[0], rest)
            matches = Matches.among([cut], view.layers[0], view.guide)
            distances.append(matches.distance)
            for class_id, values in scores_at(view, matches.planes(ExemplarSettings())).items():
                scores.setdefault(class_id, np.zeros(len(own), np.float32))[own] = values[own]
    return ScoredView(view, scores, folds, max(distances, default=np.nan))


def scores_at(view: View, planes: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    return dict(zip(planes, at_samples(view, np.dstack([*planes.values()])).T)) if planes else {}
