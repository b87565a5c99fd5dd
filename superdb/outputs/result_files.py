"""The files of one image's results, and their contents."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from superdb.core.geometry import grid
from superdb.core.limits import MAX_PIXELS, UNLABELLED
from superdb.formats import LABELS_ENDING, OVERLAY_ENDING, embedded_names
from superdb.formats.folder.files import encode_json
from superdb.formats.images.encoding import encode_image
from superdb.objects.segments import Segment
from superdb.outputs.colours import colour_table

if TYPE_CHECKING:
    from superdb.outputs.result import ParseResult

LABELS_TIFF, PROBABILITIES_TIFF = ".labels.tif", ".probabilities.tif"
OBJECTS_PNG, OBJECTS_TIFF = ".objects.png", ".objects.tif"
ENDINGS = (
    *(LABELS_ENDING, LABELS_TIFF, OVERLAY_ENDING, ".json"),
    *(PROBABILITIES_TIFF, OBJECTS_PNG, OBJECTS_TIFF),
)

# A file's bytes or, where it may be too large to hold, a function that writes it to a path.
Contents = bytes | Callable[[Path], None]


def result_files(parse: "ParseResult", image_name: str) -> dict[str, Contents]:
    """By the ending of each file's name: the labels, the overlay, the summary, and any others."""
    raster = parse.raster
    labels: dict[str, Contents] = {}
    if needs_tiff(parse):
        labels[LABELS_TIFF] = partial(_write_labels, parse)
    if is_one_plane(parse):
        whole = parse.read_labels(0, raster.whole)
        labels = {LABELS_ENDING: labels_png(whole, parse.colours, parse.classes)} | labels
    first, *others = labels.items()
    files = dict([first])
    files[OVERLAY_ENDING] = encode_image(parse.overlay(), "JPEG", quality=90, subsampling=0)
    files[".json"] = encode_json(summary_document(parse, image_name))
    files.update(others)
    if parse.has_probabilities:
        files[PROBABILITIES_TIFF] = partial(_write_probabilities, parse)
    return files


def needs_tiff(parse: "ParseResult") -> bool:
    return bool(parse.raster.axes or parse.raster.is_large or parse.raster.position)


def is_one_plane(parse: "ParseResult") -> bool:
    """And one that fits in memory."""
    return not parse.raster.axes and math.prod(parse.raster.shape) <= MAX_PIXELS


def labels_png(
    labels: np.ndarray,
    colours: Mapping[int, tuple[int, int, int]],
    classes: Mapping[int, str] | None = None,
) -> bytes:
    """A palette PNG of class ids, with 255 for none; or a 16-bit one, if the ids need it."""
    options = {"pnginfo": embedded_names.png_info(classes)} if classes else {}
    has_gaps = labels.max() == UNLABELLED
    highest = labels.max(where=labels != UNLABELLED, initial=0) if has_gaps else labels.max()
    if max([int(highest), *colours]) > 255 - has_gaps:
        return encode_image(Image.fromarray(labels.astype(np.uint16)), "PNG", **options)
    image = Image.fromarray(labels.astype(np.uint8))
    image.putpalette(colour_table(colours, 256).tobytes())
    return encode_image(image, "PNG", **options)


def summary_document(parse: "ParseResult", image_name: str) -> dict[str, Any]:
    raster = parse.raster
    height, width = raster.shape
    document: dict[str, Any] = {
        "image": image_name,
        "width": width,
        "height": height,
        "method": parse.method,
        "classes": {str(class_id): name for class_id, name in sorted(parse.classes.items())},
    }
    if size := raster.pixel_size:
        document["pixel_size"] = {"width": size.width, "height": size.height, "unit": size.unit}
    if raster.axes:
        document["axes"] = dict(raster.axes)
    if height * width > MAX_PIXELS:  # it may have millions of segments
        return document | {"areas": _areas(parse)}
    document["segments"] = [
        _segment(each) | ({"slice": number + 1} if raster.axes else {})
        for number in range(raster.planes)
        for each in parse.plane(number).segments
    ]
    return document


def write_objects(parse: "ParseResult", file: Path) -> None:
    from superdb.formats.images.tiff_writing import write_like

    write_like(file, parse.raster, lambda n, _, window: parse.read_objects(n, window), np.uint32)


def _segment(segment: Segment) -> dict[str, Any]:
    return {
        "class": segment.class_name,
        "class_id": segment.class_id,
        "area": segment.area,
        "box": list(segment.box),
        "confidence": round(segment.confidence, 4),
    }


def _areas(parse: "ParseResult") -> dict[str, int]:
    pixels = np.zeros(UNLABELLED + 1, np.int64)
    for plane in range(parse.raster.planes):
        for window in grid(parse.raster.shape, 2048):
            pixels += np.bincount(parse.read_labels(plane, window).ravel(), minlength=len(pixels))
    return {name: int(pixels[class_id]) for class_id, name in sorted(parse.classes.items())}


def _write_labels(parse: "ParseResult", file: Path) -> None:
    from superdb.formats.images.tiff_writing import write_like

    dtype = np.uint8 if max(parse.classes) < 255 else np.uint16
    no_data = int(np.iinfo(dtype).max)  # which UNLABELLED becomes in either type
    write_like(
        file,
        parse.raster,
        lambda plane, _, window: parse.read_labels(plane, window),
        dtype,
        no_data=no_data,
        colours=colour_table(parse.colours, no_data + 1),
        tags=[embedded_names.tiff_tag(parse.classes)],
    )


def _write_probabilities(parse: "ParseResult", file: Path) -> None:
    from superdb.formats.images.tiff_writing import write_like

    ids, names = zip(*sorted(parse.classes.items()))
    write_like(
        file,
        parse.raster,
        lambda plane, channel, window: parse.read_probability(plane, ids[channel], window),
        np.float32,
        channels=names,
        no_data=math.nan,
    )
