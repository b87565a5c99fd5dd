"""Adjacent pixels of one label, merged into objects.

The work is done on runs of equal pixels, so its cost does not grow with the number of classes.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, slots=True)
class Segment:
    class_id: int
    class_name: str
    area: int  # pixels
    box: tuple[int, int, int, int]  # left, top, width, height
    confidence: float  # the mean over its pixels


@dataclass(frozen=True)
class Runs:
    """Stretches of one label within a row, ordered by segment and then by position."""

    starts: np.ndarray  # indices into the flattened labels
    lengths: np.ndarray
    firsts: np.ndarray  # where each segment's runs begin in the arrays above


def find_runs(labels: np.ndarray) -> Runs:
    width = labels.shape[1]
    opens = np.ones(labels.shape, bool)
    np.not_equal(labels[:, 1:], labels[:, :-1], out=opens[:, 1:])
    starts = np.flatnonzero(opens)
    flat = labels.ravel()

    # Where runs of two rows overlap, the overlap begins at the start of one of them.
    links = []
    for step in (-width, width):
        runs = np.flatnonzero((starts + step >= 0) & (starts + step < flat.size))
        runs = runs[flat[starts[runs]] == flat[starts[runs] + step]]
        links.append([runs, np.searchsorted(starts, starts[runs] + step, side="right") - 1])
    roots = _connected_roots(len(starts), np.hstack(links))

    order = np.argsort(roots, kind="stable")
    firsts = np.flatnonzero(np.diff(roots[order], prepend=-1))
    return Runs(starts[order], np.diff(starts, append=flat.size)[order], firsts)


def find_segments(
    labels: np.ndarray, confidence: np.ndarray, classes: Mapping[int, str]
) -> list[Segment]:
    """The largest first. `labels` and `confidence` are (H, W)."""
    runs = find_runs(labels)
    rows, columns = np.divmod(runs.starts, labels.shape[1])
    left, top = np.minimum.reduceat(columns, runs.firsts), rows[runs.firsts]
    right = np.maximum.reduceat(columns + runs.lengths, runs.firsts)
    bottom = np.maximum.reduceat(rows, runs.firsts) + 1
    areas = np.add.reduceat(runs.lengths, runs.firsts)

    in_place = np.argsort(runs.starts)
    run_sums = np.empty(len(in_place))
    run_sums[in_place] = np.add.reduceat(confidence.ravel(), runs.starts[in_place])
    means = np.add.reduceat(run_sums, runs.firsts) / areas

    table = np.stack([labels[top, columns[runs.firsts]], areas, left, top, right, bottom], axis=1)
    order = np.argsort(-areas, kind="stable")
    return [
        Segment(label, classes[label], area, (x0, y0, x1 - x0, y1 - y0), mean)
        for (label, area, x0, y0, x1, y1), mean in zip(table[order].tolist(), means[order].tolist())
    ]


def _connected_roots(count: int, links: np.ndarray) -> np.ndarray:
    """For each of `count` nodes, the lowest node that the (2, N) links join it to."""
    roots = np.arange(count)
    while links.size:
        np.minimum.at(roots, links.max(axis=0), links.min(axis=0))
        while not np.array_equal(higher := roots[roots], roots):
            roots = higher
        links = roots[links]
        links = links[:, links[0] != links[1]]
    return roots
