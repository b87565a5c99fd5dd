"""Where pixels are: in their image, under the microscope and on the map."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from superdb.core.errors import SuperdbError

METRES = {"Å": 1e-10, "nm": 1e-9, "µm": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "km": 1e3}
METRES |= {"in": 0.0254, "ft": 0.3048}
_UNIT_NAMES = {
    **dict.fromkeys(["um", "μm", "\\u00b5m", "micron", "micrometer", "micrometre"], "µm"),
    **{"nanometer": "nm", "millimeter": "mm", "meter": "m", "å": "Å"},
}
_NUMBER = r"(\d+\.?\d*(?:e-?\d+)?|\.\d+)"
_PIXEL_SIZE = re.compile(rf"\s*{_NUMBER}\s*(?:[x×]\s*{_NUMBER})?\s*([^\W\d_]+)\s*")

Box = tuple[int, ...]  # x, y, width and height: how users are shown a Window


class Window(NamedTuple):
    """A rectangle of pixels."""

    top: int
    left: int
    height: int
    width: int

    @classmethod
    def between(cls, top: int, left: int, bottom: int, right: int) -> Window:
        return cls(top, left, max(bottom - top, 0), max(right - left, 0))

    @classmethod
    def of_box(cls, box: Box) -> Window:
        return cls(box[1], box[0], box[3], box[2])

    @property
    def box(self) -> Box:
        return self.left, self.top, self.width, self.height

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

    def overlap(self, other: Window) -> Window:
        return Window.between(
            max(self.top, other.top),
            max(self.left, other.left),
            min(self.bottom, other.bottom),
            min(self.right, other.right),
        )

    def widened(self, margin: int, within: Window) -> Window:
        top, left, height, width = self
        wide = Window(top - margin, left - margin, height + 2 * margin, width + 2 * margin)
        return wide.overlap(within)

    def centred(self, shape: tuple[int, int], within: Window) -> Window:
        """A window of that shape around the same centre, moved or cut to lie within another."""
        height, width = min(shape[0], within.height), min(shape[1], within.width)
        top = min(max(self.top + (self.height - height) // 2, within.top), within.bottom - height)
        left = min(max(self.left + (self.width - width) // 2, within.left), within.right - width)
        return Window(top, left, height, width)

    def inside(self, outer: Window) -> Window:
        """The same pixels, counted from the corner of `outer`."""
        return Window(self.top - outer.top, self.left - outer.left, *self.shape)

    def moved(self, shape: tuple[int, ...], to: tuple[int, ...]) -> Window:
        """The same part of an image of `shape`, once that is resized to the shape `to`."""
        down, across = to[0] / shape[0], to[1] / shape[1]
        top = min(round(self.top * down), to[0] - 1)
        left = min(round(self.left * across), to[1] - 1)
        bottom, right = round(self.bottom * down), round(self.right * across)
        return Window.between(top, left, max(bottom, top + 1), max(right, left + 1))


@dataclass(frozen=True)
class PixelSize:
    height: float = 1.0
    width: float = 1.0
    unit: str = "px"  # or a key of METRES
    depth: float | None = None  # from one slice of a stack to the next

    @classmethod
    def read(cls, text: str) -> PixelSize:
        """From text such as "0.65 um", or "0.5 x 0.6 mm" for a width and a height."""
        if found := _PIXEL_SIZE.fullmatch(str(text)):
            unit = (
                unit_named(found[3]) if len(found[3]) > 2 else _UNIT_NAMES.get(found[3], found[3])
            )
            size = cls(float(found[2] or found[1]), float(found[1]), unit)
            if 1e-20 < size.area < 1e20 and unit in METRES:
                return size
        raise SuperdbError(
            f"The pixel size {text!r} is not a length. Give a number with a decimal point and a "
            f"unit ({', '.join(METRES)}), such as '0.65 um', or '0.5 x 0.6 mm' for a width and a "
            "height."
        )

    @property
    def area(self) -> float:
        return self.height * self.width

    @property
    def metres(self) -> float:
        """The side of a square of a pixel's area."""
        return self.area**0.5 * METRES[self.unit]

    @property
    def plain_unit(self) -> str:
        """In ASCII, for the names of columns."""
        return self.unit.replace("µ", "u").replace("Å", "angstrom")

    @property
    def area_column(self) -> str:
        return "area_px" if self.unit == "px" else f"area_{self.plain_unit}2"


def unit_named(name: object) -> str:
    """The key of METRES that a file's or a person's word stands for, if any does."""
    word = str(name).strip().lower().removesuffix("s")
    return _UNIT_NAMES.get(word, word)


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

    def of(self, window: Window, shape: tuple[int, int]) -> Position:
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
