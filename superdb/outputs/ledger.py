"""The record, kept in an output folder, of what superdb wrote there and so may write over."""

import hashlib
import json
import os
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from superdb.core.errors import SuperdbError
from superdb.formats.folder.files import LEDGER_NAME
from superdb.formats.images.decoding import read_file

_LONGEST_STEM = 230


class Ledger:
    """Files are named by their POSIX path in the folder. An owner is the image they are about."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._owners: dict[str, str] = {}
        self._digests: dict[str, set[str]] = defaultdict(set)
        path = folder / LEDGER_NAME
        for line in read_file(path).splitlines() if os.path.lexists(path) else ():
            with suppress(ValueError, TypeError):  # a line cut short by a crash
                self._remember(*json.loads(line))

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

    def write(self, files: dict[str, bytes], owner: str) -> list[Path]:
        """The record goes first and each file appears whole, so a crash disowns nothing."""
        with self._recording([(name, _digest(data), owner) for name, data in files.items()]):
            for name, data in files.items():
                _replace(self.folder / name, data)
        return [self.folder / name for name in files]

    def adopt(self, name: str, draft: Path, owner: str) -> Path:
        """Like `write`, for a finished file in the folder that is too large to hold in memory."""
        with self._recording([(name, _file_digest(draft), owner)]):
            return draft.replace(self.folder / name)

    @contextmanager
    def _recording(self, records: list[tuple[str, str, str]]) -> Iterator[None]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with (self.folder / LEDGER_NAME).open("ab", buffering=0) as ledger:
                ledger.write("".join(f"\n{json.dumps(record)}" for record in records).encode())
            for record in records:
                self._remember(*record)
            yield
        except OSError as error:
            raise SuperdbError(
                f"{self.folder}: cannot be written to ({error.strerror}). "
                "Check its permissions and free space, or choose another folder with --out."
            ) from error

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
        stem += f"~{_digest(encoded)[:8]}"
    return stem if number == 1 else f"{stem}-{number}"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _file_digest(path: Path) -> str:
    """Empty for a file that can't be read, which is then never taken for superdb's own."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError:
        return ""


def _replace(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
