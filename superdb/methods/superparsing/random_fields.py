"""The energies of the thesis's MRF and CRF (sections 4.2.2 and 4.2.3)."""

import numpy as np

from superdb.methods.superparsing.likelihoods import GAMMA, sigmoid


def data_cost(log_ratios: np.ndarray, sizes: np.ndarray, gamma: float = GAMMA) -> np.ndarray:
    """Equation 4.12: (superpixels, classes)."""
    return -(sizes / sizes.mean())[:, None] * sigmoid(log_ratios, gamma)


def neighbour_probabilities(pairs: np.ndarray) -> np.ndarray:
    """P(column | row), from symmetric counts of adjacent pairs. Each counts from both sides."""
    sides = pairs + np.diag(pairs.diagonal())
    return sides / np.maximum(sides.sum(axis=1, keepdims=True), 1)


def cooccurrence_cost(probabilities: np.ndarray) -> np.ndarray:
    """Equation 4.13, scaled to a maximum of 1. Classes that never touch cost the maximum."""
    mean = (probabilities + probabilities.T) / 2
    differ = ~np.eye(len(mean), dtype=bool)
    rarest = min(mean[differ & (mean > 0)].min(initial=1) / 2, 0.01)
    return np.log(np.maximum(mean, rarest)) / np.log(rarest) * differ


def contrast_cost(pair_log_ratios: np.ndarray) -> np.ndarray:
    """Equation 4.15 as a bounded cost: cheap where an edge looks like the classes' border."""
    return sigmoid(-pair_log_ratios) * ~np.eye(pair_log_ratios.shape[-1], dtype=bool)


def energy(labels: np.ndarray, data: np.ndarray, edges: np.ndarray, smooth: np.ndarray) -> float:
    """Equations 4.11 and 4.14. `smooth` is (edges, classes, classes), with λ already in it."""
    pairwise = smooth[np.arange(len(edges)), labels[edges[:, 0]], labels[edges[:, 1]]]
    return float(data[np.arange(len(labels)), labels].sum() + pairwise.sum(dtype=float))


def local_energies(
    node: int, labels: np.ndarray, data: np.ndarray, edges: np.ndarray, smooth: np.ndarray
) -> np.ndarray:
    """(classes,): the energy's terms that hold `node`, for each label that it alone might take."""
    leaving, arriving = (np.flatnonzero(end == node) for end in edges.T)
    return (
        data[node]
        + smooth[leaving, :, labels[edges[leaving, 1]]].sum(axis=0, dtype=float)
        + smooth[arriving, labels[edges[arriving, 0]]].sum(axis=0, dtype=float)
    )
