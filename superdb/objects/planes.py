"""Going through a plane of any size a window at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from superdb.core.geometry import Window, grid

Plane = Any  # an (H, W) array, or anything that is sliced as one, such as a zarr array

SIDE = 1024


@dataclass(frozen=True)
class Tile:
    """A window, with a margin around it."""

    core: tuple[slice, slice]  # in the plane. Cores cover it once
    seen: tuple[slice, slice]  # the core with its margin

    @property
    def inner(self) -> tuple[slice, slice]:
        """The core, within what is seen."""
        down, across = (
            slice(core.start - seen.start, core.stop - seen.start)
            for core, seen in zip(self.core, self.seen)
        )
        return down, across

    def places(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns in the plane, of indices into the flattened core."""
        down, across = self.core
        rows, columns = np.divmod(indices, across.stop - across.start)
        return rows + down.start, columns + across.start


def windows(shape: tuple[int, ...], margin: int = 0) -> Iterator[Tile]:
    """In reading order."""
    for core in grid(shape, SIDE):
        around = Window.between(
            core.top - margin, core.left - margin, core.bottom + margin, core.right + margin
        )
        yield Tile(core.slices, around.overlap(Window(0, 0, *shape)).slices)


def shares(plane: Plane, part: tuple[slice, slice]) -> np.ndarray:
    """Part of a plane of probabilities, as float32. Large planes keep theirs as 0 to 255."""
    values = np.asarray(plane[part])
    return values / np.float32(255) if values.dtype == np.uint8 else values.astype(np.float32)
