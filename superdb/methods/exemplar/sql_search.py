"""The default method's searches, in the database."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from superdb.core.workers import side_by_side
from superdb.methods.base import NoEvidenceError, Support
from superdb.methods.exemplar.patches.clustering import Exemplars
from superdb.methods.exemplar.patches.retrieval import Neighbours
from superdb.store.builds import Build
from superdb.store.database import Database
from superdb.store.exemplar import exemplars, pixels

_MAX_CONNECTIONS = 4
_SHOWN_PIXELS = 8


@dataclass(frozen=True)
class SqlSearch:
    database: Database
    build: Build
    excluded: tuple[int, ...]

    def nearest(self, queries: np.ndarray, count: int, threads: int = 1) -> Neighbours:
        search = partial(exemplars.nearest, self.database, self.build)
        shares = np.array_split(queries, min(threads, _MAX_CONNECTIONS, len(queries)))
        found = side_by_side(
            [partial(search, each, count, self.excluded) for each in shares], threads
        )
        return self._neighbours([row for share in found for row in share])

    def pixels_like(self, responses: np.ndarray, gains: np.ndarray) -> list[Support]:
        with self.database.connection() as connection:
            found = pixels.most_alike(
                connection, self.build, responses, gains, self.excluded, _SHOWN_PIXELS
            )
        return [
            Support(image, label, float(np.exp(-(distance**2) / len(gains))), (x, y, 1, 1))
            for image, label, x, y, distance in found
        ]

    def _neighbours(self, rows: list[tuple]) -> Neighbours:
        if not rows:
            raise NoEvidenceError(self.build.name)
        found = Exemplars(**exemplars.as_arrays(rows))
        areas = exemplars.class_areas(self.database, self.build, self.excluded)
        own = np.array([areas.get(class_id, 0) for class_id in found.classes.tolist()])
        return Neighbours(found, own / max(math.fsum(areas.values()), 1e-12))
