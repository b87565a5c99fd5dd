"""Chooses which unlabelled photos to label next."""

import heapq
import logging
from collections.abc import MutableMapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.core.raster import Raster
from superdb.core.workers import Workers
from superdb.encoders import patches, weights
from superdb.methods.base import Query
from superdb.methods.exemplar.clustering import query_centres
from superdb.methods.exemplar.renewal import model_without
from superdb.methods.exemplar.steps import encode
from superdb.store import builds, images
from superdb.store.builds import Build
from superdb.store.database import Database
from superdb.store.exemplar import exemplars
from superdb.store.exemplar.exemplars import StoredExemplars
from superdb.workflows import windows
from superdb.workflows.parse import prepare

log = logging.getLogger("superdb")

_PARTS = 24  # of each image
_WINDOWS = 4  # that are looked at, of a stack or a large scene
_PREVIEW_SIDE = 1024
_MAX_TARGETS = 12_000  # parts whose coverage is tracked, so that cost is linear in the photos
# Mean likeness of an image's parts to those already known or chosen. Different retinas reach 0.92.
_REPEAT = 0.95


@dataclass(frozen=True)
class Suggestion:
    path: Path
    novelty: float  # mean cosine distance from its parts to their nearest stored exemplars


def suggest(
    database: Database,
    workers: Workers,
    files: Sequence[Path],
    count: int,
    cache: MutableMapping[Any, np.ndarray] | None = None,
) -> list[Suggestion]:
    """With nothing labelled yet, the most typical files come first. `cache` spares encoding."""
    with database.connection() as connection:
        is_empty = not images.count_labelled(connection, images.TRAIN)
    with nullcontext() if is_empty else builds.reading(database, "exemplars") as build:
        look = partial(_look_at, database, build, {} if cache is None else cache)
        usable = [
            (file, *each) for file, each in zip(files, workers.map(look, files, "looking")) if each
        ]
    if not usable:
        raise SuperdbError("None of those files is a readable image.")
    paths, parts, known = zip(*usable)
    chosen = choose(parts, known, count)
    return [Suggestion(paths[index], float(1 - known[index].mean())) for index in chosen]


def _look_at(
    database: Database, build: Build | None, cache: MutableMapping[Any, np.ndarray], file: Path
) -> tuple[np.ndarray, np.ndarray] | None:
    """An image's parts, and each one's likeness to the nearest stored exemplar."""
    key = file, build and build.stamp
    if (parts := cache.get(key)) is None:
        try:
            tokens = _tokens(database, build, prepare(database, file))
        except SuperdbError as error:
            log.warning("Skipped: %s", error)
            return None
        parts = cache[key] = query_centres(tokens, _PARTS)
    if build is None:
        return parts, np.zeros(len(parts), np.float32)
    rows = exemplars.nearest(database, build, parts, 10, ())
    stored = StoredExemplars.from_rows(rows).embeddings.reshape(-1, parts.shape[1])
    return parts, (parts @ stored.T).max(axis=1, initial=0)


def _tokens(database: Database, build: Build | None, raster: Raster) -> np.ndarray:
    """(n, width), as a parse would see them. With no build to say how, of a preview."""
    if build:
        model = model_without(database, build, ())
        queries = windows.spread_queries(database, build, Query(raster), _WINDOWS)
        grids = [encode(build, model, query) for query in queries]
    else:
        image = raster.preview(_PREVIEW_SIDE).rgb
        encoder = weights.load_encoder(weights.PINNED[weights.DEFAULT_ENCODER], threads=1)
        grids = [encoder.tokens(image, *patches.patch_grid(image.shape, 1))]
    return np.vstack([grid.reshape(-1, grid.shape[2]) for grid in grids])


def choose(parts: Sequence[np.ndarray], known: Sequence[np.ndarray], count: int) -> list[int]:
    """Greedy facility location: each pick is the photo that brings all photos' parts nearest.

    It prefers what is unknown and common to a lone oddity, and a repeat of a pick gains nothing.
    """
    targets, covered = np.vstack(parts), np.concatenate(known)
    sample = np.random.default_rng(0).permutation(len(targets))[:_MAX_TARGETS]
    targets, covered = targets[sample], covered[sample]

    def covered_with(index: int) -> np.ndarray:
        return np.maximum(covered, (parts[index] @ targets.T).max(axis=0))

    # A gain can only shrink, so one that still leads when measured again is the greatest.
    queue = [(-np.inf, index) for index, each in enumerate(known) if each.mean() < _REPEAT]
    chosen: list[int] = []
    while queue and len(chosen) < count:
        _, index = heapq.heappop(queue)
        improved = covered_with(index)
        gain = float((improved - covered).sum())
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, index))
        elif all((parts[index] @ parts[pick].T).max(axis=1).mean() < _REPEAT for pick in chosen):
            chosen.append(index)
            covered = improved
    return chosen
