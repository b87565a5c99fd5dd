"""How far the thesis's searches reach: radii, the cells that prune them, and pair windows."""

import numpy as np

from superdb.vision.vectors import k_means, squared_distances

# The thesis takes the 80th neighbour among 2,000 images. The 10th among 250 is as far away, and
# the rule still holds for a collection with fewer.
SAMPLE_IMAGES = 250
_RANK = 10
_QUERIES = 1000

MAX_CELLS = 1024
_MAX_WINDOWS = 64


def fit_radius(values: np.ndarray, image_numbers: np.ndarray, sampled: float) -> float:
    """t_k of section 3.3.2: the median distance to the T-th neighbour, in other images if any.

    `values` are the share `sampled` of their images' superpixels.
    """
    queries = np.random.default_rng(0).permutation(len(values))[:_QUERIES]
    rank = min(max(round(_RANK * sampled), 2), len(values)) - 1
    neighbours = []
    for block in np.array_split(queries, 1 + len(queries) // 100):
        distances = squared_distances(values[block], values)
        distances[image_numbers[block, None] == image_numbers] += 1e3
        neighbours.append(np.argpartition(distances, rank, axis=1)[:, rank])
    # Measured again by subtraction, so that a tie is exactly 0.
    return float(np.median(np.linalg.norm(values[queries] - values[np.hstack(neighbours)], axis=1)))


def fit_cells(values: np.ndarray) -> np.ndarray:
    """Centres that divide a feature's space. A small collection is quick to search with few."""
    sample = np.random.default_rng(0).permutation(values)[: 24 * MAX_CELLS]
    if values.shape[1] <= 3:  # these centres lie closer together than single precision can tell
        sample = sample.astype(float)
    return k_means(sample, int(np.clip(len(values) // 20, 1, MAX_CELLS)), steps=5)


def cells_to_search(values: np.ndarray, centres: np.ndarray, radius: float) -> np.ndarray:
    """(queries, cells), true where a cell's centre is barely farther than the query's nearest."""
    distances = squared_distances(values.astype(centres.dtype), centres)
    # In many dimensions, neighbours seldom lie straight towards another cell, so less will do.
    reach = (1 + 6 / values.shape[1]) * radius**2
    rounding = 16 * np.finfo(centres.dtype).eps * (values**2).sum(axis=1)
    return distances <= (distances.min(axis=1) + reach + rounding)[:, None]


def fit_windows(distances: np.ndarray) -> np.ndarray:
    """(features, windows - 1) edges that cut pair distances (pairs, features) into equal shares."""
    if len(distances) == 0:
        return np.zeros((distances.shape[1], 0), np.float32)
    count = int(np.clip(len(distances) // 100, 4, _MAX_WINDOWS))
    return np.quantile(distances, np.arange(1, count) / count, axis=0).T.astype(np.float32)


def windows_of(distances: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(pairs, features) window numbers, each feature with a range of its own."""
    within = (distances[..., None] > edges).sum(axis=2)
    return within + np.arange(len(edges)) * (edges.shape[1] + 1)


def window_count(edges: np.ndarray) -> int:
    return len(edges) * (edges.shape[1] + 1)
