"""Zip files, unpacked into a temporary folder that lasts as long as what was read from it."""

import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from superdb.core.errors import SuperdbError
from superdb.formats.sample import Dataset, Entry, Sample

MAX_UNPACKED_BYTES = 10_000_000_000
MAX_UNPACKED_FILES = 500_000
_REMEDY = "Unpack it yourself, and name the folder."


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


class Unpacked:
    """A mirror of a folder, in which each zip is a folder of its name and other files are links."""

    def __init__(self, root: Path, files: Sequence[Path]) -> None:
        _check_sizes(list(filter(is_zip, files)))
        self._original = root
        self.root = Path(tempfile.mkdtemp(prefix="superdb-"))
        weakref.finalize(self, shutil.rmtree, self.root, ignore_errors=True)
        for file in files:
            copy = self.root / file.relative_to(root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if is_zip(file):
                _unpack(file, copy)
            else:
                copy.symlink_to(file.absolute())

    def read(self, reader: Callable[[Path], Dataset]) -> Dataset:
        """Every path in the result is the user's own, as in `export.zip/masks/a.png`."""
        with self._speaking_of_originals():
            dataset = reader(self.root)
        return replace(
            dataset,
            entries=[
                replace(
                    entry,
                    annotation=Path(self._reworded(str(entry.annotation))),
                    read=partial(self._read_entry, entry),
                )
                for entry in dataset.entries
            ],
            problems=list(map(self._reworded, dataset.problems)),
            notes=list(map(self._reworded, dataset.notes)),
        )

    def _read_entry(self, entry: Entry) -> Sample:
        with self._speaking_of_originals():
            sample = entry.read()
        origin = self._reworded(sample.annotation.origin)
        return replace(sample, annotation=replace(sample.annotation, origin=origin))

    @contextmanager
    def _speaking_of_originals(self) -> Iterator[None]:
        try:
            yield
        except SuperdbError as error:
            raise SuperdbError(self._reworded(str(error))) from error

    def _reworded(self, text: str) -> str:
        return text.replace(str(self.root), str(self._original))


def _check_sizes(archives: list[Path]) -> None:
    """By the sizes that they state, past which `zipfile` never reads."""
    room = min(MAX_UNPACKED_BYTES, shutil.disk_usage(tempfile.gettempdir()).free)
    size = count = 0
    for path in archives:
        with _opened(path) as archive:
            size += sum(member.file_size for member in archive.infolist())
            count += len(archive.infolist())
        if size > room or count > MAX_UNPACKED_FILES:
            raise SuperdbError(
                f"{path}: unpacks to {size / 1e9:.1f} GB in {count:,} files. The limit is "
                f"{room / 1e9:.3g} GB in {MAX_UNPACKED_FILES:,} files. {_REMEDY}"
            )


def _unpack(path: Path, folder: Path) -> None:
    """`extract` drops `..` and leading slashes, and makes no links, so all stays in the folder."""
    with _opened(path) as archive:
        for member in archive.infolist():
            member.filename = member.filename.replace("\\", "/")  # as some Windows tools write
            archive.extract(member, folder)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path, metadata_encoding="utf-8") as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise SuperdbError(f"{path}: is not a whole zip ({error}). Download it again.") from error
    except (OSError, RuntimeError, ValueError) as error:  # a password, or names in a code page
        raise SuperdbError(f"{path}: cannot be unpacked ({error}). {_REMEDY}") from error
