"""Strokes, polygons and ready-made regions, drawn on any window of a mask at any zoom.

Coordinates are those of the image, in which the first pixel's centre is (0.5, 0.5). A shape covers
the pixels whose centres lie inside it, so a line of size 1 is one pixel wide on any image.
"""

import threading
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Literal

import cv2
import numpy as np
import shapely
from cachetools import LRUCache, cached

from superdb.core.annotation import Annotation
from superdb.core.geometry import Window
from superdb.core.limits import UNLABELLED
from superdb.vision.differences import carried_objects
from superdb.vision.regions import counted_up

Points = tuple[tuple[float, float], ...]  # x and y
# What is accepted was a guess, so it only fills gaps, whenever the other labels were made.
Effect = Literal["paint", "accept"]
_CACHED_BYTES = 250_000_000
_ARC_STEPS = 128  # of a quarter circle
_CENTRE = 0.5 + 1e-7  # so that a centre on an outline counts on one side of the shape only


@dataclass(frozen=True)
class Mark:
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
    objects: bytes | None = field(default=None, repr=False, compare=False)  # numbered from 1

    @classmethod
    def of(
        cls,
        id: str,
        plane: int,
        window: Window,
        labels: np.ndarray,
        effect: Effect,
        objects: np.ndarray | None = None,
    ) -> Patch:
        left, top, width, height = cv2.boundingRect((labels != UNLABELLED).view(np.uint8))
        used = Window(top, left, max(height, 1), max(width, 1))
        png = cv2.imencode(".png", labels[used.slices].astype(np.uint16))[1].tobytes()
        numbers = None
        if objects is not None and objects.any():
            numbers = zlib.compress(counted_up(objects[used.slices]).astype("<i4").tobytes(), 3)
        place = Window(window.top + top, window.left + left, *used.shape)
        return cls(id, plane, place, png, effect, numbers)

    @property
    def numbers(self) -> np.ndarray | None:
        if self.objects is None:
            return None
        return np.frombuffer(zlib.decompress(self.objects), "<i4").reshape(self.window.shape)


Edit = Mark | Patch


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
            labels = current[labels] if successors else labels
            where = target == UNLABELLED if edit.effect == "accept" else labels != UNLABELLED
            np.copyto(target, labels, where=where)
        elif current[edit.label] != UNLABELLED or edit.label == UNLABELLED:
            target[covered(edit, part, step)] = current[edit.label]
    return mask


def annotated(
    start: Annotation,
    window: Window,
    edits: Iterable[Edit],
    successors: Mapping[int, int],
    background: int | None,
) -> Annotation:
    """As `paint` at full size, with the objects that the edits keep, mend or bring."""
    for step in _steps(edits):
        labels, patch = paint(start.labels.copy(), window, step, successors), step[0]
        drawn = moved = None
        part = window.overlap(patch.window)
        if isinstance(patch, Patch) and (numbers := patch.numbers) is not None and all(part.shape):
            drawn = np.zeros(window.shape, np.int32)
            drawn[part.inside(window).slices] = numbers[part.inside(patch.window).slices]
            moved = (drawn > 0) & (labels != UNLABELLED)
            if patch.effect == "accept" and start.objects is not None:
                moved &= start.objects == 0
        later = Annotation(labels, objects=drawn)
        start = replace(later, objects=carried_objects(start, labels, later, moved, background))
    return start


def _steps(edits: Iterable[Edit]) -> Iterator[list[Edit]]:
    """Each edit that has objects by itself, and the runs between those."""
    for has_objects, run in groupby(edits, lambda e: isinstance(e, Patch) and bool(e.objects)):
        listed = list(run)
        yield from ([each] for each in listed) if has_objects else [listed]


def turned(edit: Edit, shape: tuple[int, int], turns: int, is_mirrored: bool) -> Edit:
    """On the image of that shape, once that is mirrored left to right, and then turned left."""

    def move(points: np.ndarray) -> np.ndarray:
        (x, y), (height, width) = points.T, shape
        x = width - x if is_mirrored else x
        for _ in range(turns):
            x, y, height, width = y, width - x, width, height
        return np.c_[x, y]

    if isinstance(edit, Mark):
        return replace(
            edit, id=f"{edit.id}'", points=tuple(map(tuple, move(np.array(edit.points)).tolist()))
        )
    box = edit.window
    left, top = move(np.array([(box.left, box.top), (box.right, box.bottom)])).min(axis=0).tolist()
    labels, numbers = (
        None if each is None else np.rot90(each[:, :: -1 if is_mirrored else 1], turns).copy()
        for each in (_unpacked(edit, 1), edit.numbers)
    )
    assert labels is not None
    return Patch.of(
        f"{edit.id}'", edit.plane, Window(top, left, *labels.shape), labels, edit.effect, numbers
    )


_remembered = LRUCache[tuple, np.ndarray](_CACHED_BYTES, lambda array: array.nbytes)
_lock = threading.Lock()


@cached(_remembered, lock=_lock)
def _unpacked(patch: Patch, step: int) -> np.ndarray:
    if step == 1:
        return np.asarray(cv2.imdecode(np.frombuffer(patch.png, np.uint8), cv2.IMREAD_UNCHANGED))
    finer = reduced(patch.window, step // 2)
    padding = (finer.top % 2, 0), (finer.left % 2, 0)
    return halved(np.pad(_unpacked(patch, step // 2), padding, constant_values=UNLABELLED))


@cached(_remembered, lock=_lock, key=lambda mark, window, step=1: (mark, mark.points, window, step))
def covered(mark: Mark, window: Window, step: int = 1) -> np.ndarray:
    """Bool, of the window's shape. A stroke is at least one pixel wide at every zoom."""
    points = np.array(mark.points) / step
    if mark.size is None:
        corners = np.vstack([points, points[[0, 0]]])
        outline = shapely.make_valid(
            shapely.Polygon(corners), method="structure", keep_collapsed=False
        )
    else:
        points = np.floor(points) + 0.5 if mark.size <= step > 1 else points
        line = shapely.LineString([points[0], *points])
        outline = line.buffer(max(mark.size / step, 1) / 2, quad_segs=_ARC_STEPS)
    shapely.prepare(outline)
    y, x = np.ogrid[window.slices]
    return shapely.contains_xy(outline, x + _CENTRE, y + _CENTRE)
