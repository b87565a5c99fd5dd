"""Weights for the 20 terms of equation 3.15: the thesis's future work (section 6.3)."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax


def fit_feature_weights(images: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> list[float]:
    """Softmax regression, with weights of 0 or more, scaled to a mean of 1.

    Each image gives log ratios (superpixels, features, classes), each class's rarity, and each
    superpixel's true class. Rarity gets a weight of its own, so that the others needn't stand in.
    """
    features = images[0][0].shape[1]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        # A weak pull towards equal weights matters only when there are few superpixels.
        deviation = np.r_[weights[:-1] - weights[:-1].mean(), 0]
        value, gradient = 50 * deviation @ deviation, 100 * deviation
        for ratios, rarity, truth in images:
            scores = np.einsum("sfc,f->sc", ratios, weights[:-1]) + weights[-1] * rarity
            logs = log_softmax(scores, axis=1)
            errors = np.exp(logs)
            errors[np.arange(len(truth)), truth] -= 1
            value -= logs[np.arange(len(truth)), truth].sum()
            gradient += np.r_[np.einsum("sfc,sc->f", ratios, errors), errors.sum(axis=0) @ rarity]
        return value, gradient

    start, bounds = np.full(features + 1, 0.1), [(1e-4, None)] * features + [(None, None)]
    weights = minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": 60}).x[:-1]
    return np.round(weights / weights.mean(), 3).tolist()
