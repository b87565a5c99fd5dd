"""COCO JSON: polygons and run-length masks, for many images in one file."""

import warnings
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.formats.assembly import assemble
from superdb.formats.classlists import read_class_list
from superdb.formats.drawings import NamedClasses, blaming, number_classes
from superdb.formats.files import some_of, written_path
from superdb.formats.imagefinder import ImageFinder
from superdb.formats.images.decoding import check_size, read_file, upright_size
from superdb.formats.names import BACKGROUND, class_name, split_named, words_of
from superdb.formats.request import Request
from superdb.formats.sample import Dataset, Entry, Sample, SourceClass
from superdb.formats.shapes import checked_points

LAYOUT = "COCO"
OWN_INFO = {"description": "Pre-annotations by superdb"}

# pycocotools' own conversion to arrays is out of step with NumPy 2, harmlessly.
warnings.filterwarnings("ignore", "__array__ implementation", module="pycocotools")


@dataclass
class _AnnotatedImage:
    annotation: Path
    record: dict[str, Any]
    split: str | None
    objects: list[tuple[str, dict[str, Any]]] = field(default_factory=list)  # with class names


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and {"images", "annotations", "categories"} <= document.keys()


def has_outlines(document: dict[str, Any]) -> bool:
    """False for a file of boxes, key points or panoptic PNGs."""
    annotations = document["annotations"]
    if not annotations or not isinstance(annotations, list):
        return True
    return any(isinstance(each, dict) and _is_outlined(each) for each in annotations)


def is_panoptic(document: dict[str, Any]) -> bool:
    return any(isinstance(a, dict) and "segments_info" in a for a in document["annotations"])


def _is_outlined(annotation: dict[str, Any]) -> bool:
    """Tools write a box's outline as [], as [[]] or as its two corners."""
    outline = annotation.get("segmentation")
    if isinstance(outline, list):
        return any(len(ring) not in (0, 2, 4) for ring in _rings(outline))
    return bool(outline)


def _rings(outline: list[Any]) -> list[Any]:
    return outline if all(isinstance(ring, list) for ring in outline) else [outline]


def read(request: Request, documents: dict[Path, Any], finder: ImageFinder) -> Dataset:
    """Several files may describe one image, as COCO's things and stuff do."""
    wanted: dict[SourceClass, int | None] = {}
    images: dict[Path, _AnnotatedImage] = {}
    problems: list[str] = []
    for path, document in documents.items():
        try:
            with blaming(path, LAYOUT):
                categories = _categories(document)
                found = _images_in(path, document, categories, request, finder, problems)
        except SuperdbError as error:
            problems.append(str(error))
            continue
        for key, source in categories.items():
            wanted.setdefault(source, int(key) if key.isdecimal() else None)
        for file, image in found:
            if images.setdefault(file, image) is not image:
                images[file].objects += image.objects
    listed = read_class_list(request.classes) if request.classes else None
    named = number_classes(wanted, listed, request)
    # Tools also list the images that no one has labelled yet, which are not all background.
    undrawn = {
        file
        for file, image in images.items()
        if not image.objects and documents[image.annotation].get("info") != OWN_INFO
    }
    entries = [
        Entry(image.annotation, partial(_read_sample, file, image, named))
        for file, image in images.items()
        if file not in undrawn
    ]
    notes = [f"Images without objects, left out: {some_of(sorted(undrawn))}."] if undrawn else []
    objects = [each for image in images.values() for _, each in image.objects]
    if boxes := sum(not _is_outlined(each) for each in objects):
        notes.append(f"Objects with no outline, whose boxes are left unlabelled: {boxes}.")
    return Dataset(LAYOUT, named.classes, entries, named.unlabelled, problems, notes)


def _categories(document: dict[str, Any]) -> dict[str, SourceClass]:
    """By id. Roboflow also lists the project, as the parent of the rest and with no objects."""
    listed = document["categories"]
    used = {str(each["category_id"]) for each in document["annotations"]}
    parents = [each.get("supercategory") for each in listed]
    return {
        str(each["id"]): _class_of(each)
        for each in listed
        if str(each["id"]) in used or each["name"] not in parents or each["id"] != 0
    }


def _class_of(category: dict[str, Any]) -> SourceClass:
    name = class_name(str(category["name"]))
    match category.get("color"):
        case [int(red), int(green), int(blue)] if {red, green, blue} <= set(range(256)):
            return SourceClass(name, (red, green, blue))
    return SourceClass(name)


def _images_in(
    path: Path,
    document: dict[str, Any],
    categories: dict[str, SourceClass],
    request: Request,
    finder: ImageFinder,
    problems: list[str],
) -> list[tuple[Path, _AnnotatedImage]]:
    by_image = defaultdict(list)
    for annotation in document["annotations"]:
        by_image[str(annotation["image_id"])].append(annotation)
    ids = {str(record["id"]) for record in document["images"]}
    if len(ids) < len(document["images"]):
        raise ValueError("two images have the same id")
    if strays := by_image.keys() - ids:
        problems.append(f"{path}: annotates image {min(strays)}, but doesn't list it. Add it.")
    file_split = split_named([*request.folders_of(path), *words_of(path.stem)])
    found = []
    for record in document["images"]:
        written = written_path(record["file_name"])
        objects = by_image[str(record["id"])]
        try:
            if unknown := {str(each["category_id"]) for each in objects} - categories.keys():
                raise SuperdbError(
                    f"{path}: {written} has objects of category {min(unknown)}, "
                    "which is not listed. Add it to `categories`."
                )
            file = finder.find(path, written, file_split)
        except SuperdbError as error:
            problems.append(str(error))
            continue
        image = _AnnotatedImage(path, record, file_split or split_named(request.folders_of(file)))
        image.objects = [(categories[str(o["category_id"])].name or "", o) for o in objects]
        found.append((file, image))
    return found


def _read_sample(file: Path, image: _AnnotatedImage, named: NamedClasses) -> Sample:
    data = read_file(file)
    with blaming(image.annotation, f"{LAYOUT} for {file.name}"):
        size = int(image.record.get("height") or 0), int(image.record.get("width") or 0)
        if not all(size):
            size = upright_size(data, str(file))
        check_size(*size, f"{image.annotation}: {file.name}")
        mask = _draw(image.objects, size, named)
    return assemble(file, mask, image.annotation, image.split, data)


def _draw(
    objects: list[tuple[str, dict[str, Any]]], size: tuple[int, int], named: NamedClasses
) -> np.ndarray:
    """COCO has no drawing order, so smaller objects cover larger ones."""
    from pycocotools.mask import area, decode  # slow to import

    mask = np.full(size, named.value_of(BACKGROUND), np.uint16, order="F")  # as `decode` gives
    shapes = []
    for name, each in objects:
        if _is_outlined(each):
            shapes.append((_run_lengths(each["segmentation"], size), named.value_of(name)))
        elif each.get("bbox"):
            corner, extent = checked_points(each["bbox"], size)
            box = corner + extent * [(0, 0), (1, 0), (1, 1), (0, 1)]
            shapes.append((_run_lengths([box.ravel().tolist()], size), UNLABELLED))
    for runs, value in sorted(shapes, key=lambda shape: -int(area(shape[0]))):
        inside = decode(runs)
        if np.count_nonzero(inside) != area(runs):
            raise ValueError("a run-length mask is cut short")
        mask[inside.view(bool)] = value
    return np.ascontiguousarray(mask)


def _run_lengths(segmentation: Any, size: tuple[int, int]) -> dict[str, Any]:
    """Checked first, since pycocotools trusts its input."""
    from pycocotools.mask import frPyObjects, merge

    if isinstance(segmentation, dict):
        counts = segmentation["counts"]
        if tuple(segmentation["size"]) != size:
            raise ValueError(f"a mask has the size {segmentation['size']}, not {list(size)}")
        if isinstance(counts, str):
            return {"size": list(size), "counts": counts.encode("ascii")}
        if min(counts) < 0 or sum(counts) != size[0] * size[1]:
            raise ValueError("a run-length mask doesn't add up to the image's size")
        return frPyObjects(segmentation, *size)
    polygons = [checked_points(ring, size).ravel().tolist() for ring in _rings(segmentation)]
    return merge(frPyObjects([polygon for polygon in polygons if len(polygon) >= 6], *size))
