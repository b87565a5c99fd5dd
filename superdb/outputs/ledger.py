"""The record, kept in an output folder, of what superdb wrote there and so may write over."""

import hashlib
import json
import os
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock

from superdb.core.errors import SuperdbError
from superdb.core.waiting import waiting
from superdb.formats.folder.files import LEDGER_NAME

_LONGEST_STEM = 230
# A file's bytes or, where it may be too large to hold, a function that writes it to a path.
Contents = bytes | Callable[[Path], None]


class Ledger:
    """Files are named by their POSIX path in the folder. An owner is the image they are about."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._owners: dict[str, str] = {}
        self._digests: dict[str, set[str]] = defaultdict(set)
        self._read_up_to = 0
        self._catch_up()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Other jobs that write to this folder wait meanwhile, and their files are known."""
        lock = FileLock((self.folder / LEDGER_NAME).with_suffix(".lock"))
        with self._explained(), waiting(f"another superdb to finish writing to {self.folder}"):
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        try:
            self._catch_up()
            yield
        finally:
            lock.release()

    def _catch_up(self) -> None:
        if not os.path.lexists(path := self.folder / LEDGER_NAME):
            return
        with self._explained(), path.open("rb") as file:
            file.seek(self._read_up_to)
            lines, self._read_up_to = file.read().splitlines(), file.tell()
        for line in lines:
            with suppress(ValueError, TypeError):  # a line cut short by a crash
                self._remember(*json.loads(line))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SuperdbError(
                f"{self.folder}: cannot be written to ({error.strerror}). "
                "Check its permissions and free space, or choose another folder with --out."
            ) from error

    def exists(self, name: str) -> bool:
        return os.path.lexists(self.folder / name)

    def owner_of(self, name: str) -> str | None:
        return self._owners.get(name) if self.exists(name) else None

    def may_write(self, name: str) -> bool:
        """Whether the file is absent, or just as superdb left it."""
        return not self.exists(name) or self.is_untouched(name)

    def is_untouched(self, name: str) -> bool:
        path = self.folder / name
        return name in self._owners and path.is_file() and _file_digest(path) in self._digests[name]

    def write(self, files: Mapping[str, Contents], owner: str) -> list[Path]:
        """A file's record goes first and the file appears whole, so a crash disowns nothing."""
        for name, contents in files.items():
            path = self.folder / name
            draft = path.with_name(f".{uuid.uuid4().hex}.part")
            with self._explained():
                try:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    draft.write_bytes(contents) if isinstance(contents, bytes) else contents(draft)
                    record = name, _file_digest(draft), owner
                    with (self.folder / LEDGER_NAME).open("ab", buffering=0) as ledger:
                        ledger.write(f"\n{json.dumps(record)}".encode())
                    self._remember(*record)
                    draft.replace(path)
                finally:
                    with suppress(OSError):
                        draft.unlink()
        return [self.folder / name for name in files]

    def _remember(self, name: str, digest: str, owner: str) -> None:
        self._owners[name] = owner
        self._digests[name].add(digest)


def unedited_annotations(files: Iterable[Path]) -> set[Path]:
    """Those that are pre-annotations, still just as superdb wrote them."""
    ledger_of = cache(Ledger)
    return {
        file
        for file in set(files)
        for path in [file.resolve()]
        for folder in path.parents[1:4]  # above labelme/, or as far as above yolo/labels/2/
        if ledger_of(folder).is_untouched(path.relative_to(folder).as_posix())
    }


def numbered(stem: str, number: int) -> str:
    """The names to try in turn when a stem is taken: STEM, STEM-2, STEM-3…

    A very long one is shortened, to leave room for endings within a file name's 255 bytes.
    """
    if len(encoded := os.fsencode(stem)) > _LONGEST_STEM:
        stem = os.fsdecode(encoded[: _LONGEST_STEM - 9].decode(errors="ignore").encode())
        stem += f"~{hashlib.sha256(encoded).hexdigest()[:8]}"
    return stem if number == 1 else f"{stem}-{number}"


def _file_digest(path: Path) -> str:
    """Empty for a file that can't be read, which is then never taken for superdb's own."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError:
        return ""
