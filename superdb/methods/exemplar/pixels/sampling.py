"""Draws the pixels that stand for a labelled image."""

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.limits import UNLABELLED
from superdb.objects.rims import contacts, rim_targets
from superdb.vision.regions import connected_regions

_PIXELS_A_SAMPLE = 8  # at least, since neighbours say much the same
_EXTRA_SHARE = 0.12  # of the samples: further ones, where objects touch
_PIXELS_A_STROKE = 1000  # or one wide polygon would drown the thin strokes of its class
_SURVEYED_PIXELS = 3000


def turns(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """From 0 to 1, and evenly spread. A pixel keeps its own, whatever else is painted."""
    return (y * 0.7548776662466927 + x * 0.5698402909980532) % 1


def draw_samples(
    annotation: Annotation, valid: np.ndarray | None, limit: int, strokes: bool, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Rows, columns, the labelled pixels that each stands for, and rims, in random order.

    `strokes` show little of an image, so unlabelled pixels from all over it come with them.
    """
    mask, random = annotation.labels, np.random.default_rng(seed)
    count = min(limit, max(mask.size // _PIXELS_A_SAMPLE, 256))
    places, weights = _draw_strokes(mask, count) if strokes else draw_labelled(mask, count, random)
    if strokes:
        anywhere = random.integers(mask.size, size=min(_SURVEYED_PIXELS, count))
        is_free = (mask.flat[anywhere] == UNLABELLED) & (valid is None or valid.flat[anywhere])
        places = np.append(places, anywhere[is_free])
    if (rims := rim_targets(annotation)) is not None:
        wanted = np.flatnonzero(contacts(annotation) & (mask != UNLABELLED))
        size = min(len(wanted), round(_EXTRA_SHARE * count))
        places = np.append(places, random.choice(wanted, size, replace=False))
    order = (
        np.argsort(turns(*np.divmod(places, mask.shape[1])))
        if strokes
        else random.permutation(len(places))
    )
    weights = np.pad(weights, (0, len(places) - len(weights)))[order]
    y, x = np.divmod(places[order], mask.shape[1])
    return y, x, weights, np.full(len(y), np.nan, np.float32) if rims is None else rims[y, x]


def _draw_strokes(mask: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """As `draw_labelled`. A further stroke leaves the samples of the others as they were."""
    places = np.flatnonzero(mask != UNLABELLED)
    regions = connected_regions(mask).flat[places]
    ranks = turns(*np.divmod(places, mask.shape[1])) * np.bincount(regions)[regions]
    kept = np.argsort(ranks)[: min(np.count_nonzero(ranks < _PIXELS_A_STROKE), count)]
    stands_for = np.bincount(regions)[regions[kept]] / np.bincount(regions[kept])[regions[kept]]
    return places[kept], stands_for.astype(np.float32)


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
