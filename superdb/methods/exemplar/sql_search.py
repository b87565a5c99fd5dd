"""The default method's searches, in the database."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.core.workers import side_by_side
from superdb.methods.base import NoEvidenceError, Support
from superdb.methods.exemplar.memory_search import MemorySearch
from superdb.methods.exemplar.patches.clustering import Exemplars
from superdb.methods.exemplar.patches.retrieval import Neighbours
from superdb.store import images
from superdb.store.builds import Build
from superdb.store.database import Database
from superdb.store.exemplar import exemplars, pixels

_MAX_CONNECTIONS = 4
_SHOWN_PIXELS = 8
_EXPORTED_EXACTLY = 5000  # exemplars, which take 4 MB


@dataclass(frozen=True)
class SqlSearch:
    database: Database
    build: Build
    excluded: tuple[int, ...]
    strokes: tuple[int, ...] = ()  # images that count by their pixels, and not by their regions

    @property
    def _left_out(self) -> tuple[int, ...]:
        return self.excluded + self.strokes

    def nearest(self, queries: np.ndarray, count: int, threads: int = 1) -> Neighbours:
        search = partial(exemplars.nearest, self.database, self.build)
        shares = np.array_split(queries, min(threads, _MAX_CONNECTIONS, len(queries)))
        found = side_by_side(
            [partial(search, each, count, self._left_out) for each in shares], threads
        )
        if not (rows := [row for share in found for row in share]):
            raise NoEvidenceError(self.build.name)
        nearest = Exemplars(**exemplars.as_arrays(rows))
        return Neighbours(nearest, self._priors()[nearest.classes])

    def pixels_like(self, responses: np.ndarray, gains: np.ndarray) -> list[Support]:
        with self.database.connection() as connection:
            found = pixels.most_alike(
                connection, self.build, responses, gains, self.excluded, _SHOWN_PIXELS
            )
        return [
            Support(image, label, float(np.exp(-(distance**2) / len(gains))), (x, y, 1, 1))
            for image, label, x, y, distance in found
        ]

    def in_memory(self) -> MemorySearch:
        with self.database.connection() as connection:
            ids = [n for n in images.labelled(connection, images.TRAIN) if n not in self._left_out]
            is_exact = exemplars.count(connection, self.build) <= _EXPORTED_EXACTLY
            batches = [ids] if is_exact else [ids[n : n + 50] for n in range(0, len(ids), 50)]
            rows = (exemplars.of_images(connection, self.build, each) for each in batches)
            parts = (Exemplars(**exemplars.as_arrays(each)) for each in rows if each)
            return MemorySearch.of(parts, np.trim_zeros(self._priors(), "b"), is_exact)

    def _priors(self) -> np.ndarray:
        """By class id: its share of the labelled area."""
        areas = exemplars.class_areas(self.database, self.build, self._left_out)
        shares = np.bincount([*areas], [*areas.values()], UNLABELLED)
        return shares / max(math.fsum(areas.values()), 1e-12)
