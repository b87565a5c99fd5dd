"""The colours of classes."""

from collections.abc import Mapping
from functools import cache

import cv2
import numpy as np

_FIRST = (
    (70, 120, 240),  # the first two show on dark, red and brown images, and to the colour-blind
    (250, 215, 40),
    (50, 175, 70),
    (225, 45, 45),
    (165, 70, 200),
    (150, 150, 150),
    (60, 215, 225),
    (250, 140, 30),
)
_DISTINCT_COLOURS = 256


def default_colour(class_id: int) -> tuple[int, int, int]:
    """A colour that looks as unlike those of the lower ids as can be."""
    return _palette()[class_id % _DISTINCT_COLOURS]


def colour_table(colours: Mapping[int, tuple[int, int, int]], size: int) -> np.ndarray:
    """(size, 3) uint8, indexed by class id; black where there is no such class."""
    table = np.zeros((size, 3), np.uint8)
    for class_id, colour in colours.items():
        if class_id < size:
            table[class_id] = colour
    return table


@cache
def _palette() -> list[tuple[int, int, int]]:
    """Farthest-point sampling of the RGB cube, by distance in CIELAB."""
    levels = np.linspace(30, 245, 10).round()
    grid = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(-1, 3)
    candidates = np.vstack([_FIRST, grid])
    lab = cv2.cvtColor((candidates[None] / 255).astype(np.float32), cv2.COLOR_RGB2Lab)[0]
    gap = np.full(len(lab), np.inf)
    palette = []
    for position in range(_DISTINCT_COLOURS):
        chosen = position if position < len(_FIRST) else int(gap.argmax())
        gap = np.minimum(gap, np.square(lab - lab[chosen]).sum(axis=1))
        red, green, blue = map(int, candidates[chosen])
        palette.append((red, green, blue))
    return palette
