"""Cuts an array of any number of dimensions into tiles."""

from itertools import product
from typing import NamedTuple

from superdb.core.geometry import Window

Slices = tuple[slice, ...]

REACH = 96  # pixels: how far around it the filters look to label a pixel


class Tile(NamedTuple):
    core: Slices  # cores cover the array once
    seen: Slices  # the core with its margin, as far as the array goes

    @property
    def inner(self) -> Slices:
        """The core, counted from the corner of what is seen."""
        pairs = zip(self.core, self.seen)
        return tuple(slice(core.start - seen.start, core.stop - seen.start) for core, seen in pairs)


def tiles(shape: tuple[int, ...], side: int, margin: int = 0, even_to: int = 0) -> list[Tile]:
    """In reading order. Cores lie on a grid of `side`, so the last along an axis may be a sliver.

    With `even_to`, they are about equal instead, and start at multiples of that number.
    """

    def spans(length: int) -> list[tuple[slice, slice]]:
        step = -(-length // (-(-length // side) * even_to)) * even_to if even_to else side
        return [
            (
                slice(start, min(start + step, length)),
                slice(max(start - margin, 0), min(start + step + margin, length)),
            )
            for start in range(0, length, step)
        ]

    return [Tile(*zip(*each)) for each in product(*map(spans, shape))]


def window_of(slices: Slices) -> Window:
    down, across = slices
    return Window.between(down.start, across.start, down.stop, across.stop)


def grid(shape: tuple[int, ...], side: int, even_to: int = 0) -> list[Window]:
    """The cores of a plane's tiles."""
    return [window_of(each.core) for each in tiles(shape[:2], side, 0, even_to)]
