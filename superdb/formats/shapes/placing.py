"""Shapes on a map, and where they fall on an image."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.core.geometry import Position
from superdb.formats.images import maps
from superdb.formats.images.decoding import is_tiff
from superdb.formats.images.tiff import open_tiff
from superdb.formats.images.tiff_tags import crs_of
from superdb.formats.shapes.drawing import LINE_WIDTH, Size

_DEGREES = "OGC:CRS84"  # longitude and latitude, which GeoJSON has unless it says otherwise
_IDENTITY = (1, 0, 0, 0, 1, 0)
_Move = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Layer:
    """One file's geometries."""

    origin: str
    geometries: np.ndarray  # of shapely's
    crs: str | None
    is_in_pixels: bool  # whatever the image
    # Indexed, in each projection so far, since one layer may lie over thousands of tiles.
    _trees: dict[object, Any] = field(default_factory=dict, repr=False)

    def lies_on(self, position: Position | None, size: Size) -> bool:
        return position is not None and any(self._on_map(position, size))

    def in_pixels(self, position: Position | None, size: Size) -> dict[int, Any]:
        """Those that touch the image, by their places in the layer, cut off just outside it."""
        import shapely

        if not len(self.geometries):
            return {}
        found = next(filter(None, self._readings(position, size)), None)
        if found is None:
            remedy = "its projection" if position else "a GeoTIFF, if they are on a map"
            raise SuperdbError(
                f"{self.origin}: none of its features lies on its image. "
                f"Check that the two belong together, and that the image has {remedy}."
            )
        frame = -LINE_WIDTH, -LINE_WIDTH, size[1] + LINE_WIDTH, size[0] + LINE_WIDTH
        geometries = np.array(list(found.values()), object)
        overhangs = ~shapely.contains(shapely.box(*frame), shapely.envelope(geometries))
        whole = shapely.make_valid(geometries[overhangs])
        geometries[overhangs] = shapely.intersection(whole, shapely.box(*frame))
        return dict(zip(found, geometries))

    def _readings(self, position: Position | None, size: Size) -> Iterator[dict[int, Any]]:
        """What the coordinates may mean, the likeliest first."""
        import shapely

        if position and not self.is_in_pixels:
            yield from self._on_map(position, size)
            if self.crs:
                return
        left, top, right, bottom = shapely.total_bounds(self.geometries)
        if self._may_be_degrees and max(right - left, bottom - top) < 1 and not self.is_in_pixels:
            return
        # QGIS counts the rows of an image that has no position downwards from 0.
        flip = (1, -1) if top + bottom < 0 and not self.is_in_pixels else (1, 1)
        moved = shapely.transform(self.geometries, lambda points: points * flip)
        touching = shapely.intersects(shapely.box(0, 0, *size[::-1]), shapely.envelope(moved))
        yield {place: moved[place] for place in np.flatnonzero(touching).tolist()}

    def _on_map(self, position: Position, size: Size) -> Iterator[dict[int, Any]]:
        import shapely

        corners = np.array([0, 1, 1, 0]) * size[1], np.array([0, 0, 1, 1]) * size[0]
        footprint = shapely.polygons(np.column_stack(position.to_map(*corners)))
        projection = Position(_IDENTITY, position.keys, position.numbers, position.text)
        guesses = [_DEGREES] * self._may_be_degrees + [None]
        for crs in ([self.crs] if self.crs else guesses) if position.keys else [None]:
            if (projection, crs) not in self._trees:
                own = _moved(self.geometries, partial(maps.to_pixels, projection, crs=crs))
                self._trees[projection, crs] = shapely.STRtree(own)
            tree = self._trees[projection, crs]
            places = np.sort(tree.query(footprint))
            moved = _moved(tree.geometries[places], partial(maps.to_pixels, position))
            yield dict(zip(places.tolist(), moved))

    @property
    def _may_be_degrees(self) -> bool:
        import shapely

        return bool((np.abs(shapely.total_bounds(self.geometries)) <= (180, 90, 180, 90)).all())


def placed_image(image: Path) -> tuple[Position | None, Size]:
    """Its position, and if it has one, its size."""
    if not is_tiff(image):
        return None, ()
    raster = open_tiff(image)
    return raster.position, raster.shape


def outline_on_map(rings: list[np.ndarray], position: Position | None) -> list[np.ndarray] | None:
    """In degrees, or where that can't be had, in the image's own projection."""
    if position is None or not rings:
        return None
    xs, ys = position.to_map(*np.concatenate(rings).T)
    if find_spec("rasterio") and (crs := crs_of(position)) and not _is_local(crs):
        from rasterio.warp import transform

        xs, ys = transform(crs, _DEGREES, xs, ys)
    return np.split(
        np.column_stack([xs, ys]), np.cumsum([len(ring) for ring in rings[:-1]], dtype=int)
    )


def _is_local(crs: Any) -> bool:
    return not (crs.is_projected or crs.is_geographic)


def _moved(geometries: np.ndarray, move: _Move) -> np.ndarray:
    import shapely

    return shapely.transform(geometries, lambda points: np.column_stack(move(*points.T)))
