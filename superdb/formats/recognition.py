"""Asking every format what it finds in a folder, and choosing among the answers."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from superdb.core.errors import SuperdbError
from superdb.formats import mask_folders
from superdb.formats.base import Found, Request
from superdb.formats.folder.archives import Unpacked, is_zip
from superdb.formats.folder.files import LEDGER_NAME, is_image, list_files, some_of
from superdb.formats.folder.names import BACKGROUND, class_name
from superdb.formats.registry import FORMATS, WRITTEN_FORMATS
from superdb.formats.sample import Dataset

log = logging.getLogger("superdb")

_UNREAD_IMAGES = {".jxl", ".jp2", ".czi", ".nd2", ".lif", ".dcm"}


def read_dataset(
    path: Path | None,
    *,
    classes: Path | None = None,
    ignore: Sequence[str] = (),
    images: Path | None = None,
    masks: Path | None = None,
    objects: str | None = None,
) -> Dataset:
    """Recognise a folder, a zip or an annotation file, and learn its classes.

    `ignore` holds mask values, class names and #rrggbb colours that count as unlabelled.
    `objects` says that the masks number single objects, and names their class.
    """
    root = path or masks
    if not root or (masks and not images):
        raise SuperdbError("Name a folder to ingest, or both --images DIR and --masks DIR.")
    if objects is not None and class_name(objects) in ("", BACKGROUND):
        raise SuperdbError("--objects needs the name of the objects' class, such as `nucleus`.")
    options = Request(Path(), [], classes, ignore, objects, images and Path(images))
    request = _request(Path(root), options)
    if images and masks:
        if dataset := mask_folders.read_named(request, Path(images), Path(masks)):
            return dataset
        request = _request(Path(masks), options)
    return _read(request)


def find_images(paths: Sequence[Path]) -> list[Path]:
    """The named files, and the images below the named folders, each once."""
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises where access is denied)
            images = [path]
        else:
            files = _without_pre_annotations(list_files(path), path)
            images = list(filter(is_image, files))
            unread = [f for f in files if f.suffix.lower() in _UNREAD_IMAGES]
            if unread:
                log.warning("Left out, until saved as TIFF, JPEG or PNG: %s.", some_of(unread))
        if not images:
            raise SuperdbError(
                f"{path}: holds no images. Name a folder with JPEG, PNG, WebP or TIFF files."
            )
        for image in images:
            found.setdefault(image.parent.resolve() / image.name, image)
    return list(found.values())


def _request(path: Path, options: Request) -> Request:
    if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises where access is denied)
        return replace(options, root=path.parent, files=[path])
    return replace(options, root=path, files=list_files(path))


def _read(whole: Request) -> Dataset:
    if not whole.images and _has_zips(whole):
        return _read_unpacked(whole)
    request = replace(whole, files=_without_pre_annotations(whole.files, whole.root))
    found = _recognise(request)
    has_own = len(request.files) < len(whole.files)
    if has_own and not found:
        request, found, has_own = whole, _recognise(whole), False
    if not found:
        return _last_resort(request)
    first, *others = sorted(found, key=lambda each: each.rank)
    if others and others[0].rank == first.rank:
        raise SuperdbError(
            f"{request.root}: holds several sets of annotations: "
            f"{some_of((each.description for each in found), most=6)}. "
            "Name the folder or the file of one. Within a folder, --images DIR chooses the "
            "annotation files, and --images DIR --masks DIR the masks."
        )
    dataset = first.read()
    dataset.problems.extend(_of_its_kind(request.damaged, dataset))
    dataset.notes.extend(_of_its_kind(request.faults, dataset))
    names = {each.name for each in dataset.classes.values()}
    if request.objects and class_name(request.objects) not in names:
        dataset.notes.append("These annotations name their own classes, so --objects was not used.")
    dataset.notes.extend(
        f"Left out: {each.description}. To ingest that instead, name it." for each in others
    )
    if has_own:
        dataset.notes.append(
            "Pre-annotations that superdb wrote were left out. To ingest them, name their folder."
        )
    return dataset


def _of_its_kind(complaints: list[str], dataset: Dataset) -> list[str]:
    """Each starts with its file. One about a JSON file is nothing to a data set of masks."""
    endings = {f"{entry.annotation.suffix}: " for entry in dataset.entries} or {""}
    return [each for each in complaints if any(ending in each for ending in endings)]


def _recognise(request: Request) -> list[Found]:
    return [found for each in FORMATS for found in each.find(request)]


def _last_resort(request: Request) -> Dataset:
    images = request.image_folder
    if images and (dataset := mask_folders.read_named(request, images, request.root)):
        return dataset
    faults = request.damaged + request.faults
    if not faults and (dataset := mask_folders.read_by_content(request)):
        return dataset
    if _has_zips(request):
        return _read_unpacked(request)
    if faults:
        raise SuperdbError(faults[0])
    raise SuperdbError(
        f"{request.root}: holds no annotations in a known layout. It has {_contents(request)}. "
        "superdb reads images/ beside masks/, PASCAL VOC, SIFT Flow, labelme, COCO, YOLO, CVAT, "
        "Label Studio and GeoJSON. For masks kept in another way, pass --images DIR --masks DIR."
    )


def _has_zips(request: Request) -> bool:
    return not request.is_unpacked and any(map(is_zip, request.files))


def _read_unpacked(request: Request) -> Dataset:
    def read_mirror(root: Path) -> Dataset:
        return _read(replace(request, root=root, files=list_files(root), is_unpacked=True))

    return Unpacked(request.root, request.files).read(read_mirror)


def _contents(request: Request) -> str:
    kinds = defaultdict(list)
    for file in request.files:
        kinds[request.folders_of(file)[:2], file.suffix.lower()].append(file)
    described = [
        str(files[0].relative_to(request.root))
        + (f" and {len(files) - 1} like it" if len(files) > 1 else "")
        for files in sorted(kinds.values(), key=len, reverse=True)
    ]
    return some_of(described, most=6) or "no files"


def _without_pre_annotations(files: Sequence[Path], root: Path) -> list[Path]:
    """Leave out what `parse --format` wrote into folders below `root`."""
    written = {
        folder
        for parent in {file.parent for file in files}
        for folder in (parent, *parent.parents)
        if folder.name in WRITTEN_FORMATS
        and root in folder.parents
        and (folder.parent / LEDGER_NAME).exists()
    }
    return [file for file in files if not written or written.isdisjoint(file.parents)]
