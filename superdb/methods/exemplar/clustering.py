"""Sums up an image's tokens: as exemplars where it is labelled, and as queries where it is not."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.encoders.patches import BUDGET, tiles
from superdb.vision.regions import scale_boxes
from superdb.vision.runs import find_runs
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


@dataclass(frozen=True)
class _Pieces:
    """The parts that the patch grid cuts labelled regions into."""

    patches: np.ndarray
    regions: np.ndarray
    pixels: np.ndarray
    region_classes: np.ndarray  # by region


def _cut_regions(mask: np.ndarray, rows: int, columns: int) -> _Pieces:
    """At the mask's own resolution, so that even an object of one pixel has its piece."""
    height, width = mask.shape
    runs = find_runs(mask)
    classes = mask.ravel()[runs.starts[runs.firsts]]
    rank = np.argsort(np.argsort(-np.add.reduceat(runs.lengths, runs.firsts), kind="stable"))
    keys = np.minimum(rank, _MAX_REGIONS) << 16 | classes
    keys, numbers = np.unique(keys, return_inverse=True)
    run_regions = np.repeat(numbers, np.diff(runs.firsts, append=len(runs.starts)))

    y, left = np.divmod(runs.starts, width)
    right = left + runs.lengths
    first = left * columns // width
    spans = (right - 1) * columns // width - first + 1
    run = np.repeat(np.arange(len(spans)), spans)
    column = first[run] + np.arange(len(run)) - np.repeat(np.cumsum(spans) - spans, spans)
    borders = -(-np.arange(columns + 1) * width // columns)
    lengths = np.minimum(right[run], borders[column + 1]) - np.maximum(left[run], borders[column])
    codes = (run_regions[run] * rows + y[run] * rows // height) * columns + column
    codes, pieces = np.unique(codes, return_inverse=True)
    pixels = np.bincount(pieces, lengths)
    regions, patches = np.divmod(codes, rows * columns)
    region_classes = keys & 0xFFFF
    wanted = (region_classes[regions] != UNLABELLED) & (pixels > 0)
    return _Pieces(patches[wanted], regions[wanted], pixels[wanted], region_classes)


def cut_exemplars(tokens: np.ndarray, mask: np.ndarray) -> Exemplars:
    """Clusters of like patches within each connected region of a mask that has labelled pixels."""
    rows, columns, width = tokens.shape
    cut = _cut_regions(mask, rows, columns)
    best = np.zeros(len(cut.region_classes))
    np.maximum.at(best, cut.regions, cut.pixels)
    tile_of = np.empty((rows, columns), int)
    for number, tile in enumerate(tiles(rows, columns)):
        tile_of[tile] = number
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


def typical_region_areas(mask: np.ndarray) -> dict[int, float]:
    """By class: the share of the image taken by the region that holds its median pixel."""
    runs = find_runs(mask)
    classes = mask.ravel()[runs.starts[runs.firsts]]
    areas = np.add.reduceat(runs.lengths, runs.firsts) / mask.size
    return {
        int(id): float(
            np.quantile(own := areas[classes == id], 0.5, weights=own, method="inverted_cdf")
        )
        for id in np.unique(classes)
        if id != UNLABELLED
    }
