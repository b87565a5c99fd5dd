"""Sizes and shapes of objects, by the definitions of scikit-image's `regionprops`.

Each measurement follows from sums over runs of pixels. So all objects are measured at once, and one
that spans many windows never has to be in memory whole.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.core.tiling import Slices, Tile
from superdb.objects.planes import Plane, places, windows
from superdb.vision.runs import row_runs

Spacing = tuple[float, float]  # a pixel's width and height
Channels = Callable[[Slices], list[np.ndarray]]  # planes to average, in a window


@dataclass(frozen=True)
class Properties:
    """Each array's last axis has an entry for each object, in the order of their numbers."""

    numbers: np.ndarray
    classes: np.ndarray
    pixels: np.ndarray
    centroids: np.ndarray  # x and y; the first pixel's centre is 0, 0
    covariances: np.ndarray  # xx, yy and xy
    steps: np.ndarray  # along the outline: across, down and diagonal
    boxes: np.ndarray  # left, top, width and height
    at_edge: np.ndarray  # of the image, or of its data
    means: np.ndarray  # of each channel

    def perimeters(self, spacing: Spacing) -> np.ndarray:
        return np.array([*spacing, np.hypot(*spacing)]) @ self.steps

    def axes(self, spacing: Spacing) -> np.ndarray:
        """The major and minor axis of the ellipse with the same second moments."""
        width, height = spacing
        xx, yy, xy = self.covariances * np.array([[width**2], [height**2], [width * height]])
        spread = np.hypot(xx - yy, 2 * xy)
        return 4 * np.sqrt(np.maximum([xx + yy + spread, xx + yy - spread], 0) / 2)


def measure_properties(
    numbers: Plane, labels: Plane, channels: Channels, parsed: bool
) -> Properties:
    """An object is the pixels with one number, other than 0, and one class.

    In `parsed` labels only no-data is unlabelled, and it counts as beyond the image's edge.
    """
    parts = [_parts(each, numbers, labels, channels, parsed) for each in windows(labels.shape, 2)]
    keys, sums, extremes = _by_key(*(np.hstack(each) for each in zip(*parts)))
    pixels, at_edge = sums[:2]
    x, y, xx, yy, xy = sums[2:7] / pixels
    left, top, right, bottom = extremes * np.array([[1], [1], [-1], [-1]])
    return Properties(
        numbers=keys >> 16,
        classes=keys & 0xFFFF,
        pixels=pixels.astype(np.int64),
        centroids=np.array([x, y]),
        covariances=np.array([xx - x * x, yy - y * y, xy - x * y]),
        steps=sums[7:10],
        boxes=np.array([left, top, right - left, bottom - top]),
        at_edge=at_edge > 0,
        means=sums[10:] / pixels,
    )


def _by_key(keys: np.ndarray, sums: np.ndarray, extremes: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct keys, with the total of their `sums` and the least of their `extremes`."""
    order = np.argsort(keys, kind="stable")
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return (
        keys[order[firsts]],
        np.add.reduceat(sums[:, order], firsts, axis=1),
        np.minimum.reduceat(extremes[:, order], firsts, axis=1),
    )


def _parts(
    window: Tile, numbers: Plane, labels: Plane, channels: Channels, parsed: bool
) -> tuple[np.ndarray, ...]:
    """`_by_key` of the runs in one window."""
    seen_labels = np.asarray(labels[window.seen])
    seen = np.asarray(numbers[window.seen]).astype(np.int64) << 16 | seen_labels
    core = seen[window.inner]
    starts, lengths = row_runs(core)
    keys = core.ravel()[starts]
    if parsed:
        seen[seen_labels == UNLABELLED] = _BEYOND
    outline = _outline_sums(seen, window.inner, starts)
    values = [
        np.add.reduceat(np.ravel(channel), starts, dtype=np.float64)
        for channel in channels(window.core)
    ]

    y, left = places(window, starts)
    x = left + (lengths - 1) / 2
    moments = lengths * np.array([x, y, x * x + (lengths**2 - 1) / 12, y * y, x * y])
    sums = np.array([lengths, outline[0], *moments, *outline[1:], *values])
    extremes = np.array([left, y, -left - lengths, -y - 1])
    wanted = keys >> 16 > 0
    return _by_key(keys[wanted], sums[:, wanted], extremes[:, wanted])


_BEYOND = -1  # the key of what lies outside the image, or has no data


def _outline_sums(seen: np.ndarray, inner: Slices, starts: np.ndarray) -> np.ndarray:
    """(4, runs): outline pixels next to the image's edge, and steps across, down and diagonal."""
    keys = np.pad(seen, 1, constant_values=_BEYOND)
    on_outline = np.zeros(keys.shape, bool)
    for other in (keys[:-2, 1:-1], keys[2:, 1:-1], keys[1:-1, :-2], keys[1:-1, 2:]):
        on_outline[1:-1, 1:-1] |= seen != other
    core = (on_outline[1:-1, 1:-1] & (seen > 0xFFFF))[inner]
    in_core = np.flatnonzero(core)
    rows, columns = np.divmod(in_core, core.shape[1])
    width = keys.shape[1]
    at = (rows + inner[0].start + 1) * width + columns + inner[1].start + 1
    own = keys.take(at)

    def linked(*offsets: int) -> np.ndarray:
        near = np.add.outer(offsets, at)
        return ((keys.take(near) == own) & on_outline.take(near)).sum(axis=0)

    at_edge = sum(keys.take(at + offset) == _BEYOND for offset in (-1, 1, -width, width))
    across, down = linked(-1, 1), linked(-width, width)
    sides, corners = across + down, linked(-width - 1, -width + 1, width - 1, width + 1)
    straight = _STRAIGHT[sides, corners] / np.maximum(sides, 1)
    runs = np.searchsorted(starts, in_core, side="right") - 1
    weights = at_edge, straight * across, straight * down, _DIAGONAL[sides, corners]
    return np.array([np.bincount(runs, each, len(starts)) for each in weights])


# An outline pixel's share of straight and diagonal steps, by how many outline pixels of its object
# are at its sides and at its corners (Benkrid and Crookes, as in skimage.measure.perimeter).
_STRAIGHT, _DIAGONAL = np.zeros((2, 5, 5))
_STRAIGHT[2:4, :3] = 1
_DIAGONAL[0, 2] = _DIAGONAL[1, 3] = 1
_STRAIGHT[1, 1:3] = _DIAGONAL[1, 1:3] = 0.5
