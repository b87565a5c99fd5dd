"""Image files and users' arrays, as upright 8-bit RGB."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from superdb.core.errors import SuperdbError
from superdb.core.limits import MAX_PIXELS

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM")
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff"}
    | {".bmp", ".gif", ".ppm", ".pgm", ".pbm"}
)

# Pillow warns below MAX_PIXELS, which is enforced here instead.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def read_file(path: Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise SuperdbError(
            f"{path}: cannot be read ({error.strerror}). Check the path and its permissions."
        ) from error


@contextmanager
def open_image(data: bytes, name: str) -> Iterator[Image.Image]:
    """The image, size-checked and not yet decoded. Failures in the block blame the file."""
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            check_size(image.width, image.height, name)
            yield image
    except (SuperdbError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(name) from error
    except Image.UnidentifiedImageError as error:
        cause = "is not an image in a known format" if data else "is empty"
        raise SuperdbError(f"{name}: {cause}. Save it as JPEG, PNG, WebP or TIFF.") from error
    except Exception as error:  # Pillow's decoders raise many types
        raise SuperdbError(f"{name}: is damaged ({error}). Copy or save it again.") from error


def decode_image(data: bytes, name: str) -> np.ndarray:
    """(H, W, 3) uint8, turned as its EXIF orientation asks. `name` is for messages."""
    with open_image(data, name) as image:
        ImageOps.exif_transpose(image, in_place=True)
        return _pillow_to_rgb(image)


def upright_size(data: bytes, name: str) -> tuple[int, int]:
    """The height and width that `decode_image` gives."""
    with open_image(data, name) as image:
        # Pillow has already swapped the sides of a turned TIFF.
        turned = image.format != "TIFF" and _orientation(image) in (5, 6, 7, 8)
        return (image.width, image.height) if turned else (image.height, image.width)


def turn_like(mask: np.ndarray, data: bytes, name: str) -> np.ndarray:
    """Turn a mask of an image's stored pixels as `decode_image` turns that image."""
    with open_image(data, name) as image:
        orientation = _orientation(image)
    carrier = Image.fromarray(mask)
    carrier.getexif()[ExifTags.Base.Orientation] = orientation
    return np.array(ImageOps.exif_transpose(carrier))


def as_rgb(image: np.ndarray | Image.Image) -> np.ndarray:
    """(H, W, 3) uint8 from a PIL image or a grey, RGB or RGBA array; floats run from 0 to 1."""
    if isinstance(image, Image.Image):
        check_size(image.width, image.height, "The image")
        return _pillow_to_rgb(ImageOps.exif_transpose(image))
    array = np.asarray(image)
    channels = array[..., None] if array.ndim == 2 else array
    if channels.ndim != 3 or not channels.size or channels.shape[2] > 4:
        raise SuperdbError(
            f"The array has shape {array.shape}. Pass one image, as (height, width) "
            "or (height, width, channels) with 1 to 4 channels."
        )
    check_size(array.shape[1], array.shape[0], "The array")
    without_alpha = channels[..., : 3 if channels.shape[2] >= 3 else 1]
    return np.array(np.broadcast_to(_to_8_bits(without_alpha), (*array.shape[:2], 3)), order="C")


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation) or 1


def _pillow_to_rgb(image: Image.Image) -> np.ndarray:
    if image.mode == "F" or image.mode.startswith("I"):  # Pillow's convert would clip these
        grey = np.asarray(image)
        top = 1 if image.mode == "F" else 65_535
        if not 0 <= grey.min() <= grey.max() <= top:
            grey = np.nan_to_num(grey.astype(np.float32), posinf=0, neginf=0)
            grey = (grey - grey.min()) / (np.ptp(grey) or 1)
        return as_rgb(grey)
    if image.mode == "P":
        image = image.convert("RGBA")
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def _to_8_bits(values: np.ndarray) -> np.ndarray:
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind not in "biuf":
        raise SuperdbError(f"The array holds {values.dtype}, not numbers. Pass uint8 pixels.")
    low, high = values.min(), values.max()
    # Sensors of 8 and 12 bits save into 16 without scaling.
    whites = (255, 4095, 65_535) if values.dtype.kind in "iu" else (1,)
    if not (low >= -1e-3 and high <= whites[-1] + 1e-3):
        raise SuperdbError(
            f"The array's {values.dtype} values run from {low} to {high}. "
            "Pass floats from 0 to 1, or 8- or 16-bit integers."
        )
    white = next(white for white in whites if high <= white + 1e-3)
    return np.rint(values.astype(np.float32) * (255 / white)).astype(np.uint8)


def check_size(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise _too_large(name)


def _too_large(name: str) -> SuperdbError:
    return SuperdbError(
        f"{name}: is over the limit of {MAX_PIXELS // 10**6} megapixels. "
        "Scale it down or cut it into tiles."
    )
