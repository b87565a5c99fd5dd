"""Joining an image and its mask into a Sample."""

from pathlib import Path

import numpy as np

from superdb.datasets.sample import Sample
from superdb.errors import SuperdbError
from superdb.imagefiles import decode_image, read_file, turn_like


def assemble(
    image: Path, mask: np.ndarray, annotation: Path, split: str | None, data: bytes | None = None
) -> Sample:
    """`data` stands for the image file's bytes, where the annotation embeds them."""
    data = read_file(image) if data is None else data
    pixels = decode_image(data, str(image))
    upright = mask
    if upright.shape != pixels.shape[:2]:  # perhaps drawn in a tool that ignores EXIF
        upright = turn_like(mask, data, str(image))
    if upright.shape != pixels.shape[:2]:
        raise SuperdbError(
            f"{annotation}: is for an image of {mask.shape[1]}×{mask.shape[0]} pixels, but "
            f"{image} has {pixels.shape[1]}×{pixels.shape[0]}. Use the image that was annotated, "
            "or resize the mask by nearest neighbour."
        )
    return Sample(image.stem, data, pixels, upright, split)
