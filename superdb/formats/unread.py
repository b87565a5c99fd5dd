"""Formats that are too rare to read. Each is refused by name, with an export that is read."""

import re
from collections.abc import Iterator
from pathlib import Path

from superdb.core.errors import SuperdbError
from superdb.formats.base import Found, Request
from superdb.formats.classes.colours import unpack
from superdb.formats.folder.files import opening_of
from superdb.formats.masks.files import Kind, MaskFile, distinct

_BRUSH_EXPORT = re.compile(r"task-\d+-annotation-\d+-by-")
_RUN_LENGTHS = re.compile(rb'[,;\t]\s*"?\d+ \d+ \d+ \d+[ \d]*"?\s*([,;\t]|$)|EncodedPixels', re.M)
_CONVERT = "Convert it to one PNG mask for each image, or to COCO."


def find(request: Request) -> list[Found]:
    for files, cause in _refusals(request):
        if files:
            request.faults.insert(0, f"{files[0]}: {cause}")
            request.claimed.update(files)
    return []


def _refusals(request: Request) -> Iterator[tuple[list[Path], str]]:
    supervisely = request.json_with("size", "objects", "tags")
    if supervisely:  # its masks' names are kept in a file of its own
        supervisely += [file for file in request.files if file.parent.name.startswith("masks_")]
    yield supervisely, 'is Supervisely JSON, which is not read. In Supervisely, "Export to COCO".'
    yield (
        request.json_with("imgHeight", "imgWidth", "objects"),
        "holds Cityscapes' polygons, which are not read. Its _labelIds.png masks are.",
    )
    yield (
        [path for path in request.with_suffix(".json", ".csv") if _is_via(opening_of(path))],
        "is from the VGG Image Annotator (VIA), and is not read. In VIA, export as COCO.",
    )
    yield (
        [path for path in request.with_suffix(".csv") if _RUN_LENGTHS.search(opening_of(path))],
        f"holds run lengths in CSV, as Kaggle's do, but not which way they run. {_CONVERT}",
    )
    yield (
        [file for file in request.files if _BRUSH_EXPORT.match(file.name)],
        "is a brush mask from Label Studio, named after a task and not its image. "
        'In Label Studio, export as "JSON".',
    )
    coded = [file for file in request.images if file.name.endswith("_seg.png")]
    is_described = any(file.name.endswith("_atr.txt") for file in request.files)
    yield (
        coded if is_described or any(map(_has_objects_in_blue, coded[:3])) else [],
        "is in ADE20K's encoding, with classes in red and green and objects in blue, which is not "
        "read. Use the masks of its Scene Parsing release, ADEChallengeData2016.",
    )
    yield (
        [file for file in request.files if file.name.endswith("_seg.npy")],
        "is Cellpose's pickle, which is unsafe to open. In Cellpose, save the masks as PNG, "
        "and pass --objects CLASS.",
    )
    yield (
        [file for file in request.with_suffix(".xml")[:1] if b"<bndbox>" in opening_of(file)],
        "has PASCAL VOC boxes, but no outlines. Export segmentation masks or polygons.",
    )


def _is_via(opening: bytes) -> bool:
    return b"shape_attributes" in opening or b'"_via_' in opening


def _has_objects_in_blue(path: Path) -> bool:
    """ADE20K's red is a multiple of 10, and each object has its own blue."""
    try:
        mask = MaskFile(path).read()
    except SuperdbError:
        return False
    colours = [unpack(code) for code in distinct(mask.codes) if code and mask.kind is Kind.COLOUR]
    blues = {blue for *_, blue in colours} - {0}
    is_red_coded = all(red % 10 == 0 for red, *_ in colours) and any(red for red, *_ in colours)
    return is_red_coded and len(blues) == len(colours) > len({each[:2] for each in colours})
