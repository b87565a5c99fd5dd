"""What a method makes of an image."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.raster import Raster


@dataclass(frozen=True)
class Parse:
    """One class for every pixel of an upright image that has data."""

    raster: Raster = field(repr=False)
    labels: np.ndarray = field(repr=False)  # (H, W) uint16 class ids; UNLABELLED at no-data
    # (h, w) float32 in 0..1, over the image at its own size or a smaller one
    coarse_confidence: np.ndarray = field(repr=False)
    classes: dict[int, str]  # every class of the collection
    colours: dict[int, tuple[int, int, int]] = field(repr=False)
    method: str
    # If they were asked for: (H, W) float32 by class id. A class that is left out has 0.
    class_planes: Mapping[int, np.ndarray] | None = field(default=None, repr=False)
    # (H, W) int32, where the collection has learned to tell touching objects apart
    split_objects: np.ndarray | None = field(default=None, repr=False)

    @cached_property
    def confidence(self) -> np.ndarray:
        """(H, W) float32 in 0..1."""
        return self._upsampled_confidence()

    @property
    def annotation(self) -> Annotation:
        return Annotation(self.labels, self.classes, self.split_objects, self.method, is_guess=True)

    def _upsampled_confidence(self) -> np.ndarray:
        confidence = self.coarse_confidence.astype(np.float32, copy=False)
        if confidence.shape == self.labels.shape:
            return confidence
        return cv2.resize(confidence, self.labels.shape[::-1])
