"""What every layout module is given, and what it answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from superdb.formats.files import is_image
from superdb.formats.sample import Dataset


@dataclass(frozen=True)
class Request:
    root: Path
    files: list[Path]  # below the root
    classes: Path | None
    ignore: Sequence[str]

    @property
    def images(self) -> list[Path]:
        return list(filter(is_image, self.files))

    def folders_of(self, file: Path) -> tuple[str, ...]:
        """The names of the folders between the root and the file."""
        return file.parent.parts[len(self.root.parts) :] if self.root in file.parents else ()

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


@dataclass(frozen=True)
class Found:
    """A data set that was recognised, and is not yet read."""

    description: str  # its layout and place, for when there are several
    read: Callable[[], Dataset]
