"""Geometry of numbered regions."""

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.vision.runs import run_lengths

_LEAST_SPOT_DEPTH = 10  # area over outline; a mended object, with a band around it, has less


def connected_regions(labels: np.ndarray) -> np.ndarray:
    """int32 numbers from 1 in reading order, for pixels of one label that are joined by sides."""
    from skimage.measure import label  # slow to import

    return label(labels.astype(np.int32), background=-1, connectivity=1).astype(np.int32)


def region_labels(regions: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """By a region's number: the label of its pixels, or UNLABELLED if it has none."""
    table = np.full(int(regions.max()) + 1, UNLABELLED, np.uint16)
    table[regions] = labels
    return table


def unused_numbers(numbers: np.ndarray, count: int) -> np.ndarray:
    """For new objects: those after the highest or, at the end of int32, the lowest free ones."""
    if (highest := int(numbers.max())) + count < 2**31:
        return np.arange(highest + 1, highest + count + 1, dtype=np.int32)
    taken = np.unique(numbers)
    return np.setdiff1d(np.arange(1, len(taken) + count + 1, dtype=np.int32), taken)[:count]


def counted_up(numbers: np.ndarray) -> np.ndarray:
    """The same objects as 1, 2, 3 and so on, to index a table by. People's numbers may be huge."""
    return np.searchsorted(np.union1d(run_lengths(numbers)[1], [0]), numbers).astype(np.int32)


def is_scribbled(mask: np.ndarray) -> bool:
    """Less than a quarter labelled, so probably with strokes rather than whole objects."""
    return bool(4 * np.count_nonzero(mask != UNLABELLED) < mask.size)


def is_strokes(mask: np.ndarray) -> bool:
    """Little is labelled, and not as whole spots with the borders between their classes."""
    if not is_scribbled(mask):
        return False
    ends = borders = 0
    for one, other in ((mask[:, :-1], mask[:, 1:]), (mask[:-1], mask[1:])):
        higher = np.maximum(one, other)[one != other]
        ends += int((higher == UNLABELLED).sum())
        borders += int((higher != UNLABELLED).sum())
    return 4 * borders < ends or int((mask != UNLABELLED).sum()) <= _LEAST_SPOT_DEPTH * ends


def touching(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs (e, 2) of different values that touch, lower first, and their borders' lengths."""
    base = int(values.max()) + 1
    codes = []
    for one, other in ((values[:, :-1], values[:, 1:]), (values[:-1], values[1:])):
        differ = one != other
        one, other = one[differ].astype(np.int64), other[differ]
        codes.append(np.minimum(one, other) * base + np.maximum(one, other))
    pairs, lengths = np.unique(np.concatenate(codes), return_counts=True)
    return np.stack(np.divmod(pairs, base), axis=1), lengths


def scale_boxes(corners: np.ndarray, shape: tuple[int, ...], to: tuple[int, ...]) -> np.ndarray:
    """(n, 4) x, y, width and height in an image of shape `to`, from left, top, right and bottom."""
    scaled = corners * np.tile([to[1] / shape[1], to[0] / shape[0]], 2)
    start, end = np.floor(scaled[:, :2] + 1e-6), np.ceil(scaled[:, 2:] - 1e-6)
    return np.hstack([start, end - start]).astype(np.int32)
