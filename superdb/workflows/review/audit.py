"""Finds stored regions whose label the rest of the collection contradicts.

Stored vectors alone rank every region. The most doubtful ones are then checked, and outlined to the
pixel, by a parse of their image. Nothing of an image's source is evidence about it.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.core.workers import Workers
from superdb.methods.registry import Method, default_builder
from superdb.store import builds, images, masks, sources
from superdb.store.builds import Build
from superdb.store.database import Database
from superdb.store.images import StoredImage
from superdb.vision.evidence import as_evidence
from superdb.vision.regions import connected_regions
from superdb.vision.resizing import resize_labels
from superdb.vision.selections import Selection
from superdb.workflows.parsing import segmenters
from superdb.workflows.review.suspects import Suspect, is_dismissed

_LEAST_PART = 0.25  # of a region that is mostly right
_SLIVER = 0.1  # of a region: less than this is an uncertain border, not a part of its own
_LEAST_BATCH = 4


@dataclass(frozen=True)
class _Doubts:
    """What the stored vectors say against one image's labels."""

    image_id: int
    revision: int
    scores: dict[int, float]  # by region, numbered as in the table `exemplars`

    @property
    def highest(self) -> float:
        return max(self.scores.values())


def audit(database: Database, workers: Workers, limit: int) -> list[Suspect]:
    with builds.reading(database, Method().build_name) as build:
        with database.connection() as connection:
            training = images.labelled(connection, images.TRAIN)
        doubted = workers.map(partial(_doubts, database, build), training, "auditing")
        waiting = sorted(filter(None, doubted), key=lambda doubts: -doubts.highest)
    suspects: list[Suspect] = []
    while waiting:
        settled = sum(suspect.score >= waiting[0].highest for suspect in suspects)
        if settled >= limit:
            break
        size = max((limit - settled) // 2, _LEAST_BATCH)
        batch, waiting = waiting[:size], waiting[size:]
        for found in workers.map(partial(_check, database), batch, "checking"):
            suspects += found
    return sorted(suspects, key=lambda suspect: -suspect.score)[:limit]


def _doubts(database: Database, build: Build, image_id: int) -> _Doubts | None:
    with database.connection() as connection:
        revisions = masks.revisions(connection, image_id)  # first, so that a later change is seen
        excluded = sources.left_out_with(connection, image_id)
    by_region = default_builder().doubts(database, build, image_id, excluded)
    return _Doubts(image_id, revisions[-1][0], by_region) if by_region and revisions else None


def _check(database: Database, doubts: _Doubts) -> list[Suspect]:
    """Patches can't see thin things, so a doubt stands only if a whole parse shares it."""
    with database.connection() as connection:
        if not (name := images.names(connection, [doubts.image_id]).get(doubts.image_id)):
            return []
        stored = images.load(connection, doubts.image_id)
    if stored.revision != doubts.revision:
        return []
    with segmenters.current(database, Method(), stored.id) as segmenter:
        guess = segmenter.label(stored.raster, threads=1)
    suspects = []
    for region, score in zip(_regions(stored, list(doubts.scores)), doubts.scores.values()):
        label = int(stored.mask[region].min(initial=UNLABELLED))
        if label in guess.classes and (mistake := mistaken_pixels(region, label, guess.labels)):
            suggested, pixels = mistake
            selection = Selection.of(pixels)
            identity = f"{stored.id} {label} {selection.box} {selection.packed}"
            suspects.append(
                Suspect(
                    *(name, guess.classes[label], guess.classes[suggested], score),
                    *(float(pixels.mean()), selection.box),
                    id=hashlib.sha256(identity.encode()).hexdigest()[:16],
                    image_id=stored.id,
                    label_id=label,
                    suggested_id=suggested,
                    revision=stored.revision,
                    packed_pixels=selection.packed,
                )
            )
    with database.connection() as connection:
        return [each for each in suspects if not is_dismissed(connection, each, stored.mask.shape)]


def _regions(stored: StoredImage, numbers: list[int]) -> Iterator[np.ndarray]:
    """As (H, W) bool. A build numbers the regions of the mask that it sees by their size."""
    seen = connected_regions(as_evidence(stored.raster, stored.annotation)[1].labels)
    largest_first = np.argsort(-np.bincount(seen.ravel()), kind="stable")
    seen, drawn = resize_labels(seen, stored.mask.shape), connected_regions(stored.mask)
    for number in numbers:
        under = drawn[seen == largest_first[number]]
        yield drawn == (np.bincount(under).argmax() if under.size else 0)


def mistaken_pixels(
    region: np.ndarray, label: int, guess: np.ndarray
) -> tuple[int, np.ndarray] | None:
    """The class that a parse gives to much of a region instead of `label`, and to which pixels.

    A person drew the region's outline, so it is kept wherever the parse finds no true part.
    """
    shares = np.bincount(guess[region], minlength=label + 1)[:UNLABELLED] / region.sum()
    upheld, shares[label] = shares[label], 0
    suggested = int(shares.argmax())
    if shares[suggested] < _LEAST_PART:
        return None
    if upheld < _SLIVER:
        return suggested, region
    wrong = _without_slivers(region & (guess == suggested), _SLIVER * region.sum())
    if not wrong.any():
        return None
    return suggested, region & ~_without_slivers(region & ~wrong, _SLIVER * wrong.sum())


def _without_slivers(chosen: np.ndarray, least: float) -> np.ndarray:
    parts = connected_regions(chosen)
    return chosen & (np.bincount(parts.ravel()) >= least)[parts]
