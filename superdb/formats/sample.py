"""What every layout yields."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from superdb.core.annotation import Annotation
from superdb.core.limits import UNLABELLED
from superdb.core.raster import Raster
from superdb.formats.images.pieces import Piece


@dataclass(frozen=True)
class Sample:
    """One labelled image, read and checked."""

    name: str
    image: bytes  # the file as it was saved
    raster: Raster
    annotation: Annotation  # its values are keys of Dataset.classes
    split: str | None  # None where the layout doesn't say
    piece: Piece | None = None  # where it was cut from a stack or a large scene


@dataclass(frozen=True)
class Entry:
    """A sample not yet read. `read` is thread-safe, and raises SuperdbError for a bad file."""

    annotation: Path
    read: Callable[[], Sample]


@dataclass(frozen=True)
class SourceClass:
    """A class as the user's files describe it."""

    name: str | None  # None where masks hold bare numbers and nothing names them
    colour: tuple[int, int, int] | None = None


@dataclass(frozen=True)
class Dataset:
    """What was understood of a folder."""

    layout: str
    classes: dict[int, SourceClass]  # by mask value
    entries: list[Entry]
    unlabelled: str  # in words, what counts as unlabelled
    problems: list[str] = field(default_factory=list)  # files skipped; these fail the exit status
    notes: list[str] = field(default_factory=list)  # worth saying, but no fault
    ground: int = UNLABELLED  # the value of what nobody painted, unless a class list names it
    has_only_numbers: bool = False  # of objects, and no classes
