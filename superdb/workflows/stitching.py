"""Labelling an image's windows on all cores, and joining them: in memory, or on disk."""

import logging
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from superdb.core.geometry import Window
from superdb.core.workers import Workers, core_count
from superdb.methods.base import Labelling, Query
from superdb.methods.registry import Method
from superdb.outputs.scratch import PROBABILITY_STEPS, Scratch
from superdb.store.builds import Build
from superdb.store.database import Database
from superdb.workflows.windows import Tiling, label

log = logging.getLogger("superdb")

Place = tuple[int, Window]  # a plane, and a core in it

# Of the windows that this machine labels at once, which bounds the memory on any number of cores.
_PIXELS_AT_ONCE = 6_000_000


def in_memory(
    database: Database, workers: Workers, build: Build, method: Method, query: Query, tiling: Tiling
) -> Labelling:
    shape, places = tiling.shape, [(0, core) for core in tiling.cores]
    labels = np.empty(shape, np.uint16)
    planes: dict[int | str, np.ndarray] = {}
    parts = _label_cores(database, workers, build, method, query, tiling, places)
    for part, (_, core) in zip(parts, places):
        labels[core.slices] = part.labels
        for key, values in _shares(part).items():
            if key not in planes:
                planes[key] = np.zeros(shape, np.float32)
            planes[key][core.slices] = values
    classes = {key: plane for key, plane in planes.items() if isinstance(key, int)}
    probabilities = classes if query.wants_probabilities else None
    return Labelling(labels, planes["confidence"], probabilities, planes.get("rims"))


def on_disk(
    database: Database,
    workers: Workers,
    build: Build,
    method: Method,
    query: Query,
    tiling: Tiling,
    scratch: Scratch,
) -> None:
    """Goes on from the windows that the scratch holds."""
    cores = tiling.cores
    places = [(plane, core) for plane in range(query.raster.planes) for core in cores]
    if scratch.done:
        log.info("Going on from %d of %d windows, parsed earlier.", scratch.done, len(places))
    places = places[scratch.done :]
    parts = _label_cores(database, workers, build, method, query, tiling, places)
    for part, (plane, core) in zip(parts, places):
        scratch.plane("labels", plane)[core.slices] = part.labels
        for key, values in _shares(part).items():
            is_class = isinstance(key, int)
            name, steps = (f"probability-{key}", PROBABILITY_STEPS) if is_class else (str(key), 255)
            scratch.plane(name, plane)[core.slices] = np.rint(np.clip(values, 0, 1) * steps)
        scratch.count_window()


def _label_cores(
    database: Database,
    workers: Workers,
    build: Build,
    method: Method,
    query: Query,
    tiling: Tiling,
    places: Sequence[Place],
) -> Iterator[Labelling]:
    area = math.prod(side + 2 * tiling.margin for side in tiling.core)
    at_once = min(len(places), core_count(), max(1, _PIXELS_AT_ONCE // area))
    query = replace(query, threads=workers.threads_each(at_once))

    def load(place: Place) -> tuple[Query, Window]:
        return tiling.query(query, *place), place[1].inside(tiling.around(place[1]))

    task = partial(_label_core, database, build, method)
    if not workers.scheduler:
        task = partial(_in_turn, threading.Semaphore(at_once), task)
    return workers.map(task, places, "slices" if tiling.is_whole else "windows", load)


def _in_turn(turns: threading.Semaphore, task: Callable[..., Labelling], item: object) -> Labelling:
    with turns:
        return task(item)


def _label_core(
    database: Database, build: Build, method: Method, window: tuple[Query, Window]
) -> Labelling:
    query, core = window
    found = label(database, build, method, query)
    confidence = cv2.resize(found.confidence.astype(np.float32), query.raster.shape[::-1])
    return Labelling(
        found.labels[core.slices],
        confidence[core.slices],
        {class_id: plane[core.slices] for class_id, plane in (found.probabilities or {}).items()},
        None if found.rims is None else found.rims[core.slices],
    )


def _shares(part: Labelling) -> dict[int | str, np.ndarray]:
    """Its planes that run from 0 to 1, by class id or by name."""
    shares: dict[int | str, np.ndarray] = {"confidence": part.confidence}
    if part.rims is not None:
        shares["rims"] = part.rims
    shares.update((part.probabilities or {}).items())
    return shares
