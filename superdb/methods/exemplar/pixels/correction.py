"""What strokes add to the classes' log odds: a kernel logistic regression.

Its fit is convex, so one more stroke moves it a little, and only for pixels that look like those
painted. A network that was fitted anew would move everywhere.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from superdb.methods.exemplar.pixels.filters import Responses
from superdb.methods.exemplar.pixels.network import block_outputs
from superdb.vision.vectors import softmax

_MOST_LEAD = 4.0  # in log odds, that masks give one class over another, so strokes can overrule it
_RIDGE = 2.0
_STEPS = 30


def bounded(odds: np.ndarray, classes: int) -> np.ndarray:
    """Of (classes, …) from masks, with further classes that only strokes have."""
    leads = np.full((classes, *odds.shape[1:]), -_MOST_LEAD, np.float32)
    np.maximum(odds - odds.max(axis=0), -_MOST_LEAD, out=leads[: len(odds)])
    return leads


@dataclass(frozen=True)
class Correction:
    classes: np.ndarray  # the ids of those of the masks, and then of any others
    metric: np.ndarray  # by input: what it is multiplied by before distances are taken
    centres: np.ndarray  # (centres, inputs), multiplied so
    weights: np.ndarray  # (centres, classes)

    @classmethod
    def fit(
        cls,
        classes: np.ndarray,
        metric: np.ndarray,
        centres: np.ndarray,
        inputs: np.ndarray,
        odds: np.ndarray,
        wanted: np.ndarray,
        weights: np.ndarray,
    ) -> Correction:
        """So that pixels that had these `odds` get the `wanted` probabilities."""
        from scipy.optimize import minimize  # slow to import

        centres, weights = centres * metric, weights.astype(np.float32)[:, None]
        likeness = _likeness(inputs * metric, centres)
        ridge = _RIDGE * _likeness(centres.astype(float), centres.astype(float))
        # Along these axes the loss is about as steep every way, so a few steps find its least.
        steepness, axes = np.linalg.eigh(ridge + 0.1 * likeness.T @ (likeness * weights))
        axes /= np.sqrt(np.maximum(steepness, 1e-2))
        likeness, ridge = likeness @ axes.astype(np.float32), axes.T @ ridge @ axes
        shape = len(centres), wanted.shape[1]

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            values = flat.reshape(shape)
            found, pull = softmax(odds + likeness @ values.astype(np.float32)), ridge @ values
            entropy = -(weights * wanted * np.log(found + 1e-12)).sum(dtype=float)
            slopes = likeness.T @ ((found - wanted) * weights) + pull
            return entropy + (values * pull).sum() / 2, slopes.ravel()

        start = np.zeros(np.prod(shape))
        best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS}).x
        return cls(classes, metric, centres, (axes @ best.reshape(shape)).astype(np.float32))

    def at(self, inputs: np.ndarray) -> np.ndarray:
        """(pixels, classes)."""
        return _likeness(inputs * self.metric, self.centres) @ self.weights

    def over(self, inputs: Responses, threads: int) -> np.ndarray:
        """(classes, H, W). A squared distance is linear in the inputs and their squared length."""
        count, ones = len(inputs.fine), np.ones((1, len(self.centres)), np.float32)
        fine, wide = (
            np.concatenate([planes, np.einsum("i,ijk,ijk->jk", metric**2, planes, planes)[None]])
            for planes, metric in zip((inputs.fine, inputs.wide), np.split(self.metric, [count]))
        )
        slopes = 2 * (self.centres * self.metric).T
        first = np.vstack(
            [slopes[:count], -ones, slopes[count:], -ones, -(self.centres**2).sum(axis=1)]
        )
        finish = partial(_weighed, self.weights)
        return block_outputs(Responses(fine, wide), first, finish, self.weights.shape[1], threads)


def _weighed(weights: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    return _exp(exponents) @ weights


def _likeness(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return _exp(2 * one @ other.T - (one**2).sum(axis=1)[:, None] - (other**2).sum(axis=1))


def _exp(exponents: np.ndarray) -> np.ndarray:
    np.maximum(exponents, -30, out=exponents)  # subnormal numbers are very slow
    return np.exp(exponents, out=exponents)
