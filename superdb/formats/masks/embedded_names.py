"""The class names that a mask carries inside it: JSON such as {"0": "sky", "1": "grass"}.

A PNG has them in a text chunk, and a TIFF in its tag PageName. Most viewers show both. A guess also
carries a digest of its values there, by which any database knows it until it is edited.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from superdb.core.limits import UNLABELLED
from superdb.formats.masks.files import MaskFile

_KEYWORD = "superdb:classes"
_GUESS_KEYWORD = "superdb:guess"
_PAGE_NAME, _DOCUMENT_NAME = 285, 269
_UNREADABLE = OSError, ValueError, AttributeError, IndexError, Image.DecompressionBombError


def digest_of(parts: Iterable[np.ndarray]) -> str:
    """Of a mask's class ids, in the parts that `MaskFile.parts` gives."""
    digest = hashlib.sha256()
    for part in parts:  # a palette has 255 for no class
        digest.update(np.where(part == 255, np.int32(-1), part).astype("<i2").tobytes())
    return digest.hexdigest()


def is_unedited_guess(path: Path) -> bool:
    try:
        stated = _text_in(path, _GUESS_KEYWORD, _DOCUMENT_NAME).strip()
    except _UNREADABLE:
        return False
    return bool(stated) and stated == digest_of(each.codes for each in MaskFile(path).parts())


def png_info(classes: Mapping[int, str], guess_digest: str = "") -> PngInfo:
    """For Pillow's `pnginfo`."""
    info = PngInfo()
    if guess_digest:
        info.add_itxt(_GUESS_KEYWORD, guess_digest)
    info.add_itxt(_KEYWORD, json.dumps(dict(sorted(classes.items())), ensure_ascii=False))
    return info


def tiff_tag(classes: Mapping[int, str]) -> tuple[int, str, int, str, bool]:
    """For tifffile's `extratags`."""
    return _PAGE_NAME, "s", 0, f"{_KEYWORD} {json.dumps(dict(sorted(classes.items())))}", True


def guess_tag(digest: str) -> tuple[int, str, int, str, bool]:
    return _DOCUMENT_NAME, "s", 0, f"{_GUESS_KEYWORD} {digest}", True


def names_in(path: Path) -> dict[int, str]:
    """By mask value. Empty for a file that carries none, or that its reader will complain of."""
    try:
        names = {
            int(value): name
            for value, name in json.loads(_text_in(path, _KEYWORD, _PAGE_NAME)).items()
        }
    except _UNREADABLE:
        return {}
    valid = all(0 <= value < UNLABELLED and isinstance(name, str) for value, name in names.items())
    return names if valid else {}


def _text_in(path: Path, keyword: str, tag: int) -> str:
    if path.suffix.lower() in (".tif", ".tiff"):
        from tifffile import TiffFile

        with TiffFile(path) as tiff:
            return str(tiff.pages.first.tags.valueof(tag, "")).partition(keyword)[2]
    with Image.open(path) as image:
        return image.info.get(keyword, "")
