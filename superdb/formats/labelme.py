"""labelme, and AnyLabeling and X-AnyLabeling after it: one JSON file of shapes for each image."""

import base64
import math
from collections import Counter
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw

from superdb.core.errors import SuperdbError
from superdb.core.geometry import Window
from superdb.core.limits import UNLABELLED
from superdb.formats.assembly import is_cut
from superdb.formats.base import FileWriter, Found, Page, Request
from superdb.formats.classes.lists import choose_class_list
from superdb.formats.classes.numbering import NamedClasses, number_classes
from superdb.formats.folder.files import (
    encode_json,
    is_image,
    original_bytes,
    read_json,
    some_of,
    written_path,
)
from superdb.formats.folder.image_finder import ImageFinder
from superdb.formats.folder.names import BACKGROUND, class_name, means_unlabelled, split_named
from superdb.formats.folder.splits import SplitLists
from superdb.formats.images.decoding import open_image
from superdb.formats.images.encoding import encode_image
from superdb.formats.images.opening import upright_size
from superdb.formats.sample import Dataset, Entry, Sample, SourceClass
from superdb.formats.shapes.contours import Region, find_regions, simplify
from superdb.formats.shapes.drawing import (
    LINE_WIDTH,
    POINT_RADIUS,
    Figure,
    Shape,
    Size,
    bitmap,
    box_around,
    checked_points,
    painted_key,
)
from superdb.formats.shapes.regions import Partition, partition
from superdb.formats.shapes.sets import DrawnImage, blaming, entries_of, read_drawing, stated_size

LAYOUT = "labelme"
_FORMAT_VERSION = "5.4.1"
_MOST_POLYGONS = 2000  # of regions; objects always get their own
_POLYGONS = ("polygon", "oriented_rectangle", "rotation", "quadrilateral")
_LINES = ("line", "linestrip")
_POINTS = ("point", "points")


def find(request: Request) -> list[Found]:
    paths = request.json_with("shapes", "imagePath")
    # labelme's converter leaves each image's mask and classes in a folder STEM_json or STEM.
    converted = {path.with_name(path.stem + end) for path in paths for end in ("", "_json")}
    request.claimed.update(file for file in request.files if file.parent in converted)
    return [
        Found(f"labelme in {path.parent}", partial(_read, request, paths)) for path in paths[:1]
    ]


def _read(request: Request, paths: list[Path]) -> Dataset:
    """The documents may embed their images, so none is kept in memory."""
    names: set[str] = set()
    images, problems = {}, list[str]()
    for path in paths:
        with blaming(path, LAYOUT, problems):
            document = read_json(path)
            labels = {class_name(shape.get("label")) for shape in document["shapes"]}
            if "" in labels:
                raise SuperdbError(f"{path}: a shape has no label. Name its class, or delete it.")
            images[path] = _find_image(path, document, request.finder)
            names |= labels
    files = (file for file in request.files if file not in request.claimed)
    listed = choose_class_list(request.classes, files)
    in_order = sorted(names - {BACKGROUND}, key=lambda name: (means_unlabelled(name), name))
    named = number_classes(dict.fromkeys(map(SourceClass, in_order)), listed, request.ignore)
    lists = SplitLists(request.files)
    entries = []
    for path, image in images.items():
        split = split_named(request.folders_of(path)) or lists.split_of(image or path)
        if image and is_cut(image):
            shapes = partial(_shapes, read_json(path)["shapes"], origin=path)
            entries += entries_of(DrawnImage(path, image, split, shapes), named, LAYOUT)
        else:
            entries.append(Entry(path, partial(_read_sample, path, image, named, split)))
    notes = []
    if lone := sorted(set(request.images) - set(images.values())):
        notes.append(f"Images without a JSON file, left out: {some_of(lone)}.")
    return Dataset(
        LAYOUT,
        named.classes,
        entries,
        named.unlabelled,
        problems,
        notes,
        named.value_of(BACKGROUND),
    )


def _find_image(path: Path, document: dict[str, Any], finder: ImageFinder) -> Path | None:
    """None where only the embedded copy is left."""
    written = written_path(str(document["imagePath"] or ""))
    if not is_image(Path(written.name)):
        written = PurePosixPath(f"{path.stem}.png")
    named = finder.beside(path, written)
    namesakes = finder.namesakes(path)  # a pair that was renamed keeps its old imagePath
    is_disputed = named and namesakes and named.stem.casefold() != path.stem.casefold()
    if is_disputed and not document.get("imageData"):
        raise SuperdbError(
            f"{path}: is named like {namesakes[0].name}, but its imagePath is {written}. "
            "Correct one of the two."
        )
    if is_disputed:
        return None
    image = named or (namesakes[0] if len(namesakes) == 1 else None)
    return image if image or document.get("imageData") else finder.find(path, written)


def _read_sample(path: Path, image: Path | None, named: NamedClasses, split: str | None) -> Sample:
    with blaming(path, LAYOUT):
        document = read_json(path)
        size = stated_size(document.get("imageHeight"), document.get("imageWidth"))
        # The file is preferred to the embedded copy, which labelme has compressed again.
        data = original_bytes(image) if image else b""
        embedded = document.get("imageData")
        if embedded and (not image or (size and size != upright_size(data, str(image)))):
            data = base64.b64decode(embedded)
    shapes = partial(_shapes, document["shapes"], origin=path)
    return read_drawing(DrawnImage(path, image or path, split, shapes, size, data), named, LAYOUT)


def _shapes(written: list[dict[str, Any]], size: Size, origin: Path | None = None) -> list[Shape]:
    """Shapes of one class and `group_id` are one object."""
    counts = Counter(each["label"] for each in written)
    shapes = []
    for place, each in enumerate(written):
        shape_type = each.get("shape_type") or "polygon"
        points = checked_points(each["points"], size)
        if not len(points):
            continue
        key: Any = place if each.get("group_id") is None else f"group {each['group_id']}"
        if shape_type == "mask":
            name = f"{origin}: a shape's mask"
            with open_image(base64.b64decode(each["mask"]), name) as patch:
                figure = bitmap(np.asarray(patch.convert("L")) > 0, *map(int, points.min(axis=0)))
            key = painted_key(figure, key, counts[each["label"]] == 1)
        else:
            figure = _figure(shape_type, points)
        is_stroke = shape_type in _LINES + _POINTS
        shapes.append(Shape(class_name(each["label"]), figure, None if is_stroke else key))
    return shapes


def _figure(shape_type: str, points: np.ndarray) -> Figure:
    """As labelme draws it: with Pillow, and with its outline."""
    if shape_type == "cuboid":  # X-AnyLabeling's box in perspective
        shape_type, points = "polygon", cv2.convexHull(points.astype(np.float32))[:, 0]
    if shape_type not in (*_POLYGONS, *_LINES, *_POINTS, "rectangle", "circle"):
        raise ValueError(f"the shape type {shape_type!r} is unknown; draw it as a polygon")
    radius = math.dist(*points) if shape_type == "circle" else POINT_RADIUS

    def fill(box: Window) -> np.ndarray:
        canvas = Image.new("1", (box.width, box.height))
        pen = ImageDraw.Draw(canvas)
        own = [(x, y) for x, y in (points - (box.left, box.top)).tolist()]
        if shape_type in _POLYGONS:
            pen.polygon([*own, own[0]], fill=1)
            pen.line([*own, own[0]], fill=1)
        elif shape_type in _LINES:
            pen.line(own, fill=1, width=LINE_WIDTH)
        elif shape_type == "rectangle":
            xs, ys = zip(*own)
            pen.rectangle((min(xs), min(ys), max(xs), max(ys)), fill=1)
        else:
            for centre in own[:1] if shape_type == "circle" else own:
                pen.circle(centre, radius, fill=1)
        return np.asarray(canvas)

    return Figure(box_around(points, 0 if shape_type in _POLYGONS else radius + 1), fill)


class LabelmeWriter(FileWriter):
    """A record is the document."""

    image_folder = ""
    needs_plain_images = True

    def record(self, page: Page) -> dict[str, Any]:
        pieces = partition(page.annotation)
        names = {UNLABELLED: "__ignore__", **page.annotation.classes}
        if pieces.background is not None:
            names[pieces.background] = "_background_"
        shapes = self._polygons(pieces, names, page)
        return {
            "version": _FORMAT_VERSION,
            "flags": {},
            "shapes": _masks(pieces, names, page) if shapes is None else shapes,
            "imagePath": PurePosixPath(page.image).name,
            "imageData": None,
            "imageHeight": pieces.numbers.shape[0],
            "imageWidth": pieces.numbers.shape[1],
        }

    def shapes(self, record: dict[str, Any], page: Page) -> list[Shape]:
        return _shapes(record["shapes"], page.annotation.labels.shape)

    def file_of(self, image: PurePosixPath) -> PurePosixPath:
        return image.with_suffix(".json")

    def encode(self, record: dict[str, Any]) -> bytes:
        return encode_json(record)

    def _polygons(
        self, pieces: Partition, names: dict[int, str], page: Page
    ) -> list[dict[str, Any]] | None:
        """The coarsest, and so the easiest to correct, that keep the labels; if any do."""
        if len(pieces.labels) > _MOST_POLYGONS and page.annotation.objects is None:
            return None
        regions = find_regions(pieces)
        parts = Counter(region.piece for region in regions)

        def polygon(region: Region, points: np.ndarray) -> dict[str, Any]:
            # labelme wants three points, even around a single pixel.
            shape = _shape(names[region.label], np.resize(points, (max(3, len(points)), 2)))
            return shape | {"group_id": region.piece if parts[region.piece] > 1 else None}

        step = max(1, max(pieces.numbers.shape) / 1000)
        for tolerance in (2 * step, step, 0.7 * step, 0):
            shapes = list(map(polygon, regions, simplify(regions, pieces.numbers.shape, tolerance)))
            if pieces.are_kept_by(self.read_back({"shapes": shapes}, page).labels):
                return shapes
        return None


def _masks(pieces: Partition, names: dict[int, str], page: Page) -> list[dict[str, Any]]:
    """One for each object, or where there are none, for each class."""
    from scipy.ndimage import find_objects  # slow to import

    labels, numbers = pieces.labels, pieces.numbers
    if page.annotation.objects is None:
        labels, places = np.unique(labels, return_inverse=True)
        numbers = places[numbers]
    shapes = []
    for number, (rows, columns) in enumerate(find_objects(numbers + 1)):
        if labels[number] != pieces.background:
            # Of 1 bit, since labelme 5.4 indexes by the array as it loads.
            patch = encode_image(Image.fromarray(numbers[rows, columns] == number), "PNG")
            corners = np.array([[columns.start, rows.start], [columns.stop - 1, rows.stop - 1]])
            shape = _shape(names[int(labels[number])], corners)
            shapes.append(shape | {"shape_type": "mask", "mask": base64.b64encode(patch).decode()})
    return shapes


def _shape(name: str, points: np.ndarray) -> dict[str, Any]:
    return {
        "label": name,
        "points": points.astype(float).tolist(),
        "group_id": None,
        "description": "",
        "shape_type": "polygon",
        "flags": {},
        "mask": None,
    }
