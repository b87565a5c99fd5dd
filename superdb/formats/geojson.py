"""GeoJSON, as QuPath saves it in pixels and as QGIS saves it on a map."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.core.geometry import Position
from superdb.formats.base import FileWriter, Found, Page, Rank, Request
from superdb.formats.classes.colours import Colour, parse_colour
from superdb.formats.classes.lists import ClassList, choose_class_list
from superdb.formats.classes.numbering import number_classes
from superdb.formats.folder.files import encode_json, some_of
from superdb.formats.folder.names import (
    BACKGROUND,
    class_name,
    split_named,
    tag_of,
    words_of,
    written_names,
)
from superdb.formats.folder.pairing import marked_as_masks, pair_up
from superdb.formats.sample import Dataset, SourceClass
from superdb.formats.shapes.drawing import Shape, Size, filled, largest_first
from superdb.formats.shapes.placing import Layer, outline_on_map, placed_image
from superdb.formats.shapes.sets import DrawnImage, blaming, dataset_of_drawings
from superdb.formats.shapes.tracing import trace

LAYOUT = "GeoJSON"
# The properties that may hold a feature's class, the clearest first, without case or separators.
_CLASS_KEYS = (
    *("classification", "class", "classname", "label", "labelname", "category", "categoryname"),
    *("landcover", "classid", "classvalue", "labelid", "categoryid", "gridcode", "dn"),
)
_MOST_KINDS = 100
_IGNORED_IN_QUPATH = "Ignore*"


@dataclass(frozen=True)
class _File:
    path: Path
    layer: Layer
    properties: list[dict[str, Any]]
    names: list[str] = field(default_factory=list)  # of each feature's class, once it is known


def find(request: Request) -> list[Found]:
    paths = sorted({*request.json_with("type", "features"), *request.json_with("type", "geometry")})
    read = partial(_read, request, paths)
    return [Found(f"GeoJSON in {path}", read, Rank.SOURCE) for path in paths[:1]]


def _read(request: Request, paths: list[Path]) -> Dataset:
    images = sorted(set(request.finder.images) - marked_as_masks(request.finder.images))
    files, problems, notes = {}, list[str](), list[str]()
    for path in paths:
        with blaming(path, LAYOUT, problems):
            files[path] = _parse(path, request.document(path))
    pairing = pair_up(images, paths, request.place_of)
    if not pairing.masks_of:
        pairing = pair_up(images, paths, lambda _: None)
    files_of = defaultdict(list, pairing.masks_of)
    paired = {path for own in files_of.values() for path in own}
    for path in sorted(files.keys() - paired):
        with blaming(path, LAYOUT, problems):
            for image in _images_under(files[path], images, may_guess=not paired):
                files_of[image].append(path)

    listed = choose_class_list(request.classes, request.files)
    key = None if request.objects else _class_key([*files.values()], notes)
    for path, file in [*files.items()]:
        with blaming(path, LAYOUT, problems):
            own_name = pairing.tags[path] if path in paired else tag_of(path.stem)
            file.names.extend(_class_names(file, key, request.objects or own_name, listed))
    sound = {path for path, file in files.items() if len(file.names) == len(file.properties)}
    drawings = [
        DrawnImage(
            own[0],
            image,
            split_named(request.folders_of(image)),
            partial(_shapes_on, image, [files[path] for path in own]),
        )
        for image, own in files_of.items()
        if sound.issuperset(own)
    ]
    if lone := [image for image in images if image not in files_of]:
        notes.append(f"Images without features, left out: {some_of(lone)}.")
    colours = {
        name: _colour_of(properties)
        for file in files.values()
        for name, properties in zip(file.names, file.properties)
    }
    in_order = sorted(colours.keys() - {BACKGROUND, _IGNORED_IN_QUPATH})
    wanted = dict.fromkeys(SourceClass(name, colours[name]) for name in in_order)
    named = number_classes(wanted, listed, request.ignore)
    return dataset_of_drawings(LAYOUT, drawings, named, problems, notes)


def _parse(path: Path, document: Any) -> _File:
    """QuPath may also save a bare list of features, or a single one."""
    from shapely import get_coordinates
    from shapely.errors import ShapelyError
    from shapely.geometry import shape

    top: Any = {"features": document} if isinstance(document, list) else document
    features = [each for each in top.get("features", [top]) if each["geometry"]]
    properties = [each.get("properties") or {} for each in features]
    try:
        geometries = np.array([shape(each["geometry"]) for each in features], object)
    except ShapelyError as error:
        raise ValueError(error) from error
    if not (np.abs(get_coordinates(geometries)) < 1e15).all():
        raise ValueError("a point is no number, or lies on no map")
    crs = top["crs"]["properties"]["name"] if top.get("crs") else None
    is_qupath = any({"objectType", "object_type", "isLocked"} & each.keys() for each in properties)
    return _File(path, Layer(str(path), geometries, crs, is_qupath and not crs), properties)


def _images_under(file: _File, images: list[Path], *, may_guess: bool) -> list[Path]:
    """For a file that is not named after an image. On a map, it may lie over many."""
    if may_guess and len(images) == 1:
        return images
    if found := [image for image in images if file.layer.lies_on(*placed_image(image))]:
        return found
    raise SuperdbError(
        f"{file.path}: is not named like an image, and lies on no GeoTIFF here. "
        "Give it its image's stem, or name the images' folder with --images DIR."
    )


def _class_key(files: Sequence[_File], notes: list[str]) -> str | None:
    """The property that holds the class. None if nothing tells features apart."""
    values = defaultdict(list)
    for file in files:
        for properties in file.properties:
            for key, value in properties.items():
                if value not in (None, ""):
                    values[key].append(value)
    spelt = {"".join(words_of(key)): key for key in values}
    if known := [spelt[key] for key in _CLASS_KEYS if key in spelt]:
        return known[0]
    if any(file.layer.is_in_pixels for file in files):
        return "classification"
    count = sum(len(file.properties) for file in files)
    texts = {key: own for key, own in values.items() if all(isinstance(v, str) for v in own)}
    candidates = [
        key
        for key, own in texts.items()
        # Where nearly each has its own, as with ids and addresses, it is no class.
        if (len(set(own)) <= min(max(5, count / 2), _MOST_KINDS))
        and (len(set(own)) > 1 or own[0] == "yes" or len(texts) == 1)
        and len(own) > count / 2
        and "id" not in words_of(key)
    ]
    if len(candidates) > 1:
        raise SuperdbError(
            f"{files[0].path}: any of the fields {some_of(candidates, 6)} may hold the class. "
            "Rename one to `class`, or pass --objects CLASS if all features are of one class."
        )
    notes += [f"The classes were taken from the field `{key}`." for key in candidates]
    return next(iter(candidates), None)


def _class_names(
    file: _File, key: str | None, own_name: str, listed: ClassList | None
) -> list[str]:
    """`own_name` is the class where no property holds one."""
    if key is None:
        return [class_name(own_name) or "object"] * len(file.properties)
    names = []
    for value in (properties.get(key) for properties in file.properties):
        if isinstance(value, dict):  # QuPath's, which may be derived from another
            value = value.get("name") or ": ".join(value.get("names") or ())
        elif isinstance(value, int | float) and listed:
            value = listed.classes.get(int(value), SourceClass(None)).name
        names.append(class_name(key if value == "yes" else value))  # as in `building=yes`
    if "" in names:
        raise SuperdbError(
            f"{file.path}: {names.count('')} of its features have no named class in `{key}`. "
            "Give them one or delete them, or pass --objects CLASS if all are of one class."
        )
    return names


def _colour_of(properties: dict[str, Any]) -> Colour | None:
    classification = properties.get("classification")
    return parse_colour(classification.get("color")) if isinstance(classification, dict) else None


def _shapes_on(image: Path, files: Sequence[_File], size: Size) -> list[Shape]:
    return _shapes(files, placed_image(image)[0], size)


def _shapes(files: Sequence[_File], position: Position | None, size: Size) -> list[Shape]:
    import shapely

    shapes = []
    for file in files:
        for place, geometry in file.layer.in_pixels(position, size).items():
            name = file.names[place]
            key = (file.path, place) if shapely.area(geometry) else None
            shapes.append(
                Shape(None if name == _IGNORED_IN_QUPATH else name, filled(geometry), key)
            )
    return largest_first(shapes)


class GeoJsonWriter(FileWriter):
    """A record is the document: in degrees for an image on a map, else in pixels."""

    image_folder = ""

    def record(self, page: Page) -> dict[str, Any]:
        names = written_names(page.annotation.classes)
        outlines = trace(page.annotation)
        rings = [np.vstack([r, r[:1]]) for each in outlines for part in each.parts for r in part]
        on_map = outline_on_map(rings, page.position)
        closed = iter(rings if on_map is None else on_map)
        features = []
        for outline in outlines:
            parts = [[next(closed).tolist() for _ in part] for part in outline.parts]
            name, colour = names[outline.label], page.colours.get(outline.label, (128, 128, 128))
            properties: dict[str, Any] = {"class": name}
            if on_map is None:
                classification = {"name": name, "color": [*map(int, colour)]}
                properties |= {"objectType": "annotation", "classification": classification}
            geometry = {"type": "MultiPolygon", "coordinates": parts}
            if len(parts) == 1:
                geometry = {"type": "Polygon", "coordinates": parts[0]}
            features.append({"type": "Feature", "geometry": geometry, "properties": properties})
        return {"type": "FeatureCollection", "features": features}

    def shapes(self, record: dict[str, Any], page: Page) -> list[Shape]:
        file = _parse(Path(page.image), record)
        file.names.extend(properties["class"] for properties in file.properties)
        return _shapes([file], page.position, page.annotation.labels.shape)

    def file_of(self, image: PurePosixPath) -> PurePosixPath:
        return image.with_suffix(".geojson")

    def encode(self, record: dict[str, Any]) -> bytes:
        return encode_json(record)
