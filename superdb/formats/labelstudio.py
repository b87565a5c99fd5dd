"""Label Studio's JSON: a list of tasks, each an image with regions in percent of its size."""

import base64
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from superdb.formats.base import Found, ListWriter, Page, Rank, Request
from superdb.formats.classes.colours import Colour, pack, to_hex
from superdb.formats.classes.lists import read_class_list
from superdb.formats.classes.numbering import number_classes
from superdb.formats.folder.files import is_image, read_xml, some_of, written_path
from superdb.formats.folder.names import BACKGROUND, class_name, split_named, written_names
from superdb.formats.images.decoding import open_image
from superdb.formats.sample import Dataset, SourceClass
from superdb.formats.shapes.drawing import (
    Figure,
    Shape,
    Size,
    bitmap,
    checked_points,
    ellipse,
    largest_first,
    painted_key,
    polygons,
    rectangle,
    runs,
)
from superdb.formats.shapes.sets import DrawnImage, blaming, dataset_of_drawings, stated_size
from superdb.formats.shapes.tracing import as_one_ring, trace

LAYOUT = "Label Studio JSON"
_MODEL = "superdb"
_LOCAL_FILES = "/data/local-files/?d="
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")
_BRUSH_KEYS = {"rle", "imageDataURL"}
_OUTLINE_KEYS = {"points", "vertices", "radiusX", *_BRUSH_KEYS}
_Region = dict[str, Any]  # a result's `value`, with the image's size


def find(request: Request) -> list[Found]:
    kinds = [("data", "annotations"), ("data", "predictions"), ("id", "annotation_id")]
    documents = {}
    for path in sorted({path for keys in kinds for path in request.json_with(*keys)}):
        with blaming(path, LAYOUT, request.damaged):
            document = request.document(path)
            tasks = _latest(document if isinstance(document, list) else [document])
            is_own = any(map(_own_predictions, tasks))
            if is_own or any(_OUTLINE_KEYS & r.keys() for task in tasks for r in _regions(task)):
                documents[path] = tasks
            else:
                request.faults.append(
                    f"{path}: is from Label Studio, but has no polygons or brush masks. "
                    'Submit some, and export as "JSON".'
                )
    if not documents:
        return []
    read = partial(_read, request, documents)
    return [Found(f"Label Studio in {next(iter(documents))}", read, Rank.SOURCE)]


def _latest(tasks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """JSON-MIN lists a task once for each of its annotations."""
    by_age = sorted(enumerate(tasks), key=lambda each: _age(each[1]))
    return list(
        {task["id"] if "annotation_id" in task else -at: task for at, task in by_age}.values()
    )


def _age(annotation: dict[str, Any]) -> str:
    return str(annotation.get("updated_at") or annotation.get("created_at") or "")


def _submitted(task: dict[str, Any]) -> list[dict[str, Any]]:
    """From the least to the most trusted."""
    kept = (each for each in task.get("annotations") or () if not each.get("was_cancelled"))
    return sorted(kept, key=lambda each: (bool(each.get("ground_truth")), _age(each)))


def _own_predictions(task: dict[str, Any]) -> list[dict[str, Any]]:
    """None for a task that someone has skipped. An export may list only their ids."""
    listed = () if task.get("annotations") else task.get("predictions") or ()
    return [
        each for each in listed if isinstance(each, dict) and each.get("model_version") == _MODEL
    ]


def _regions(task: dict[str, Any]) -> list[_Region]:
    if "data" not in task:  # JSON-MIN
        values = [each for value in task.values() if isinstance(value, list) for each in value]
        found = [each for each in values if isinstance(each, dict)]
    else:
        # A shape and its labels may be two results of one id.
        by_id: dict[object, _Region] = defaultdict(dict)
        chosen = (_submitted(task) or _own_predictions(task))[-1:]
        for place, result in enumerate(each for one in chosen for each in one["result"]):
            sides = {key: result[key] for key in result if key.startswith("original_")}
            by_id[result.get("id") or place] |= result.get("value", {}) | sides
        found = list(by_id.values())
    return [each for each in found if _OUTLINE_KEYS & each.keys() or "height" in each]


def _name_of(region: _Region) -> str:
    names = {class_name(n) for key in region if key.endswith("labels") for n in region[key] or ()}
    if len(names) != 1 or "" in names:
        raise ValueError("a region needs exactly one label")
    return names.pop()


def _image_of(task: dict[str, Any]) -> PurePosixPath:
    for value in task.get("data", task).values():
        if isinstance(value, str):
            address = urlsplit(value)
            local = parse_qs(address.query).get("d")
            for path in (local[0] if local else unquote(address.path), value):
                if is_image(Path(written_path(path).name)):
                    return written_path(path)
    raise ValueError(f"task {task.get('id')} names no image file")


def _read(request: Request, documents: dict[Path, list[dict[str, Any]]]) -> Dataset:
    drawings, problems, names, undrawn, disputed, boxes = [], list[str](), set(), [], [], 0
    for path, tasks in documents.items():
        for task in tasks:
            with blaming(path, f"{LAYOUT} in task {task.get('id', '')}".strip(), problems):
                written, regions = _image_of(task), _regions(task)
                if not (regions or _own_predictions(task) or _submitted(task)):
                    undrawn.append(written.name)
                    continue
                outlined = [region for region in regions if _OUTLINE_KEYS & region.keys()]
                own_names = set(map(_name_of, outlined))
                if not request.finder.has(written):  # the user's own copy, from before the upload
                    written = PurePosixPath(_UPLOAD_PREFIX.sub("", written.name))
                file = request.finder.find(path, written)
                first = next(iter(regions), {})
                size = stated_size(first.get("original_height"), first.get("original_width"))
                split = split_named(request.folders_of(file))
                drawings.append(DrawnImage(path, file, split, partial(_shapes, regions), size))
                names |= own_names
                boxes += len(regions) - len(outlined)
                disputed += [written.name] * (len(_submitted(task)) > 1)
    notes = [f"Tasks without an annotation, left out: {some_of(undrawn)}."] if undrawn else []
    if disputed:
        notes.append(
            f"Annotated more than once, so the ground truth or else the latest was read: "
            f"{some_of(disputed)}."
        )
    if boxes:
        notes.append(f"Boxes, which have no outline and are left unlabelled: {boxes}.")
    wanted = dict.fromkeys(map(SourceClass, sorted(names - {BACKGROUND})))
    listed = read_class_list(request.classes) if request.classes else None
    named = number_classes(wanted, listed, request.ignore)
    return dataset_of_drawings(LAYOUT, drawings, named, problems, notes)


def _shapes(regions: list[_Region], size: Size) -> list[Shape]:
    names = [_name_of(each) if _OUTLINE_KEYS & each.keys() else None for each in regions]
    counts = Counter(names)
    shapes = []
    for place, (name, region) in enumerate(zip(names, regions)):
        figure = _figure(region, size)
        is_only_brush = counts[name] == 1 and bool(_BRUSH_KEYS & region.keys())
        shapes.append(Shape(name, figure, painted_key(figure, place, is_only_brush)))
    return largest_first(shapes)


def _figure(region: _Region, size: Size) -> Figure:
    def in_pixels(percentages: object) -> np.ndarray:
        return checked_points(percentages, (0,)) * size[::-1] / 100

    degrees = float(region.get("rotation") or 0)
    match region:
        case {"rle": packed}:
            return runs(_unpack_brush(bytes(list(packed)), size), size)
        case {"imageDataURL": address}:
            with open_image(base64.b64decode(address.partition(",")[2]), "A bitmask") as picture:
                return bitmap(np.asarray(picture.convert("RGBA").getchannel("A")) > 127)
        case {"points": points}:
            return polygons([[in_pixels(points)]])
        case {"radiusX": across, "radiusY": down}:
            centre, radii = in_pixels([region["x"], region["y"], across, down])
            return ellipse(centre, radii, degrees)
        case {"width": width, "height": height}:
            corner, extent = in_pixels([region["x"], region["y"], width, height])
            return rectangle(corner, extent, degrees)
    raise ValueError("a vector region is not read; draw it as a polygon")


def _unpack_brush(packed: bytes, size: Size) -> np.ndarray:
    """The lengths of the runs outside and inside a brush mask, which is an RGBA image in bits.

    After a header, each run has a flag for "one value repeated", the choice of one of four widths
    for its length, that length less one, and its value or values.
    """
    bits, position = (np.unpackbits(np.frombuffer(packed, np.uint8)) + 48).tobytes(), 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        if position > len(bits):
            raise ValueError("a brush mask is cut short")
        return int(bits[position - count : position], 2)

    total, depth = take(32), take(5) + 1
    if total != 4 * size[0] * size[1]:
        raise ValueError("a brush mask has another size than its image")
    widths = [take(4) + 1 for _ in range(4)]
    ends, values = [0], []
    while ends[-1] < total:
        is_repeated, length = take(1), take(widths[take(2)]) + 1
        for step in [length] if is_repeated else [1] * length:
            ends.append(ends[-1] + step)
            values.append(take(depth))
    pixels = np.diff(np.array(ends) // 4)  # how many alpha values each run holds
    alphas, pixels = np.array(values)[pixels > 0], pixels[pixels > 0]
    inside = alphas > alphas.max() // 2  # a stroke's edges are soft
    return np.column_stack([pixels * ~inside, pixels * inside]).ravel()


class LabelStudioWriter(ListWriter):
    """A record is a task."""

    stem = "tasks"
    class_file = "labeling_config.xml"
    needs_plain_images = True

    def record(self, page: Page) -> dict[str, Any]:
        names = written_names(page.annotation.classes)
        height, width = page.annotation.labels.shape
        parts = [(each.label, part) for each in trace(page.annotation) for part in each.parts]
        results = [
            {
                "id": f"region{number}",
                "type": "polygonlabels",
                "from_name": "label",
                "to_name": "image",
                "original_width": width,
                "original_height": height,
                "image_rotation": 0,
                "value": {
                    "points": (as_one_ring(part) * 100 / (width, height)).round(5).tolist(),
                    "closed": True,
                    "polygonlabels": [names[label]],
                },
            }
            for number, (label, part) in enumerate(parts, 1)
        ]
        data = {
            "image": _LOCAL_FILES
            + quote(f"{self.image_folder}/{page.image}", errors="surrogateescape")
        }
        if page.annotation.is_guess:
            predictions = [{"model_version": _MODEL, "result": results}]
            return {"data": data, "annotations": [], "predictions": predictions}
        return {"data": data, "annotations": [{"result": results}]}

    def shapes(self, record: dict[str, Any], page: Page) -> list[Shape]:
        return _shapes(_regions(record), page.annotation.labels.shape)

    def join(self, records: Mapping[str, Any], classes: Mapping[int, str]) -> list[Any]:
        return [records[name] | {"id": number} for number, name in enumerate(sorted(records), 1)]

    def split(self, document: Any) -> dict[str, Any]:
        return {str(_image_of(task)).removeprefix("images/"): task for task in document}

    def encode_classes(self, order: Sequence[str], colours: Mapping[str, Colour]) -> bytes:
        view = Element("View")
        SubElement(view, "Image", name="image", value="$image", zoom="true", zoomControl="true")
        labels = SubElement(view, "PolygonLabels", name="label", toName="image")
        for name in order:
            colour = to_hex(pack(colours.get(name, (128, 128, 128))))
            SubElement(labels, "Label", value=name, background=colour)
        indent(view)
        return tostring(view) + b"\n"

    def read_order(self, class_file: Path) -> list[str]:
        return [each.get("value", "") for each in read_xml(class_file).iter("Label")]
