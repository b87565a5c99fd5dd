"""Writing results into a folder, over nothing but superdb's own untouched files."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Self

from superdb.objects.measurements import Measurements
from superdb.outputs.ledger import Contents, Ledger, numbered
from superdb.outputs.measurements import MeasurementTables
from superdb.outputs.parse import ENDINGS, Parse
from superdb.outputs.pre_annotations import PreAnnotations


@dataclass(frozen=True)
class Written:
    stem: str
    files: list[Path]  # the labels, the overlay, the summary, and then any others
    notes: list[str] = field(default_factory=list)  # what was kept or renamed, and why


class OutputWriter:
    """Writes the results of one run. `write` is thread-safe; shared files are written on `close`.

    Name all `sources` at the start: then none is written over, and their order settles which of
    two images with one stem keeps it.
    """

    def __init__(
        self,
        out_dir: Path,
        sources: Sequence[Path] = (),
        format: str | None = None,
        measure: bool = False,
        lengths: bool = False,
    ) -> None:
        self._ledger = Ledger(Path(out_dir))
        self._folder = Path(out_dir).resolve()
        self._format = format
        self._lock = threading.Lock()
        self._inputs = {Path(source).resolve() for source in sources}
        self._natural_stems = {Path(source).stem.casefold() for source in sources}
        self._has_written = False
        self._taken_stems: set[str] = set()
        self._numbers: dict[Path, int] = {}
        self._annotations = format and PreAnnotations(format, self._ledger, self._may_write)
        self._tables = MeasurementTables(self._ledger) if measure or lengths else None
        self._lengths = lengths
        for source in sources:
            self._number_of(Path(source))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, parse: Parse, source: Path) -> Written:
        contents = parse.files(source.name, bool(self._tables))
        measured = parse.measure(lengths=self._lengths) if self._tables else None
        with self._ledger.alone():
            self._has_written = True
            return self._write(parse, source, contents, measured)

    def _write(
        self,
        parse: Parse,
        source: Path,
        contents: dict[str, Contents],
        measured: Measurements | None,
    ) -> Written:
        number = self._number_of(source)
        if not self._is_its_own(source, number):  # another job has taken that name since
            del self._numbers[source]
            number = self._number_of(source)
        stem = numbered(source.stem, number)
        files = {stem + ending: data for ending, data in contents.items()}
        notes = [f"{source}: saved as {stem}.*, since {source.stem}.* is taken."] * (number > 1)
        if self._tables and measured:
            self._tables.add(measured, [*files][-1])
        if self._annotations and not parse.is_one_plane:
            notes.append(f"{source}: has no {self._format} file, as a stack or a very large scene.")
        elif self._annotations:
            if made := self._annotations.prepare(parse, source, number):
                parse.record(made.read_back)
                files |= made.files
            else:
                folder = self._ledger.folder / str(self._format)
                notes.append(f"{source}: kept the files in {folder}, which were edited there.")
        return Written(stem, self._ledger.write(files, _owner(source)), notes)

    def close(self) -> None:
        if self._has_written:
            with self._ledger.alone():
                if self._annotations:
                    self._annotations.close()
                if self._tables:
                    self._tables.close()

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
        return self._is_its_own(source, number)

    def _is_its_own(self, source: Path, number: int) -> bool:
        stem = numbered(source.stem, number)
        results = [stem + ending for ending in ENDINGS]
        annotation = self._annotations.names(source, number) if self._annotations else []
        owners = {self._ledger.owner_of(name) for name in results + annotation}
        return owners <= {None, _owner(source)} and all(map(self._may_write, results))

    def _may_write(self, name: str) -> bool:
        return self._folder / name not in self._inputs and self._ledger.may_write(name)


def _owner(source: Path) -> str:
    return str(source.parent.resolve() / source.name)
