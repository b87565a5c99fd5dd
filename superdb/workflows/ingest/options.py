"""A folder to ingest with its options, which are remembered from one ingest to the next."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from shlex import quote
from typing import Any

from superdb.core.errors import SuperdbError
from superdb.formats import BACKGROUND, Dataset, read_dataset
from superdb.store import drawings, images, ingest_options
from superdb.store.database import Connection, storable

_PLACES = ("images", "masks")
_GROUNDS = BACKGROUND, "0", "#000000"
_PATHS = ("classes", *_PLACES)


@dataclass(frozen=True)
class IngestJob:
    path: Path | None
    given: dict[str, Any]  # this time, as JSON
    forget: bool = False
    remembered: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls, path: str | os.PathLike[str] | None, options: Mapping[str, Any], forget: bool = False
    ) -> IngestJob:
        """From keyword arguments, of which the empty ones are not given."""
        given = {}
        for name, value in options.items():
            if name == "ignore" and value is not None:
                value = [str(each) for each in ([value] if isinstance(value, str | int) else value)]
            elif name == "bands" and not isinstance(value, str | None):
                value = ",".join(map(str, [value] if isinstance(value, int) else value))
            if value:
                given[name] = str(Path(value).expanduser()) if name in _PATHS else value
        if "\0" in "".join([*given.get("ignore", ()), *map(str, given.values())]):
            raise SuperdbError("An option of ingest holds a NUL character. Take it out.")
        if "split" in given:
            given["split"] = images.checked_split(given["split"])
        return cls(None if path is None else Path(path).expanduser(), given, forget)

    @property
    def options(self) -> dict[str, Any]:
        return self.remembered | self.given

    def read(self) -> Dataset:
        options = self.options
        try:
            return read_dataset(
                self.path,
                ignore=options.get("ignore", ()),
                **{name: Path(options[name]) for name in _PATHS if name in options},
                objects=options.get("objects"),
            )
        except SuperdbError as error:
            if not self.remembered:
                raise
            raise SuperdbError(f"{error} {self.note}") from error

    @property
    def note(self) -> str:
        words = [
            f"--{name.replace('_', '-')}" + ("" if each is True else f" {quote(each)}")
            for name, value in self.remembered.items()
            for each in (value if isinstance(value, list) else [value])
        ]
        return (
            f"Options remembered from an earlier ingest: {' '.join(words)}. "
            "Give one again to change it, or drop all with --forget-options."
        )

    def recalled(self, connection: Connection) -> IngestJob:
        """With the options of its last ingest, or of the last one of a folder that holds it."""
        if self.forget or not (root := self._root):
            return self
        is_part = drawings.any_read_below(connection, _key(root))
        places = [root, *root.parents] if is_part else [root]
        place, earlier = ingest_options.nearest(connection, list(map(_key, places))) or ("", {})
        chosen = {name: _key(Path(self.given[name])) for name in _PLACES if name in self.given}
        if place != _key(root):
            earlier = {name: value for name, value in earlier.items() if name not in _PLACES}
        elif any(earlier.get(name, value) != value for name, value in chosen.items()):
            earlier = {}  # they were for other files
        if self.given.get("background"):  # which takes back the opposite
            kept = [each for each in earlier.get("ignore", ()) if each not in _GROUNDS]
            self = replace(self, given={"ignore": kept} | self.given)
        return replace(self, remembered={k: v for k, v in earlier.items() if k not in self.given})

    def remember(self, connection: Connection) -> None:
        if (self.given or self.forget) and (root := self._root):
            options = self.options
            options |= {name: _key(Path(options[name])) for name in _PATHS if name in options}
            ingest_options.remember(connection, _key(root), options)

    @property
    def _root(self) -> Path | None:
        root = self.path or self.given.get("masks")
        return Path(root).resolve() if root else None


def _key(path: Path) -> str:
    return storable(str(path.resolve()))
