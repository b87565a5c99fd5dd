"""A collection's scale, and the size at which that has an image worked on."""

import math
from dataclasses import dataclass, replace

from superdb.core.limits import MAX_PIXELS
from superdb.core.raster import Raster
from superdb.encoders import patches

_PHOTO_AREAS = 512**2, 1_500_000  # to which photos are reduced, at least and at most


@dataclass(frozen=True)
class Scale:
    """At a fixed magnification a larger image shows more. A larger photo shows the same, closer."""

    is_fixed: bool = False
    image_side: float = 1024  # of a square as large as a typical training image
    detail: int = 1

    @property
    def patch_side(self) -> float:
        """In a typical training image's pixels."""
        return self.image_side / patches.BUDGET**0.5 / self.detail

    def of(self, raster: Raster) -> Scale:
        """As it holds for one image: some can't be photos, whatever the collection's are."""
        is_no_photo = (
            raster.position or raster.zoom_is_stated or math.prod(raster.shape) > MAX_PIXELS
        )
        return replace(self, is_fixed=True) if is_no_photo else self

    def working(self, raster: Raster) -> float:
        """The factor by which an image's sides are multiplied before a method sees it."""
        if self.of(raster).is_fixed:
            return raster.zoom
        least, most = _PHOTO_AREAS
        encoded = patches.BUDGET * (patches.PATCH * self.detail) ** 2
        area = max(min(2 * self.image_side**2, most), least, encoded)
        return min(raster.zoom, (area / math.prod(raster.shape)) ** 0.5)

    def patch_grid(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """Rows and columns of patches, over an image at its working scale."""
        if not self.is_fixed:
            return patches.patch_grid(shape, self.detail)
        side = max(self.patch_side, (shape[0] * shape[1] / patches.MOST) ** 0.5)
        return max(round(shape[0] / side), 1), max(round(shape[1] / side), 1)
