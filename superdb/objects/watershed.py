"""Basins of a landscape, and the graph of their borders, in which neighbours can be joined."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Basins:
    """Regions and the borders between them. Heights are of two kinds, distance and depth."""

    first_numbers: np.ndarray  # each pixel's basin before any was joined, in reading order
    joined_to: np.ndarray  # for each basin, the one that now stands for it
    moments: np.ndarray  # (6, basins): sums of 1, x, y, xx, yy and xy
    peaks: np.ndarray  # (2, basins): the greatest distance and depth
    pairs: np.ndarray  # (2, borders): basins that touch
    border_sums: np.ndarray  # (3, borders): greatest distance, total depth, and length

    @property
    def numbers(self) -> np.ndarray:
        return self.joined_to[self.first_numbers]

    @property
    def borders(self) -> np.ndarray:
        """(2, borders): each one's greatest distance and mean depth."""
        return np.array([self.border_sums[0], self.border_sums[1] / self.border_sums[2]])

    def join_best(self, costs: np.ndarray, limit: float) -> None:
        """Joins the pairs that cost less than the limit and are each other's cheapest."""
        ranks = np.argsort(np.argsort(costs, kind="stable"))
        best = np.full(len(self.joined_to), len(ranks))
        for side in self.pairs:
            np.minimum.at(best, side, ranks)
        kept, gone = self.pairs[:, (costs < limit) & (best[self.pairs] == ranks).all(axis=0)]
        self.moments[:, kept] += self.moments[:, gone]
        self.peaks[:, kept] = np.maximum(self.peaks[:, kept], self.peaks[:, gone])
        renumbered = np.arange(len(best))
        renumbered[gone] = kept
        self.joined_to = renumbered[self.joined_to]
        self.pairs, self.border_sums = _by_pair(renumbered[self.pairs], self.border_sums, len(best))


def basins_of(inside: np.ndarray, distance: np.ndarray, depth: np.ndarray) -> Basins:
    """Each pixel inside climbs the product of the two (H, W) heights, by its sides, to a summit."""
    width = inside.shape[1] + 2
    heights = np.pad(np.where(inside, distance * depth, -1), 1, constant_values=-1).ravel()
    at = np.flatnonzero(np.pad(inside, 1))
    index = np.full(heights.size, -1, np.int32)
    index[at] = np.arange(len(at))

    # On level ground a pixel goes up or left, so that a plateau is not a basin for each pixel.
    offsets = np.array([-width, -1, 0, 1, width])
    uphill = index[at + offsets[heights.take(at[:, None] + offsets).argmax(axis=1)]]
    is_summit = uphill == index[at]
    while not np.array_equal(higher := uphill[uphill], uphill):
        uphill = higher
    numbers, count = (np.cumsum(is_summit) - 1)[uphill], int(is_summit.sum())

    y, x = np.divmod(at, width)
    moments = [np.bincount(numbers, each, count) for each in (None, x, y, x * x, y * y, x * y)]
    own = np.array([distance[inside], depth[inside]])
    peaks = np.zeros((2, count), np.float32)
    for peak, values in zip(peaks, own):
        np.maximum.at(peak, numbers, values)

    links = []
    for beside in (index[at + 1], index[at + width]):
        crossing = np.flatnonzero((beside >= 0) & (numbers[beside] != numbers))
        links.append([crossing, beside[crossing]])
    ends = np.hstack(links)
    sums = np.vstack([own[:, ends].min(axis=1), np.ones(ends.shape[1])])
    borders = _by_pair(numbers[ends], sums, count)
    return Basins(numbers, np.arange(count), np.array(moments, float), peaks, *borders)


def _by_pair(pairs: np.ndarray, sums: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Makes one border of all that lie between the same two basins."""
    between = pairs[0] != pairs[1]
    pairs, sums = pairs[:, between], sums[:, between]
    codes, border = np.unique(pairs.min(axis=0) * count + pairs.max(axis=0), return_inverse=True)
    highest = np.zeros(len(codes))
    np.maximum.at(highest, border, sums[0])
    totals = [np.bincount(border, each, len(codes)) for each in sums[1:]]
    return np.array(np.divmod(codes, count)), np.array([highest, *totals])
