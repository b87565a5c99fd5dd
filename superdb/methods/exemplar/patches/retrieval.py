"""The second and third steps: finds the exemplars nearest to the tokens, and scores the patches."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from superdb.core.workers import side_by_side
from superdb.encoders.patches import token_tiles
from superdb.methods.base import Support
from superdb.methods.exemplar.patches import upsampling
from superdb.methods.exemplar.patches.clustering import Exemplars, query_centres
from superdb.methods.exemplar.patches.ridge import Ridge, kernel, pooling, ridges
from superdb.methods.exemplar.settings import ExemplarSettings

QUERIES = 100
_QUERIES_A_TILE = 40  # where an image has several, each shows less of it
NEIGHBOURS = 20  # of each query
_LEAST_SCORE = 0.35  # of the highest: a class that stays under it at every patch is absent


@dataclass(frozen=True)
class Neighbours:
    """The exemplars nearest to some tokens, with what the ridge needs to know of their classes."""

    found: Exemplars
    priors: np.ndarray  # of each exemplar's class

    @classmethod
    def unstored(cls, cuts: Sequence[Exemplars]) -> Neighbours:
        """All of some exemplars that aren't in the database."""
        found = Exemplars.joined(cuts)
        shares = np.bincount(found.classes, found.areas) / found.areas.sum()
        return cls(found, shares[found.classes])

    def joined(
        self, cuts: Sequence[Exemplars], replaced: Sequence[int], are_many: bool
    ) -> Neighbours:
        """With unstored exemplars, in place of those of some images.

        Unless the stored ones `are_many`, the new ones change how common each class is.
        """
        kept = ~np.isin(self.found.image_ids, replaced)
        own = Exemplars(*(each[kept] for each in vars(self.found).values()))
        both = Neighbours.unstored([own, *cuts])
        priors = np.append(self.priors[kept], Neighbours.unstored(cuts).priors)
        return replace(both, priors=priors) if are_many else both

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


class Search(Protocol):
    """Where exemplars are kept: in the database, or in memory."""

    def nearest(self, queries: np.ndarray, count: int, threads: int = 1) -> Neighbours:
        """Each query's `count` nearest, each once, in an order that follows from their values."""

    def pixels_like(self, responses: np.ndarray, gains: np.ndarray) -> list[Support]:
        """The labelled pixels with the nearest responses of the filters."""

    def in_memory(self) -> Any:
        """The same exemplars as a `MemorySearch`."""


@dataclass(frozen=True)
class Matches:
    """An image's tokens, and the exemplars that score them."""

    tokens: np.ndarray  # (rows, columns, width)
    neighbours: list[Neighbours]  # for each tile
    weights: np.ndarray = field(repr=False)  # from `bilateral_weights`

    @classmethod
    def search(
        cls, kept: Search, tokens: np.ndarray, image: np.ndarray, threads: int = 1
    ) -> Matches:
        def search() -> list[Neighbours]:
            tiles = token_tiles(tokens.shape)
            count = max(QUERIES // len(tiles), _QUERIES_A_TILE)
            flat = (tokens[tile.core].reshape(-1, tokens.shape[2]) for tile in tiles)
            return [kept.nearest(query_centres(each, count), NEIGHBOURS, threads) for each in flat]

        return cls(tokens, *side_by_side([search, partial(_weigh, image, tokens)], threads))

    @classmethod
    def among(cls, cuts: Sequence[Exemplars], tokens: np.ndarray, image: np.ndarray) -> Matches:
        """With no search: every tile is scored by all of the given exemplars."""
        everywhere = [Neighbours.unstored(cuts)] * len(token_tiles(tokens.shape))
        return cls(tokens, everywhere, _weigh(image, tokens))

    @property
    def classes(self) -> np.ndarray:
        return np.unique(np.concatenate([each.found.classes for each in self.neighbours]))

    @cached_property
    def distance(self) -> float:
        """The mean cosine distance from a patch to its nearest exemplar."""
        nearest = [
            (self.tokens[tile][::2, ::2] @ each.found.embeddings.T).max(axis=2).ravel()
            for (tile, _), each in zip(token_tiles(self.tokens.shape), self.neighbours)
        ]
        return float(1 - np.concatenate(nearest).mean())

    def planes(self, settings: ExemplarSettings, threads: int = 1) -> dict[int, np.ndarray]:
        """By class id: its scores at the guide's size. Classes that are absent are left out."""
        rows, columns, width = self.tokens.shape
        classes = self.classes
        scores = np.empty((rows, columns, len(classes)), np.float32)
        for (tile, _), neighbours in zip(token_tiles(scores.shape), self.neighbours):
            flat = self.tokens[tile].reshape(-1, width)
            flat = pooling(flat) @ neighbours.scores(flat, classes, settings, threads)
            scores[tile] = flat.reshape(scores[tile].shape)
        present = scores.max(axis=(0, 1)) >= min(_LEAST_SCORE * scores.max(), scores.max())
        planes = upsampling.upsample(scores[..., present], self.weights)
        return dict(zip(classes[present].tolist(), planes))

    def supports(self, settings: ExemplarSettings, y: int, x: int) -> list[Support]:
        """At a pixel of the guide. Each step is linear in the labels, so a class's score is the
        sum of its regions' weights."""
        shares = upsampling.patch_shares(self.weights, y, x)
        terms: dict[tuple, float] = {}
        for (tile, _), neighbours in zip(token_tiles(shares.shape), self.neighbours):
            if shares[tile].any():
                found, flat = neighbours.found, self.tokens[tile].reshape(shares[tile].size, -1)
                pooled = shares[tile].ravel() @ pooling(flat)
                weights = neighbours.fit(settings).weights(flat) @ pooled
                boxes = map(tuple, found.boxes.tolist())
                for key, weight in zip(
                    zip(found.image_ids.tolist(), found.classes.tolist(), boxes), weights
                ):
                    terms[key] = terms.get(key, 0) + float(weight)
        return [Support(image, label, weight, box) for (image, label, box), weight in terms.items()]


def _weigh(image: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    return upsampling.bilateral_weights(upsampling.guide_of(image, tokens.shape))
