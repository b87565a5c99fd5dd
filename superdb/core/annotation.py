"""An image's labels, as readers yield them, the store keeps them and writers take them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Annotation:
    labels: np.ndarray = field(repr=False)  # (H, W) uint16, upright; or UNLABELLED
    classes: Mapping[int, str] = field(default_factory=dict)  # names, of the values that have one
    # (H, W) int32: one number for each object and 0 elsewhere, where objects are told apart
    objects: np.ndarray | None = field(default=None, repr=False)
    origin: str = ""  # the file, or what made it in superdb
    is_guess: bool = False  # made by a parse, not by a person
