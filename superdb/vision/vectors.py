"""Small operations on rows of vectors."""

import numpy as np


def normalise(vectors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))
    return vectors / np.maximum(lengths, 1e-12)[..., None]


def softmax(logits: np.ndarray, axis: int = -1) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=axis, keepdims=True))
    odds /= odds.sum(axis=axis, keepdims=True)
    return odds


def squared_distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(n, m) from (n, d) and (m, d)."""
    distances = left @ (-2 * right.T)
    distances += np.einsum("md,md->m", right, right)
    distances += np.einsum("nd,nd->n", left, left)[:, None]
    return np.maximum(distances, 0, out=distances)


def nearest(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The index of each vector's nearest centre."""
    half_lengths = np.einsum("md,md->m", centres, centres) / 2
    indices = np.empty(len(vectors), np.intp)
    # Blocks keep the scores in the processor's cache.
    for start in range(0, len(vectors), 1024):
        scores = vectors[start : start + 1024] @ centres.T
        scores -= half_lengths
        indices[start : start + 1024] = scores.argmax(axis=1)
    return indices


def k_means(vectors: np.ndarray, count: int, steps: int = 12) -> np.ndarray:
    """At most `count` centres: fewer where there are fewer distinct vectors."""
    from sklearn.cluster import KMeans

    rows = np.ascontiguousarray(vectors).view(f"V{vectors.shape[1] * vectors.itemsize}").ravel()
    _, firsts, copies = np.unique(rows, return_index=True, return_counts=True)
    if len(firsts) <= count:
        return vectors[firsts]
    model = KMeans(count, init="random", n_init=1, max_iter=steps, random_state=0)
    return model.fit(vectors[firsts], sample_weight=copies).cluster_centers_
