"""Scores a stored image's regions by the exemplars of other images, with no encoding."""

import numpy as np

from superdb.methods.base import NoEvidenceError
from superdb.methods.exemplar.patches.clustering import Exemplars, query_centres
from superdb.methods.exemplar.patches.retrieval import NEIGHBOURS
from superdb.methods.exemplar.settings import ExemplarSettings
from superdb.methods.exemplar.sql_search import SqlSearch
from superdb.store.builds import Build
from superdb.store.database import Database
from superdb.store.exemplar import exemplars
from superdb.vision.vectors import normalise

_HALF_TRUST_AREA = 0.004  # about three patches: smaller regions mostly show their surroundings
_LEAST_PART = 0.25  # of a region that is mostly right
_LOOKS = 6  # queries that cover an image, besides one for each region
_MAX_REGIONS = 60  # of an image, largest first
_LEAST_SCORE = 0.1


def doubts(
    database: Database, build: Build, image_id: int, excluded: tuple[int, ...]
) -> dict[int, float]:
    with database.connection() as connection:
        own = Exemplars(**exemplars.as_arrays(exemplars.of_images(connection, build, [image_id])))
    if len(own.areas) == 0:
        return {}
    members = own.regions == np.unique(own.regions)[:, None]
    members = members[np.argsort(-(members @ own.areas))[:_MAX_REGIONS]]
    areas = members @ own.areas
    shares = members * own.areas / areas[:, None]
    # A wrong region merges with true ones that it touches, and their mean resembles neither.
    queries = np.vstack([normalise(shares @ own.embeddings), query_centres(own.embeddings, _LOOKS)])
    try:
        neighbours = SqlSearch(database, build, excluded).nearest(queries, NEIGHBOURS)
    except NoEvidenceError:
        return {}
    candidates = np.union1d(neighbours.found.classes, own.classes)
    scores = neighbours.scores(own.embeddings, candidates, ExemplarSettings()).clip(0, 1)
    by_region = {}
    for rows, area in zip(members, areas.tolist()):
        label = np.searchsorted(candidates, own.classes[rows][0])
        # A mistake that touches a true region of its class is only a part of that region.
        wrong = rows & (scores.argmax(axis=1) != label)
        if (part := float(own.areas[wrong].sum())) < _LEAST_PART * area:
            continue
        # Even slight support for its own label speaks for a region, hence the square root.
        support = np.sqrt(np.average(scores[wrong], axis=0, weights=own.areas[wrong]))
        score = float(support.max() - support[label]) * part / (area + _HALF_TRUST_AREA)
        if score >= _LEAST_SCORE:
            by_region[int(own.regions[rows][0])] = score
    return by_region
