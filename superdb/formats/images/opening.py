"""Whatever a user may pass as an image, as a `Raster`."""

import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from superdb.core.errors import SuperdbError
from superdb.core.limits import MAX_BANDS
from superdb.core.raster import Raster
from superdb.core.samples import looks_like_opacity
from superdb.formats.images import tiff
from superdb.formats.images.decoding import (
    check_size,
    decode_photo,
    is_tiff,
    open_image,
    orientation_of,
    pillow_samples,
    read_file,
    turn,
)
from superdb.formats.images.encoding import encode_image
from superdb.formats.images.tiff_writing import encode_raster

PathLike = str | os.PathLike[str]
ImageLike = PathLike | bytes | np.ndarray | Image.Image | Raster


def open_raster(image: ImageLike, name: str = "The image") -> Raster:
    """A stack or a large TIFF stays in its file. `name` stands for bytes in messages."""
    if isinstance(image, Raster):
        return image
    if isinstance(image, Image.Image):
        check_size(image.width, image.height, name)
        return Raster(pillow_samples(ImageOps.exif_transpose(image)))
    if not isinstance(image, str | os.PathLike | bytes):
        return _of_array(np.asarray(image))
    file = image if isinstance(image, bytes) else Path(image)
    name = name_of(image, name)
    if not is_tiff(file):
        return Raster(decode_photo(file if isinstance(file, bytes) else read_file(file), name))
    raster = tiff.open_tiff(file, name)
    return raster if raster.is_large or raster.axes else raster.read()


def upright_size(data: bytes, name: str) -> tuple[int, int]:
    """The image's height and width, from its header alone."""
    if is_tiff(data):
        return tiff.open_tiff(data, name).shape
    with open_image(data, name) as image:
        is_turned = orientation_of(data, name) in (5, 6, 7, 8)
        return (image.width, image.height) if is_turned else (image.height, image.width)


def turn_like(mask: np.ndarray, data: bytes, name: str) -> np.ndarray:
    """Turn a mask of an image's stored pixels as that image is turned."""
    return turn(mask, (tiff.orientation_of if is_tiff(data) else orientation_of)(data, name))


def name_of(image: ImageLike, otherwise: str = "The image") -> str:
    """For messages."""
    return os.fspath(image) if isinstance(image, str | os.PathLike) else otherwise


def as_file(image: ImageLike, name: str | None) -> tuple[str, bytes]:
    """The name and the bytes under which an image is stored."""
    if isinstance(image, str | os.PathLike):
        return name or Path(image).stem, read_file(Path(image))
    if not name:
        raise SuperdbError("An image that is not a file needs a name.")
    if isinstance(image, bytes):
        return name, image
    raster = open_raster(image)
    is_plain = not (raster.pixel_size or raster.position or raster.has_alpha or raster.chosen_bands)
    if raster.is_photo and is_plain and raster.no_data is None:
        return name, encode_image(Image.fromarray(raster.rgb), "PNG")
    return name, encode_raster(raster)


def _of_array(array: np.ndarray) -> Raster:
    samples = array[..., None] if array.ndim == 2 else array
    bands_first = samples.ndim == 3 and samples.shape[0] <= 4 < samples.shape[2]
    if samples.ndim != 3 or not samples.size or bands_first or samples.shape[2] > MAX_BANDS:
        raise SuperdbError(
            f"The array has shape {array.shape}. Pass one image, as (height, width) "
            f"or (height, width, bands) with up to {MAX_BANDS} bands."
        )
    if samples.dtype.kind not in "biuf":
        raise SuperdbError(f"The array holds {samples.dtype}, not numbers. Pass pixels.")
    check_size(array.shape[1], array.shape[0], "The array")
    if samples.dtype == bool:
        samples = samples * np.uint8(255)
    elif samples.dtype == np.int64 and 0 <= samples.min() <= samples.max() <= 255:
        samples = samples.astype(np.uint8)  # NumPy's default type, which no sensor has
    samples = np.array(samples, samples.dtype.newbyteorder("="), order="C")
    has_alpha = samples.shape[2] in (2, 4) and looks_like_opacity(samples[..., -1])
    raster = Raster(samples, is_colour=samples.shape[2] - has_alpha == 3, has_alpha=has_alpha)
    if raster.valid is not None and not raster.valid.any():
        raise SuperdbError("The array holds nothing but NaN or other no-data. Pass pixels.")
    return raster
