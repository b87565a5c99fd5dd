"""Mask files as they are stored, before their values are given a meaning."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from superdb.core.errors import SuperdbError
from superdb.core.geometry import Window
from superdb.core.raster import Raster
from superdb.core.tiling import grid
from superdb.formats.classes.colours import TRANSPARENT, pack_pixels
from superdb.formats.folder.files import is_array
from superdb.formats.images.decoding import check_size, is_tiff, open_image, read_file
from superdb.formats.images.tiff import open_tiff

NO_DATA = -1
ALPHA = 3
_PHOTOMETRIC = ExifTags.Base.PhotometricInterpretation
_PART = 2048  # the side of what is held at once of a large mask
_MOST_CHANNELS = 64
_ONE_NUMBER = "Save one class number for each pixel."


class Kind(Enum):
    BITS = auto()
    GREY = auto()  # also RGB whose channels are equal
    WIDE = auto()  # more than 8 bits, or with no-data
    PALETTE = auto()
    COLOUR = auto()


@dataclass(frozen=True)
class RawMask:
    kind: Kind
    codes: np.ndarray  # (H, W): values, palette indices or packed colours; if WIDE, also NO_DATA
    palette: list[int] = field(default_factory=list)
    lossy: bool = False
    rgba: np.ndarray | None = None  # where it has channels

    def channel(self, number: int | None) -> RawMask:
        if number is None or self.rgba is None:
            return self
        return RawMask(Kind.GREY, self.rgba[..., number].copy(), lossy=self.lossy)


class MaskFile:
    """A picture, a NumPy array, or a TIFF that may be a stack, a map or very large."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.raster: Raster | None = None  # unless it is a plain picture
        if is_array(path):
            self.raster = _open_array(path)
        elif is_tiff(path):
            self.raster = open_tiff(path, raw=True)

    @property
    def planes(self) -> int:
        return self.raster.planes if self.raster else 1

    @property
    def is_in_parts(self) -> bool:
        return bool(self.raster and (self.raster.is_large or self.raster.planes > 1))

    @property
    def shape(self) -> tuple[int, ...]:
        return (self._picture.codes if self.raster is None else self.raster).shape

    def read(self, plane: int = 0, window: Window | None = None) -> RawMask:
        if self._is_picture or self.raster is None:
            whole, part = self._picture, window.slices if window else ...
            rgba = None if whole.rgba is None else whole.rgba[part]
            return replace(whole, codes=whole.codes[part], rgba=rgba)
        source, window = self.raster.pixels, window or self.raster.whole
        samples = (
            source[window.slices] if isinstance(source, np.ndarray) else source.read(plane, window)
        )
        return from_samples(samples, self.raster.no_data, self.path)

    def parts(self) -> Iterator[RawMask]:
        windows: Sequence[Window | None] = windows_of(self.raster) if self.raster else [None]
        return (self.read(plane, window) for plane in range(self.planes) for window in windows)

    @cached_property
    def _picture(self) -> RawMask:
        return _read_picture(self.path)

    @cached_property
    def _is_picture(self) -> bool:
        """Pillow knows palettes, colour spaces and lossy compression."""
        if (raster := self.raster) is None:
            return True
        is_plain = raster.pixels.dtype in (np.uint8, bool) and raster.pixels.shape[2] in (1, 3, 4)
        is_special = self.is_in_parts or raster.no_data or is_array(self.path)
        return is_plain and not is_special and _pillow_opens(self.path)


def windows_of(raster: Raster) -> Sequence[Window]:
    """The parts in which each plane of a mask is read."""
    return grid(raster.shape, _PART) if raster.is_large else [raster.whole]


def from_samples(samples: np.ndarray, no_data: float | None, path: Path) -> RawMask:
    """`samples` are (H, W, channels). A no-data value of 0 is left for the whole set to judge."""
    channels = samples.shape[2]
    if channels > 1 and _is_one_hot(samples):
        samples = samples.argmax(axis=2)[..., None]
    elif channels in (3, 4) and samples.dtype == np.uint8:
        return _from_rgba(np.asarray(Image.fromarray(samples).convert("RGBA")), lossy=False)
    elif channels in (3, 4) and samples.dtype == np.uint16 and samples[..., :3].max() >= 1 << 12:
        return from_samples((samples >> 8).astype(np.uint8), no_data, path)
    elif (samples != samples[..., :1]).any() and channels > 1:
        raise SuperdbError(f"{path}: has {channels} channels that differ. {_ONE_NUMBER}")
    values = samples[..., 0]
    if values.dtype == bool:
        return RawMask(Kind.BITS, values.astype(np.uint8))
    void = np.isnan(values) | (values == (no_data or NO_DATA))
    known = np.where(void, 0, values)
    if not 0 <= known.min() <= known.max() < 2**31 or (
        values.dtype.kind == "f" and (known % 1).any()
    ):
        raise SuperdbError(f"{path}: holds values that are not whole numbers from 0. {_ONE_NUMBER}")
    codes = known.astype(np.int32)
    codes[void] = NO_DATA
    return RawMask(Kind.WIDE, codes)


def read_layer(path: Path) -> np.ndarray:
    """(H, W) bool, of a mask that shows one thing on a black or transparent ground."""
    file = MaskFile(path)
    if file.is_in_parts:
        raise SuperdbError(
            f"{path}: is a stack or very large, so it must hold all classes at once."
        )
    mask = file.read()
    if mask.rgba is not None and not mask.rgba[..., ALPHA].all():
        shades = mask.rgba[..., ALPHA]
    elif mask.kind is Kind.COLOUR and mask.rgba is not None:
        shades = mask.rgba[..., :ALPHA].max(axis=2)
    elif mask.kind is Kind.PALETTE:
        is_ink = np.resize([colour % TRANSPARENT > 0 for colour in mask.palette], 256)
        shades = (mask.codes + np.int32(1)) * is_ink[mask.codes] if is_ink.any() else mask.codes
    else:
        shades = np.maximum(mask.codes, 0)
    present = distinct(shades)
    is_blurred = mask.lossy or (len(present) > 8 and present[-1] > 200)
    if len(set(present) - {0}) > 1 and not is_blurred:
        raise SuperdbError(
            f"{path}: is one of several masks of an image, but has more than two values. "
            "Save one class or object in each, or all classes in one."
        )
    return shades > (max(present[-1] / 2, 32) if is_blurred else 0)


def looks_like_mask(path: Path) -> bool:
    """Whether it is made of flat areas, as no photo is."""
    try:
        codes = next(MaskFile(path).parts()).codes
    except SuperdbError:
        return False
    return len(distinct(codes)) <= 256 and bool((codes[:, 1:] == codes[:, :-1]).mean() > 0.8)


def distinct(codes: np.ndarray) -> tuple[int, ...]:
    """Sorted. Masks come in long runs, so only the first pixel of each is sorted."""
    flat = codes.ravel()
    return tuple(np.union1d(flat[:1], flat[1:][flat[1:] != flat[:-1]]).tolist())


def _read_picture(path: Path) -> RawMask:
    data = read_file(path)
    with open_image(data, str(path)) as image:
        if image.format in ("GIF", "PNG", "WEBP") and getattr(image, "is_animated", False):
            raise SuperdbError(f"{path}: has several frames. Save a stack of masks as TIFF.")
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
            return RawMask(kind, codes // 255 if kind is Kind.BITS else codes, lossy=lossy)
        if image.mode == "F" or image.mode.startswith("I"):
            return from_samples(np.asarray(image)[..., None], None, path)
        return _from_rgba(np.asarray(image.convert("RGBA")), lossy)


def _from_rgba(pixels: np.ndarray, lossy: bool) -> RawMask:
    red, green, blue, alpha = np.moveaxis(pixels, 2, 0)
    if alpha.all() and np.array_equal(red, green) and np.array_equal(red, blue):
        return RawMask(Kind.GREY, red.copy(), lossy=lossy, rgba=pixels)
    codes = pack_pixels(pixels)
    codes[alpha == 0] = TRANSPARENT
    return RawMask(Kind.COLOUR, codes, lossy=lossy, rgba=pixels)


def _pillow_opens(path: Path) -> bool:
    try:
        with open_image(read_file(path), str(path)) as image:
            return image.format == "TIFF" and getattr(image, "n_frames", 1) == 1
    except SuperdbError:
        return False


def _is_one_hot(samples: np.ndarray) -> bool:
    """Whether each class has a channel, and each pixel a 1 in just one of them."""
    return bool(((samples != 0).sum(axis=2) == 1).all() and (samples.max(axis=2) == 1).all())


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


@dataclass(frozen=True)
class _Slices:
    """A stack in an array."""

    array: np.ndarray  # (planes, H, W, 1)
    reductions = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape[1:]

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype

    def read(self, plane: int, window: Window) -> np.ndarray:
        return self.array[plane][window.slices]


def _open_array(path: Path) -> Raster:
    try:
        array: np.ndarray = np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError, SyntaxError) as error:
        raise SuperdbError(
            f"{path}: is not a NumPy array of numbers ({error}). Save one with numpy.save."
        ) from error
    array = array.squeeze() if array.ndim > 2 else array
    if array.dtype.kind not in "biuf" or array.ndim not in (2, 3) or not array.size:
        raise SuperdbError(f"{path}: has {array.dtype} of shape {array.shape}. {_ONE_NUMBER}")
    if array.ndim == 3 and array.shape[2] > min(_MOST_CHANNELS, *array.shape[:2]):
        check_size(array.shape[1], array.shape[2], str(path))
        return Raster(_Slices(array[..., None]), {"Z": len(array)})
    check_size(array.shape[0], array.shape[1], str(path))
    return Raster(np.atleast_3d(array))
