"""Where pixels are: in their image, under the microscope and on the map."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

METRES = {"Å": 1e-10, "nm": 1e-9, "µm": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0}


class Window(NamedTuple):
    """A rectangle of pixels."""

    top: int
    left: int
    height: int
    width: int

    @classmethod
    def between(cls, top: int, left: int, bottom: int, right: int) -> "Window":
        return cls(top, left, max(bottom - top, 0), max(right - left, 0))

    @property
    def bottom(self) -> int:
        return self.top + self.height

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def overlap(self, other: "Window") -> "Window":
        return Window.between(
            max(self.top, other.top),
            max(self.left, other.left),
            min(self.bottom, other.bottom),
            min(self.right, other.right),
        )

    def inside(self, outer: "Window") -> "Window":
        """The same pixels, counted from the corner of `outer`."""
        return Window(self.top - outer.top, self.left - outer.left, *self.shape)

    def moved(self, shape: tuple[int, ...], to: tuple[int, ...]) -> "Window":
        """The same part of an image of `shape`, once that is resized to the shape `to`."""
        down, across = to[0] / shape[0], to[1] / shape[1]
        top = min(round(self.top * down), to[0] - 1)
        left = min(round(self.left * across), to[1] - 1)
        bottom, right = round(self.bottom * down), round(self.right * across)
        return Window.between(top, left, max(bottom, top + 1), max(right, left + 1))


def grid(shape: tuple[int, ...], side: int, within: Window | None = None) -> list[Window]:
    """The squares that cover an image, row by row; or only those that touch `within`."""
    whole = Window(0, 0, *shape[:2])
    part = whole.overlap(within or whole)
    return [
        whole.overlap(Window(top, left, side, side))
        for top in range(part.top // side * side, part.bottom, side)
        for left in range(part.left // side * side, part.right, side)
    ]


@dataclass(frozen=True)
class PixelSize:
    height: float
    width: float
    unit: str  # a key of METRES
    depth: float | None = None  # from one slice of a stack to the next

    @property
    def metres(self) -> float:
        """The side of a square of a pixel's area."""
        return (self.height * self.width) ** 0.5 * METRES[self.unit]


@dataclass(frozen=True)
class Position:
    """An image's place on the map, as a GeoTIFF gives it."""

    # a to f, where x = a·column + b·row + c and y = d·column + e·row + f, from the image's corner
    transform: tuple[float, ...]
    # The projection: GeoTIFF's key directory, and the numbers and text to which it points.
    keys: tuple[int, ...] = ()
    numbers: tuple[float, ...] = ()
    text: str = ""
    # Rows of column, row, x, y and z, where the file has these and `transform` only fits them.
    control_points: tuple[tuple[float, ...], ...] = ()

    def to_map(self, xs: np.ndarray, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From pixels, in which the first pixel's centre is (0.5, 0.5)."""
        a, b, c, d, e, f = self.transform
        return a * xs + b * ys + c, d * xs + e * ys + f

    def of(self, window: Window, shape: tuple[int, int]) -> "Position":
        """The position of a window that is resampled to `shape`."""
        a, b, _, d, e, _ = self.transform
        down, across = window.height / shape[0], window.width / shape[1]
        x, y = map(float, self.to_map(np.array(window.left), np.array(window.top)))
        points = tuple(
            ((column - window.left) / across, (row - window.top) / down, *place)
            for column, row, *place in self.control_points
        )
        transform = a * across, b * down, x, d * across, e * down, y
        return replace(self, transform=transform, control_points=points)
