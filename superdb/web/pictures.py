"""Replies that are pixels."""

import gzip
from collections.abc import Sequence

import cv2
import numpy as np
from fastapi.responses import Response
from PIL import Image

from superdb.core.errors import SuperdbError
from superdb.core.geometry import Window
from superdb.core.raster import Raster
from superdb.formats.images.encoding import encode_image
from superdb.vision.painting import reduced

_THUMBNAIL_SIDE = 320
_REGION_SIDE = 256
_LEAST_SURROUNDINGS = 12  # pixels on each side of a region
_YELLOW = 255, 230, 0


def _jpeg(rgb: np.ndarray) -> Response:
    data = encode_image(Image.fromarray(rgb), "JPEG", quality=90, subsampling=0)
    return Response(data, media_type="image/jpeg")


def _png(pixels: np.ndarray) -> Response:
    data = encode_image(Image.fromarray(pixels), "PNG", compress_level=0)
    return Response(data, media_type="image/png")


def thumbnail(raster: Raster) -> Response:
    return _jpeg(raster.preview(_THUMBNAIL_SIDE).rgb)


def tile(
    raster: Raster,
    window: Window,
    step: int,
    bands: tuple[int, ...] | None,
    low: float,
    high: float,
) -> Response:
    """Lossless at full size, where people look at single pixels."""
    if bands and not 0 <= min(bands) <= max(bands) < raster.band_count:
        raise SuperdbError(f"This image has the bands 1 to {raster.band_count}.")
    if low >= high:
        raise SuperdbError("The black point must lie below the white point.")
    part = raster.read(window, reduced(window, step).shape)
    if (bands, low, high) != (None, 0, 1):
        part = part.shown(bands or (), low, high)
    return _png(part.rgb) if step == 1 else _jpeg(part.rgb)


def region(raster: Raster, window: Window, pixels: np.ndarray | None = None) -> Response:
    """A window in its surroundings, with an outline around it or around some of its pixels."""
    margin = max(*window.shape, 3 * _LEAST_SURROUNDINGS) // 3
    height = max(window.height, window.width * 3 // 4) + 2 * margin
    width = height * 4 // 3
    around = window.centred((height, width), raster.whole)
    scale = _REGION_SIDE / max(around.shape)
    shape = max(round(around.height * scale), 1), max(round(around.width * scale), 1)
    picture = raster.read(around, shape).rgb.copy()
    marked, place = np.zeros(shape, np.uint8), window.inside(around).moved(around.shape, shape)
    inner = np.ones((1, 1), bool) if pixels is None else pixels
    marked[place.slices] = cv2.resize(
        inner * np.uint8(255), marked[place.slices].shape[::-1], interpolation=cv2.INTER_AREA
    )
    outlines, _ = cv2.findContours(marked, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for colour, thickness in (((0, 0, 0), 4), (_YELLOW, 2)):
        cv2.drawContours(picture, outlines, -1, colour, thickness, cv2.LINE_AA)
    return _jpeg(picture)


def hatching(pixels: np.ndarray) -> Response:
    """Stripes where `pixels` is true, and nothing elsewhere."""
    height, width = pixels.shape
    period = max(4, max(height, width) // 40)
    is_stripe = (np.arange(height)[:, None] + np.arange(width)) % period < period // 2
    picture = Image.fromarray((pixels * (1 + is_stripe)).astype(np.uint8))
    picture.putpalette([0, 0, 0, 0, 0, 0, *_YELLOW])
    picture.info["transparency"] = bytes([0, 60, 170])
    return Response(encode_image(picture, "PNG"), media_type="image/png")


def arrays(values: Sequence[np.ndarray], headers: dict[str, str]) -> Response:
    """One after the other, row by row."""
    data = gzip.compress(b"".join(each.tobytes() for each in values), 1)
    headers = headers | {"Content-Encoding": "gzip"}
    return Response(data, media_type="application/octet-stream", headers=headers)
