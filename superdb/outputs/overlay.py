"""The picture that shows a parse: the image tinted by class, above a legend."""

from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from superdb.core.limits import UNLABELLED
from superdb.outputs.colours import colour_table
from superdb.vision.resizing import resize_labels

LONGEST_SIDE = 1600
_LONG_SIDES = (256, LONGEST_SIDE)  # smaller images are enlarged, and larger ones reduced
_LEGEND_CLASSES = 30
_LONGEST_NAME = 24


def draw_overlay(
    image: np.ndarray,
    labels: np.ndarray,
    classes: Mapping[int, str],
    colours: Mapping[int, tuple[int, int, int]],
    objects: np.ndarray | None = None,
) -> Image.Image:
    """Classes and objects are outlined. What has no class is only darkened."""
    height, width = labels.shape
    scale = float(np.clip(max(height, width), *_LONG_SIDES)) / max(height, width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    labels = cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
    areas = np.bincount(labels.ravel())
    tint = colour_table(colours, len(areas)).take(labels.astype(np.intp), axis=0)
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
    return _with_legend(Image.fromarray(picture), keys)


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
