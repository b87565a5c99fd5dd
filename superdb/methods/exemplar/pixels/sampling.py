"""Draws the pixels that stand for a labelled image."""

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.limits import UNLABELLED
from superdb.objects.rims import contacts, rim_targets
from superdb.vision.regions import is_scribbled

_PIXELS_A_SAMPLE = 8  # at least, since neighbours say much the same
_EXTRA_SHARE = 0.12  # of the samples: unlabelled ones among strokes, and ones where objects touch
_LEAST_BORDER_SHARE = 0.2


def is_strokes(mask: np.ndarray) -> bool:
    """Little is labelled, and the labels seldom reach the borders between classes."""
    if not is_scribbled(mask):
        return False
    edges = borders = 0
    for one, other in ((mask[:, :-1], mask[:, 1:]), (mask[:-1], mask[1:])):
        differ = one != other
        edges += int(differ.sum())
        borders += int((np.maximum(one[differ], other[differ]) != UNLABELLED).sum())
    return borders < _LEAST_BORDER_SHARE * edges


def draw_samples(
    annotation: Annotation, valid: np.ndarray | None, limit: int, surveys: bool, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Rows, columns, the labelled pixels that each stands for, and rims, in random order.

    Strokes say nothing of how common a class is, so a draw that `surveys` has unlabelled pixels.
    """
    mask, random = annotation.labels, np.random.default_rng(seed)
    count = min(limit, max(mask.size // _PIXELS_A_SAMPLE, 256))
    places, weights = draw_labelled(mask, count, random)
    extras = []
    if surveys:
        extras.append(mask == UNLABELLED if valid is None else (mask == UNLABELLED) & valid)
    if (rims := rim_targets(annotation)) is not None:
        extras.append(contacts(annotation) & (mask != UNLABELLED))
    for wanted in map(np.flatnonzero, extras):
        size = min(len(wanted), round(_EXTRA_SHARE * count))
        places = np.append(places, random.choice(wanted, size, replace=False))
    order = random.permutation(len(places))
    weights = np.pad(weights, (0, len(places) - len(weights)))[order]
    y, x = np.divmod(places[order], mask.shape[1])
    return y, x, weights, np.full(len(y), np.nan, np.float32) if rims is None else rims[y, x]


def draw_labelled(
    mask: np.ndarray, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Flat places, and the pixels that each stands for. A class gets its area's square root."""
    classes = np.flatnonzero((areas := np.bincount(mask.ravel()))[:UNLABELLED])
    classes = classes[np.argsort([(mask == each).argmax() for each in classes])]  # not by their ids
    roots = np.sqrt(areas[classes])
    sizes = np.minimum(np.ceil(count * roots / roots.sum()), areas[classes]).astype(int)
    places = [
        random.choice(np.flatnonzero(mask == class_id), size, replace=False)
        for class_id, size in zip(classes, sizes)
    ]
    weights = np.repeat(areas[classes] / sizes, sizes).astype(np.float32)
    return np.concatenate([np.zeros(0, int), *places]), weights
