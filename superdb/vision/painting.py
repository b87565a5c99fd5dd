"""Strokes, polygons and ready-made regions, drawn on any window of a mask at any zoom.

Coordinates are those of the image, in which the first pixel's centre is (0.5, 0.5). A shape covers
the pixels whose centres lie inside it, so a line of size 1 is one pixel wide on any image.
"""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import cv2
import numpy as np
from cachetools import LRUCache, cached

from superdb.core.geometry import Window
from superdb.core.limits import UNLABELLED

Points = tuple[tuple[float, float], ...]  # x and y
# What is accepted was a guess, so it only fills gaps, whenever the other labels were made.
Effect = Literal["paint", "accept", "erase"]
_CACHED_BYTES = 250_000_000


@dataclass(frozen=True)
class Shape:
    """A stroke along the points, `size` pixels wide, or else the polygon with those corners."""

    id: str
    plane: int
    label: int  # UNLABELLED erases
    points: Points = field(repr=False, compare=False)
    size: int | None = None

    @cached_property
    def window(self) -> Window:
        reach = (self.size or 0) / 2
        left, top = np.floor(np.min(self.points, axis=0) - reach).astype(int).tolist()
        right, bottom = np.ceil(np.max(self.points, axis=0) + reach).astype(int).tolist()
        return Window.between(top, left, bottom, right)


@dataclass(frozen=True)
class Patch:
    """Labels for a window, which leave the mask as it is where they are UNLABELLED."""

    id: str
    plane: int
    window: Window
    png: bytes = field(repr=False, compare=False)
    effect: Effect

    @classmethod
    def of(cls, id: str, plane: int, window: Window, labels: np.ndarray, effect: Effect) -> "Patch":
        left, top, width, height = cv2.boundingRect((labels != UNLABELLED).view(np.uint8))
        used = Window(top, left, max(height, 1), max(width, 1))
        png = cv2.imencode(".png", labels[used.slices])[1].tobytes()
        place = Window(window.top + top, window.left + left, *used.shape)
        return cls(id, plane, place, png, effect)


Edit = Shape | Patch


def centred(window: Window, shape: tuple[int, int], whole: Window) -> Window:
    """A window of that shape around the same centre, moved or cut to lie in `whole`."""
    height, width = min(shape[0], whole.height), min(shape[1], whole.width)
    top = np.clip(window.top + (window.height - height) // 2, whole.top, whole.bottom - height)
    left = np.clip(window.left + (window.width - width) // 2, whole.left, whole.right - width)
    return Window(int(top), int(left), height, width)


def reduced(window: Window, step: int) -> Window:
    """The pixels that a window touches in the image that is `step` times smaller."""
    bottom, right = -(-window.bottom // step), -(-window.right // step)
    return Window.between(window.top // step, window.left // step, bottom, right)


def halved(mask: np.ndarray) -> np.ndarray:
    """A label wins over no label, so that a thin stroke shows at every zoom."""
    half = mask[::2, ::2].copy()
    for others in (mask[1::2, 1::2], mask[::2, 1::2], mask[1::2, ::2]):
        part = half[: others.shape[0], : others.shape[1]]
        np.copyto(part, others, where=part == UNLABELLED)
    return half


def paint(
    mask: np.ndarray,
    window: Window,
    edits: Iterable[Edit],
    successors: Mapping[int, int],
    step: int = 1,
) -> np.ndarray:
    """Draws on `mask`, which holds `window` of the image that is `step` times smaller.

    `successors` gives what has become of merged classes. What is of a deleted one is left out.
    """
    current = np.arange(UNLABELLED + 1, dtype=np.uint16)
    current[list(successors)] = list(successors.values())
    for edit in edits:
        part = window.overlap(reduced(edit.window, step))
        if not all(part.shape):
            continue
        target = mask[part.inside(window).slices]
        if isinstance(edit, Patch):
            labels = _unpacked(edit, step)[part.inside(reduced(edit.window, step)).slices]
            if edit.effect == "erase":
                target[labels != UNLABELLED] = UNLABELLED
                continue
            labels = current[labels] if successors else labels
            where = target == UNLABELLED if edit.effect == "accept" else labels != UNLABELLED
            np.copyto(target, labels, where=where)
        elif current[edit.label] != UNLABELLED or edit.label == UNLABELLED:
            target[covered(edit, part, step)] = current[edit.label]
    return mask


_remembered = LRUCache[tuple, np.ndarray](_CACHED_BYTES, lambda array: array.nbytes)
_lock = threading.Lock()


@cached(_remembered, lock=_lock)
def _unpacked(patch: Patch, step: int) -> np.ndarray:
    if step == 1:
        return np.asarray(cv2.imdecode(np.frombuffer(patch.png, np.uint8), cv2.IMREAD_UNCHANGED))
    finer = reduced(patch.window, step // 2)
    padding = (finer.top % 2, 0), (finer.left % 2, 0)
    return halved(np.pad(_unpacked(patch, step // 2), padding, constant_values=UNLABELLED))


@cached(
    _remembered, lock=_lock, key=lambda shape, window, step=1: (shape, shape.points, window, step)
)
def covered(shape: Shape, window: Window, step: int = 1) -> np.ndarray:
    """Bool, of the window's shape. A stroke is at least one pixel wide at every zoom."""
    points = np.array(shape.points) / step
    if shape.size is None:
        points -= window.left, window.top
        return _inside(window.shape, [_crossings(points, np.roll(points, -1, 0), window.height)])
    if shape.size <= step > 1:
        points = np.floor(points) + 0.5
    points -= window.left, window.top
    radius = max(shape.size / step, 1) / 2
    starts, ends = points[:-1], points[1:]
    along = ends - starts
    aside = along[:, ::-1] * (-radius, radius) / np.maximum(np.hypot(*along.T), 1e-9)[:, None]
    corners = [starts + aside, starts - aside, ends - aside, ends + aside]
    sides = _crossings(np.vstack(corners), np.vstack(corners[1:] + corners[:1]), window.height)
    return _inside(window.shape, [sides, *_chords(points, radius, window.height)])


# Where an outline crosses the centre line of a row: the row, the x, and 1 or -1 for its direction.
_Crossings = tuple[np.ndarray, np.ndarray, np.ndarray]


def _rows(tops: np.ndarray, bottoms: np.ndarray, height: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row whose centre lies in one of the spans, with the number of that span."""
    firsts, ends = (np.ceil(each - 0.5).clip(0, height).astype(int) for each in (tops, bottoms))
    counts = ends - firsts
    spans = np.repeat(np.arange(len(counts)), counts)
    return np.arange(len(spans)) - (counts.cumsum() - counts - firsts)[spans], spans


def _crossings(starts: np.ndarray, ends: np.ndarray, height: int) -> _Crossings:
    tops, bottoms = np.sort([starts[:, 1], ends[:, 1]], axis=0)
    rows, edges = _rows(tops, bottoms, height)
    (x, y), (across, down) = starts[edges].T, (ends - starts)[edges].T
    return rows, x + (rows + 0.5 - y) * across / down, -np.sign(down)


def _chords(centres: np.ndarray, radius: float, height: int) -> list[_Crossings]:
    rows, discs = _rows(centres[:, 1] - radius, centres[:, 1] + radius, height)
    x, y = centres[discs].T
    half = np.sqrt(np.maximum(radius**2 - (rows + 0.5 - y) ** 2, 0))
    return [(rows, x - side * half, np.full(len(rows), side)) for side in (1, -1)]


def _inside(shape: tuple[int, int], outlines: list[_Crossings]) -> np.ndarray:
    """By the non-zero winding rule."""
    rows, xs, directions = map(np.concatenate, zip(*outlines))
    winding = np.zeros((shape[0], shape[1] + 1), np.int16)
    columns = np.ceil(xs - 0.5).clip(0, shape[1]).astype(int)
    np.add.at(winding, (rows, columns), directions.astype(np.int16))
    return winding.cumsum(axis=1, out=winding)[:, :-1] != 0
