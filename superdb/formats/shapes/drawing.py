"""Shapes, each drawn inside its own box, so that the cost follows its size, not the image's."""

import math
import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.geometry import Window
from superdb.core.limits import UNLABELLED

Size = tuple[int, ...]  # height and width

# The sizes at which labelme's own conversion draws what has no area. All formats follow it.
LINE_WIDTH = 10
POINT_RADIUS = 5

# pycocotools' own conversion to arrays is out of step with NumPy 2, harmlessly.
warnings.filterwarnings("ignore", "__array__ implementation", module="pycocotools")


@dataclass(frozen=True)
class Figure:
    """A set of pixels."""

    box: Window  # may overhang the image
    fill: Callable[[Window], np.ndarray]  # any part of the box, as bool
    area: float = 0


@dataclass(frozen=True)
class Shape:
    name: str | None  # None leaves it unlabelled
    figure: Figure
    # Shapes of one class and key are one object. A crowd or a stroke has none.
    key: Hashable | None = None


def draw(
    shapes: Iterable[Shape], window: Window, value_of: Callable[[str], int], background: int
) -> Annotation:
    """Later shapes cover earlier ones. `background` is the value of what none covers."""
    labels = np.full(window.shape, background, np.uint16)
    objects = np.zeros(labels.shape, np.int32)
    numbers: dict[Hashable, int] = {}
    for shape in shapes:
        if not all((box := shape.figure.box.overlap(window)).shape):
            continue
        value = UNLABELLED if shape.name is None else value_of(shape.name)
        is_object = shape.key is not None and value not in (background, UNLABELLED)
        number = numbers.setdefault((value, shape.key), len(numbers) + 1) if is_object else 0
        inside = shape.figure.fill(box)
        place = box.inside(window).slices
        np.copyto(labels[place], value, where=inside)
        np.copyto(objects[place], number, where=inside)
    return Annotation(labels, objects=objects if numbers else None)


def largest_first(shapes: Iterable[Shape]) -> list[Shape]:
    """For formats without a drawing order: small things lie on large ones."""
    return sorted(shapes, key=lambda shape: -shape.figure.area)


def checked_points(coordinates: object, size: Size) -> np.ndarray:
    """(N, 2). Points may overhang the image, but drawing to wild ones would exhaust the memory."""
    points = np.array(coordinates, float).reshape(-1, 2)
    if not (np.abs(points) <= 10 * max(size) + 1000).all():
        raise ValueError("a point is no number, or lies far outside the image")
    return points


def box_around(points: np.ndarray, margin: float = 0) -> Window:
    if not len(points):
        return Window(0, 0, 0, 0)
    (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    start = int(top - margin) - 1, int(left - margin) - 1
    return Window.between(*start, int(bottom + margin) + 2, int(right + margin) + 2)


def polygons(parts: Iterable[Sequence[np.ndarray]]) -> Figure:
    """The pixels whose centres lie inside. Each part is an outer ring and then its holes."""
    kept = [
        [(ring, box_around(ring)) for ring in part if len(ring) > 2]
        for part in parts
        if len(part[0]) > 2
    ]
    if not kept:
        return bitmap(np.zeros((0, 0), bool))

    def fill(window: Window) -> np.ndarray:
        inside = np.zeros(window.shape, bool)
        for (outer, outer_box), *holes in kept:
            if all((box := outer_box.overlap(window)).shape):
                own = _fill_ring(outer, box)
                for hole, hole_box in holes:
                    if all((shown := hole_box.overlap(box)).shape):
                        own[shown.inside(box).slices] &= ~_fill_ring(hole, shown)
                inside[box.inside(window).slices] |= own
        return inside

    rings = [part[0][0] for part in kept]
    area = sum(cv2.contourArea((ring - ring[0]).astype(np.float32)) for ring in rings)
    return Figure(box_around(np.vstack(rings)), fill, area)


def _fill_ring(ring: np.ndarray, box: Window) -> np.ndarray:
    from pycocotools.mask import decode, frPyObjects  # slow to import

    [encoded] = frPyObjects([(ring - (box.left, box.top)).ravel().tolist()], *box.shape)
    # OpenCV turns its column-major result round far faster than NumPy reads across it.
    return cv2.transpose(decode(encoded).T).view(bool)


def filled(geometry: Any) -> Figure:
    """Any shapely geometry. Its lines and points become strokes."""
    import shapely  # slow to import

    parts = []
    for part in shapely.get_parts(shapely.get_parts(geometry)):
        if part.geom_type != "Polygon":
            part = part.buffer(POINT_RADIUS if part.geom_type == "Point" else LINE_WIDTH / 2)
        if not part.is_empty:
            parts.append([shapely.get_coordinates(ring) for ring in shapely.get_rings(part)])
    return polygons(parts)


def stroke(points: np.ndarray, *, joined: bool) -> Figure:
    import shapely

    is_line = joined and len(points) > 1
    return filled(shapely.linestrings(points) if is_line else shapely.multipoints(points))


def rectangle(corner: np.ndarray, extent: np.ndarray, degrees: float = 0) -> Figure:
    """Turned about that corner."""
    corners = corner + extent * [(0, 0), (1, 0), (1, 1), (0, 1)]
    return polygons([[turned(corners, corner, degrees)]])


def ellipse(centre: np.ndarray, radii: np.ndarray, degrees: float) -> Figure:
    angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
    rim = centre + radii * np.column_stack([np.cos(angles), np.sin(angles)])
    return polygons([[turned(rim, centre, degrees)]])


def turned(points: np.ndarray, pivot: np.ndarray, degrees: float) -> np.ndarray:
    """Clockwise, as the image is shown."""
    if not math.isfinite(degrees):
        raise ValueError("a rotation is no number")
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return pivot + (points - pivot) @ [[cosine, sine], [-sine, cosine]]


def bitmap(inside: np.ndarray, left: int = 0, top: int = 0) -> Figure:
    """`inside` is a bool patch, with its corner at this pixel of the image."""
    own = Window(top, left, *inside.shape)
    return Figure(own, lambda box: inside[box.inside(own).slices], int(np.count_nonzero(inside)))


def runs(counts: np.ndarray, size: Size, *, by_column: bool = False) -> Figure:
    """`counts` are the lengths of the runs that are outside and inside, in turn."""
    if (counts < 0).any() or counts.sum() != size[0] * size[1]:
        raise ValueError("a run-length mask doesn't add up to its size")
    length = size[0] if by_column else size[1]
    ends, lengths = np.cumsum(counts)[1::2], counts[1::2]
    ends, lengths = ends[lengths > 0], lengths[lengths > 0]
    if not len(ends):
        return bitmap(np.zeros((0, 0), bool))
    lines, starts = np.divmod(ends - lengths, length)
    first, last = int(lines[0]), int(ends[-1] - 1) // length + 1
    low, high = int(starts.min()), int((starts + lengths).max())
    if high > length:  # a run goes on in the next line
        low, high = 0, length
    own = Window.between(*((low, first, high, last) if by_column else (first, low, last, high)))

    def fill(box: Window) -> np.ndarray:
        opens = (lines - first) * (high - low) + starts - low
        edges = np.column_stack([opens, opens + lengths]).ravel()
        steps = np.diff(edges, prepend=0, append=(last - first) * (high - low))
        inside = np.repeat(np.arange(len(steps)) % 2 == 1, steps).reshape(-1, high - low)
        return bitmap(inside.T if by_column else inside, own.left, own.top).fill(box)

    return Figure(own, fill, int(lengths.sum()))


def moved(figure: Figure, right: int, down: int) -> Figure:
    corner = Window(down, right, 0, 0)
    box = figure.box._replace(top=figure.box.top + down, left=figure.box.left + right)
    return Figure(box, lambda part: figure.fill(part.inside(corner)), figure.area)


def painted_key(figure: Figure, key: Hashable, is_only_one: bool) -> Hashable | None:
    """A class's only brush mask, if it is in several pieces, is that class and not one object."""
    if not (is_only_one and figure.area):
        return key
    count, _ = cv2.connectedComponents(figure.fill(figure.box).astype(np.uint8))
    return key if count <= 2 else None
