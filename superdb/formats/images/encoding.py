"""Images as the bytes of a file."""

import io
from typing import Any

from PIL import Image


def encode_image(image: Image.Image, image_format: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()
