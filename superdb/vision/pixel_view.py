"""What the pixel step keeps of a labelled image."""

from dataclasses import dataclass

import numpy as np

from superdb.core.geometry import Window


@dataclass(frozen=True)
class View:
    """An image or an altered copy of a part of it: what spares the encoder, and some pixels."""

    copy: int  # 0 for the image itself
    window: Window  # of the image, at the collection's pixel size
    bands: int
    is_strokes: bool
    layers: np.ndarray  # of tokens: (2, rows, columns, width)
    guide: np.ndarray  # the small RGB image whose edges the patch scores follow
    # One row of each array for each sample.
    y: np.ndarray  # in the image
    x: np.ndarray
    classes: np.ndarray  # or UNLABELLED
    weights: np.ndarray  # the labelled pixels that each stands for
    rims: np.ndarray  # NaN where unknown
    responses: np.ndarray  # (samples, filters) float32
    looks: dict[str, np.ndarray]  # of the image itself: what new ones are compared with

    @property
    def has_rims(self) -> bool:
        return not np.isnan(self.rims).all()
