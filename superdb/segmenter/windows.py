"""The windows in which an image is labelled."""

import math
from dataclasses import dataclass

from superdb.core.geometry import Window
from superdb.core.raster import Raster
from superdb.core.tiling import REACH, grid
from superdb.methods.base import Query
from superdb.methods.scale import Scale

# In pixels at the working scale. A window is a core, which it labels, and a margin around it.
_CORE, _MARGIN = 1024, REACH
_WHOLE_AREA = 2.4  # cores; an image up to this size gains little from windows
_LARGEST_CORE = 4096  # in the file's own pixels
_LEAST_PATCHES = 25  # along a core's side, or the encoder would lack context
_CELL = 4  # cores and margins are multiples of this, so that the filters' cells line up


@dataclass(frozen=True)
class Part:
    """One window of one plane, in memory and at the file's own size."""

    raster: Raster
    core: Window  # in that
    scale: Scale
    key: tuple[int, Window]  # its plane, and its core in the image

    def query(self, threads: int, is_kept: bool = False) -> Query:
        return Query(self.raster.zoomed(), self.scale, threads, is_kept)


def cores(raster: Raster, scale: Scale) -> list[Window]:
    """Of each plane, in reading order. A photo is one, since it was reduced to a bounded size."""
    side = min(max(_CORE, _LEAST_PATCHES * scale.patch_side) / raster.zoom, _LARGEST_CORE)
    if not scale.of(raster).is_fixed or math.prod(raster.shape) <= _WHOLE_AREA * side**2:
        return [raster.whole]
    return grid(raster.shape, math.ceil(side), even_to=_CELL)


def read_part(raster: Raster, scale: Scale, plane: int, core: Window) -> Part:
    seen = core.widened(_CELL * math.ceil(_MARGIN / raster.zoom / _CELL), raster.whole)
    key = raster.first_plane + plane, core
    return Part(raster.plane(plane).read(seen), core.inside(seen), scale.of(raster), key)
