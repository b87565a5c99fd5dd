"""YOLO segmentation: a text file for each image, with a class number and a polygon on each line."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.formats.base import FileWriter, Found, Page, Rank, Request
from superdb.formats.classes.colours import Colour
from superdb.formats.classes.lists import choose_class_list, read_class_list
from superdb.formats.classes.numbering import number_classes
from superdb.formats.folder.files import name_key, read_text, some_of, written_path
from superdb.formats.folder.names import BACKGROUND, class_name, split_named, written_names
from superdb.formats.folder.splits import SplitLists
from superdb.formats.sample import Dataset, SourceClass
from superdb.formats.shapes.drawing import Shape, Size, largest_first, polygons, rectangle
from superdb.formats.shapes.sets import DrawnImage, blaming, dataset_of_drawings
from superdb.formats.shapes.tracing import as_one_ring, trace

LAYOUT = "YOLO segmentation"
_YAML = (".yaml", ".yml")
_LINE = re.compile(r"\d+(\.0*)?( [-+.\de]+){4,}", re.IGNORECASE)
_BOX_LENGTHS = (5, 6)  # of a line, without and with a confidence


def find(request: Request) -> list[Found]:
    files = request.nearby if request.with_suffix(*_YAML) else request.files
    texts = [file for file in files if file.suffix.lower() == ".txt"]
    stems = {name_key(image.stem) for image in request.finder.images} if texts else set()
    paths = [
        path
        for path in texts
        if name_key(path.stem) in stems
        or (path.parent.name.casefold() == "labels" and _has_shapes(_readable_lines(path)))
    ]
    first_box = None
    for path in paths:
        lines = _readable_lines(path)
        if not _has_shapes(lines):  # it is empty, or a caption
            continue
        if any(len(_fields(line)) > max(_BOX_LENGTHS) for line in lines):
            read = partial(_read, request, files, paths)
            return [Found(f"YOLO in {path.parent}", read, Rank.SOURCE)]
        first_box = first_box or path
    if first_box:
        request.faults.append(
            f"{first_box}: has YOLO boxes, but no polygons. Export YOLO segmentation."
        )
    elif paths and any(file.name == YoloWriter.class_file for file in files):  # all background
        return [
            Found(f"YOLO in {paths[0].parent}", partial(_read, request, files, paths), Rank.SOURCE)
        ]
    return []


def _readable_lines(path: Path) -> list[str]:
    try:
        return list(filter(_fields, read_text(path).splitlines()))
    except SuperdbError:
        return []  # reported when it is read


def _has_shapes(lines: list[str]) -> bool:
    return any(_LINE.fullmatch(" ".join(_fields(line))) for line in lines)


def _fields(line: str) -> list[str]:
    return re.findall(r"[^\s,;\x1a]+", line.partition("#")[0])


def _read(request: Request, files: list[Path], paths: list[Path]) -> Dataset:
    settings = _settings(request.with_suffix(*_YAML), chosen=bool(request.classes))
    names = _names(request, files, settings, paths[0])
    lists = SplitLists(set(files) - set(paths))
    drawings, problems = [], list[str]()
    for path in paths:
        with blaming(path, LAYOUT, problems):
            parts = ["images" if part.casefold() == "labels" else part for part in path.parts]
            image = request.finder.find(path, PurePosixPath(*parts[-3:]), any_suffix=True)
            split = split_named(request.folders_of(path)) or lists.split_of(image)
            shapes = partial(_shapes_in, path, names)
            drawings.append(DrawnImage(path, image, split or _split_in(settings, image), shapes))
    notes = []
    if lone := sorted(set(request.images) - {drawing.image for drawing in drawings}):
        notes.append(f"Images without a text file, left out: {some_of(lone)}.")
    wanted = dict.fromkeys(
        SourceClass(name) for name in names.values() if name not in ("", BACKGROUND)
    )
    named = number_classes(wanted, None, request.ignore)
    return dataset_of_drawings(LAYOUT, drawings, named, problems, notes)


def _settings(files: list[Path], *, chosen: bool) -> dict[str, Any]:
    """Of the YAML file that names the classes, if there is one."""
    documents = {path: _read_yaml(path) for path in files}
    found = {path: each for path, each in documents.items() if "names" in each}
    for path, settings in found.items():
        if "kpt_shape" in settings:
            raise SuperdbError(f"{path}: describes key points. Export YOLO segmentation.")
        settings["names"] = _listed_names(path, settings)
    first = next(iter(found.values()), {})
    if not chosen and any(each["names"] != first["names"] for each in found.values()):
        raise SuperdbError(
            f"These files name different classes: {some_of(found)}. "
            "Ingest their folders one by one, or name the classes with --classes FILE."
        )
    return first


def _read_yaml(path: Path) -> dict[str, Any]:
    import yaml

    try:
        # This loader keeps all as text, so that a class may be called `no` or `1`.
        document = yaml.load(read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise SuperdbError(f"{path}: is not valid YAML ({cause}). Mend or remove it.") from error
    return document if isinstance(document, dict) else {}


def _listed_names(path: Path, settings: dict[str, Any]) -> dict[int, str]:
    with blaming(path, LAYOUT):
        listed = settings["names"]
        pairs = list(enumerate(listed) if isinstance(listed, list) else listed.items())
        if not all(isinstance(name, str) for _, name in pairs):
            raise ValueError("`names` holds more than names")
        return {int(n): "" if name in ("~", "null") else class_name(name) for n, name in pairs}


def _names(
    request: Request, files: list[Path], settings: dict[str, Any], example: Path
) -> dict[int, str]:
    if request.classes and request.classes.suffix.lower() in _YAML:
        return _listed_names(request.classes, _read_yaml(request.classes))
    if settings and not request.classes:
        return settings["names"]
    darknet = next((file for file in files if file.suffix.lower() == ".names"), None)
    listed = choose_class_list(request.classes, files) or (darknet and read_class_list(darknet))
    if listed:
        return {value: source.name or "" for value, source in listed.classes.items()}
    if request.objects:
        return {0: class_name(request.objects)}
    raise SuperdbError(
        f"{example}: is YOLO segmentation, but nothing names its classes. "
        "Put its data.yaml in the folder, or pass --classes FILE."
    )


def _split_in(settings: dict[str, Any], image: Path) -> str | None:
    """By the folders that the YAML file gives for each split."""
    for split in ("train", "val", "test"):
        listed = settings.get(split) or []
        for folder in [listed] if isinstance(listed, str) else listed:
            parts = tuple(p for p in written_path(str(folder)).parts[-2:] if p != "..")
            if parts and image.parent.parts[-len(parts) :] == parts:
                return split
    return None


def _shapes_in(path: Path, names: Mapping[int, str], size: Size) -> list[Shape]:
    try:
        return _shapes(read_text(path), names, size)
    except ValueError as error:
        raise SuperdbError(f"{path}, {error}") from error


def _shapes(text: str, names: Mapping[int, str], size: Size) -> list[Shape]:
    shapes = []
    for number, line in enumerate(text.splitlines(), 1):
        if not (fields := _fields(line)):
            continue
        try:
            index, *numbers = map(float, fields)
        except ValueError:
            numbers = []
        # An odd number at the end is a prediction's confidence.
        points = np.array(numbers[: len(numbers) // 2 * 2]).reshape(-1, 2)
        if len(points) < 2 or not (np.abs(points - 0.5) < 1).all():
            raise ValueError(
                f"line {number}: is not a class number and then points from 0 to 1. "
                "Export it again as YOLO segmentation."
            )
        if not (name := names.get(int(index)) if index.is_integer() else None):
            raise ValueError(
                f"line {number}: class {fields[0]} has no name. "
                "Name it in data.yaml, or pass --classes FILE."
            )
        points *= size[::-1]
        if len(fields) in _BOX_LENGTHS:
            centre, extent = points
            shapes.append(Shape(None, rectangle(centre - extent / 2, extent)))
        else:
            shapes.append(Shape(name, polygons([[points]]), number))
    return largest_first(shapes)


class YoloWriter(FileWriter):
    """A record is the text."""

    class_file = "data.yaml"

    def record(self, page: Page) -> str:
        names = written_names(page.annotation.classes)
        lines = []
        for outline in trace(page.annotation):
            ring = as_one_ring([as_one_ring(part) for part in outline.parts])
            shares = (ring / page.annotation.labels.shape[::-1]).ravel().tolist()
            points = " ".join(f"{share:.6f}" for share in shares)
            lines.append(f"{page.order.index(names[outline.label])} {points}\n")
        return "".join(lines)

    def shapes(self, record: str, page: Page) -> list[Shape]:
        return _shapes(record, dict(enumerate(page.order)), page.annotation.labels.shape)

    def file_of(self, image: PurePosixPath) -> PurePosixPath:
        return "labels" / image.with_suffix(".txt")

    def encode(self, record: str) -> bytes:
        return record.encode()

    def encode_classes(self, order: Sequence[str], colours: Mapping[str, Colour]) -> bytes:
        import yaml

        settings = {"train": "images", "val": "images", "nc": len(order), "names": [*order]}
        return yaml.safe_dump(settings, sort_keys=False).encode()

    def read_order(self, class_file: Path) -> list[str]:
        names = _listed_names(class_file, _read_yaml(class_file))
        return [names[index] for index in sorted(names)]
