"""labelme: one JSON file of shapes for each image."""

import base64
from functools import partial
from pathlib import Path
from typing import Any

from superdb.core.errors import SuperdbError
from superdb.formats.assembly import assemble
from superdb.formats.classlists import choose_class_list
from superdb.formats.drawings import NamedClasses, blaming, number_classes
from superdb.formats.files import read_json, some_of, written_path
from superdb.formats.imagefinder import ImageFinder
from superdb.formats.images.decoding import check_size, read_file, upright_size
from superdb.formats.names import BACKGROUND, class_name, means_unlabelled, split_named
from superdb.formats.request import Request
from superdb.formats.sample import Dataset, Entry, Sample, SourceClass
from superdb.formats.shapes import draw_shapes
from superdb.formats.splits import SplitLists

LAYOUT = "labelme"


def is_labelme(document: Any) -> bool:
    return isinstance(document, dict) and "shapes" in document and "imagePath" in document


def read(request: Request, paths: list[Path], finder: ImageFinder) -> Dataset:
    """The documents may embed their images, so none is kept in memory."""
    names: set[str] = set()
    images, problems = {}, []
    for path in paths:
        try:
            with blaming(path, LAYOUT):
                document = read_json(path)
                labels = {class_name(str(shape["label"])) for shape in document["shapes"]}
                if "" in labels:
                    raise ValueError("a shape has no label")
                images[path] = _find_image(path, document, finder)
            names |= labels
        except SuperdbError as error:
            problems.append(str(error))
    # labelme's converter leaves a list of each image's own classes, in a folder STEM_json or STEM.
    converted = {path.with_name(path.stem + end) for path in paths for end in ("", "_json")}
    files = (file for file in request.files if file.parent not in converted)
    listed = choose_class_list(request.classes, files)
    in_order = sorted(names - {BACKGROUND}, key=lambda name: (means_unlabelled(name), name))
    wanted = dict.fromkeys(map(SourceClass, in_order))
    named = number_classes(wanted, listed, request)
    lists = SplitLists(request.files)
    entries = []
    for path, image in images.items():
        split = split_named(request.folders_of(path)) or lists.split_of(image or path)
        entries.append(Entry(path, partial(_read_sample, path, image, named, split)))
    notes = []
    if lone := sorted(set(request.images) - set(images.values())):
        notes.append(f"Images without a JSON file, left out: {some_of(lone)}.")
    return Dataset(LAYOUT, named.classes, entries, named.unlabelled, problems, notes)


def _find_image(path: Path, document: dict[str, Any], finder: ImageFinder) -> Path | None:
    """None where only the embedded copy is left."""
    written = written_path(str(document["imagePath"] or ""))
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
        size = (int(document.get("imageHeight") or 0), int(document.get("imageWidth") or 0))
        # The file is preferred to the embedded copy, which labelme has compressed again.
        data = read_file(image) if image else b""
        embedded = document.get("imageData")
        if embedded and (not image or (all(size) and size != upright_size(data, str(image)))):
            data = base64.b64decode(embedded)
        image = image or path
        if not all(size):
            size = upright_size(data, str(image))
        check_size(*size, str(path))
        try:
            mask = draw_shapes(document["shapes"], size, named.value_of, named.value_of(BACKGROUND))
        except SuperdbError as error:
            raise SuperdbError(f"{path}: {error}") from error
    return assemble(image, mask, path, split, data)
