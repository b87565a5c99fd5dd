"""Going through a plane of any size a window at a time."""

from typing import Any

import numpy as np

from superdb.core.tiling import Slices, Tile, tiles

Plane = Any  # an (H, W) array, or anything that is sliced as one, such as a zarr array

SIDE = 1024
# Numbers from 0 to 1 are kept as whole steps. By type: how many make 1.
STEPS: dict[Any, int] = {np.uint8: 200, np.uint16: 65_535}


def windows(shape: tuple[int, ...], margin: int = 0) -> list[Tile]:
    return tiles(shape, SIDE, margin)


def places(window: Tile, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns in the plane, of indices into the flattened core."""
    down, across = window.core
    rows, columns = np.divmod(indices, across.stop - across.start)
    return rows + down.start, columns + across.start


def shares(plane: Plane, part: Slices) -> np.ndarray:
    """Part of a plane of probabilities, as float32."""
    values = np.asarray(plane[part])
    return values / np.float32(STEPS.get(values.dtype.type, 1))
