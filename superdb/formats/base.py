"""What a format's module is given, and what it provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

from superdb.core.annotation import Annotation
from superdb.core.errors import SuperdbError
from superdb.core.geometry import Position, Window
from superdb.core.limits import UNLABELLED
from superdb.formats.classes.colours import Colour
from superdb.formats.folder.files import is_image, list_files, read_json
from superdb.formats.folder.image_finder import ImageFinder
from superdb.formats.folder.names import MASK_WORDS, background_of, own_words, written_names
from superdb.formats.sample import Dataset
from superdb.formats.shapes.drawing import Shape, draw

_JSON_SUFFIXES = (".json", ".geojson")


@dataclass(frozen=True)
class Request:
    """A folder to read, the user's options, and what the formats have seen in it so far."""

    root: Path
    files: list[Path]  # below the root
    classes: Path | None = None
    ignore: Sequence[str] = ()
    objects: str | None = None
    image_folder: Path | None = None
    is_unpacked: bool = False  # zips inside zips stay as they are
    # Why files that look like annotations are of no use.
    faults: list[str] = field(default_factory=list, init=False)
    # Pictures that a format has accounted for, and that later ones must not take for masks.
    claimed: set[Path] = field(default_factory=set, init=False)
    damaged: list[str] = field(default_factory=list, init=False)

    @cached_property
    def images(self) -> list[Path]:
        return list(filter(is_image, self.files))

    @cached_property
    def nearby(self) -> list[Path]:
        """One file, or a folder `annotations`, may be named without the images around it."""
        if self.images:
            return self.files
        is_annotations = self.root.resolve().name.casefold() in MASK_WORDS
        return list_files(self.root.resolve().parent if is_annotations else self.root)

    @cached_property
    def finder(self) -> ImageFinder:
        candidates = list_files(self.image_folder) if self.image_folder else self.nearby
        return ImageFinder(filter(is_image, candidates), chosen=bool(self.image_folder))

    @cached_property
    def document(self) -> Callable[[Path], Any]:
        """Reads a JSON file. A data set in a few large files is parsed only once."""
        return lru_cache(maxsize=4)(read_json)

    def json_with(self, *keys: str) -> list[Path]:
        """The JSON files that have all these keys, at the top or in a list's first item."""
        return [path for path, own in self._json_keys.items() if own.issuperset(keys)]

    @cached_property
    def _json_keys(self) -> dict[Path, frozenset[str]]:
        keys = {}
        for path in self.with_suffix(*_JSON_SUFFIXES):
            try:
                document = self.document(path)
            except SuperdbError as error:
                self.damaged.append(str(error))
                continue
            top = document[0] if isinstance(document, list) and document else document
            keys[path] = frozenset(top if isinstance(top, dict) else ())
        return keys

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [file for file in self.files if file.suffix.lower() in suffixes]

    def folders_of(self, file: Path) -> tuple[str, ...]:
        """The names of the folders between the root and the file."""
        depth = len(self.root.parts)
        return file.parts[depth:-1] if file.parts[:depth] == self.root.parts else ()

    def place_of(self, file: Path) -> tuple[str, ...]:
        """Equal for files whose folders differ only by words such as `images` and `masks`."""
        return _own_words_of(self.folders_of(file))

    def below(self, folder: Path) -> list[Path]:
        depth = len(folder.parts)
        return [file for file in self.files if file.parts[:depth] == folder.parts]

    def folders_named(self, name: str) -> list[Path]:
        """In any case of letters, at any depth below the root."""
        parents = {file.parent for file in self.files}
        folders = {folder for parent in parents for folder in (parent, *parent.parents)}
        return sorted(
            folder
            for folder in folders
            if folder.name.casefold() == name.casefold() and self.root in folder.parents
        )


@lru_cache(maxsize=1024)
def _own_words_of(folders: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word for name in folders for word in own_words(name))


class Rank(IntEnum):
    """Of the data sets in one folder, the one of the first rank is read. Equals must be chosen."""

    USUAL = auto()
    SOURCE = auto()  # often kept beside the masks or the COCO file that were made from it
    DOUBTFUL = auto()


@dataclass(frozen=True)
class Found:
    """A data set that was recognised, and is not yet read."""

    description: str  # its layout and place, for when there are several
    read: Callable[[], Dataset]
    rank: Rank = Rank.USUAL


@dataclass(frozen=True)
class Page:
    """One image's labels, to be written."""

    annotation: Annotation
    image: str = ""  # the name of the image's copy, in the writer's `image_folder`
    colours: Mapping[int, Colour] = field(default_factory=dict)
    position: Position | None = None
    order: Sequence[str] = ()  # the names in the folder's class file


class Writer(ABC):
    """Turns an image's labels into a record: all that the format says about that image."""

    image_folder = "images"
    needs_plain_images = False  # the tool shows 8-bit JPEG and PNG, and little else
    class_file: str | None = None

    @abstractmethod
    def record(self, page: Page) -> Any: ...

    @abstractmethod
    def shapes(self, record: Any, page: Page) -> list[Shape]:
        """What the format's reader makes of a record."""

    def read_back(self, record: Any, page: Page) -> Annotation:
        """What an ingest of the record would give, in the page's own class ids."""
        classes = page.annotation.classes
        values = {name: value for value, name in written_names(classes).items()}
        drawn = draw(
            self.shapes(record, page),
            Window(0, 0, *page.annotation.labels.shape),
            lambda name: values.get(name, UNLABELLED),
            background_of(classes),
        )
        return Annotation(drawn.labels, classes, drawn.objects, is_guess=page.annotation.is_guess)

    def encode_classes(self, order: Sequence[str], colours: Mapping[str, Colour]) -> bytes:
        """The class file."""
        raise NotImplementedError

    def read_order(self, class_file: Path) -> list[str]:
        """The names in a class file."""
        raise NotImplementedError


class FileWriter(Writer):
    """Of a format with one file for each image."""

    @abstractmethod
    def file_of(self, image: PurePosixPath) -> PurePosixPath:
        """`image` is in the image folder, and the answer in the format's folder."""

    @abstractmethod
    def encode(self, record: Any) -> bytes: ...


class ListWriter(Writer):
    """Of a format with one JSON file for all the images."""

    stem: str

    @abstractmethod
    def join(self, records: Mapping[str, Any], classes: Mapping[int, str]) -> Any:
        """The document. `records` are keyed by `Page.image`."""

    @abstractmethod
    def split(self, document: Any) -> dict[str, Any]:
        """The inverse of `join`, so that a later run can add to an earlier one's file."""


@dataclass(frozen=True)
class Format:
    name: str  # as `--format` spells it
    find: Callable[[Request], list[Found]]
    writer: Writer | None = None
