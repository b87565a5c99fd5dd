"""Writes one image's rows in a build of the thesis's method."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from pgvector import HalfVector, Vector

from superdb.store.builds import Build
from superdb.store.database import Connection
from superdb.store.loading import copy_rows

DESCRIPTORS = ("pyramid", "gist", "colour", "pyramid_sketch", "gist_sketch")


def write_descriptors(
    connection: Connection,
    build: Build,
    image_id: int,
    descriptors: dict[str, np.ndarray],
    is_evidence: bool,
) -> None:
    columns = "is_evidence bool, " + ", ".join(f"{name} halfvec" for name in DESCRIPTORS)
    row = is_evidence, *(HalfVector(descriptors[name]) for name in DESCRIPTORS)
    copy_rows(connection, build, image_id, "global_descriptors", columns, [row])


def write_superpixels(
    connection: Connection,
    build: Build,
    image_id: int,
    classes: np.ndarray,
    areas: np.ndarray,
    boxes: np.ndarray,
    features: Sequence[np.ndarray],
    cells: Sequence[np.ndarray],
) -> None:
    """One row of every array for each superpixel."""
    copy = partial(copy_rows, connection, build, image_id)
    numbers, class_ids = range(len(classes)), classes.tolist()
    copy(
        "superpixels",
        "superpixel int4, class_id int4, area float4, x int4, y int4, width int4, height int4",
        zip(numbers, class_ids, areas.tolist(), *boxes.T.tolist()),
    )
    copy(
        "superpixel_features",
        "feature_id int2, superpixel int2, class_id int4, cell int4, value halfvec",
        (
            (feature, *row)
            for feature, values in enumerate(features)
            for row in zip(
                numbers, class_ids, cells[feature].tolist(), map(HalfVector, values.astype("f2"))
            )
        ),
    )
    values = np.hstack(features)
    squares = np.stack([(feature**2).sum(axis=1) for feature in features], axis=1)
    members = {class_id: classes == class_id for class_id in set(class_ids)}
    copy(
        "class_moments",
        "class_id int4, superpixels int4, squares vector, sums vector",
        (
            (class_id, int(rows.sum()), Vector(squares[rows].sum(0)), Vector(values[rows].sum(0)))
            for class_id, rows in members.items()
        ),
    )


def write_pairs(
    connection: Connection,
    build: Build,
    image_id: int,
    pairs: np.ndarray,
    classes: np.ndarray,
    stacking: np.ndarray,
    distances: np.ndarray,
    windows: np.ndarray,
    window_count: int,
) -> None:
    """`stacking` is 1 where a pair's first superpixel lies above its second, and -1 for below."""
    copy = partial(copy_rows, connection, build, image_id)
    copy(
        "adjacent_pairs",
        "superpixel int4, neighbour int4, distances halfvec",
        zip(*pairs.T.tolist(), map(HalfVector, distances)),
    )
    first, second = classes[pairs].T
    low, high = np.minimum(first, second), np.maximum(first, second)
    stacking = np.where(first <= second, stacking, -stacking)
    rows = []
    for class_pair in set(zip(low.tolist(), high.tolist())):
        members = (low == class_pair[0]) & (high == class_pair[1])
        totals = members.sum(), (stacking[members] > 0).sum(), (stacking[members] < 0).sum()
        counts = np.bincount(windows[members].ravel(), minlength=window_count)
        rows.append((*class_pair, *map(int, totals), Vector(counts.astype(np.float32))))
    columns = "class_id int4, neighbour_id int4, pairs int4, above int4, below int4, counts vector"
    copy("pair_histograms", columns, rows)
