"""An image, whatever file or array it came from."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Raster:
    """One upright plane of pixels."""

    rgb: np.ndarray = field(repr=False)  # (H, W, 3) uint8: what the encoder and people see

    @property
    def shape(self) -> tuple[int, int]:
        return self.rgb.shape[0], self.rgb.shape[1]

    @property
    def values(self) -> np.ndarray:
        """(H, W, bands) float32 at full precision, scaled so that most lie from 0 to 1."""
        return self.rgb.astype(np.float32) / 255

    @property
    def valid(self) -> np.ndarray | None:
        """(H, W) bool, false at no-data. None where every pixel has data."""
        return None
