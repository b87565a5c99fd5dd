"""Mask files as they are stored, before their values are given a meaning."""

from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from superdb.core.errors import SuperdbError
from superdb.core.limits import MAX_CLASSES, UNLABELLED
from superdb.formats.classes.colours import TRANSPARENT, pack_pixels
from superdb.formats.images.decoding import open_image, read_file
from superdb.formats.masks import blurred

_PHOTOMETRIC = ExifTags.Base.PhotometricInterpretation


class Kind(Enum):
    BITS = auto()
    GREY = auto()  # also RGB whose channels are equal
    WIDE = auto()  # more than 8 bits
    PALETTE = auto()
    COLOUR = auto()


@dataclass(frozen=True)
class RawMask:
    kind: Kind
    codes: np.ndarray  # (H, W): values, palette indices or packed colours
    palette: list[int]
    lossy: bool


@dataclass(frozen=True)
class MaskScan:
    """What one file holds."""

    path: Path
    kind: Kind
    codes: tuple[int, ...]
    palette: list[int]
    soft: bool = False  # JPEG or anti-aliased: `codes` are the ones that the rest blur


def read_mask(path: Path) -> RawMask:
    data = read_file(path)
    with open_image(data, str(path)) as image:
        lossy = _is_lossy(image, data)
        _refuse_wide_channels(image, data, path)
        # Pillow inverts a TIFF whose 0 is to be shown as white, as tifffile's boolean ones are.
        inverted = image.format == "TIFF" and image.getexif().get(_PHOTOMETRIC) == 0
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "P":
            image.apply_transparency()
            colours = np.array(image.getpalette("RGBA") or [], np.uint8).reshape(-1, 4)
            palette = np.where(colours[:, 3], pack_pixels(colours), TRANSPARENT).tolist()
            return RawMask(Kind.PALETTE, np.asarray(image), palette, lossy)
        if image.mode in ("1", "L"):
            kind = Kind.BITS if image.mode == "1" else Kind.GREY
            grey = image.convert("L")
            codes = np.asarray(ImageOps.invert(grey) if inverted else grey)
            return RawMask(kind, codes // 255 if kind is Kind.BITS else codes, [], lossy)
        if image.mode == "F" or image.mode.startswith("I"):
            return RawMask(Kind.WIDE, _whole_numbers(np.asarray(image), path), [], lossy)
        pixels = np.asarray(image.convert("RGBA"))
    red, green, blue, alpha = np.moveaxis(pixels, 2, 0)
    if alpha.all() and np.array_equal(red, green) and np.array_equal(red, blue):
        return RawMask(Kind.GREY, red.copy(), [], lossy)
    codes = pack_pixels(pixels)
    codes[alpha == 0] = TRANSPARENT
    return RawMask(Kind.COLOUR, codes, [], lossy)


def scan_mask(
    path: Path, listed_values: frozenset[int], listed_colours: frozenset[int]
) -> MaskScan:
    """A lossless mask that holds only what a class list names is never taken for a blurred one."""
    mask = read_mask(path)
    codes = distinct(mask.codes)
    is_colour = mask.kind is Kind.COLOUR
    listed = listed_colours if is_colour else listed_values
    if mask.kind in (Kind.GREY, Kind.COLOUR) and (mask.lossy or not listed.issuperset(codes)):
        cores = blurred.find_cores(mask.codes, codes, is_colour, mask.lossy, path)
        if cores:
            return MaskScan(path, mask.kind, cores, [], soft=True)
    if len(codes) > MAX_CLASSES + 1:
        raise SuperdbError(
            f"{path}: holds {len(codes)} different values, over the limit of {MAX_CLASSES} "
            "classes. Check that it is a mask, with one value or colour for each class."
        )
    padding = [0] * (codes[-1] + 1 - len(mask.palette)) if mask.kind is Kind.PALETTE else []
    return MaskScan(path, mask.kind, codes, mask.palette + padding)


def distinct(codes: np.ndarray) -> tuple[int, ...]:
    """Sorted. Masks come in long runs, so only the first pixel of each is sorted."""
    flat = codes.ravel()
    return tuple(np.union1d(flat[:1], flat[1:][flat[1:] != flat[:-1]]).tolist())


def _is_lossy(image: Image.Image, data: bytes) -> bool:
    if image.format == "WEBP":
        return b"VP8L" not in data
    return image.format in ("JPEG", "MPO") or "jpeg" in str(image.info.get("compression"))


def _refuse_wide_channels(image: Image.Image, data: bytes, path: Path) -> None:
    """Pillow keeps only the high byte of 16-bit colour, which would turn small numbers to 0."""
    if image.mode in ("RGB", "RGBA") and ";16" in str(getattr(image, "tile", "")):
        wide = np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED))
        if wide.dtype == np.uint16 and 0 < wide[..., :3].max() < 1 << 12:
            raise SuperdbError(f"{path}: has class numbers in 16-bit colour. Save it as grey.")


def _whole_numbers(values: np.ndarray, path: Path) -> np.ndarray:
    if not -1 <= values.min() <= values.max() <= UNLABELLED or (values % 1).any():
        raise SuperdbError(
            f"{path}: holds values that are not whole numbers from 0 to {UNLABELLED}. "
            "Save one class number for each pixel."
        )
    return values.astype(np.int32).astype(np.uint16)  # -1 wraps to UNLABELLED
