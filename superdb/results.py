"""What a parse returns."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from superdb.export.encoding import encode_image
from superdb.export.overlay import draw_overlay
from superdb.export.segments import Segment, find_segments
from superdb.export.writer import save_parse

__all__ = ["Parse", "Segment"]


@dataclass(frozen=True)
class Parse:
    """One class for every pixel of an upright image."""

    image: np.ndarray = field(repr=False)  # (H, W, 3) uint8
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

    @cached_property
    def segments(self) -> list[Segment]:
        """Pixels of one label that share a side, merged into objects; the largest first."""
        return find_segments(self.labels, self._upsampled_confidence(), self.classes)

    def overlay(self) -> Image.Image:
        """The image tinted by class, above a legend, at a size fit for a screen."""
        return draw_overlay(self.image, self.labels, self.classes, self.colours)

    def save(self, out_dir: Path | str, stem: str) -> list[Path]:
        """Write STEM.labels.png, STEM.overlay.jpg and STEM.json, and return their paths."""
        return save_parse(self, Path(out_dir), stem)

    def _repr_png_(self) -> bytes:
        return encode_image(self.overlay(), "PNG")

    def _upsampled_confidence(self) -> np.ndarray:
        height, width = self.labels.shape
        return cv2.resize(self.coarse_confidence.astype(np.float32), (width, height))
