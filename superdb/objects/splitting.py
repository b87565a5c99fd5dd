"""Tells touching objects apart, by their outline, their predicted rims and the labelled objects.

A class's pixels are cut into basins around the points that lie deepest inside it. Neighbours are
then joined again, best pair first, while they look more like one object than like two.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.core.tiling import Slices
from superdb.objects.numbering import number_by_window, regions
from superdb.objects.planes import Plane, shares
from superdb.objects.watershed import Basins, basins_of
from superdb.vision.runs import run_lengths

_SPECK = 1 / 3  # of a small labelled object's area: anything less is no object
_FRAGMENT = 0.25  # of a typical one's: less needs a core, and a hole of less shapes no outline
_CORE = 0.2  # the predicted depth that an object's middle reaches, and a sliver doesn't
_REGULAR = 0.12  # the misfit up to which labelled objects are much like ellipses
_MARGINS = 32, 512  # pixels that a window sees beyond itself


@dataclass(frozen=True)
class Norms:
    """What one class's labelled objects are like. Areas are in pixels of the image to split."""

    small: float  # the 5th percentile of their areas
    typical: float  # the median
    large: float  # the 95th percentile
    misfit: float  # the 90th percentile of log(area of the ellipse with its moments / own area)
    elongation: float  # and of log(major axis / minor axis)
    told_apart: bool = True  # or else they are connected regions, which are never split

    def scaled(self, factor: float) -> Norms:
        """In an image whose sides are that many times as long."""
        small, typical, large = (
            each * factor**2 for each in (self.small, self.typical, self.large)
        )
        return replace(self, small=small, typical=typical, large=large)


def split_objects(
    labels: Plane,
    rims: Plane | None,
    classes: Mapping[int, str],
    norms: Mapping[int, Norms],
    out: Plane = None,
) -> Plane:
    """(H, W) int32 numbers from 1 in reading order; 0 on the background and on specks.

    Classes that no mask tells apart give their connected regions.
    Without `rims`, outlines alone decide.
    """
    split = {class_id: each for class_id, each in norms.items() if each.told_apart}

    def find(seen: Slices) -> np.ndarray:
        part = np.asarray(labels[seen])
        numbers = regions(part, classes)
        if not split:
            return numbers
        depth = np.ones(part.shape, np.float32) if rims is None else 1 - shares(rims, seen)
        for class_id in split.keys() & set(np.unique(run_lengths(part)[1]).tolist()):
            inside = part == class_id
            pieces = _split_class(inside, depth, norms[class_id])
            numbers[inside] = np.where(pieces > 0, pieces + numbers.max(), 0)
        return numbers

    margin = int(np.clip(3 * max([0, *(each.large for each in split.values())]) ** 0.5, *_MARGINS))
    return number_by_window(labels, find, margin, least_areas(norms), out)


def least_areas(norms: Mapping[int, Norms]) -> np.ndarray:
    """By class id: the area under which a region is a speck."""
    least = np.zeros(UNLABELLED + 1)
    least[list(norms)] = [_SPECK * each.small for each in norms.values()]
    return least


def _split_class(inside: np.ndarray, depth: np.ndarray, norms: Norms) -> np.ndarray:
    """A number from 1 for each pixel inside, in reading order; 0 on slivers."""
    radius = (norms.typical / np.pi) ** 0.5
    solid = _without_holes(inside, _FRAGMENT * norms.typical)
    distance = cv2.distanceTransform(solid.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    # Capped, since far from any outline, as in a sheet of cells, it says nothing about objects.
    distance = _blur(np.minimum(distance, 2 * norms.large**0.5), 1)
    depth = _blur(np.maximum(depth, 1e-3), np.clip(radius / 8, 0.5, 8))
    basins = basins_of(inside, distance, depth)
    while basins.pairs.size and (apartness := _apartness(basins, norms)).min() < 1:
        basins.join_best(apartness, 1)
    is_object = (basins.peaks[1] > _CORE) | (basins.moments[0] > _FRAGMENT * norms.typical)
    return np.where(is_object[basins.numbers], basins.numbers + 1, 0)


def _apartness(basins: Basins, norms: Norms) -> np.ndarray:
    """For each pair of neighbours, the evidence that they are two objects. At 1 they stay apart.

    Every term is a ratio, so it holds at any size. The weights were chosen on validation images of
    nuclei, on drawn clumps, rods, sheets of cells and roofs, and on outlines of people and animals.
    """
    moments = basins.moments[:, basins.pairs]  # (6, 2, pairs)
    areas, union = moments[0], moments.sum(axis=1)
    # How far the border lies below the lower summit: in distance a neck, and in depth a rim.
    neck, rim = 1 - np.minimum(basins.borders / basins.peaks[:, basins.pairs].min(axis=1), 1)

    misfit, elongation = _ellipse_fit(union)
    better_fit = misfit - np.average(_ellipse_fit(moments)[0], axis=0, weights=areas)
    # A rim can also be texture, so it counts most where the two together would be an odd object.
    oddness = (
        0.5 * np.log((misfit + 0.01) / (norms.misfit + 0.01)).clip(0)
        + 4.5 * np.log(union[0] / norms.large).clip(0)
        + 3 * (elongation - norms.elongation).clip(0)
    ).clip(max=1)
    smallness = np.log(norms.small / areas.min(axis=0)).clip(0)
    # People and bicycles have necks of their own, so theirs say little.
    regularity = 1 / max(norms.misfit / _REGULAR, 1)
    outline = regularity**2 * (6 * neck + 5 * better_fit)
    return outline + (1.75 * regularity + 1.5 * oddness) * rim - 0.5 * smallness


def _ellipse_fit(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Misfit and elongation, as in `Norms`. Pixels are squares, which adds 1/12 to a variance."""
    area = moments[0]
    x, y, xx, yy, xy = moments[1:] / area
    xx, yy, xy = xx - x * x + 1 / 12, yy - y * y + 1 / 12, xy - x * y
    spread = np.hypot(xx - yy, 2 * xy)
    major, minor = np.sqrt(8 * (xx + yy + spread)), np.sqrt(8 * (xx + yy - spread))
    return np.log(np.pi / 4 * major * minor / area).clip(0), np.log(major / minor)


def _without_holes(inside: np.ndarray, largest: float) -> np.ndarray:
    _, gaps, facts, _ = cv2.connectedComponentsWithStats((~inside).view(np.uint8), connectivity=4)
    return inside | (facts[:, cv2.CC_STAT_AREA] < largest).take(np.asarray(gaps, np.int32))


def _blur(plane: np.ndarray, scale: float) -> np.ndarray:
    return cv2.GaussianBlur(plane, (0, 0), scale)
