"""Labels as polygons that share their borders, so that they neither overlap nor leave gaps."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.geometry import Window
from superdb.formats.folder.names import background_of
from superdb.formats.shapes.drawing import Shape, draw, polygons
from superdb.formats.shapes.regions import Partition, partition


@dataclass(frozen=True)
class Outline:
    """One object, or one region."""

    label: int
    # For each part, its outer ring and then its holes: (N, 2) pixel corners, not closed.
    parts: list[list[np.ndarray]]


def trace(annotation: Annotation, *, exact: bool = False) -> list[Outline]:
    """The coarsest polygons, and so the easiest to correct, that keep the labels."""
    import shapely  # slow to import

    pieces = partition(annotation)
    height, width = pieces.numbers.shape
    faces = shapely.get_parts(shapely.polygonize(shapely.linestrings(_borders(pieces.numbers))))
    xs, ys = shapely.get_coordinates(shapely.point_on_surface(faces)).astype(int).T
    owners = pieces.numbers[ys, xs]
    step = max(1, max(height, width) / 1000)
    for tolerance in () if exact else (3 * step, 1.5 * step, 0.9 * step):
        coarse = shapely.coverage_simplify(faces, tolerance, simplify_boundary=False)
        outlines = _outlines(coarse, owners, pieces)
        shapes = [Shape(str(each.label), polygons(each.parts)) for each in outlines]
        drawn = draw(shapes, Window(0, 0, height, width), int, background_of(annotation.classes))
        if pieces.are_kept_by(drawn.labels):
            return outlines
    return _outlines(faces, owners, pieces)


def as_one_ring(rings: list[np.ndarray]) -> np.ndarray:
    """For formats without holes or parts: each ring is reached by a cut of no width."""
    if len(rings) == 1:
        return rings[0]
    from scipy.spatial import KDTree  # slow to import

    outer, *others = rings
    nearest = KDTree(outer).query
    detours: dict[int, list[np.ndarray]] = defaultdict(list)
    for ring in others:
        distances, places = nearest(ring)
        start = int(distances.argmin())
        place = int(places[start])
        detours[place] += [ring[start:], ring[: start + 1], outer[place : place + 1]]
    places = sorted(detours)
    stretches = np.split(outer, [place + 1 for place in places])
    path = [part for at, own in zip(places, stretches) for part in (own, *detours[at])]
    return np.concatenate([*path, stretches[-1]])


def _borders(numbers: np.ndarray) -> np.ndarray:
    """(N, 2, 2): the straight stretches of border, each ending wherever another meets it."""
    padded = np.pad(numbers, 1, constant_values=-1)
    # At each pixel corner: whether a border comes from the left, from the right, and so on.
    level, upright = padded[:-1] != padded[1:], padded[:, :-1] != padded[:, 1:]
    left, right, above, below = level[:, :-1], level[:, 1:], upright[:-1], upright[1:]
    ys, xs = np.nonzero((left | right) & (above | below))
    corners = np.column_stack([xs, ys]).astype(float)
    across = np.flatnonzero(right[ys, xs])
    by_column = np.lexsort((ys, xs))
    down = np.flatnonzero(below[ys, xs][by_column])
    starts, ends = np.r_[across, by_column[down]], np.r_[across + 1, by_column[down + 1]]
    return np.stack([corners[starts], corners[ends]], axis=1)


def _outlines(faces: np.ndarray, owners: np.ndarray, pieces: Partition) -> list[Outline]:
    import shapely

    is_drawn = pieces.labels[owners] != pieces.background
    faces, owners = shapely.orient_polygons(faces[is_drawn]), owners[is_drawn]
    rings, face_of_ring = shapely.get_rings(faces, return_index=True)
    ends = np.cumsum(shapely.get_num_coordinates(rings))
    rings_of: dict[int, list[np.ndarray]] = defaultdict(list)
    for face, ring in zip(face_of_ring.tolist(), np.split(shapely.get_coordinates(rings), ends)):
        rings_of[face].append(ring[:-1])
    parts = defaultdict(list)
    for face, owner in enumerate(owners.tolist()):
        parts[owner].append(rings_of[face])
    return [Outline(int(pieces.labels[owner]), parts[owner]) for owner in sorted(parts)]
