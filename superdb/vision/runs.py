"""Runs of equal labels, and the regions they form. Runs are far fewer than pixels."""

from dataclasses import dataclass

import numpy as np


def run_lengths(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lengths and values, in reading order. A run goes on past the end of a row."""
    flat = labels.ravel()
    starts = np.r_[0, np.flatnonzero(flat[1:] != flat[:-1]) + 1]
    return np.diff(starts, append=flat.size), flat[starts]


def row_runs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Starts, as indices into the flattened labels, and lengths. A run ends with its row."""
    opens = np.ones(labels.shape, bool)
    np.not_equal(labels[:, 1:], labels[:, :-1], out=opens[:, 1:])
    starts = np.flatnonzero(opens)
    return starts, np.diff(starts, append=labels.size)


@dataclass(frozen=True)
class Runs:
    """Stretches of one label within a row, ordered by segment and then by position."""

    starts: np.ndarray  # indices into the flattened labels
    lengths: np.ndarray
    firsts: np.ndarray  # where each segment's runs begin in the arrays above


def find_runs(labels: np.ndarray) -> Runs:
    width = labels.shape[1]
    starts, lengths = row_runs(labels)
    flat = labels.ravel()

    # Where runs of two rows overlap, the overlap begins at the start of one of them.
    links = []
    for step in (-width, width):
        runs = np.flatnonzero((starts + step >= 0) & (starts + step < flat.size))
        runs = runs[flat[starts[runs]] == flat[starts[runs] + step]]
        links.append([runs, np.searchsorted(starts, starts[runs] + step, side="right") - 1])
    roots = connected_roots(len(starts), np.hstack(links))

    order = np.argsort(roots, kind="stable")
    firsts = np.flatnonzero(np.diff(roots[order], prepend=-1))
    return Runs(starts[order], lengths[order], firsts)


def connected_regions(labels: np.ndarray) -> np.ndarray:
    """(H, W) int32 numbers from 1, for pixels of one label that are joined by their sides."""
    runs = find_runs(labels)
    sizes = np.diff(runs.firsts, append=len(runs.starts))
    numbers = np.repeat(np.arange(1, len(sizes) + 1, dtype=np.int32), sizes)
    in_place = np.argsort(runs.starts)
    return np.repeat(numbers[in_place], runs.lengths[in_place]).reshape(labels.shape)


def connected_roots(count: int, links: np.ndarray) -> np.ndarray:
    """For each of `count` nodes, the lowest node that the (2, N) links join it to."""
    roots = np.arange(count)
    while links.size:
        np.minimum.at(roots, links.max(axis=0), links.min(axis=0))
        while not np.array_equal(higher := roots[roots], roots):
            roots = higher
        links = roots[links]
        links = links[:, links[0] != links[1]]
    return roots
