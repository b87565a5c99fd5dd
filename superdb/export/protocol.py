"""What the writers need of a `superdb.results.Parse`, which itself imports them."""

from typing import Protocol

import numpy as np
from PIL import Image

from superdb.export.segments import Segment


class Result(Protocol):
    @property
    def labels(self) -> np.ndarray: ...
    @property
    def classes(self) -> dict[int, str]: ...
    @property
    def colours(self) -> dict[int, tuple[int, int, int]]: ...
    @property
    def method(self) -> str: ...
    @property
    def segments(self) -> list[Segment]: ...
    def overlay(self) -> Image.Image: ...
