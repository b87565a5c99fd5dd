"""CVAT's own XML, "CVAT for images": the shapes of many images in one file."""

from collections import Counter
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.formats.base import Found, Rank, Request
from superdb.formats.classes.colours import parse_colour
from superdb.formats.classes.lists import read_class_list
from superdb.formats.classes.numbering import number_classes
from superdb.formats.folder.files import is_image, opening_of, read_xml, some_of, written_path
from superdb.formats.folder.names import class_name, split_named
from superdb.formats.sample import Dataset, SourceClass
from superdb.formats.shapes.drawing import (
    Figure,
    Shape,
    Size,
    checked_points,
    ellipse,
    moved,
    painted_key,
    polygons,
    runs,
    stroke,
    turned,
)
from superdb.formats.shapes.sets import DrawnImage, blaming, dataset_of_drawings, stated_size

LAYOUT = "CVAT XML"
_AREAS = ("polygon", "mask", "ellipse")
_STROKES = ("polyline", "points")


def find(request: Request) -> list[Found]:
    documents = {}
    for path in request.with_suffix(".xml"):
        if path.name != "annotations.xml" and b"<annotations" not in opening_of(path):
            continue
        with blaming(path, LAYOUT, request.damaged):
            root = read_xml(path)
            if any(root.find(f"image/{tag}") is not None for tag in (*_AREAS, "polyline")):
                documents[path] = root
            else:
                has = "the tracks of a video" if root.findall("track") else "no polygons or masks"
                request.faults.append(
                    f'{path}: has {has}. In CVAT, export polygons or masks as "CVAT for images".'
                )
    if not documents:
        return []
    read = partial(_read, request, documents)
    return [Found(f"CVAT XML in {next(iter(documents))}", read, Rank.SOURCE)]


def _read(request: Request, documents: dict[Path, Element]) -> Dataset:
    colours = {
        class_name(label.findtext("name")): parse_colour(label.findtext("color"))
        for root in documents.values()
        for label in root.iterfind("meta//labels/label")
    }
    drawings, problems, undrawn, used, boxes = [], list[str](), [], set(), 0
    for path, root in documents.items():
        for image in root.iterfind("image"):
            elements = [each for each in image if each.tag in (*_AREAS, *_STROKES, "box")]
            with blaming(path, LAYOUT, problems):
                written = written_path(image.attrib["name"])
                if not elements:  # listed, but not labelled yet
                    undrawn.append(written)
                    continue
                names = {class_name(each.get("label")) for each in elements if each.tag != "box"}
                if "" in names:
                    raise SuperdbError(f"{path}: a shape on {written} has no label. Give it one.")
                split = split_named([*request.folders_of(path), image.get("subset", "")])
                if not is_image(Path(written.name)):  # a video's frame
                    written = written.with_name(f"{written.name}.png")
                    file = request.finder.find(path, written, split, any_suffix=True)
                else:
                    file = request.finder.find(path, written, split)
                size = stated_size(image.get("height"), image.get("width"))
                split = split or split_named(request.folders_of(file))
                drawings.append(DrawnImage(path, file, split, partial(_shapes, elements), size))
                used |= names
                boxes += sum(each.tag == "box" for each in elements)
    notes = [f"Images without shapes, left out: {some_of(undrawn)}."] if undrawn else []
    if boxes:
        notes.append(f"Boxes, which have no outline and are left unlabelled: {boxes}.")
    in_order = [name for name in colours if name in used] + sorted(used - colours.keys())
    wanted = dict.fromkeys(SourceClass(name, colours.get(name)) for name in in_order)
    listed = read_class_list(request.classes) if request.classes else None
    named = number_classes(wanted, listed, request.ignore)
    return dataset_of_drawings(LAYOUT, drawings, named, problems, notes)


def _shapes(elements: list[Element], size: Size) -> list[Shape]:
    """Higher layers cover lower ones, and within a layer small shapes cover large ones."""
    counts = Counter(each.get("label") for each in elements)
    layered = []
    for place, each in enumerate(elements):
        figure = _figure(each, size)
        key = f"group {each.get('group_id')}" if int(each.get("group_id") or 0) else str(place)
        if each.tag == "box":
            shape = Shape(None, figure)
        elif each.tag == "mask":
            is_only_one = counts[each.get("label")] == 1
            shape = Shape(each.get("label"), figure, painted_key(figure, key, is_only_one))
        else:
            shape = Shape(each.get("label"), figure, None if each.tag in _STROKES else key)
        layered.append((int(each.get("z_order") or 0), -figure.area, place, shape))
    return [shape for *_, shape in sorted(layered)]


def _figure(element: Element, size: Size) -> Figure:
    def points_of(*names: str) -> np.ndarray:
        return checked_points([element.attrib[name] for name in names], size)

    degrees = float(element.get("rotation") or 0)
    match element.tag:
        case "mask":
            (left, top), (width, height) = points_of("left", "top", "width", "height").astype(int)
            counts = np.array(element.attrib["rle"].split(","), np.int64)
            return moved(runs(counts, (height, width)), left, top)
        case "ellipse":
            centre, radii = points_of("cx", "cy", "rx", "ry")
            return ellipse(centre, radii, degrees)
        case "box":
            corners = points_of("xtl", "ytl", "xbr", "ytl", "xbr", "ybr", "xtl", "ybr")
            return polygons([[turned(corners, corners.mean(axis=0), degrees)]])
    pairs = element.attrib["points"].strip("; ").split(";")
    points = checked_points([pair.split(",") for pair in pairs], size)
    if element.tag == "polygon":
        return polygons([[points]])
    return stroke(points, joined=element.tag == "polyline")
