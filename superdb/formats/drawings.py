"""What labelme and COCO share: JSON files that name their classes and leave pixels undrawn."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.formats.classlists import ClassList
from superdb.formats.ignoring import drop_ignored
from superdb.formats.names import BACKGROUND, class_name
from superdb.formats.request import Request
from superdb.formats.sample import SourceClass


@dataclass(frozen=True)
class NamedClasses:
    classes: dict[int, SourceClass]
    unlabelled: str
    _values: dict[str | None, int]

    def value_of(self, written: str) -> int:
        """UNLABELLED for a class that is ignored."""
        value = self._values[class_name(str(written))]
        return value if value in self.classes else UNLABELLED


def number_classes(
    wanted: Mapping[SourceClass, int | None], listed: ClassList | None, request: Request
) -> NamedClasses:
    """Each class gets the list's value, or else the one that it wants, or else a new one."""
    classes = dict(listed.classes) if listed else {}
    values = {source.name: value for value, source in classes.items()}
    everyone = [*wanted.items(), (SourceClass(BACKGROUND), 0)]
    for source, value in everyone:
        is_new = source.name not in values and value not in classes
        if is_new and value is not None and 0 <= value < UNLABELLED:
            classes[value], values[source.name] = source, value
    unused = (value for value in range(1, UNLABELLED) if value not in classes)
    for source, _ in everyone:
        if source.name not in values:
            value = next(unused, UNLABELLED)
            classes[value], values[source.name] = source, value
    return NamedClasses(*drop_ignored(classes, request.ignore), values)


@contextmanager
def blaming(path: Path, layout: str) -> Iterator[None]:
    """Turn the errors that a malformed document causes into one that names it."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise SuperdbError(
            f"{path}: is not valid {layout} ({cause}). Save it again from the annotation tool."
        ) from error
