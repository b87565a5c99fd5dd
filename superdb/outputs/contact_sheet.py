"""Regions of photos side by side, each under its caption."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from superdb.core.geometry import Box
from superdb.formats import SHEET_ENDING
from superdb.formats.images.encoding import encode_image
from superdb.outputs.ledger import Ledger, numbered
from superdb.outputs.overlay import font_of

_TILE = 224
_CAPTION = 40
_GAP = 8
_COLUMNS = 5


def region_picture(image: np.ndarray, box: Box, side: int = _TILE) -> Image.Image:
    """The box (x, y, width, height), outlined, with enough around it to tell what it is."""
    x, y, width, height = box
    margin = max(width, height, min(image.shape[:2]) // 2) // 3
    left, top = max(x - margin, 0), max(y - margin, 0)
    crop = Image.fromarray(image[top : y + height + margin, left : x + width + margin])
    picture = ImageOps.contain(crop, (side, side))
    scale = picture.width / crop.width
    corners = [(at * scale) for at in (x - left, y - top, x - left + width, y - top + height)]
    for colour, thickness in (("black", 4), ("yellow", 2)):
        ImageDraw.Draw(picture).rectangle(corners, outline=colour, width=thickness)
    return picture


def contact_sheet(tiles: Sequence[tuple[Image.Image, str]]) -> Image.Image:
    """Each tile is a `region_picture` and a caption of up to two lines."""
    across, down = _TILE + _GAP, _TILE + _CAPTION + _GAP
    rows = -(-len(tiles) // _COLUMNS)
    sheet = Image.new(
        "RGB", (min(len(tiles), _COLUMNS) * across + _GAP, rows * down + _GAP), "white"
    )
    font = font_of(13)
    for number, (picture, caption) in enumerate(tiles):
        tile = Image.new("RGB", (_TILE, _TILE + _CAPTION), "white")
        tile.paste(picture, (0, _CAPTION))
        ImageDraw.Draw(tile).text((0, 2), caption, "black", font)
        row, column = divmod(number, _COLUMNS)
        sheet.paste(tile, (_GAP + column * across, _GAP + row * down))
    return sheet


def save_sheet(sheet: Image.Image, folder: Path, stem: str) -> Path:
    """As STEM.sheet.jpg, or under the next number if a file of the user's has that name."""
    ledger = Ledger(folder)
    names = (numbered(stem, number) + SHEET_ENDING for number in count(1))
    name = next(filter(ledger.may_write, names))
    return ledger.write({name: encode_image(sheet, "JPEG", quality=90)}, stem)[0]
