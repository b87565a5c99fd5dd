"""A Dataset from images with shapes drawn on them, whichever format held the shapes."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from superdb.core.errors import SuperdbError
from superdb.formats.assembly import assemble
from superdb.formats.classes.numbering import NamedClasses
from superdb.formats.folder.files import original_bytes
from superdb.formats.folder.names import BACKGROUND
from superdb.formats.images.decoding import check_size, upright_size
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
    entries = [Entry(d.annotation, partial(read_drawing, d, named, layout)) for d in drawings]
    return Dataset(layout, named.classes, entries, named.unlabelled, problems, notes)


def read_drawing(drawn: DrawnImage, named: NamedClasses, layout: str) -> Sample:
    data = original_bytes(drawn.image) if drawn.data is None else drawn.data
    with blaming(drawn.annotation, f"{layout} for {drawn.image.name}"):
        size = drawn.size or upright_size(data, str(drawn.image))
        check_size(size[1], size[0], f"{drawn.annotation}: {drawn.image.name}")
        whole = (0, 0, size[1], size[0])
        found = draw(drawn.shapes(size), whole, named.value_of, named.value_of(BACKGROUND))
    sample = assemble(drawn.image, found.labels, drawn.annotation, drawn.split, data)
    return replace(sample, annotation=replace(sample.annotation, objects=found.objects))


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
