"""The unit that lengths and areas are given in."""

import re
from dataclasses import dataclass

from superdb.core.errors import SuperdbError
from superdb.core.geometry import METRES, PixelSize
from superdb.core.raster import Raster

_NUMBER = r"(\d+\.?\d*(?:e-?\d+)?|\.\d+)"
_PIXEL_SIZE = re.compile(rf"\s*{_NUMBER}\s*(?:[x×]\s*{_NUMBER})?\s*([^\W\d_]+)\s*")
_UNITS = ("nm", "um", "mm", "cm", "m", "km", "in", "ft")


@dataclass(frozen=True)
class Scale:
    """A pixel's width and height, in a unit that is spelt as column names spell it."""

    width: float = 1.0
    height: float = 1.0
    unit: str = "px"

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def area_column(self) -> str:
        return "area_px" if self.unit == "px" else f"area_{self.unit}2"


def scale_of(raster: Raster, pixel_size: str | None = None) -> Scale:
    """The user's, else the file's own, else pixels."""
    if pixel_size is not None:
        return read_pixel_size(pixel_size)
    own = raster.pixel_size
    return Scale(own.width, own.height, _spelt(own.unit)) if own else Scale()


def read_pixel_size(text: str) -> Scale:
    """From text such as "0.65 um", or "0.5 x 0.6 mm" for a width and a height."""
    if found := _PIXEL_SIZE.fullmatch(str(text)):
        unit = re.sub(r"^micro(ns?|met(re|er)s?)$", "um", _spelt(found[3]), flags=re.IGNORECASE)
        scale = Scale(float(found[1]), float(found[2] or found[1]), unit)
        if 1e-20 < scale.area < 1e20 and scale.unit in _UNITS:
            return scale
    raise SuperdbError(
        f"The pixel size {text!r} is not a length. Give a number with a decimal point and a unit "
        f"({', '.join(_UNITS)}), such as '0.65 um', or '0.5 x 0.6 mm' for a width and a height."
    )


def pixels_per_area(size: PixelSize | None) -> dict[str, float]:
    """How many pixels of this size make one square of each unit that files use."""
    return {_spelt(unit): (m / size.metres) ** 2 for unit, m in METRES.items()} if size else {}


def _spelt(unit: str) -> str:
    return re.sub("[\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]", "u", unit).replace("Å", "angstrom")
