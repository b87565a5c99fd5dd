"""What a method makes of an image."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.raster import Raster


@dataclass(frozen=True)
class Parse:
    """One class for every pixel of an upright image."""

    raster: Raster = field(repr=False)
    labels: np.ndarray = field(repr=False)  # (H, W) uint16 class ids
    # (h, w) float32 in 0..1, over the image at a bounded size
    coarse_confidence: np.ndarray = field(repr=False)
    classes: dict[int, str]  # every class of the collection
    colours: dict[int, tuple[int, int, int]] = field(repr=False)
    method: str

    @cached_property
    def confidence(self) -> np.ndarray:
        """(H, W) float32 in 0..1."""
        return self._upsampled_confidence()

    @property
    def annotation(self) -> Annotation:
        return Annotation(self.labels, self.classes, origin=self.method, is_guess=True)

    def _upsampled_confidence(self) -> np.ndarray:
        height, width = self.labels.shape
        return cv2.resize(self.coarse_confidence.astype(np.float32), (width, height))
