"""Sorting a folder's JSON files into labelme's, COCO's and the rest."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from superdb.core.errors import SuperdbError
from superdb.formats import coco, labelme
from superdb.formats.files import is_image, list_files, read_json
from superdb.formats.imagefinder import ImageFinder
from superdb.formats.names import MASK_WORDS
from superdb.formats.request import Found, Request
from superdb.formats.sample import Dataset


def find(request: Request, images: Path | None) -> tuple[list[Found], list[str], set[Path]]:
    """Also returns why some that may be annotations are of no use, and any folders of theirs.

    A panoptic file's folder holds PNGs that look like masks, but whose colours number objects.
    """
    labelme_files, damaged, boxes_only, folders = [], [], [], set()
    coco_documents: dict[Path, Any] = {}
    for path in (file for file in request.files if file.suffix.lower() == ".json"):
        try:
            document = read_json(path)
        except SuperdbError as error:
            damaged.append(str(error))
            continue
        if labelme.is_labelme(document):
            labelme_files.append(path)
        elif coco.is_coco(document) and coco.has_outlines(document):
            coco_documents[path] = document
        elif coco.is_coco(document):
            boxes_only.append(
                f"{path}: has no polygons or run-length masks. Export COCO instance segmentation."
            )
            if coco.is_panoptic(document):
                folders.add(path.with_suffix(""))

    def read(reader: Callable[[ImageFinder], Dataset]) -> Dataset:
        candidates = list_files(images) if images else _files_near(request)
        dataset = reader(ImageFinder(filter(is_image, candidates), chosen=bool(images)))
        dataset.problems.extend(damaged)
        dataset.notes.extend(boxes_only)
        return dataset

    found = []
    if labelme_files:
        reader = partial(labelme.read, request, labelme_files)
        found.append(Found(f"labelme in {labelme_files[0].parent}", partial(read, reader)))
    if coco_documents:
        reader = partial(coco.read, request, coco_documents)
        found.append(Found(f"COCO in {next(iter(coco_documents))}", partial(read, reader)))
    return found, damaged + boxes_only, folders


def _files_near(request: Request) -> list[Path]:
    """A JSON file, or a folder `annotations`, may be named without the images around it."""
    if request.images:
        return request.files
    is_annotations = request.root.resolve().name.casefold() in MASK_WORDS
    return list_files(request.root.resolve().parent if is_annotations else request.root)
