"""Labels as files for an annotation tool, each with a copy of its image."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from PIL import Image

from superdb.core.annotation import Annotation
from superdb.core.errors import SuperdbError
from superdb.core.raster import Raster
from superdb.formats.base import FileWriter, ListWriter, Page, Writer
from superdb.formats.classes.colours import Colour
from superdb.formats.folder.files import ORIGINAL_ENDING, encode_json, read_json
from superdb.formats.folder.names import drawn_names
from superdb.formats.images.decoding import read_file
from superdb.formats.images.encoding import encode_image
from superdb.formats.registry import writer_of
from superdb.outputs.ledger import Ledger, numbered
from superdb.outputs.parse import Parse

_PLAIN_SUFFIXES = (".jpg", ".jpeg", ".png")


@dataclass(frozen=True)
class PreAnnotation:
    files: dict[str, bytes]  # by their paths in the output folder
    read_back: Annotation  # what an ingest of them gives, until someone edits them


class PreAnnotations:
    """One run's files in one format. `prepare` is thread-safe, and `close` writes shared files."""

    def __init__(self, format: str, ledger: Ledger, may_write: Callable[[str], bool]) -> None:
        self._writer = writer_of(format)
        self._folder = PurePosixPath(format)
        self._ledger = ledger
        self._may_write = may_write
        self._lock = threading.Lock()
        self._records: dict[str, Any] = {}
        self._classes: Mapping[int, str] = {}
        self._colours: Mapping[int, Colour] = {}
        self._corrected = self._find_list()[1]
        self._class_file = str(self._folder / (self._writer.class_file or ""))
        self._order = self._read_order()

    def _read_order(self) -> list[str]:
        has_classes = self._writer.class_file and self._ledger.exists(self._class_file)
        return (
            self._writer.read_order(self._ledger.folder / self._class_file) if has_classes else []
        )

    def names(self, source: Path, number: int) -> list[str]:
        """The files that are about this image alone."""
        image = PurePosixPath(_copy_name(self._writer, source.name, number))
        own = [self._writer.file_of(image)] if isinstance(self._writer, FileWriter) else []
        return [str(self._folder / name) for name in (self._writer.image_folder / image, *own)]

    def prepare(self, parse: Parse, source: Path, number: int) -> PreAnnotation | None:
        """None if the files would replace a person's work."""
        image = _copy_name(self._writer, source.name, number)
        if image in self._corrected or not all(map(self._may_write, self.names(source, number))):
            return None
        annotation = parse.annotation
        with self._lock:
            self._classes, self._colours = parse.classes, parse.colours
            self._add_classes(drawn_names(annotation))
            page = Page(annotation, image, parse.colours, parse.raster.position, [*self._order])
        record = self._writer.record(page)
        files = _own_files(self._writer, page, record, source.name, read_file(source), parse.raster)
        if isinstance(self._writer, ListWriter):
            with self._lock:
                self._records[image] = record
        return PreAnnotation(
            {str(self._folder / name): data for name, data in files.items()},
            self._writer.read_back(record, page),
        )

    def close(self) -> None:
        with self._lock:
            records, self._records = self._records, {}
        if records and isinstance(self._writer, ListWriter):
            name, corrected = self._find_list()
            if self._ledger.exists(name):
                records = self._writer.split(read_json(self._ledger.folder / name)) | records
            records = {key: record for key, record in records.items() if key not in corrected}
            self._ledger.write({name: encode_json(self._writer.join(records, self._classes))}, "")

    def _add_classes(self, names: list[str]) -> None:
        """Earlier files may number their classes by the class file, so it only ever grows."""
        self._order = self._read_order()  # another job may have added to it
        new = [name for name in names if name not in self._order]
        if not (new and self._writer.class_file):
            return
        if not self._may_write(self._class_file):
            raise SuperdbError(
                f"{self._ledger.folder / self._class_file}: was edited, and lacks the class "
                f"{new[0]!r}. Add it at the end, or use another --out."
            )
        data = _class_file(self._writer, self._order + new, self._classes, self._colours)
        self._ledger.write({self._class_file: data}, "")
        self._order += new

    def _find_list(self) -> tuple[str, set[str]]:
        """The first shared file that may be written, and the images in edited ones before it."""
        corrected: set[str] = set()
        if not isinstance(self._writer, ListWriter):
            return "", corrected
        number, stem = 1, self._writer.stem
        while not self._may_write(name := f"{self._folder}/{numbered(stem, number)}.json"):
            path = self._ledger.folder / name
            try:
                corrected |= self._writer.split(read_json(path)).keys()
            except (LookupError, TypeError, AttributeError) as error:
                raise SuperdbError(
                    f"{path}: is in the way, and is not in the format {self._folder}. "
                    "Move it, or use another --out."
                ) from error
            number += 1
        return name, corrected


def annotation_files(
    format: str,
    annotation: Annotation,
    colours: Mapping[int, Colour],
    image_name: str,
    image: bytes,
    raster: Raster,
) -> dict[str, bytes]:
    """One image and its labels, as the files of a folder that `ingest` takes back."""
    writer = writer_of(format)
    order = drawn_names(annotation)
    page = Page(annotation, _copy_name(writer, image_name, 1), colours, raster.position, order)
    record = writer.record(page)
    files = _own_files(writer, page, record, image_name, image, raster)
    if isinstance(writer, ListWriter):
        document = writer.join({page.image: record}, annotation.classes)
        files[f"{writer.stem}.json"] = encode_json(document)
    if writer.class_file:
        files[writer.class_file] = _class_file(writer, order, annotation.classes, colours)
    return files


def labelme_document(annotation: Annotation, image_name: str) -> dict[str, Any]:
    """For the image file `image_name` beside it."""
    return writer_of("labelme").record(Page(annotation, image_name))


def _copy_name(writer: Writer, name: str, number: int) -> str:
    """A numbered folder lets the copy keep its name."""
    path = PurePosixPath(name)
    is_converted = writer.needs_plain_images and path.suffix.lower() not in _PLAIN_SUFFIXES
    name = numbered(path.stem, 1) + (".png" if is_converted else path.suffix)
    return name if number == 1 else f"{number}/{name}"


def _own_files(
    writer: Writer, page: Page, record: Any, image_name: str, image: bytes, raster: Raster
) -> dict[str, bytes]:
    """Where the tool couldn't show the image, it gets a view, and the original lies beside that."""
    copy = PurePosixPath(writer.image_folder, page.image)
    files = {str(copy): image}
    if writer.needs_plain_images and not (image_name.endswith(copy.suffix) and raster.is_photo):
        files = {
            str(copy): encode_image(Image.fromarray(raster.rgb), "PNG"),
            f"{copy}{ORIGINAL_ENDING}": image,
        }
    if isinstance(writer, FileWriter):
        files[str(writer.file_of(PurePosixPath(page.image)))] = writer.encode(record)
    return files


def _class_file(
    writer: Writer, order: Sequence[str], classes: Mapping[int, str], colours: Mapping[int, Colour]
) -> bytes:
    by_name = {name: colours[value] for value, name in classes.items() if value in colours}
    return writer.encode_classes(order, by_name)
