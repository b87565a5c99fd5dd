"""How many patches an image gets, and the tiles in which they are encoded."""

from itertools import pairwise

import numpy as np

from superdb.vision.resizing import shape_with_area

PATCH = 14  # pixels of the encoder's input
BUDGET = 784  # patches at detail 1
MAX_DETAIL = 6
_TILE_SIDE = 40
_PANORAMA_HEIGHT = 16


def useful_detail(shape: tuple[int, ...]) -> int:
    """Past this, the image would only be enlarged."""
    return max(1, round((shape[0] * shape[1] / BUDGET) ** 0.5 / PATCH))


def patch_grid(shape: tuple[int, ...], detail: int) -> tuple[int, int]:
    """Rows and columns of patches. Detail d has d times as many of each."""
    short, long = sorted(shape[:2])
    # A panorama gets up to four budgets, or it would be a few patches high.
    stretch = np.clip(_PANORAMA_HEIGHT**2 * long / short / BUDGET, 1, 4)
    return shape_with_area(shape, BUDGET * stretch * detail**2)


def tiles(rows: int, columns: int) -> list[tuple[slice, slice]]:
    """Even parts of a grid. Attention's cost grows with the square of a tile, so none is large."""

    def spans(length: int) -> list[slice]:
        cuts = np.linspace(0, length, -(-length // _TILE_SIDE) + 1).round().astype(int)
        return [slice(start, stop) for start, stop in pairwise(cuts.tolist())]

    return [(down, across) for down in spans(rows) for across in spans(columns)]
