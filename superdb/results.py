"""What a parse returns."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Parse:
    """One class for every pixel of an upright image."""

    image: np.ndarray  # (H, W, 3) uint8
    labels: np.ndarray  # (H, W) uint16 class ids
    coarse_confidence: np.ndarray  # (h, w) float32 in 0..1, over the image at a bounded size
    classes: dict[int, str]  # every class of the collection
    colours: dict[int, tuple[int, int, int]]
    method: str
