"""Class ids as an image file that carries the classes' names and colours."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from superdb.core.geometry import Window
from superdb.core.limits import UNLABELLED
from superdb.core.raster import Raster
from superdb.formats import embedded_names
from superdb.formats.images.encoding import encode_image
from superdb.formats.images.tiff_writing import write_like
from superdb.formats.masks.files import windows_of
from superdb.outputs.colours import colour_table


def labels_png(
    labels: np.ndarray,
    colours: Mapping[int, tuple[int, int, int]],
    classes: Mapping[int, str] | None = None,
    is_guess: bool = False,
) -> bytes:
    """A palette PNG of class ids, with 255 for none; or a 16-bit one, if the ids need it."""
    digest = embedded_names.digest_of([labels]) if is_guess else ""
    options = {"pnginfo": embedded_names.png_info(classes, digest)} if classes else {}
    has_gaps = labels.max() == UNLABELLED
    highest = labels.max(where=labels != UNLABELLED, initial=0) if has_gaps else labels.max()
    if max([int(highest), *colours]) > 255 - has_gaps:
        return encode_image(Image.fromarray(labels.astype(np.uint16)), "PNG", **options)
    image = Image.fromarray(labels.astype(np.uint8))
    image.putpalette(colour_table(colours, 256).tobytes())
    return encode_image(image, "PNG", **options)


def write_labels_tiff(
    raster: Raster,
    read: Callable[[int, int, Window], np.ndarray],
    colours: Mapping[int, tuple[int, int, int]],
    classes: Mapping[int, str],
    file: Path,
) -> None:
    dtype = np.uint8 if max(classes) < 255 else np.uint16
    no_data = int(np.iinfo(dtype).max)  # which UNLABELLED becomes in either type
    table, names = colour_table(colours, no_data + 1), embedded_names.tiff_tag(classes)
    parts = (read(plane, 0, each) for plane in range(raster.planes) for each in windows_of(raster))
    tags = names, embedded_names.guess_tag(embedded_names.digest_of(parts))
    write_like(file, raster, read, dtype, no_data=no_data, colours=table, tags=tags)
