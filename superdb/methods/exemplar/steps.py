"""The default method: kernel ridge, fitted for each photo on its nearest stored exemplars."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from superdb.core.workers import side_by_side
from superdb.encoders.patches import tiles
from superdb.methods.base import Labelling, NoEvidenceError, Query, Reasons, Support
from superdb.methods.exemplar import upsampling
from superdb.methods.exemplar.build import tokens_of
from superdb.methods.exemplar.clustering import query_centres
from superdb.methods.exemplar.ridge import Ridge, kernel, ridges
from superdb.methods.exemplar.settings import ExemplarSettings
from superdb.store.builds import Build
from superdb.store.database import Database
from superdb.store.exemplar import exemplars
from superdb.store.exemplar.exemplars import StoredExemplars
from superdb.vision.resizing import move_point, resize, resize_labels, shape_with_area

QUERIES = 100  # for each tile
NEIGHBOURS = 20  # of each query
_MAX_CONNECTIONS = 4
_LEAST_SCORE = 0.35  # of the highest: a class that stays under it at every patch is absent
_LABEL_PIXELS_A_PATCH = 48**2  # borders are drawn no finer than this, however large the photo
_MAX_LABEL_PIXELS = 6_000_000


@dataclass(frozen=True)
class Neighbours:
    """The exemplars nearest to some tokens, with what the ridge needs to know of their classes."""

    found: StoredExemplars
    priors: np.ndarray  # of each exemplar's class

    def fit(self, settings: ExemplarSettings) -> Ridge:
        looseness = ridges(self.found.areas, self.priors, settings.ridge, settings.alpha)
        return Ridge.fit(self.found.embeddings, looseness)

    def scores(
        self, tokens: np.ndarray, classes: np.ndarray, settings: ExemplarSettings, threads: int = 1
    ) -> np.ndarray:
        """(tokens, classes)."""
        parts = partial(self.fit, settings), partial(kernel, tokens, self.found.embeddings)
        ridge, likeness = side_by_side(parts, threads)
        return likeness @ ridge.solve(self.found.classes[:, None] == classes)


def find_neighbours(
    database: Database,
    build: Build,
    queries: np.ndarray,
    excluded: tuple[int, ...],
    threads: int = 1,
) -> Neighbours:
    shares = np.array_split(queries, min(threads, _MAX_CONNECTIONS, len(queries)))
    searches = [
        partial(exemplars.nearest, database, build, s, NEIGHBOURS, excluded) for s in shares
    ]
    rows = [row for share in side_by_side(searches, threads) for row in share]
    if not rows:
        raise NoEvidenceError(build.name)
    found = StoredExemplars.from_rows(rows)
    areas = exemplars.class_areas(database, build, excluded)
    own = np.array([areas.get(class_id, 0) for class_id in found.classes.tolist()])
    return Neighbours(found, np.maximum(own, 0) / max(sum(areas.values()), 1e-12))


@dataclass(frozen=True)
class Matches:
    shape: tuple[int, int]
    tokens: np.ndarray  # (rows, columns, width)
    neighbours: list[Neighbours]  # for each tile
    weights: np.ndarray = field(repr=False)  # from `bilateral_weights`
    threads: int

    @property
    def classes(self) -> np.ndarray:
        return np.unique(np.concatenate([each.found.classes for each in self.neighbours]))

    def decide(self, settings: ExemplarSettings) -> Labelling:
        rows, columns, width = self.tokens.shape
        classes = self.classes
        scores = np.empty((rows, columns, len(classes)), np.float32)
        for tile, neighbours in zip(tiles(rows, columns), self.neighbours):
            flat = neighbours.scores(
                self.tokens[tile].reshape(-1, width), classes, settings, self.threads
            )
            scores[tile] = flat.reshape(scores[tile].shape)
        present = scores.max(axis=(0, 1)) >= min(_LEAST_SCORE * scores.max(), scores.max())
        planes = upsampling.upsample(scores[..., present], self.weights)
        area = min(rows * columns * _LABEL_PIXELS_A_PATCH, _MAX_LABEL_PIXELS)
        shape = self.shape if np.prod(self.shape) <= area else shape_with_area(self.shape, area)
        labels, lead = upsampling.winners(planes, classes[present], shape)
        return Labelling(resize_labels(labels, self.shape), confidence(lead))

    def explain(self, settings: ExemplarSettings, x: int, y: int) -> Reasons:
        """Each step is linear in the labels, so a class's score sums its regions' weights."""
        rows, columns = self.tokens.shape[:2]
        guide = rows * upsampling.SCALE, columns * upsampling.SCALE
        shares = upsampling.patch_shares(self.weights, *move_point(x, y, self.shape, guide))
        terms: dict[tuple, float] = {}
        for tile, neighbours in zip(tiles(rows, columns), self.neighbours):
            if (near := shares[tile] > 0).any():
                found = neighbours.found
                weights = (
                    neighbours.fit(settings).weights(self.tokens[tile][near]) @ shares[tile][near]
                )
                boxes = map(tuple, found.boxes.tolist())
                for key, weight in zip(
                    zip(found.image_ids.tolist(), found.classes.tolist(), boxes), weights
                ):
                    terms[key] = terms.get(key, 0) + float(weight)
        supports = [
            Support(image, label, weight, box) for (image, label, box), weight in terms.items()
        ]
        scores = dict.fromkeys(self.classes.tolist(), 0.0)
        for support in supports:
            scores[support.class_id] += support.weight
        return Reasons(scores, supports)


def confidence(lead: np.ndarray) -> np.ndarray:
    """How often a label with this lead over the next was right on validation images."""
    return 1 / (1 + np.exp(0.5 - 6 * lead))


def gather(database: Database, build: Build, query: Query, settings: ExemplarSettings) -> Matches:
    tokens = tokens_of(query.raster.rgb, build, query.threads, settings.detail)
    rows, columns, width = tokens.shape

    def search() -> list[Neighbours]:
        centres = (
            query_centres(tokens[tile].reshape(-1, width), QUERIES) for tile in tiles(rows, columns)
        )
        return [
            find_neighbours(database, build, each, query.excluded, query.threads)
            for each in centres
        ]

    def weigh() -> np.ndarray:
        guide = resize(query.raster.rgb, (rows * upsampling.SCALE, columns * upsampling.SCALE))
        return upsampling.bilateral_weights(guide)

    neighbours, weights = side_by_side([search, weigh], query.threads)
    return Matches(query.raster.shape, tokens, neighbours, weights, query.threads)
