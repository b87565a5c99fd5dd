"""Where a parse gathers: arrays in memory or, for a stack or a large scene, on disk."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout

from superdb.core.errors import SuperdbError
from superdb.objects.planes import STEPS, Plane

# The same in memory as on disk, so that where an image was kept changes no result.
_TYPES: dict[str, Any] = {
    "labels": np.uint16,
    "objects": np.int32,
    "confidence": np.uint8,
    "unfamiliar": np.uint8,  # 0 in the windows that are like the labelled images
    "rims": np.uint8,
    "probability": np.uint16,
}


def in_steps(name: str, shares: np.ndarray) -> np.ndarray:
    kind = _TYPES[name.partition("-")[0]]
    return np.rint(np.clip(shares, 0, 1) * STEPS[kind]).astype(kind)


class Layers:
    """Arrays of (planes, H, W), all 0 at first, named as in `_TYPES` or as `probability-ID`."""

    done = 0  # windows that an earlier run has filled

    def __init__(self, shape: tuple[int, int, int]) -> None:
        self.shape = shape
        self.numbered: set[int] = set()  # the planes whose objects are filled in
        self._arrays: dict[str, Any] = {}

    def has(self, name: str) -> bool:
        return name in self._arrays

    def plane(self, name: str, number: int) -> Plane:
        if name not in self._arrays:
            self._arrays[name] = self._open(name, _TYPES[name.partition("-")[0]])
        array = self._arrays[name]
        return array[number] if isinstance(array, np.ndarray) else DiskPlane(array, number)

    def count_window(self) -> None:
        """Notes that one more is filled."""

    def discard(self) -> None:
        """Deletes what was kept to resume from."""

    def _open(self, name: str, kind: type) -> Any:
        return np.zeros(self.shape, kind)


@dataclass(frozen=True)
class DiskPlane:
    """One plane of an array on disk, which is sliced as an (H, W) array is."""

    array: Any
    number: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape[1:]

    def __getitem__(self, part: tuple[slice, slice]) -> np.ndarray:
        from zarr.errors import ChunkNotFoundError

        try:
            return self.array[self.number, *part]
        except ChunkNotFoundError as error:
            shutil.rmtree(folder := self.array.store.root.parent, ignore_errors=True)
            raise SuperdbError(
                f"{folder}: lost some of this parse's windows. Run the command again."
            ) from error

    def __setitem__(self, part: tuple[slice, slice], values: np.ndarray) -> None:
        with _explained(self.array.store.root):
            self.array[self.number, *part] = values


class DiskLayers(Layers):
    """Compressed, and with a count of the windows that they hold, to resume from."""

    def __init__(
        self, shape: tuple[int, int, int], chunk: tuple[int, int], folder: Path | None, key: str
    ) -> None:
        """What `folder` holds is kept if it was made under the same `key`. None is temporary."""
        super().__init__(shape)
        self._chunk = chunk
        self._lock = folder and _claim(folder)
        folder = folder if self._lock else None  # another run of this image has it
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
        self.done = self._tally.stat().st_size

    def count_window(self) -> None:
        with _explained(self._folder), self._tally.open("ab") as tally:
            tally.write(b".")

    def has(self, name: str) -> bool:
        return (self._folder / name).exists()

    def _open(self, name: str, kind: type) -> Any:
        import zarr  # slow to import

        layout: dict[str, Any] = {"shape": self.shape, "chunks": (1, *self._chunk), "dtype": kind}
        if name == "labels":  # every window is written, so one that is missing was lost
            layout["config"] = {"write_empty_chunks": True, "read_missing_chunks": False}
        with _explained(self._folder):
            return zarr.open_array(self._folder / name, mode="a", **layout)

    def discard(self) -> None:
        self._tally.unlink(missing_ok=True)  # first, so that no run resumes from half of it
        shutil.rmtree(self._folder, ignore_errors=True)
        if self._lock:
            with suppress(OSError):
                Path(self._lock.lock_file).unlink()
            self._lock.release()
            with suppress(OSError):  # it holds another image's work
                self._folder.parent.rmdir()


def _claim(folder: Path) -> BaseFileLock | None:
    """Held until the layers are discarded or dropped, or their process ends."""
    with _explained(folder), suppress(Timeout):
        folder.parent.mkdir(parents=True, exist_ok=True)
        (lock := FileLock(folder.with_suffix(".lock"), thread_local=False)).acquire(blocking=False)
        return lock
    return None


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SuperdbError(
            f"{folder}: cannot be written to ({error.strerror}). Check its permissions and free "
            "space, and run the command again: it goes on from here."
        ) from error
