"""Where the parse of a stack or a large scene gathers: compressed arrays on disk."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from superdb.core.errors import SuperdbError

PROBABILITY_STEPS = 65_535
_TYPES = {
    "labels": np.uint16,
    "confidence": np.uint8,
    "rims": np.uint8,
    "objects": np.int32,
    "probability": np.uint16,
}


@dataclass(frozen=True)
class DiskPlane:
    """One plane of an array on disk, which is sliced as an (H, W) array is."""

    array: Any
    number: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape[1:]

    def __getitem__(self, part: tuple[slice, slice]) -> np.ndarray:
        return self.array[self.number, *part]

    def __setitem__(self, part: tuple[slice, slice], values: np.ndarray) -> None:
        with _explained(self.array.store.root):
            self.array[self.number, *part] = values


class Scratch:
    """Arrays of (planes, H, W), and a count of the windows that they hold, to resume from."""

    def __init__(
        self, shape: tuple[int, int, int], chunk: tuple[int, int], folder: Path | None, key: str
    ) -> None:
        """What `folder` holds is kept if it was made under the same `key`. None is temporary."""
        self._shape, self._chunk = shape, chunk
        self._arrays: dict[str, Any] = {}
        self._is_temporary = folder is None
        self._folder = folder or Path(tempfile.mkdtemp(prefix="superdb-"))
        if self._is_temporary:
            weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        self._tally = self._folder / f"{key}.done"
        with _explained(self._folder):
            if not self._tally.exists():
                shutil.rmtree(self._folder, ignore_errors=True)
                self._folder.mkdir(mode=0o700, parents=True)
                self._tally.touch()

    @property
    def done(self) -> int:
        return self._tally.stat().st_size

    def count_window(self) -> None:
        with _explained(self._folder), self._tally.open("ab") as tally:
            tally.write(b".")

    def has(self, name: str) -> bool:
        return (self._folder / name).exists()

    def plane(self, name: str, number: int) -> DiskPlane:
        """`name` is a key of `_TYPES`, or `probability-ID`. An array starts as all 0."""
        import zarr

        if name not in self._arrays:
            with _explained(self._folder):
                self._arrays[name] = zarr.open_array(
                    self._folder / name,
                    mode="a",
                    shape=self._shape,
                    chunks=(1, *self._chunk),
                    dtype=_TYPES[name.partition("-")[0]],
                )
        return DiskPlane(self._arrays[name], number)

    def discard(self) -> None:
        self._tally.unlink(missing_ok=True)  # first, so that no run resumes from half of it
        shutil.rmtree(self._folder, ignore_errors=True)
        if not self._is_temporary:
            with suppress(OSError):  # it holds another image's work
                self._folder.parent.rmdir()


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SuperdbError(
            f"{folder}: cannot be written to ({error.strerror}). Check its permissions and free "
            "space, and run the command again: it goes on from here."
        ) from error
