"""Telling which layout a folder has."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from superdb.core.errors import SuperdbError
from superdb.formats import folders, jsonfiles, siftflow, voc
from superdb.formats.files import list_files, some_of, without_pre_annotations
from superdb.formats.request import Found, Request
from superdb.formats.sample import Dataset


def read_dataset(
    path: Path | None,
    *,
    classes: Path | None = None,
    ignore: Sequence[str] = (),
    images: Path | None = None,
    masks: Path | None = None,
) -> Dataset:
    """Recognise a folder or an annotation file, and learn its classes. No image is decoded yet.

    `ignore` holds mask values, class names and #rrggbb colours that count as unlabelled.
    """
    root = path or masks
    if not root or (masks and not images):
        raise SuperdbError("Name a folder to ingest, or both --images DIR and --masks DIR.")
    request = _request(Path(root), classes, ignore)
    if images and masks:
        if dataset := folders.read_named(request, Path(images), Path(masks)):
            return dataset
        request = _request(Path(masks), classes, ignore)

    own_files = without_pre_annotations(request.files, request.root)
    found, faults = _recognise(replace(request, files=own_files), images)
    passed_over = bool(found) and own_files != request.files
    if not found and own_files != request.files:
        found, faults = _recognise(request, images)
    if not found and images and (dataset := folders.read_named(request, images, request.root)):
        return dataset
    if not found and faults:
        raise SuperdbError(faults[0])
    if not found:
        raise SuperdbError(
            f"{masks or root}: holds no annotations in a known layout: images/ beside masks/ with "
            "equal file stems, PASCAL VOC, labelme, COCO or SIFT Flow. "
            "For masks kept in another way, pass --images DIR --masks DIR."
        )
    if len(found) > 1:
        raise SuperdbError(
            f"{root}: holds several sets of annotations: "
            f"{some_of((each.description for each in found), most=6)}. "
            "Name the folder or JSON file of one. Within a folder, --images DIR chooses the JSON "
            "files, and --images DIR --masks DIR the masks."
        )
    dataset = found[0].read()
    if passed_over:
        dataset.notes.append(
            "Pre-annotations that superdb wrote were left out. To ingest them, name their folder."
        )
    return dataset


def _request(path: Path, classes: Path | None, ignore: Sequence[str]) -> Request:
    if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises where access is denied)
        return Request(path.parent, [path], classes, ignore)
    return Request(path, list_files(path), classes, ignore)


def _recognise(request: Request, images: Path | None) -> tuple[list[Found], list[str]]:
    """The data sets, and the faults of files that might have been one."""
    drawings, faults, panoptic = jsonfiles.find(request, images)
    request = replace(request, files=[f for f in request.files if f.parent not in panoptic])
    masks = siftflow.find(request) + voc.find(request, images)
    if not masks and not images:
        masks = folders.find(request)
    return masks + drawings, faults
