"""Sums up an image's tokens: as exemplars where it is labelled, and as queries where it is not."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.encoders.patches import BUDGET, token_tiles
from superdb.vision.regions import connected_regions, region_labels, scale_boxes
from superdb.vision.runs import run_lengths
from superdb.vision.vectors import nearest, normalise

_EXEMPLARS = 120  # for each BUDGET of patches, and more where there are very many regions
_MAX_REGIONS = 500  # smaller ones past these are pooled by class, which bounds a speckled mask
_LEAST_COVER = 0.3  # of the best that the region covers any patch


@dataclass(frozen=True)
class Exemplars:
    """One row of each array for each exemplar."""

    embeddings: np.ndarray
    classes: np.ndarray
    regions: np.ndarray
    areas: np.ndarray  # shares of the image
    boxes: np.ndarray  # x, y, width, height in pixels
    image_ids: np.ndarray  # 0 unless they are stored

    @classmethod
    def joined(cls, parts: Sequence[Exemplars]) -> Exemplars:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts))))


@dataclass(frozen=True)
class _Fragments:
    """The parts that the patch grid cuts labelled regions into."""

    patches: np.ndarray
    regions: np.ndarray
    pixels: np.ndarray
    region_classes: np.ndarray  # by region


def _cut_regions(mask: np.ndarray, rows: int, columns: int) -> _Fragments:
    """At the mask's own resolution, so that even an object of one pixel has its fragment."""
    numbers = connected_regions(mask)
    sizes, classes = np.bincount(numbers.ravel())[1:], region_labels(numbers, mask)[1:]
    rank = np.argsort(np.argsort(-sizes, kind="stable"))
    keys, kept = np.unique(np.minimum(rank, _MAX_REGIONS) << 16 | classes, return_inverse=True)
    y, x = (np.arange(side) * count // side for side, count in zip(mask.shape, (rows, columns)))
    lengths, codes = run_lengths(
        np.r_[0, kept * rows * columns][numbers] + y[:, None] * columns + x
    )
    codes, fragments = np.unique(codes, return_inverse=True)
    regions, patches = np.divmod(codes, rows * columns)
    wanted = keys[regions] & 0xFFFF != UNLABELLED
    pixels = np.bincount(fragments, lengths)
    return _Fragments(patches[wanted], regions[wanted], pixels[wanted], keys & 0xFFFF)


def cut_exemplars(tokens: np.ndarray, mask: np.ndarray) -> Exemplars:
    """Clusters of like patches within each connected region of a mask that has labelled pixels."""
    rows, columns, width = tokens.shape
    cut = _cut_regions(mask, rows, columns)
    best = np.zeros(len(cut.region_classes))
    np.maximum.at(best, cut.regions, cut.pixels)
    tile_of = np.empty((rows, columns), int)
    for number, tile in enumerate(token_tiles(tokens.shape)):
        tile_of[tile.core] = number
    groups = cut.regions * tile_of.size + tile_of.ravel()[cut.patches]
    kept = np.flatnonzero(cut.pixels >= _LEAST_COVER * best[cut.regions])
    kept = kept[np.argsort(groups[kept], kind="stable")]
    patches, regions = cut.patches[kept], cut.regions[kept]
    weights = (cut.pixels[kept] / mask.size).astype(np.float32)

    vectors = tokens.reshape(-1, width)[patches]
    count = round(_EXEMPLARS * rows * columns / BUDGET)
    clusters = _cluster_within_groups(vectors, weights, groups[kept], count)
    order = np.argsort(clusters, kind="stable")
    firsts = np.flatnonzero(np.diff(clusters[order], prepend=-1))
    places = np.stack(np.divmod(patches[order], columns)[::-1], axis=1)
    corners = np.hstack(
        [np.minimum.reduceat(places, firsts), np.maximum.reduceat(places, firsts) + 1]
    )
    return Exemplars(
        normalise(np.add.reduceat((vectors * weights[:, None])[order], firsts)),
        cut.region_classes[regions[order[firsts]]],
        regions[order[firsts]],
        np.add.reduceat(weights[order], firsts),
        scale_boxes(corners, (rows, columns), mask.shape),
        np.zeros(len(firsts), int),
    )


def _cluster_within_groups(
    vectors: np.ndarray, weights: np.ndarray, groups: np.ndarray, count: int
) -> np.ndarray:
    """k-means that never mixes sorted `groups`. Each has a seed, and varied ones win more."""
    bounds = np.r_[np.flatnonzero(np.diff(groups, prepend=-1)), len(groups)]
    spans = [slice(start, stop) for start, stop in pairwise(bounds)]
    seeds: list[list[int]] = [[] for _ in spans]
    gaps = np.full(len(vectors), np.inf, np.float32)

    def plant(group: int, index: int) -> None:
        span = spans[group]
        seeds[group].append(index)
        np.minimum(gaps[span], (1 - vectors[span] @ vectors[index]) * weights[span], out=gaps[span])

    for group, span in enumerate(spans):
        plant(group, span.start + int(weights[span].argmax()))
    # However many fragments there are, half of the seeds go where the variety is.
    for _ in range(min(max(count - len(spans), count // 2), len(vectors) - len(spans))):
        index = int(gaps.argmax())
        plant(int(np.searchsorted(bounds, index, side="right")) - 1, index)
    clusters = np.empty(len(vectors), int)
    for span, chosen in zip(spans, seeds):
        centres = _refine(vectors[span], weights[span], vectors[chosen])
        clusters[span] = span.start + nearest(vectors[span], centres)
    return clusters


def _refine(
    vectors: np.ndarray, weights: np.ndarray, centres: np.ndarray, steps: int = 2
) -> np.ndarray:
    """Lloyd's steps. Centres that lose all their vectors are dropped."""
    for _ in range(steps):
        members = (nearest(vectors, centres) == np.arange(len(centres))[:, None]) * weights
        members = members[members.any(axis=1)]
        centres = members / members.sum(axis=1, keepdims=True) @ vectors
    return centres


def query_centres(tokens: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` unit vectors that cover (n, d) tokens, the unusual ones included."""
    chosen = [int((tokens @ tokens.sum(axis=0)).argmax())]
    likeness = tokens @ tokens[chosen[0]]
    for _ in range(min(count, len(tokens)) - 1):
        chosen.append(int(likeness.argmin()))
        np.maximum(likeness, tokens @ tokens[chosen[-1]], out=likeness)
    return normalise(_refine(tokens, np.ones(len(tokens), np.float32), tokens[chosen]))
