"""What a TIFF's tags say of its no-data, pixel size and position, and the tags that say so."""

import io
import math
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from tifffile import RESUNIT, TiffFile, imwrite

from superdb.core.geometry import METRES, PixelSize, Position, unit_named

_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION = 33550, 33922, 34264
_KEYS, _NUMBERS, _TEXT = 34735, 34736, 34737
_METADATA, _NO_DATA = 42112, 42113
# GeoTIFF's keys, and some of their values
_MODEL, _PROJECTED, _GEOGRAPHIC = 1024, 1, 2
_ANCHOR, _CORNER, _CENTRE = 1025, 1, 2
_PROJECTION, _WEB_MERCATOR = 3072, 3857
_LINEAR_UNIT, _UNIT_METRES = 3076, {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}
_EARTH_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669437999014  # WGS 84

# A coarser resolution in inches or centimetres is a printer's or a screen's, not a measurement.
_LARGEST_BARE_PIXEL = 8e-6


def no_data(page: Any) -> float | None:
    text = page.tags.valueof(_NO_DATA, "").strip()
    return float(text.replace(",", ".")) if text else None


def band_names(tiff: TiffFile, page: Any, count: int) -> tuple[str, ...]:
    """As OME, GDAL or ImageJ gives them. Empty unless each of several bands has its own."""
    if count < 2:
        return ()
    names: list[Any]
    if tiff.is_ome:
        channels = _xml(tiff.ome_metadata or "").iterfind("{*}Image[1]/{*}Pixels/{*}Channel")
        names = [each.get("Name") for each in channels]
    elif described := page.tags.valueof(_METADATA):
        items = _xml(described).iterfind("Item[@role='description'][@sample]")
        names = [each.text for each in sorted(items, key=lambda each: int(each.get("sample")))]
    else:  # ImageJ labels each page, so they name channels only if they repeat with each slice
        names = list((tiff.imagej_metadata or {}).get("Labels") or ())
        names = names[:count] * (names == names[:count] * (len(names) // count))
    names = [" ".join("".join(filter(str.isprintable, each or "")).split()) for each in names]
    return tuple(names) if all(names) and len(names) == len(set(names)) == count else ()


def band_names_tag(names: Sequence[str]) -> tuple:
    """Where GDAL, and so QGIS, looks for them."""
    from xml.etree.ElementTree import Element, SubElement, tostring

    root = Element("GDALMetadata")
    for number, name in enumerate(names):
        item = SubElement(root, "Item", name="DESCRIPTION", sample=str(number), role="description")
        item.text = name
    return _METADATA, "s", 0, tostring(root), True


def _xml(text: str) -> Any:
    from defusedxml.ElementTree import fromstring

    return fromstring(text)


def position(page: Any) -> Position | None:
    tag = page.tags.valueof
    keys = list(tag(_KEYS, ()))
    # GDAL moves a position that is given for pixels' centres to their corners, and so does this.
    half = 0.5 * (_key(keys, _ANCHOR) == _CENTRE)
    if half:
        keys[4 * keys[::4].index(_ANCHOR, 1) + 3] = _CORNER
    ties = np.reshape(tag(_TIE_POINTS, ()), (-1, 6))
    points: tuple[tuple[float, ...], ...] = ()
    if len(ties) and (scale := tag(_PIXEL_SCALE)):
        column, row, _, x, y, _ = ties[0]
        a, b, d, e = scale[0], 0.0, 0.0, -scale[1]
        c, f = x - column * a, y - row * e
    elif (matrix := tag(_TRANSFORMATION)) is not None:
        a, b, _, c, d, e, _, f = np.ravel(matrix)[:8]
    elif len(ties) >= 3:
        places = np.c_[ties[:, :2], np.ones(len(ties))]
        a, b, c, d, e, f = np.linalg.lstsq(places, ties[:, 3:5])[0].T.ravel()
        points = tuple(map(tuple, np.c_[ties[:, :2] + half, ties[:, 3:]].tolist()))
    else:
        return None
    transform = a, b, c - (a * half + b * half), d, e, f - (d * half + e * half)
    numbers = tuple(np.atleast_1d(tag(_NUMBERS, ())).tolist())
    return Position(tuple(map(float, transform)), tuple(keys), numbers, tag(_TEXT, ""), points)


def tags_for(place: Position | None, missing: float | None) -> list[tuple]:
    """As tifffile's `extratags`."""
    tags: dict[int, tuple[str, Any]] = {}
    if missing is not None:
        tags[_NO_DATA] = "s", f"{missing:.17g}"
    if place:
        a, b, c, d, e, f = place.transform
        if place.control_points:
            ties = [(*point[:2], 0, *point[2:]) for point in place.control_points]
            tags[_TIE_POINTS] = "d", np.ravel(ties).tolist()
        elif b == d == 0 and e < 0:
            tags |= {_PIXEL_SCALE: ("d", (a, -e, 0)), _TIE_POINTS: ("d", (0, 0, 0, c, f, 0))}
        else:
            tags[_TRANSFORMATION] = "d", (a, b, 0, c, d, e, 0, f, 0, 0, 0, 0, 0, 0, 0, 1)
        tags |= {_KEYS: ("H", place.keys), _NUMBERS: ("d", place.numbers)}
        tags[_TEXT] = "s", place.text.encode()
    return [
        (code, kind, 0 if kind == "s" else len(value), value, True)
        for code, (kind, value) in tags.items()
        if len(value)
    ]


def crs_of(place: Position) -> Any:
    """rasterio's `CRS`, or None where the file names no projection."""
    return _crs_of(Position((1, 0, 1, 0, -1, 1), place.keys, place.numbers, place.text))


@lru_cache(maxsize=16)
def _crs_of(place: Position) -> Any:
    """GDAL knows what the keys mean, so it is given a file of one pixel that has them."""
    from rasterio import MemoryFile

    imwrite(file := io.BytesIO(), np.zeros((1, 1), np.uint8), extratags=tags_for(place, None))
    with MemoryFile(file.getvalue()) as memory, memory.open() as opened:
        return opened.crs


def _unit_metres(place: Position) -> float:
    """The length of a projection's unit, or 0 where it can't be known."""
    crs = find_spec("rasterio") and crs_of(place)
    return crs.linear_units_factor[1] if crs and crs.is_projected else 0


def pixel_size(
    tiff: TiffFile, page: Any, place: Position | None, shape: tuple[int, ...]
) -> PixelSize | None:
    if place:
        return _ground_size(place, shape)
    if tiff.is_ome:
        return _ome_size(tiff.ome_metadata or "")
    if tiff.is_svs:
        fields = dict(part.partition(" = ")[::2] for part in page.description.split("|"))
        return _size(fields.get("MPP"), fields.get("MPP"), "µm")
    across, down = page.resolution
    if not (across and down):
        return None
    described = tiff.imagej_metadata or (tiff.shaped_metadata or [{}])[0]
    if "unit" in described:
        return _size(1 / down, 1 / across, described["unit"], described.get("spacing"))
    metres = {RESUNIT.INCH: METRES["in"], RESUNIT.CENTIMETER: METRES["cm"]}.get(page.resolutionunit)
    if metres and metres / across < _LARGEST_BARE_PIXEL:
        return _size(1e6 * metres / down, 1e6 * metres / across, "µm")
    return None


def _size(height: Any, width: Any, unit: Any, depth: Any = None) -> PixelSize | None:
    unit = unit_named(unit)
    if unit not in METRES or not height or not width:
        return None
    size = PixelSize(float(height), float(width), unit, float(depth) if depth else None)
    return size if 0 < size.height < math.inf and 0 < size.width < math.inf else None


def _ome_size(xml: str) -> PixelSize | None:
    pixels = _xml(xml).find(".//{*}Pixels")
    if pixels is None:
        return None
    unit = unit_named(pixels.get("PhysicalSizeXUnit", "µm"))
    width, height, depth = (
        float(pixels.get(f"PhysicalSize{axis}", 0))
        * (
            METRES.get(unit_named(pixels.get(f"PhysicalSize{axis}Unit", "µm")), 0)
            / METRES.get(unit, 1)
        )
        for axis in "XYZ"
    )
    return _size(height or width, width, unit, depth)


def _ground_size(place: Position, shape: tuple[int, ...]) -> PixelSize | None:
    """In metres on the ground, at the image's middle."""
    a, b, _, d, e, _ = place.transform
    model, y = _key(place.keys, _MODEL), float(place.to_map(*np.divide(shape[::-1], 2))[1])
    if model == _GEOGRAPHIC:
        east, north = _metres_a_radian(math.radians(y)) * math.pi / 180
    elif _key(place.keys, _PROJECTION) == _WEB_MERCATOR:
        latitude = math.atan(math.sinh(y / _EARTH_RADIUS))
        east, north = _metres_a_radian(latitude) * [1, math.cos(latitude)] / _EARTH_RADIUS
    elif model == _PROJECTED:
        east = north = _UNIT_METRES.get(_key(place.keys, _LINEAR_UNIT)) or _unit_metres(place)
    else:
        return None
    return _size(math.hypot(b * east, e * north), math.hypot(a * east, d * north), "m")


def _metres_a_radian(latitude: float) -> np.ndarray:
    """Of longitude, and of latitude."""
    squeeze = 1 - _ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
    across = _EARTH_RADIUS / math.sqrt(squeeze)
    return np.array([across * math.cos(latitude), across * (1 - _ECCENTRICITY_SQUARED) / squeeze])


def _key(directory: Any, key: int) -> int:
    """After a header, each key takes four numbers, of which the last is its value."""
    return dict(zip(directory[4::4], directory[7::4])).get(key, 0)
