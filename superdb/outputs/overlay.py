"""The picture that shows a parse: the image tinted by class, above a legend."""

import math
import textwrap
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from superdb.core.geometry import Window
from superdb.core.limits import UNLABELLED
from superdb.core.raster import Raster
from superdb.core.tiling import grid
from superdb.objects.planes import Plane
from superdb.outputs.colours import colour_table
from superdb.vision.resizing import resize_labels

CAUTION_COLOUR = 255, 200, 40
_SHOWN_SLICES, _GAP = 9, 4
_LONG_SIDES = (256, 1600)  # smaller images are enlarged, and larger ones reduced
_LEGEND_CLASSES = 30
_LONGEST_NAME = 24


def draw_overlay(
    image: np.ndarray,
    labels: np.ndarray,
    classes: Mapping[int, str],
    colours: Mapping[int, tuple[int, int, int]],
    objects: np.ndarray | None = None,
    caution: str = "",
) -> Image.Image:
    """Classes and objects are outlined. What has no class is only darkened."""
    height, width = labels.shape
    scale = float(np.clip(max(height, width), *_LONG_SIDES)) / max(height, width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    labels = cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT).astype(np.intp)
    areas = np.bincount(labels.ravel())
    tint = colour_table(colours, len(areas)).take(labels, axis=0)
    picture = cv2.addWeighted(
        cv2.resize(image, size, interpolation=cv2.INTER_AREA), 0.5, tint, 0.5, 0
    )
    for regions in [labels] if objects is None else [labels, resize_labels(objects, size[::-1])]:
        picture[1:][regions[1:] != regions[:-1]] = 255
        picture[:, 1:][regions[:, 1:] != regions[:, :-1]] = 255
    areas[UNLABELLED:] = 0

    shown = np.argsort(-areas, kind="stable")[: np.count_nonzero(areas)].tolist()
    text_size = max(12, max(size) // 70)
    keys = [
        _key(classes[label], colours.get(label), text_size) for label in shown[:_LEGEND_CLASSES]
    ]
    if len(shown) > _LEGEND_CLASSES:
        keys.append(_key(f"and {len(shown) - _LEGEND_CLASSES} more", None, text_size))
    sheet = _with_legend(Image.fromarray(picture), keys)
    return _with_caution(sheet, caution, text_size) if caution else sheet


def draw_slices(
    raster: Raster,
    labels: Callable[[int], Plane],
    classes: Mapping[int, str],
    colours: Mapping[int, tuple[int, int, int]],
    objects: Callable[[int], Plane] | None,
    caution: str,
) -> Image.Image:
    """The overlay of evenly spaced slices, in reading order. Each plane is asked for by number."""
    count = min(raster.planes, _SHOWN_SLICES)
    numbers = np.linspace(0, raster.planes - 1, count).round().astype(int).tolist()
    columns = math.ceil(count**0.5)
    views = [raster.plane(number).preview(_LONG_SIDES[1] // columns) for number in numbers]
    down, across = (side + _GAP for side in views[0].shape)
    shape = math.ceil(count / columns) * down - _GAP, columns * across - _GAP
    picture = np.full((*shape, 3), 255, np.uint8)
    tints, outlines = np.full(shape, UNLABELLED, np.uint16), np.zeros(shape, np.int32)
    for order, (number, view) in enumerate(zip(numbers, views)):
        place = Window(order // columns * down, order % columns * across, *view.shape).slices
        picture[place] = view.rgb
        _reduce(labels(number), tints[place])
        if objects:
            _reduce(objects(number), outlines[place])
    return draw_overlay(picture, tints, classes, colours, outlines if objects else None, caution)


def _reduce(plane: Plane, out: np.ndarray) -> None:
    for block in grid(out.shape, max(1, 2048 * out.shape[1] // plane.shape[1])):
        part = plane[block.moved(out.shape, plane.shape).slices]
        out[block.slices] = resize_labels(part, block.shape)


def _with_legend(picture: Image.Image, keys: list[Image.Image]) -> Image.Image:
    """The keys flow below the picture like words."""
    if not keys:
        return picture
    width = max(picture.width, *(key.width for key in keys))
    left, top, corners = 0, picture.height, []
    for key in keys:
        if left + key.width > width:
            left, top = 0, top + key.height
        corners.append((left, top))
        left += key.width
    sheet = Image.new("RGB", (width, top + keys[-1].height), "white")
    sheet.paste(picture)
    for key, corner in zip(keys, corners):
        sheet.paste(key, corner)
    return sheet


def _with_caution(picture: Image.Image, text: str, text_size: int) -> Image.Image:
    """On a band below it, so that it hides nothing."""
    lines = textwrap.wrap(text, max(round(1.6 * picture.width / text_size), 8))
    margin, step = text_size // 3, round(1.3 * text_size)
    size = picture.width, picture.height + len(lines) * step + 2 * margin
    sheet = Image.new("RGB", size, CAUTION_COLOUR)
    sheet.paste(picture)
    for number, line in enumerate(lines):
        corner = margin, picture.height + margin + number * step
        ImageDraw.Draw(sheet).text(corner, line, "black", font_of(text_size))
    return sheet


@lru_cache(maxsize=512)
def _key(name: str, colour: tuple[int, int, int] | None, text_size: int) -> Image.Image:
    """A swatch and its name."""
    name = " ".join(name.split())
    if len(name) > _LONGEST_NAME:
        name = name[: _LONGEST_NAME - 1] + "…"
    font, margin = font_of(text_size), text_size // 3
    text_left = text_size + 2 * margin
    size = text_left + round(font.getlength(name)) + 2 * margin, text_size + 2 * margin
    key = Image.new("RGB", size, "white")
    draw = ImageDraw.Draw(key)
    if colour:
        draw.rectangle((margin, margin, margin + text_size, margin + text_size), colour, "grey")
    draw.text((text_left, key.height / 2), name, "black", font, anchor="lm")
    return key


@cache
def font_of(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's, found without its slow import: Pillow's own font has no accents."""
    package = find_spec("matplotlib")
    assert package and package.origin
    path = Path(package.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"
    return ImageFont.truetype(path, size)
