"""The pieces in which stacks and large scenes are stored: slices, and squares of a fixed grid."""

from superdb.core.geometry import Window, grid
from superdb.core.raster import Raster

CELL = 1024


def cells(raster: Raster, within: Window | None = None) -> list[Window]:
    """Those of each plane, or only those that touch a window."""
    return grid(raster.shape, CELL, within) if raster.is_large else [raster.whole]


def piece_name(stem: str, raster: Raster, plane: int, window: Window) -> str:
    """As `stack_t0_z3` or `scene_x2048_y1024`."""
    place = raster.place_of(plane) if raster.axes else {}
    place = {axis.replace("q", "page"): index for axis, index in place.items()}
    if raster.is_large:
        place |= {"x": window.left, "y": window.top}
    return "_".join([stem, *(f"{axis}{index}" for axis, index in place.items())])


def piece_file(raster: Raster, plane: int, window: Window) -> bytes:
    """A TIFF with the piece's own values, pixel size and position."""
    from superdb.formats.images.tiff_writing import encode_raster

    return encode_raster(raster.plane(plane).read(window))
