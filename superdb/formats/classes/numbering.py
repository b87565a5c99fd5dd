"""Values for the classes of formats that name them, and that leave the background undrawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from superdb.core.limits import UNLABELLED
from superdb.formats.classes.ignoring import drop_ignored
from superdb.formats.classes.lists import ClassList
from superdb.formats.folder.names import BACKGROUND, class_name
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
    wanted: Mapping[SourceClass, int | None], listed: ClassList | None, ignore: Sequence[str]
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
    return NamedClasses(*drop_ignored(classes, ignore), values)
