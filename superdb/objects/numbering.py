"""One number for each object of a plane, found window by window and joined across their seams."""

from collections.abc import Callable, Mapping

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.limits import UNLABELLED
from superdb.core.tiling import Slices, Tile
from superdb.formats import BACKGROUND
from superdb.objects.planes import Plane, places, windows
from superdb.vision.regions import connected_regions, unused_numbers
from superdb.vision.runs import row_runs


def number_objects(labels: Plane, classes: Mapping[int, str], out: Plane = None) -> Plane:
    """(H, W) int32 numbers of connected regions, from 1 in reading order; 0 on the background."""
    return number_by_window(labels, lambda seen: regions(labels[seen], classes), 1, out=out)


def regions(labels: np.ndarray, classes: Mapping[int, str]) -> np.ndarray:
    """Connected regions, other than the background's, in any numbering."""
    return _without_background(connected_regions(labels), labels, classes)


def _without_background(
    numbers: np.ndarray, labels: np.ndarray, classes: Mapping[int, str]
) -> np.ndarray:
    """It has no objects, even after a class with numbers was merged into it."""
    backgrounds = [class_id for class_id, name in classes.items() if name.lower() == BACKGROUND]
    for class_id in [UNLABELLED, *backgrounds]:
        numbers[labels == class_id] = 0
    return numbers


def objects_of(annotation: Annotation) -> Plane:
    """The annotation's objects, and connected regions where it tells none apart.

    What a parse left without a number is a speck, and stays so.
    """
    labels, told_apart = annotation.labels, annotation.objects
    if told_apart is None:
        return number_objects(labels, annotation.classes)
    if annotation.is_guess:
        return told_apart
    numbers = number_objects(np.where(told_apart > 0, UNLABELLED, labels), annotation.classes)
    numbers = np.append(np.int32(0), unused_numbers(told_apart, int(numbers.max())))[numbers]
    return _without_background(numbers + told_apart, labels, annotation.classes)


def number_by_window(
    labels: Plane,
    find: Callable[[Slices], np.ndarray],
    margin: int,
    least_areas: np.ndarray | None = None,
    out: Plane = None,
) -> Plane:
    """Numbers the regions that `find` sees in parts of the plane, from 1 in reading order.

    `find` gets each window with a margin of at least 1, and gives small numbers, or 0 for nothing.
    Two pixels across a seam are of one region if both windows see them so. `least_areas`,
    indexed by class id, leaves smaller regions without a number.
    """
    height, width = labels.shape
    out = np.zeros((height, width), np.int32) if out is None else out
    pieces, seams, count = [], _Seams(), 1
    for window in windows(labels.shape, margin):
        found = find(window.seen)
        most = int(found.max())
        found = np.where(found > 0, found + np.int32(count - 1), 0).astype(np.int32)
        seams.add(window, found)
        out[window.core] = core = found[window.inner]
        pieces.append(_pieces(window, core, labels, count, most))
        count += most
    classes, areas, firsts = np.hstack([np.zeros((3, 1), np.int64), *pieces])

    roots = seams.wholes(count)
    np.minimum.at(firsts, roots, firsts.copy())
    areas = np.bincount(roots, areas, count)
    whole = np.flatnonzero(areas)
    if least_areas is not None:
        whole = whole[areas[whole] >= least_areas[classes[whole]]]
    numbers = np.zeros(count, np.int32)
    numbers[whole[np.argsort(firsts[whole])]] = np.arange(1, len(whole) + 1)
    numbers = numbers[roots]
    for window in windows(labels.shape):
        out[window.core] = numbers.take(out[window.core])
    return out


def _pieces(window: Tile, core: np.ndarray, labels: Plane, first: int, count: int) -> np.ndarray:
    """(3, count): each piece's class, area and first pixel."""
    height, width = labels.shape
    starts, lengths = row_runs(core)
    index = core.ravel()[starts] - first
    starts, lengths, index = (each[index >= 0] for each in (starts, lengths, index))
    rows, columns = places(window, starts)
    classes, firsts = np.zeros(count, np.int64), np.full(count, height * width)
    classes[index] = np.ravel(labels[window.core])[starts]
    np.minimum.at(firsts, index, rows * width + columns)
    return np.array([classes, np.bincount(index, lengths, count), firsts], np.int64)


class _Seams:
    """Links between the pieces of neighbouring windows, which come in reading order."""

    def __init__(self) -> None:
        self.links = [np.zeros((2, 0), np.int64)]
        self._open: dict[tuple[int, int, int], np.ndarray] = {}

    def wholes(self, count: int) -> np.ndarray:
        """For each piece, the first of those that it is joined to."""
        from scipy.sparse import coo_array, csgraph  # slow to import

        links = np.hstack(self.links)
        graph = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(count, count))
        groups = csgraph.connected_components(graph, directed=False)[1]
        return np.unique(groups, return_index=True)[1][groups]

    def add(self, window: Tile, found: np.ndarray) -> None:
        for axis, lines in enumerate((found, found.T)):
            inner, core = window.inner[axis], window.core[axis]
            lines, beside = lines[:, window.inner[1 - axis]], window.core[1 - axis].start
            if inner.start:
                before = self._open.pop((axis, core.start, beside))
                pairs = np.stack([before, _crossing(lines[inner.start - 1 : inner.start + 1])])
                self.links.append(np.unique(pairs[:, pairs.all(axis=0)], axis=1))
            if inner.stop < len(lines):
                self._open[axis, core.stop, beside] = _crossing(lines[inner.stop - 1 :])


def _crossing(lines: np.ndarray) -> np.ndarray:
    """The numbers that go on from the first line into the second, and 0 elsewhere."""
    return np.where(lines[0] == lines[1], lines[0], 0)
