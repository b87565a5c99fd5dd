"""The pieces in which stacks and large scenes are stored: slices, and squares of a fixed grid."""

from dataclasses import dataclass

from superdb.core.geometry import Window
from superdb.core.raster import Raster
from superdb.core.tiling import grid
from superdb.formats.images.tiff_writing import encode_raster

CELL = 1024


@dataclass(frozen=True)
class Piece:
    """A stored image's place in its source: the stack or the scene that a person labelled."""

    source: str
    fingerprint: str | None  # tells sources of one name apart
    plane: dict[str, int]  # its index along each axis
    corner: tuple[int, int] | None  # x and y; None for a whole slice

    @classmethod
    def of(cls, source: str, raster: Raster, plane: int, window: Window) -> Piece:
        place = raster.place_of(plane) if raster.axes else {}
        place = {axis.replace("q", "page"): index for axis, index in place.items()}
        return cls(
            source,
            raster.fingerprint,
            place,
            (window.left, window.top) if raster.is_large else None,
        )

    @property
    def name(self) -> str:
        """As `stack_t0_z3` or `scene_x2048_y1024`."""
        place = self.plane | dict(zip("xy", self.corner or ()))
        return "_".join([self.source, *(f"{axis}{index}" for axis, index in place.items())])


def cells(raster: Raster) -> list[Window]:
    """Those of each plane."""
    return grid(raster.shape, CELL) if raster.is_large else [raster.whole]


def piece_file(raster: Raster, plane: int, window: Window) -> bytes:
    """A TIFF with the piece's own values, pixel size and position."""
    return encode_raster(raster.plane(plane).read(window))
