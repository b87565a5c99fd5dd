"""The thesis's methods: `local` (chapter 3), `mrf` and `crf` (chapter 4)."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from superdb.core.workers import side_by_side
from superdb.methods.base import Labelling, NoEvidenceError, Query, Reasons, Support
from superdb.methods.stored import Excluded, StoredLabeller
from superdb.methods.superparsing import likelihoods, neighbourhoods, random_fields
from superdb.methods.superparsing.description import Description, describe, with_sketches
from superdb.methods.superparsing.features import FEATURE_SIZES, pair_distances
from superdb.methods.superparsing.settings import LocalSettings, MrfSettings
from superdb.methods.superparsing.swap import alpha_beta_swap
from superdb.store import builds
from superdb.store.builds import Build
from superdb.store.database import Database
from superdb.store.superparsing import superpixel_search
from superdb.vision.resizing import move_point, resize_labels

RETRIEVAL_SET_SIZE = 200
_MAX_CONNECTIONS = 4
_SUPPORTS = 100


@dataclass(frozen=True)
class Votes:
    database: Database
    build: Build
    shape: tuple[int, ...]
    described: Description
    retrieved: list[int]
    classes: np.ndarray  # ids of those in the retrieval set
    votes: np.ndarray  # (superpixels, features, classes)
    class_totals: np.ndarray  # these two end with a place for all other classes
    pair_totals: np.ndarray

    @cached_property
    def feature_ratios(self) -> np.ndarray:
        totals = self.class_totals
        return likelihoods.feature_log_ratios(self.votes, totals[:-1], totals.sum())

    @cached_property
    def rarity(self) -> np.ndarray:
        """−log of each class's prior, less that of the commonest."""
        totals = np.maximum(self.class_totals[:-1], 1)
        return np.log(totals.max() / totals)

    def log_ratios(self, settings: LocalSettings) -> np.ndarray:
        """Equation 3.15. Its weights are 1 unless tuned, and α leans it towards rare classes."""
        weighted = np.einsum("sfc,f->sc", self.feature_ratios, np.array(settings.weights, float))
        # The last term only breaks ties, which go to the commoner class.
        return weighted + (settings.alpha - 1e-6) * self.rarity

    @cached_property
    def cooccurrence_cost(self) -> np.ndarray:
        """The MRF's (edges, classes, classes), before λ."""
        probabilities = random_fields.neighbour_probabilities(self.pair_totals)[:-1, :-1]
        cost = random_fields.cooccurrence_cost(probabilities)
        return np.broadcast_to(cost, (len(self.described.edges), *cost.shape))

    @cached_property
    def contrast_cost(self) -> np.ndarray:
        """The CRF's (edges, classes, classes), before λ."""
        edges, count = self.described.edges, len(self.classes)
        window_edges = builds.arrays(self.database, self.build)["window_edges"]
        votes = np.zeros((count, count, neighbourhoods.window_count(window_edges)), np.float32)
        with self.database.connection() as connection:
            rows = superpixel_search.pair_votes(connection, self.build, self.retrieved)
        place = {class_id: index for index, class_id in enumerate(self.classes.tolist())}
        for first, second, counts in rows:
            if first in place and second in place:  # a mask may have changed since the retrieval
                votes[place[first], place[second]] = counts
        distances = pair_distances(self.described.features, edges)
        windows = neighbourhoods.windows_of(distances, window_edges)
        ratios = likelihoods.pair_log_ratios(votes, self.pair_totals[:-1, :-1], windows)
        return random_fields.contrast_cost(ratios)

    def random_field(self, settings: LocalSettings) -> tuple[np.ndarray, ...] | None:
        """The data costs, edges and edges' costs of `energy`, unless nothing is smoothed."""
        if not (isinstance(settings, MrfSettings) and settings.smoothing):
            return None
        sizes = np.bincount(self.described.segments.ravel())
        data = random_fields.data_cost(self.log_ratios(settings), sizes)
        cost = self.contrast_cost if settings.pairwise == "contrast" else self.cooccurrence_cost
        return data, self.described.edges, np.float32(settings.smoothing) * cost

    def decide(self, settings: LocalSettings) -> Labelling:
        segments, ratios = self.described.segments, self.log_ratios(settings)
        field = self.random_field(settings)
        chosen = _solve(field) if field else ratios.argmax(axis=1)
        odds = np.exp(2 * likelihoods.GAMMA * (ratios - ratios.max(axis=1, keepdims=True)))
        confidence = odds[np.arange(len(chosen)), chosen] / odds.sum(axis=1)
        labels = self.classes[chosen].astype(np.uint16)[segments]
        return Labelling(resize_labels(labels, self.shape), confidence.astype(np.float32)[segments])

    def explain(self, settings: LocalSettings, x: int, y: int) -> Reasons:
        """With a random field, a score is minus the energy, given the neighbours' labels."""
        segments, ids = self.described.segments, self.classes.tolist()
        superpixel = segments[move_point(x, y, self.shape, segments.shape)]
        features = [values[superpixel] for values in self.described.features]
        radii = builds.arrays(self.database, self.build)["radii"]
        with self.database.connection() as connection:
            voters = superpixel_search.voters(
                connection, self.build, self.retrieved, features, radii, _SUPPORTS
            )
        scores, retrieved_scores = self.log_ratios(settings)[superpixel], {}
        if field := self.random_field(settings):
            retrieved_scores = dict(zip(ids, scores.tolist()))
            scores = -random_fields.local_energies(superpixel, _solve(field), *field)
        return Reasons(
            dict(zip(ids, scores.tolist())),
            [Support(voter[0], voter[1], voter[2], voter[3:]) for voter in voters],
            self.retrieved,
            {
                name: {class_id: int(count) for class_id, count in zip(ids, counts) if count}
                for name, counts in zip(FEATURE_SIZES, self.votes[superpixel])
            },
            retrieved_scores,
        )


def _solve(field: tuple[np.ndarray, ...]) -> np.ndarray:
    return alpha_beta_swap(*field)


def gather(
    database: Database, build: Build, excluded: Excluded, query: Query, settings: LocalSettings
) -> Votes:
    fitted = builds.arrays(database, build)
    described = describe(query.raster.rgb, build.name, fitted, query.threads)
    descriptors = with_sketches(described.descriptors, fitted)
    with database.connection() as connection:
        retrieved = superpixel_search.retrieval_set(
            connection, build, descriptors, excluded, RETRIEVAL_SET_SIZE
        )
        class_ids = superpixel_search.classes_in(connection, build, retrieved)
    if not class_ids:
        raise NoEvidenceError(build.name)
    classes = np.array(class_ids)
    rows = count_neighbours(database, build, retrieved, described.features, query.threads)
    superpixel, feature, class_id, count = rows[np.isin(rows[:, 2], classes)].T
    votes = np.zeros((len(described.features[0]), len(FEATURE_SIZES), len(classes)), np.float32)
    votes[superpixel, feature, np.searchsorted(classes, class_id)] = count
    totals = superpixel_search.training_totals(database, build, class_ids, excluded)
    shape = query.raster.shape
    return Votes(database, build, shape, described, retrieved, classes, votes, *totals)


labeller = partial(StoredLabeller, gather)


def count_neighbours(
    database: Database, build: Build, retrieved: list[int], features: list[np.ndarray], threads: int
) -> np.ndarray:
    """The 20 radius searches, shared among connections. Rows: superpixel, feature, class, votes."""
    fitted = builds.arrays(database, build)

    def search(id: int) -> np.ndarray:
        values, radius = features[id], float(fitted["radii"][id])
        searched = neighbourhoods.cells_to_search(values, fitted[f"cells_{id}"], radius)
        # In the order of the cells, so that each one's rows stay in the processor's cache.
        cells, superpixels = np.nonzero(searched.T)
        probes = cells + id * neighbourhoods.MAX_CELLS, superpixels
        with database.connection() as connection:
            rows = superpixel_search.radius_votes(
                connection, build, retrieved, id, values, radius, probes
            )
        return np.insert(rows, 1, id, axis=1)

    widest_first = sorted(range(len(features)), key=lambda id: -features[id].shape[1])
    searches = [partial(search, id) for id in widest_first]
    return np.vstack(side_by_side(searches, min(threads, _MAX_CONNECTIONS)))
