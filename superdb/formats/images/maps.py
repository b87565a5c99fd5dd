"""Projections. Only this needs rasterio, from the extra `geo`."""

from pathlib import Path
from typing import Any

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.core.geometry import Position, Window
from superdb.core.raster import Raster
from superdb.formats.images.tiff_tags import crs_of


def to_pixels(
    position: Position, xs: np.ndarray, ys: np.ndarray, crs: str | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Columns and rows, of points in `crs` or else in the image's own projection."""
    if crs:
        rasterio = _rasterio()
        try:
            xs, ys = rasterio.warp.transform(crs, crs_of(position), xs, ys)
        except Exception as error:  # GDAL's own errors have no public type
            raise SuperdbError(
                f"Coordinates in {crs} can't be moved to the image's projection ({error}). "
                "Save the labels in the image's projection."
            ) from error
    a, b, c, d, e, f = position.transform
    columns, rows = np.linalg.solve([[a, b], [d, e]], [np.subtract(xs, c), np.subtract(ys, f)])
    return columns, rows


def on_same_grid(image: Raster, mask: Raster) -> bool:
    """Whether the mask's pixels are the image's. One with no position is taken to be so."""
    if not (image.position and mask.position):
        return True
    corners = np.array([0, image.shape[1], 0]), np.array([0, 0, image.shape[0]])
    moved = to_pixels(image.position, *mask.position.to_map(*corners))
    return image.shape == mask.shape and np.allclose(moved, corners, rtol=0, atol=0.1)


def warp_mask(path: Path, image: Raster, window: Window) -> np.ma.MaskedArray:
    """A GeoTIFF's first band on a window of the image, masked where it has no data."""
    rasterio = _rasterio()
    assert image.position
    transform = rasterio.Affine(*image.position.of(window, window.shape).transform)
    try:
        with rasterio.open(path, driver="GTiff") as mask:
            grid = {"crs": crs_of(image.position), "transform": transform}
            grid |= {"height": window.height, "width": window.width}
            with rasterio.vrt.WarpedVRT(mask, add_alpha=mask.nodata is None, **grid) as warped:
                values = warped.read(1, masked=True)
                if mask.nodata is None:
                    values.mask = warped.read(warped.count) == 0
                return values
    except Exception as error:
        raise SuperdbError(
            f"{path}: can't be moved onto its image's grid ({error}). "
            "Save it with the image's size, position and projection."
        ) from error


def _rasterio() -> Any:
    try:
        import rasterio.vrt
        import rasterio.warp
    except ImportError as error:
        raise SuperdbError(
            "Labels in another projection or on another grid need rasterio. "
            "Install superdb's extra `geo`."
        ) from error
    return rasterio
