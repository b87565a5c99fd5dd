"""Adjacent pixels of one label, merged into segments.

The work is done on runs of equal pixels, so its cost does not grow with the number of classes.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.vision.runs import find_runs


@dataclass(frozen=True, slots=True)
class Segment:
    class_id: int
    class_name: str
    area: int  # pixels
    box: tuple[int, int, int, int]  # left, top, width, height
    confidence: float  # the mean over its pixels


def find_segments(
    labels: np.ndarray, confidence: np.ndarray, classes: Mapping[int, str]
) -> list[Segment]:
    """The largest first. `labels` and `confidence` are (H, W). No-data has no segments."""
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
        if label != UNLABELLED
    ]
