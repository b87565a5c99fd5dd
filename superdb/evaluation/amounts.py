"""How far off each class's area and count are, from image to image."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.limits import UNLABELLED
from superdb.evaluation.objects import match_objects
from superdb.objects.numbering import objects_of
from superdb.vision.regions import is_scribbled

KINDS = "area", "count"
Amounts = dict[str, dict[int, tuple[int, int]]]  # by kind and class id: the true one, the found one


def amounts_of(
    labels: np.ndarray,
    numbers: np.ndarray,
    truth: Annotation,
    confusion: Mapping[tuple[int, int], int],
    told_apart: Iterable[int],
) -> Amounts:
    """Of one image's labelled pixels. Strokes lie where a class is plain, so they give none.

    The true objects of a class that is not `told_apart` are its connected regions.
    """
    if is_scribbled(truth.labels):
        return {}
    areas: dict[int, np.ndarray] = {}
    for pair, pixels in confusion.items():
        for side, class_id in enumerate(pair):
            areas.setdefault(class_id, np.zeros(2, int))[side] += pixels
    areas.pop(UNLABELLED, None)
    split = areas.keys() & set(told_apart)
    regions = Annotation(truth.labels, truth.classes, objects_of(truth))
    counts = match_objects(labels, numbers, regions, areas.keys() - split)
    counts |= match_objects(labels, numbers, truth, split) if split else {}
    return {
        "area": {id: tuple(each.tolist()) for id, each in areas.items()},
        "count": {id: (each.true, each.found) for id, each in counts.items()},
    }


def pairs(images: Iterable[Amounts], kind: str, class_id: int) -> np.ndarray:
    """(images, 2): true and found, where either is more than 0."""
    found = np.reshape([each.get(kind, {}).get(class_id, (0, 0)) for each in images], (-1, 2))
    return found[found.any(axis=1)]


def errors(amounts: np.ndarray) -> dict[str, Any] | None:
    """Of `pairs`, as shares of the mean true amount: the errors' mean and standard deviation."""
    true, found = amounts.T
    if not true.any():
        return None
    shares = (found - true) / true.mean()
    spread = float(shares.std(ddof=1)) if len(shares) > 1 else None
    return {"bias": float(shares.mean()), "spread": spread, "images": len(shares)}


def in_words(figures: dict[str, Any] | None) -> str:
    if not figures:
        return ""
    spread = "" if figures["spread"] is None else f" ± {figures['spread']:.1%}"
    return f"{figures['bias']:+.1%}{spread}"
