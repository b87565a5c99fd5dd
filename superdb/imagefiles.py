"""Image files in, upright RGB arrays out."""

import io

import numpy as np
from PIL import Image, ImageOps

from superdb.errors import SuperdbError


def decode_image(data: bytes, name: str) -> np.ndarray:
    """The upright picture as (H, W, 3) uint8. `name` is for error messages."""
    try:
        with Image.open(io.BytesIO(data)) as picture:
            return np.asarray(ImageOps.exif_transpose(picture).convert("RGB"))
    except OSError as error:
        raise SuperdbError(f"{name}: not a readable image ({error}). Save it again.") from error
