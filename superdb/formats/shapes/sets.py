"""A Dataset from images with shapes drawn on them, whichever format held the shapes."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.errors import SuperdbError
from superdb.core.geometry import Window
from superdb.core.raster import Raster
from superdb.formats.assembly import assemble, cut_entries, is_cut, other_size
from superdb.formats.classes.numbering import NamedClasses
from superdb.formats.folder.files import original_bytes
from superdb.formats.folder.names import BACKGROUND
from superdb.formats.images.decoding import check_size
from superdb.formats.images.opening import upright_size
from superdb.formats.sample import Dataset, Entry, Sample
from superdb.formats.shapes.drawing import Shape, Size, draw


@dataclass(frozen=True)
class DrawnImage:
    annotation: Path
    image: Path
    split: str | None
    shapes: Callable[[Size], list[Shape]]  # in drawing order, on an image of that size
    size: Size | None = None  # that the file states; otherwise the upright image's
    data: bytes | None = None  # stands for the image file


def dataset_of_drawings(
    layout: str,
    drawings: Iterable[DrawnImage],
    named: NamedClasses,
    problems: list[str],
    notes: list[str],
) -> Dataset:
    entries = []
    for drawn in drawings:
        with blaming(drawn.annotation, layout, problems):
            entries += entries_of(drawn, named, layout)
    return Dataset(
        layout,
        named.classes,
        entries,
        named.unlabelled,
        problems,
        notes,
        named.value_of(BACKGROUND),
    )


def entries_of(drawn: DrawnImage, named: NamedClasses, layout: str) -> list[Entry]:
    """One, unless the image is so large that it is stored in parts."""
    if not is_cut(drawn.image):
        return [Entry(drawn.annotation, partial(read_drawing, drawn, named, layout))]

    @cache
    def placed(size: Size) -> tuple[list[Shape], np.ndarray]:
        if drawn.size and drawn.size != size:
            raise other_size(drawn.annotation, drawn.size, drawn.image, size)
        shapes = drawn.shapes(size)
        return shapes, np.array([shape.figure.box for shape in shapes]).reshape(-1, 4)

    def draw_window(image: Raster, plane: int, window: Window) -> Annotation | None:
        with blaming(drawn.annotation, f"{layout} for {drawn.image.name}"):
            shapes, boxes = placed(image.shape)
            starts, stops = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
            touch = ((starts < (window.bottom, window.right)) & (stops > window[:2])).all(axis=1)
            own = [shapes[place] for place in np.flatnonzero(touch)]
            return draw(own, window, named.value_of, named.value_of(BACKGROUND)) if own else None

    return cut_entries(drawn.image, drawn.annotation, drawn.split, draw_window)


def read_drawing(drawn: DrawnImage, named: NamedClasses, layout: str) -> Sample:
    data = original_bytes(drawn.image) if drawn.data is None else drawn.data
    with blaming(drawn.annotation, f"{layout} for {drawn.image.name}"):
        size = drawn.size or upright_size(data, str(drawn.image))
        check_size(size[1], size[0], f"{drawn.annotation}: {drawn.image.name}")
        whole = Window(0, 0, *size)
        found = draw(drawn.shapes(size), whole, named.value_of, named.value_of(BACKGROUND))
    return assemble(drawn.image, found.labels, drawn.annotation, drawn.split, data, found.objects)


def stated_size(height: object, width: object) -> Size | None:
    size = int(float(str(height or 0))), int(float(str(width or 0)))
    return size if all(size) else None


@contextmanager
def blaming(path: Path, layout: str, problems: list[str] | None = None) -> Iterator[None]:
    """Turn the errors that a malformed document causes into one that names it.

    Given a list of `problems`, add any error to it, and go on after the block.
    """
    try:
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise SuperdbError(
                f"{path}: is not valid {layout} ({cause}). Save it again from the annotation tool."
            ) from error
    except SuperdbError as error:
        if problems is None:
            raise
        problems.append(str(error))
