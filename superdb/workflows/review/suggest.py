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
from superdb.core.workers import Workers
from superdb.formats.images.opening import open_raster
from superdb.methods.registry import Method
from superdb.segmenter.segmenter import Segmenter
from superdb.store import builds
from superdb.store.database import Database
from superdb.workflows.parsing import segmenters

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
    unfamiliar: bool = False  # as a parse would flag it


def suggest(
    database: Database,
    workers: Workers,
    files: Sequence[Path],
    count: int,
    cache: MutableMapping[Any, Any] | None = None,
) -> list[Suggestion]:
    """With nothing labelled yet, the most typical files come first. `cache` spares encoding."""
    method, cache = Method(), {} if cache is None else cache
    with (
        nullcontext()
        if segmenters.is_blank(database)
        else builds.reading(database, method.build_name) as build
    ):
        segmenter = segmenters.of_build(database, build, method) if build else None
        look = partial(_look_at, database, segmenter, build and build.stamp, cache)
        usable = [
            (file, *each) for file, each in zip(files, workers.map(look, files, "looking")) if each
        ]
    if not usable:
        raise SuperdbError("None of those files is a readable image.")
    paths, parts, known, flags = zip(*usable)
    chosen = choose(parts, known, count, flags)
    return [Suggestion(paths[n], float(1 - known[n].mean()), flags[n]) for n in chosen]


def _look_at(
    database: Database,
    segmenter: Segmenter | None,
    stamp: object,
    cache: MutableMapping[Any, Any],
    file: Path,
) -> tuple[np.ndarray, np.ndarray, bool] | None:
    """An image's parts, their likeness to the nearest stored exemplars, and its flag."""

    def likeness(parts: np.ndarray) -> np.ndarray:
        return segmenter.learner.likeness(parts) if segmenter else np.zeros(len(parts))

    if (file, stamp) in cache:
        parts, strangeness_a_novelty = cache[file, stamp]
        known = likeness(parts)  # which rises as others like it are labelled
        return parts, known, bool(strangeness_a_novelty * (1 - known.mean()) > 1)
    try:
        raster = open_raster(file) if segmenter else open_raster(file).preview(_PREVIEW_SIDE)
        seeing = segmenter or segmenters.blank(database, raster, can_learn=False)
        parts, strangeness = seeing.parts(seeing.prepare(raster, str(file), 1), _WINDOWS, _PARTS)
    except SuperdbError as error:
        log.warning("Skipped: %s", error)
        return None
    known = likeness(parts)
    cache[file, stamp] = parts, strangeness / max(1 - known.mean(), 1e-6)
    return parts, known, strangeness > 1


def choose(
    parts: Sequence[np.ndarray], known: Sequence[np.ndarray], count: int, unfamiliar: Sequence[bool]
) -> list[int]:
    """Greedy facility location: each pick is the photo that brings all photos' parts nearest.

    It prefers what is unknown and common to a lone oddity, and a repeat of a pick gains nothing.
    Unfamiliar photos go before all others.
    """
    targets, covered = np.vstack(parts), np.concatenate(known)
    sample = np.random.default_rng(0).permutation(len(targets))[:_MAX_TARGETS]
    targets, covered = targets[sample], covered[sample]

    def covered_with(index: int) -> np.ndarray:
        return np.maximum(covered, (parts[index] @ targets.T).max(axis=0))

    # A gain can only shrink, so one that still leads when measured again is the greatest.
    queue = sorted(
        (not is_first, -np.inf, index)
        for index, (each, is_first) in enumerate(zip(known, unfamiliar))
        if is_first or each.mean() < _REPEAT
    )
    chosen: list[int] = []
    while queue and len(chosen) < count:
        group, _, index = heapq.heappop(queue)
        improved = covered_with(index)
        gain = float((improved - covered).sum())
        if queue and (group, -gain) > queue[0][:2]:
            heapq.heappush(queue, (group, -gain, index))
        elif all((parts[index] @ parts[pick].T).max(axis=1).mean() < _REPEAT for pick in chosen):
            chosen.append(index)
            covered = improved
    return chosen
