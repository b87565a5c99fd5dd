"""Tells touching objects apart, by their predicted rims and the sizes of labelled objects."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.objects.numbering import Candidates, number_by_window, regions
from superdb.objects.planes import Plane, shares

_MAX_MARGIN = 512


@dataclass(frozen=True)
class Sizes:
    """Areas of one class's labelled objects, in pixels of the image to split."""

    small: float
    typical: float
    large: float


def split_objects(
    labels: Plane,
    rims: Plane | None,
    classes: Mapping[int, str],
    sizes: Mapping[int, Sizes],
    out: Plane = None,
) -> Plane:
    """(H, W) int32 numbers from 1 in reading order; 0 on the background and on specks.

    Classes without `sizes`, and all classes without `rims`, give their connected regions.
    """
    least = np.zeros(UNLABELLED + 1)
    least[list(sizes)] = [each.small / 2 for each in sizes.values()]

    def find(seen: tuple[slice, slice]) -> np.ndarray:
        part = np.asarray(labels[seen])
        numbers = regions(part, classes)
        if rims is not None:
            for class_id in sizes:
                inside = part == class_id
                if inside.any():
                    pieces = _pieces(inside, shares(rims, seen))
                    numbers = np.where(pieces > 0, pieces + numbers.max(), numbers)
        return numbers

    def keep(candidates: Candidates) -> np.ndarray:
        return candidates.areas >= least[candidates.classes]

    widest = max(each.large for each in sizes.values()) ** 0.5
    margin = 1 if rims is None else int(np.clip(2 * widest, 16, _MAX_MARGIN))
    return number_by_window(labels, find, margin, keep, out)


def _pieces(inside: np.ndarray, rims: np.ndarray) -> np.ndarray:
    from skimage.segmentation import watershed

    seeds = cv2.connectedComponents((inside & (rims < 0.7)).view(np.uint8), connectivity=4)[1]
    return watershed(rims, seeds, mask=inside)
