"""The class names that a mask carries inside it: JSON such as {"0": "sky", "1": "grass"}.

A PNG has them in a text chunk, and a TIFF in its tag PageName. Most viewers show both.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from superdb.core.limits import UNLABELLED

_KEYWORD = "superdb:classes"
_PAGE_NAME = 285


def png_info(classes: Mapping[int, str]) -> PngInfo:
    """For Pillow's `pnginfo`."""
    info = PngInfo()
    info.add_itxt(_KEYWORD, json.dumps(dict(sorted(classes.items())), ensure_ascii=False))
    return info


def tiff_tag(classes: Mapping[int, str]) -> tuple[int, str, int, str, bool]:
    """For tifffile's `extratags`."""
    return _PAGE_NAME, "s", 0, f"{_KEYWORD} {json.dumps(dict(sorted(classes.items())))}", True


def names_in(path: Path) -> dict[int, str]:
    """By mask value. Empty for a file that carries none, or that its reader will complain of."""
    try:
        names = {int(value): name for value, name in json.loads(_text_in(path)).items()}
    except OSError, ValueError, AttributeError, IndexError, Image.DecompressionBombError:
        return {}
    valid = all(0 <= value < UNLABELLED and isinstance(name, str) for value, name in names.items())
    return names if valid else {}


def _text_in(path: Path) -> str:
    if path.suffix.lower() in (".tif", ".tiff"):
        from tifffile import TiffFile

        with TiffFile(path) as tiff:
            return str(tiff.pages.first.tags.valueof(_PAGE_NAME, "")).partition(_KEYWORD)[2]
    with Image.open(path) as image:
        return image.info.get(_KEYWORD, "")
