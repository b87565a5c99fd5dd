"""Writing results into a folder, over nothing but superdb's own untouched files."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Self

from superdb.core.errors import SuperdbError
from superdb.formats.coco_export import CocoImage, coco_document, coco_image, images_of
from superdb.formats.files import ANNOTATION_FORMATS, read_json
from superdb.formats.images.decoding import read_file
from superdb.formats.labelme_export import labelme_document
from superdb.outputs.ledger import Ledger, numbered
from superdb.outputs.result_files import ENDINGS, encode_json, encode_results

if TYPE_CHECKING:
    from superdb.outputs.result import ParseResult

_IMAGE_FOLDERS = {"labelme": "labelme", "coco": "coco/images"}


@dataclass(frozen=True)
class Written:
    stem: str
    files: list[Path]  # the labels, the overlay, the summary, and then any pre-annotation
    notes: list[str] = field(default_factory=list)  # what was kept or renamed, and why


class OutputWriter:
    """Writes the results of one run. `write` is thread-safe, and COCO's file is written on `close`.

    Name all `sources` at the start: then none is written over, and their order settles which of
    two images with one stem keeps it.
    """

    def __init__(
        self, out_dir: Path, sources: Sequence[Path] = (), format: str | None = None
    ) -> None:
        if format not in (None, *ANNOTATION_FORMATS):
            choices = " or ".join(ANNOTATION_FORMATS)
            raise SuperdbError(f"There is no format {format!r}. Choose {choices}.")
        self._ledger = Ledger(Path(out_dir))
        self._folder = Path(out_dir).resolve()
        self._format = format
        self._lock = threading.Lock()
        self._inputs = {Path(source).resolve() for source in sources}
        self._natural_stems = {Path(source).stem.casefold() for source in sources}
        self._taken_stems: set[str] = set()
        self._numbers: dict[Path, int] = {}
        self._classes: dict[int, str] = {}
        self._coco_images: dict[str, CocoImage] = {}
        self._corrected_coco = self._find_coco_file()[1] if format == "coco" else set()
        for source in sources:
            self._number_of(Path(source))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, parse: "ParseResult", source: Path) -> Written:
        number = self._number_of(source)
        stem = numbered(source.stem, number)
        files = {stem + end: data for end, data in encode_results(parse, source.name).items()}
        notes = [f"{source}: saved as {stem}.*, since {source.stem}.* is taken."] * (number > 1)
        if self._format:
            annotation = self._pre_annotate(parse, source, number)
            files |= annotation or {}
            if annotation is None:
                folder = self._ledger.folder / self._format
                notes.append(f"{source}: kept the files in {folder}, which were edited there.")
        return Written(stem, self._ledger.write(files, _owner(source)), notes)

    def close(self) -> None:
        with self._lock:
            images, self._coco_images = self._coco_images, {}
        if images:
            name, corrected = self._find_coco_file()
            if self._ledger.exists(name):
                images = images_of(read_json(self._ledger.folder / name)) | images
            images = {key: image for key, image in images.items() if key not in corrected}
            self._ledger.write({name: encode_json(coco_document(images, self._classes))}, "")

    def _number_of(self, source: Path) -> int:
        """1 for an image that keeps its stem, 2 for one that becomes STEM-2, and so on."""
        with self._lock:
            if source not in self._numbers:
                number = next(number for number in count(1) if self._is_free(source, number))
                self._taken_stems.add(numbered(source.stem, number).casefold())
                self._numbers[source] = number
            return self._numbers[source]

    def _is_free(self, source: Path, number: int) -> bool:
        stem = numbered(source.stem, number)
        if stem.casefold() in self._taken_stems or (
            number > 1 and stem.casefold() in self._natural_stems
        ):
            return False
        results = [stem + ending for ending in ENDINGS]
        annotation = self._annotation_names(source, number)
        owners = {self._ledger.owner_of(name) for name in results + annotation}
        return owners <= {None, _owner(source)} and all(map(self._may_write, results))

    def _may_write(self, name: str) -> bool:
        return self._folder / name not in self._inputs and self._ledger.may_write(name)

    def _annotation_names(self, source: Path, number: int) -> list[str]:
        """The image's copy, and labelme's file. A numbered folder lets the copy keep its name."""
        if not self._format:
            return []
        copy = PurePosixPath(_IMAGE_FOLDERS[self._format], _copy_name(source, number))
        return (
            [str(copy), str(copy.with_suffix(".json"))]
            if self._format == "labelme"
            else [str(copy)]
        )

    def _pre_annotate(
        self, parse: "ParseResult", source: Path, number: int
    ) -> dict[str, bytes] | None:
        """The files to write, or None if they would replace a person's work."""
        names = self._annotation_names(source, number)
        copy_name = _copy_name(source, number)
        if copy_name in self._corrected_coco or not all(map(self._may_write, names)):
            return None
        contents = [read_file(source)]
        if self._format == "labelme":
            contents.append(encode_json(labelme_document(parse.labels, parse.classes, source.name)))
        else:
            image = coco_image(parse.labels, parse.classes)
            with self._lock:
                self._coco_images[copy_name] = image
                self._classes = parse.classes
        return dict(zip(names, contents))

    def _find_coco_file(self) -> tuple[str, set[str]]:
        """The first COCO file that may be written, and the images in the edited ones before it."""
        corrected: set[str] = set()
        number = 1
        while not self._may_write(name := f"coco/{numbered('annotations', number)}.json"):
            path = self._ledger.folder / name
            try:
                listed = [image["file_name"] for image in read_json(path)["images"]]
                corrected |= {file_name.removeprefix("images/") for file_name in listed}
            except (KeyError, TypeError, AttributeError) as error:
                raise SuperdbError(
                    f"{path}: is in the way, and is not a COCO file. Move it, or use another --out."
                ) from error
            number += 1
        return name, corrected


def save_parse(parse: "ParseResult", out_dir: Path, stem: str) -> list[Path]:
    """The three result files, under exactly this stem."""
    ledger = Ledger(out_dir)
    files = {stem + ending: data for ending, data in encode_results(parse, stem).items()}
    for name in files:
        if not ledger.may_write(name):
            raise SuperdbError(
                f"{out_dir / name}: exists, and is not as superdb left it. "
                "Move it, or choose another stem or folder."
            )
    return ledger.write(files, stem)


def _copy_name(source: Path, number: int) -> str:
    return source.name if number == 1 else f"{number}/{source.name}"


def _owner(source: Path) -> str:
    return str(source.parent.resolve() / source.name)
