"""Finds crowds of nearly equal unit vectors, in time that grows about as their number does."""

from collections.abc import Iterator

import numpy as np

from superdb.vision.vectors import normalise

NEAR_EQUAL = 0.95  # cosine. Noisy copies of an exemplar are above it, and most like ones below.
LEAST_CROWD = 4
_SKETCH_WIDTH = 64
_BLOCK = 1024
_ROUNDS = 3


def sketch(vectors: np.ndarray) -> np.ndarray:
    """Narrow unit vectors at nearly the same angles to each other."""
    directions = np.random.default_rng(0).normal(size=(vectors.shape[1], _SKETCH_WIDTH))
    return normalise(vectors @ np.linalg.qr(directions)[0].astype(np.float32))


def crowd_leaders(vectors: np.ndarray) -> np.ndarray:
    """For each vector, the index of the one that stands for its crowd, or its own."""
    leaders, random = np.arange(len(vectors)), np.random.default_rng(0)
    remaining = leaders.copy()
    for _ in range(_ROUNDS):  # a cut between blocks may part a crowd, which other cuts rejoin
        sizes = np.bincount(leaders, minlength=len(leaders))
        for block in _blocks(vectors, remaining, random):
            leaders[block] = block[_leaders_in_block(vectors[block], sizes[block])]
        leaders = leaders[leaders]
        before, remaining = len(remaining), np.unique(leaders)
        if before <= _BLOCK or len(remaining) > 0.98 * before:
            break
    return leaders


def _blocks(
    vectors: np.ndarray, members: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Halves the members, each time along the line between two of them."""
    if len(members) <= _BLOCK:
        yield members
        return
    first, second = vectors[random.choice(members, 2, replace=False)]
    order = np.argsort(vectors[members] @ (first - second), kind="stable")
    for half in np.array_split(members[order], 2):
        yield from _blocks(vectors, half, random)


def _leaders_in_block(vectors: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`sizes` says how many each vector stands for already. The most central ones lead."""
    near = vectors @ vectors.T >= NEAR_EQUAL
    leaders, free = np.arange(len(vectors)), np.ones(len(vectors), bool)
    reach = near @ sizes.astype(np.float32)
    for index in np.argsort(-reach, kind="stable")[: np.count_nonzero(reach >= LEAST_CROWD)]:
        if free[index] and sizes[crowd := near[index] & free].sum() >= LEAST_CROWD:
            leaders[crowd], free[crowd] = index, False
    return leaders
