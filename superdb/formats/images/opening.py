"""Whatever a user may pass as an image, as a `Raster`."""

import os
from pathlib import Path

import numpy as np
from PIL import Image

from superdb.core.errors import SuperdbError
from superdb.core.raster import Raster
from superdb.formats.images.decoding import as_rgb, decode_image, read_file
from superdb.formats.images.encoding import encode_image

PathLike = str | os.PathLike[str]
ImageLike = PathLike | bytes | np.ndarray | Image.Image | Raster


def open_raster(image: ImageLike, name: str = "The image") -> Raster:
    """`name` stands for bytes in messages."""
    if isinstance(image, Raster):
        return image
    if isinstance(image, bytes):
        return Raster(decode_image(image, name))
    if isinstance(image, str | os.PathLike):
        return Raster(decode_image(read_file(Path(image)), os.fspath(image)))
    return Raster(as_rgb(image))


def as_file(image: ImageLike, name: str | None) -> tuple[str, bytes]:
    """The name and the bytes under which an image is stored."""
    if isinstance(image, str | os.PathLike):
        return name or Path(image).stem, read_file(Path(image))
    if not name:
        raise SuperdbError("An image that is not a file needs a name.")
    if isinstance(image, bytes):
        return name, image
    return name, encode_image(Image.fromarray(open_raster(image).rgb), "PNG")
