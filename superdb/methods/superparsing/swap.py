"""αβ-swap (Boykov, Veksler and Zabih, 2001), with a cost matrix for each edge."""

from itertools import combinations

import numpy as np

from superdb.methods.graph_cuts import minimise
from superdb.methods.superparsing.random_fields import energy


def swap_move(
    labels: np.ndarray,
    pair: tuple[int, int],
    data: np.ndarray,
    edges: np.ndarray,
    smooth: np.ndarray,
) -> np.ndarray:
    """The best labelling that differs only by exchanging the two labels of `pair`."""
    choices = np.where(((labels == pair[0]) | (labels == pair[1]))[:, None], pair, labels[:, None])
    costs = smooth[
        np.arange(len(edges))[:, None, None],
        choices[edges[:, 0], :, None],
        choices[edges[:, 1], None, :],
    ]
    chosen = minimise(np.take_along_axis(data, choices, axis=1), edges, costs.reshape(-1, 4))
    return choices[np.arange(len(labels)), chosen]


def _promising(
    labels: np.ndarray, data: np.ndarray, edges: np.ndarray, smooth: np.ndarray
) -> np.ndarray:
    """(c, c): False where no swap can gain, as no node would even if its edges became free."""
    current = smooth[np.arange(len(edges)), labels[edges[:, 0]], labels[edges[:, 1]]]
    relief = np.bincount(edges.ravel(), np.repeat(current, 2), len(labels))
    could_gain = data < (data[np.arange(len(labels)), labels] + relief)[:, None]
    from_label = np.eye(data.shape[1])[labels].T @ could_gain > 0
    return from_label | from_label.T


def alpha_beta_swap(data: np.ndarray, edges: np.ndarray, smooth: np.ndarray) -> np.ndarray:
    """Labels that no swap improves, from the local labelling. Arguments are those of `energy`."""
    labels = data.argmin(axis=1)
    lowest = energy(labels, data, edges, smooth)
    promising = _promising(labels, data, edges, smooth)
    while True:
        before = lowest
        for pair in combinations(range(data.shape[1]), 2):
            if not promising[pair]:
                continue
            moved = swap_move(labels, pair, data, edges, smooth)
            if (reached := energy(moved, data, edges, smooth)) < lowest - 1e-9:
                labels, lowest = moved, reached
                promising = _promising(labels, data, edges, smooth)
        if lowest == before:
            return labels
