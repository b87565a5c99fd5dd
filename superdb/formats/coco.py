"""COCO JSON: polygons and run-length masks, for many images in one file."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.formats.base import Found, ListWriter, Page, Request
from superdb.formats.classes.colours import parse_colour
from superdb.formats.classes.lists import read_class_list
from superdb.formats.classes.numbering import number_classes
from superdb.formats.folder.files import some_of, written_path
from superdb.formats.folder.names import (
    BACKGROUND,
    class_name,
    split_named,
    words_of,
    written_names,
)
from superdb.formats.sample import Dataset, SourceClass
from superdb.formats.shapes.drawing import (
    Figure,
    Shape,
    Size,
    checked_points,
    largest_first,
    polygons,
    rectangle,
    runs,
)
from superdb.formats.shapes.sets import DrawnImage, blaming, dataset_of_drawings, stated_size
from superdb.formats.shapes.tracing import as_one_ring, trace

LAYOUT = "COCO"
_OWN_INFO = {"description": "Pre-annotations by superdb"}
_Objects = list[tuple[str, dict[str, Any]]]  # annotations, each with its class's name


@dataclass
class _AnnotatedImage:
    annotation: Path
    size: Size | None
    split: str | None
    objects: _Objects = field(default_factory=list)
    # Label Studio draws on the upright image, but scales its points to the sides of the stored one.
    is_stretched: bool = False
    is_complete: bool = False  # having no objects means that it is all background


def find(request: Request) -> list[Found]:
    documents = {}
    for path in request.json_with("images", "annotations", "categories"):
        document = request.document(path)
        if _has_outlines(document):
            documents[path] = document
            continue
        request.faults.append(
            f"{path}: has no polygons or run-length masks. Export COCO instance segmentation."
        )
        if any(isinstance(a, dict) and "segments_info" in a for a in document["annotations"]):
            # A panoptic file's PNGs look like masks, but their colours number objects.
            request.claimed.update(request.below(path.with_suffix("")))
    if not documents:
        return []
    return [Found(f"COCO in {next(iter(documents))}", partial(_read, request, documents))]


def _has_outlines(document: Any) -> bool:
    """False for a file of boxes, key points or panoptic PNGs."""
    annotations = document["annotations"] if isinstance(document, dict) else None
    if not annotations or not isinstance(annotations, list):
        return True
    return any(isinstance(each, dict) and _is_outlined(each) for each in annotations)


def _is_outlined(annotation: dict[str, Any]) -> bool:
    """Tools write a box's outline as [], as [[]] or as its two corners."""
    outline = annotation.get("segmentation")
    if isinstance(outline, list):
        return any(len(ring) not in (0, 2, 4) for ring in _rings(outline))
    return bool(outline)


def _rings(outline: list[Any]) -> list[Any]:
    return outline if all(isinstance(ring, list) for ring in outline) else [outline]


def _read(request: Request, documents: dict[Path, Any]) -> Dataset:
    """Several files may describe one image, as COCO's things and stuff do."""
    wanted: dict[SourceClass, int | None] = {}
    images: dict[Path, _AnnotatedImage] = {}
    problems: list[str] = []
    for path, document in documents.items():
        with blaming(path, LAYOUT, problems):
            categories = _categories(document)
            for file, image in _images_in(path, document, categories, request, problems):
                if images.setdefault(file, image) is not image:
                    images[file].objects += image.objects
            for key, source in categories.items():
                if source.name:
                    wanted.setdefault(source, int(key) if key.isdecimal() else None)
    listed = read_class_list(request.classes) if request.classes else None
    # Tools also list the images that no one has labelled yet, which are not all background.
    undrawn = {file for file, image in images.items() if not (image.objects or image.is_complete)}
    drawings = [_drawing(file, image) for file, image in images.items() if file not in undrawn]
    notes = [f"Images without objects, left out: {some_of(sorted(undrawn))}."] if undrawn else []
    objects = [each for image in images.values() for _, each in image.objects]
    if boxes := sum(not _is_outlined(each) for each in objects):
        notes.append(f"Objects with no outline, whose boxes are left unlabelled: {boxes}.")
    named = number_classes(wanted, listed, request.ignore)
    return dataset_of_drawings(LAYOUT, drawings, named, problems, notes)


def _categories(document: dict[str, Any]) -> dict[str, SourceClass]:
    """By id. Roboflow also lists the project, as the parent of the rest and with no objects."""
    listed = document["categories"]
    used = {str(each["category_id"]) for each in document["annotations"]}
    parents = [each.get("supercategory") for each in listed]
    return {
        str(each["id"]): SourceClass(class_name(each["name"]), parse_colour(each.get("color")))
        for each in listed
        if str(each["id"]) in used or each["name"] not in parents or each["id"] != 0
    }


def _images_in(
    path: Path,
    document: dict[str, Any],
    categories: dict[str, SourceClass],
    request: Request,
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
    names = {key: source.name for key, source in categories.items() if source.name}
    info = document.get("info")
    found = []
    for record in document["images"]:
        with blaming(path, LAYOUT, problems):
            written = written_path(record["file_name"])
            objects = by_image[str(record["id"])]
            if unknown := {str(each["category_id"]) for each in objects} - names.keys():
                raise SuperdbError(
                    f"{path}: {written} has objects of category {min(unknown)}, "
                    "which is not listed with a name. Name it in `categories`."
                )
            file = request.finder.find(path, written, file_split)
            image = _AnnotatedImage(
                path,
                stated_size(record.get("height"), record.get("width")),
                file_split or split_named(request.folders_of(file)),
                [(names[str(each["category_id"])], each) for each in objects],
                is_stretched="Label Studio" in str(info),
                is_complete=info == _OWN_INFO,
            )
            found.append((file, image))
    return found


def _drawing(file: Path, image: _AnnotatedImage) -> DrawnImage:
    def shapes(size: Size) -> list[Shape]:
        is_turned = image.size == size[::-1]
        return _shapes(image.objects, size, size[1] / size[0] if is_turned else 1)

    has_runs = any(isinstance(each.get("segmentation"), dict) for _, each in image.objects)
    size = None if image.is_stretched and not has_runs else image.size
    return DrawnImage(image.annotation, file, image.split, shapes, size)


def _shapes(objects: _Objects, size: Size, stretch: float = 1) -> list[Shape]:
    scale = np.array([stretch, 1 / stretch])
    shapes = []
    for key, (name, each) in enumerate(objects):
        if _is_outlined(each):
            figure = _figure(each["segmentation"], size, scale)
            shapes.append(Shape(name, figure, None if each.get("iscrowd") else key))
        elif each.get("bbox"):
            corner, extent = checked_points(each["bbox"], size) * scale
            shapes.append(Shape(None, rectangle(corner, extent)))
    return largest_first(shapes)


def _figure(segmentation: Any, size: Size, scale: np.ndarray) -> Figure:
    if not isinstance(segmentation, dict):
        return polygons([checked_points(ring, size) * scale] for ring in _rings(segmentation))
    if tuple(segmentation["size"]) != size:
        raise ValueError(f"a mask has the size {segmentation['size']}, not {list(size)}")
    counts = segmentation["counts"]
    lengths = _unpack_counts(counts) if isinstance(counts, str) else np.array(counts, np.int64)
    return runs(lengths, size, by_column=True)


def _unpack_counts(text: str) -> np.ndarray:
    """pycocotools only gives whole images. A count is a signed number in characters of 5 bits.

    The sixth bit says that more follow. From the fourth on, a count adds to the last but one.
    """
    codes = np.frombuffer(text.encode("ascii"), np.uint8).astype(np.int64) - 48
    lasts = np.flatnonzero(codes & 32 == 0)
    firsts = np.r_[0, lasts[:-1] + 1]
    widths = lasts - firsts + 1
    shifts = 5 * (np.arange(len(codes)) - np.repeat(firsts, widths))
    counts = np.add.reduceat((codes & 31) << shifts, firsts)
    counts -= (codes[lasts] >> 4 & 1) << 5 * widths
    for start in (1, 2):
        counts[start::2] = np.cumsum(counts[start::2])
    return counts


class CocoWriter(ListWriter):
    """A record is an image's size, and its annotations with their classes' names."""

    stem = "annotations"

    def record(self, page: Page) -> tuple[Size, _Objects]:
        names = written_names(page.annotation.classes)
        objects = []
        for outline in trace(page.annotation):
            rings = [as_one_ring(part) for part in outline.parts]
            points = np.concatenate(rings)
            figure = polygons(outline.parts)
            annotation = {
                "segmentation": [ring.ravel().tolist() for ring in rings],
                "area": int(np.count_nonzero(figure.fill(figure.box))),
                "bbox": [*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist()],
                "iscrowd": 0,
            }
            objects.append((names[outline.label], annotation))
        return page.annotation.labels.shape, objects

    def shapes(self, record: tuple[Size, _Objects], page: Page) -> list[Shape]:
        return _shapes(record[1], record[0])

    def join(self, records: Mapping[str, Any], classes: Mapping[int, str]) -> dict[str, Any]:
        ids = {name: value for value, name in classes.items() if value and name != BACKGROUND}
        # Tools take category 0 for no class, so class 0 gets a new id, as do classes since renamed.
        others = {name for _, objects in records.values() for name, _ in objects}
        others = (others | set(classes.values())) - ids.keys() - {BACKGROUND}
        ids |= {name: new for new, name in enumerate(sorted(others), max(classes, default=0) + 1)}
        images, annotations = [], list[dict[str, Any]]()
        for image_id, (file_name, (size, objects)) in enumerate(sorted(records.items()), 1):
            images.append(
                {"id": image_id, "file_name": file_name, "width": size[1], "height": size[0]}
            )
            annotations += [
                annotation | {"id": number, "image_id": image_id, "category_id": ids[name]}
                for number, (name, annotation) in enumerate(objects, len(annotations) + 1)
            ]
        return {
            "info": _OWN_INFO,
            "licenses": [],
            "categories": [{"id": ids[name], "name": name, "supercategory": ""} for name in ids],
            "images": images,
            "annotations": annotations,
        }

    def split(self, document: Any) -> dict[str, Any]:
        names = {category["id"]: category["name"] for category in document["categories"]}
        objects = defaultdict(list)
        for each in document["annotations"]:
            objects[each["image_id"]].append((names[each["category_id"]], each))
        return {
            image["file_name"].removeprefix("images/"): (
                (image["height"], image["width"]),
                objects[image["id"]],
            )
            for image in document["images"]
        }
