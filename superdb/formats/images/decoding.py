"""Photos: the files that Pillow reads whole, turned upright."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from superdb.core.errors import SuperdbError
from superdb.core.limits import MAX_PIXELS

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM")
TIFF_SUFFIXES = frozenset({".tif", ".tiff", ".btf", ".tf8", ".svs"})
IMAGE_SUFFIXES = TIFF_SUFFIXES | {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".heic", ".heif", ".avif"),
    *(".bmp", ".gif", ".ppm", ".pgm", ".pbm"),
}
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

# Pillow warns below MAX_PIXELS, which is enforced here instead.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class DamagedFileError(SuperdbError):
    """Of a large file, this may come long after it was opened."""


def read_file(path: Path, size: int = -1) -> bytes:
    """All of it, or its first `size` bytes."""
    try:
        with Path(path).open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise SuperdbError(
            f"{path}: cannot be read ({error.strerror}). Check the path and its permissions."
        ) from error


def is_tiff(file: Path | bytes) -> bool:
    return (file if isinstance(file, bytes) else read_file(file, 4)).startswith(_TIFF_STARTS)


@contextmanager
def open_image(data: bytes, name: str) -> Iterator[Image.Image]:
    """The image, size-checked and not yet decoded. Failures in the block blame the file."""
    try:
        with Image.open(io.BytesIO(data), formats=_formats_for(data)) as image:
            check_size(image.width, image.height, name)
            yield image
    except SuperdbError, MemoryError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(name) from error
    except Image.UnidentifiedImageError as error:
        cause = "is not an image in a known format" if data else "is empty"
        raise SuperdbError(f"{name}: {cause}. Save it as JPEG, PNG, WebP or TIFF.") from error
    except Exception as error:  # Pillow's decoders raise many types
        raise DamagedFileError(f"{name}: is damaged ({error}). Copy or save it again.") from error


def decode_photo(data: bytes, name: str) -> np.ndarray:
    """(H, W, 1 or 3), turned as its EXIF orientation asks. `name` is for messages."""
    with open_image(data, name) as image:
        if _has_wide_colour(image):
            wide = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
            if wide is None:
                raise OSError("its 16-bit values can't be decoded")
            return turn(wide[..., 2::-1], _orientation(image))
        ImageOps.exif_transpose(image, in_place=True)
        return pillow_samples(image)


def pillow_samples(image: Image.Image) -> np.ndarray:
    """(H, W, 1 or 3), without opacity."""
    if image.mode in ("L", "F") or image.mode.startswith("I"):
        grey = np.array(image)
        return grey.astype(grey.dtype.newbyteorder("="), copy=False)[..., None]
    if image.mode in ("1", "LA"):
        return np.array(image.convert("L"))[..., None]
    if image.mode == "P":
        image = image.convert("RGBA")
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def orientation_of(data: bytes, name: str) -> int:
    with open_image(data, name) as image:
        return _orientation(image)


def turn(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Upright, from as they are stored under one of EXIF's and TIFF's eight orientations."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return np.ascontiguousarray(pixels[::down, ::across])


def _formats_for(data: bytes) -> tuple[str, ...]:
    if data[4:8] != b"ftyp":
        return FORMATS
    import pi_heif  # only now, since it is slow to load

    pi_heif.register_heif_opener()
    return "AVIF", "HEIF"


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation) or 1


def _has_wide_colour(image: Image.Image) -> bool:
    """Of which Pillow would keep only the high byte."""
    if image.format not in ("PNG", "PPM") or image.mode not in ("RGB", "RGBA"):
        return False
    mode = image.tile[0].args  # type: ignore[attr-defined]
    return ";16" in mode if isinstance(mode, str) else mode[-1] > 255


def check_size(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise _too_large(name)


def _too_large(name: str) -> SuperdbError:
    return SuperdbError(
        f"{name}: is over the limit of {MAX_PIXELS // 10**6} megapixels. "
        "Save it as a tiled TIFF, which is read by window."
    )
