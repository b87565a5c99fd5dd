"""Kernel ridge regression from exemplars to one-hot labels."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

_FULL_TRUST_AREA = 0.003  # of an image: about two patches
_RARE_SHARE = 0.01


def kernel(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """exp(2(cos − 1)) between unit vectors."""
    values = left @ right.T
    values -= 1
    values *= 2
    return np.exp(values, out=values)


def ridges(areas: np.ndarray, priors: np.ndarray, ridge: float, balance: float) -> np.ndarray:
    """How loosely each exemplar is fitted: more so if it is tiny, or of a common class.

    Areas are shares of an image, and priors the share of all labelled area that its class has.
    """
    return ridge * (10 * priors) ** balance / np.clip(areas / _FULL_TRUST_AREA, 1e-3, 1) + 1e-3


def targets(priors: np.ndarray, balance: float) -> np.ndarray:
    """What each exemplar should score for its class: 1, or more if the class is very rare."""
    return np.clip(_RARE_SHARE / np.maximum(priors, 1e-12), 1, 1000) ** (balance / 4)


@dataclass(frozen=True)
class Ridge:
    embeddings: np.ndarray
    factor: tuple[np.ndarray, bool]

    @classmethod
    def fit(cls, embeddings: np.ndarray, ridges: np.ndarray) -> "Ridge":
        gram = kernel(embeddings, embeddings)
        gram[np.diag_indices(len(gram))] += ridges
        return cls(embeddings, cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False))

    def solve(self, values: np.ndarray) -> np.ndarray:
        """(K + Λ)⁻¹ values. For one-hot labels, the tokens' kernel times it is their scores."""
        return cho_solve(self.factor, values.astype(np.float32), check_finite=False)

    def weights(self, tokens: np.ndarray) -> np.ndarray:
        """(exemplars, tokens): each exemplar's term. A class's score is the sum of its terms."""
        return self.solve(kernel(self.embeddings, tokens))
