"""Finds stored regions whose label the rest of the collection contradicts."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from superdb.core.workers import Workers
from superdb.methods.base import NoEvidenceError
from superdb.methods.exemplar.clustering import query_centres
from superdb.methods.exemplar.settings import ExemplarSettings
from superdb.methods.exemplar.steps import find_neighbours
from superdb.store import builds, classes, images
from superdb.store.builds import Build
from superdb.store.database import Database
from superdb.store.exemplar import exemplars
from superdb.vision.vectors import normalise

_HALF_TRUST_AREA = 0.004  # about three patches: smaller regions mostly show their surroundings
_LEAST_PART = 0.25  # of a region that is mostly right
_LOOKS = 6  # queries that cover an image, besides one for each region
_MAX_REGIONS = 60  # of an image, largest first


@dataclass(frozen=True)
class Suspect:
    """A stored region whose label the rest of the collection contradicts."""

    image: str
    label: str
    suggested: str
    score: float  # from 0 to 1
    area: float  # share of the image
    box: tuple[int, ...]


def audit(database: Database, workers: Workers, limit: int) -> list[Suspect]:
    """Works from stored vectors alone. No image, or twin of it, is evidence about itself."""
    with builds.reading(database, "exemplars") as build:
        with database.connection() as connection:
            training = images.labelled(connection, images.TRAIN)
        by_image = workers.map(partial(_audit_image, database, build), training, "auditing")
        suspects = [suspect for each in by_image for suspect in each]
    return sorted(suspects, key=lambda suspect: -suspect.score)[:limit]


def _audit_image(database: Database, build: Build, image_id: int) -> list[Suspect]:
    with database.connection() as connection:
        own, twins = (
            exemplars.of_image(connection, build, image_id),
            images.twins(connection, image_id),
        )
        name, labels = images.names(connection, [image_id]).get(image_id), classes.names(connection)
    if name is None or len(own.areas) == 0:
        return []
    members = own.regions == np.unique(own.regions)[:, None]
    members = members[np.argsort(-(members @ own.areas))[:_MAX_REGIONS]]
    areas = members @ own.areas
    shares = members * own.areas / areas[:, None]
    # A wrong region merges with true ones that it touches, and their mean resembles neither.
    queries = np.vstack([normalise(shares @ own.embeddings), query_centres(own.embeddings, _LOOKS)])
    try:
        neighbours = find_neighbours(database, build, queries, twins)
    except NoEvidenceError:
        return []
    candidates = np.union1d(neighbours.found.classes, own.classes)
    scores = neighbours.scores(own.embeddings, candidates, ExemplarSettings()).clip(0, 1)
    suspects = []
    for rows, area in zip(members, areas.tolist()):
        label = np.searchsorted(candidates, own.classes[rows][0])
        mean = np.average(scores[rows], axis=0, weights=own.areas[rows])
        if mean.argmax() == label:
            # A mistake that touches a true region of its class is only a part of that region.
            rows = rows & (scores.argmax(axis=1) != label)
            if own.areas[rows].sum() < _LEAST_PART * area:
                continue
            mean = np.average(scores[rows], axis=0, weights=own.areas[rows])
        # Even slight support for its own label speaks for a region, hence the square root.
        support, part = np.sqrt(mean), float(own.areas[rows].sum())
        score = float(support.max() - support[label]) * part / (area + _HALF_TRUST_AREA)
        boxes = own.boxes[rows]
        start, end = boxes[:, :2].min(axis=0), (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
        named = labels[candidates[label]], labels[candidates[mean.argmax()]]
        if score > 0:
            suspects.append(
                Suspect(name, *named, score, part, tuple(np.r_[start, end - start].tolist()))
            )
    return suspects
