"""Likelihood ratios from neighbour counts (thesis, sections 3.3.2 and 4.2.3)."""

import numpy as np

GAMMA = 0.1  # the slope of the sigmoid in equation 4.12


def sigmoid(t: np.ndarray, gamma: float = GAMMA) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(gamma * t / 2)


def log_ratio(
    votes: np.ndarray, other_votes: np.ndarray, total: np.ndarray, other_total: np.ndarray
) -> np.ndarray:
    """Equations 3.17 and 4.19, by the rule of Tighe and Lazebnik's SuperParsing.

    The prior counts only where there is a vote. Otherwise a rare class with none would win.
    """
    prior = np.log(np.maximum(total + other_total, 1) / np.maximum(total, 1)).astype(np.float32)
    return np.log((votes + 1) / (other_votes + 1)) + (votes > 0) * prior


def feature_log_ratios(votes: np.ndarray, totals: np.ndarray, everything: float) -> np.ndarray:
    """The terms of equation 3.15, from votes (superpixels, features, classes) and n(c, D)."""
    other_votes = votes.sum(axis=2, keepdims=True) - votes
    return log_ratio(votes, other_votes, totals, everything - totals)


def pair_log_ratios(votes: np.ndarray, totals: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Equation 4.17 for every edge and pair of classes: (edges, c, c).

    `votes` (c, c, w) counts the retrieval set's pairs in each window, `totals` (c, c) the training
    set's, and `windows` (edges, features) says in which windows each edge falls.
    """
    first, second = np.triu_indices(len(totals), 1)
    by_window = log_ratio(
        votes[first, second],
        votes[first, first] + votes[second, second],
        totals[first, second, None],
        (totals[first, first] + totals[second, second])[:, None],
    )
    falls_in = np.zeros((len(windows), votes.shape[2]), np.float32)
    np.put_along_axis(falls_in, windows, 1, axis=1)
    ratios = np.zeros((len(windows), *totals.shape), np.float32)
    ratios[:, first, second] = ratios[:, second, first] = falls_in @ by_window.T
    return ratios
