"""Joining an image and its mask into a Sample."""

from pathlib import Path

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.errors import SuperdbError
from superdb.formats.images.decoding import read_file, turn_like
from superdb.formats.images.opening import open_raster
from superdb.formats.sample import Sample


def assemble(
    image: Path, mask: np.ndarray, annotation: Path, split: str | None, data: bytes | None = None
) -> Sample:
    """`data` stands for the image file's bytes, where the annotation embeds them."""
    data = read_file(image) if data is None else data
    raster = open_raster(data, str(image))
    upright = mask
    if upright.shape != raster.shape:  # perhaps drawn in a tool that ignores EXIF
        upright = turn_like(mask, data, str(image))
    if upright.shape != raster.shape:
        raise SuperdbError(
            f"{annotation}: is for an image of {mask.shape[1]}×{mask.shape[0]} pixels, but "
            f"{image} has {raster.shape[1]}×{raster.shape[0]}. Use the image that was annotated, "
            "or resize the mask by nearest neighbour."
        )
    return Sample(image.stem, data, raster, Annotation(upright, origin=str(annotation)), split)
