"""How many patches an image gets, and the tiles in which they are encoded."""

import numpy as np

from superdb.core.tiling import Tile, tiles
from superdb.vision.resizing import shape_with_area

PATCH = 14  # pixels of the encoder's input
BUDGET = 784  # patches at detail 1
MAX_DETAIL = 6
MOST = 2 * BUDGET * MAX_DETAIL**2  # patches of one image or window
_TILE_SIDE = 40
_CONTEXT = 2  # patches that a tile sees beyond its edges
_PANORAMA_HEIGHT = 16


def patch_grid(shape: tuple[int, ...], detail: int) -> tuple[int, int]:
    """Rows and columns of patches. Detail d has d times as many of each."""
    short, long = sorted(shape[:2])
    # A panorama gets up to four budgets, or it would be a few patches high.
    stretch = np.clip(_PANORAMA_HEIGHT**2 * long / short / BUDGET, 1, 4)
    return shape_with_area(shape, BUDGET * stretch * detail**2)


def token_tiles(shape: tuple[int, ...]) -> list[Tile]:
    """Even parts of a grid. Attention's cost grows with the square of a tile, so none is large."""
    return tiles(shape[:2], _TILE_SIDE, _CONTEXT, even_to=1)
