"""Kernel ridge regression from exemplars to one-hot labels."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

_FULL_TRUST_AREA = 0.003  # of an image: about two patches
_POOLING_SHARPNESS = 13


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


def pooling(tokens: np.ndarray) -> np.ndarray:
    """(tokens, tokens): each patch keeps half of its score, and takes half from those like it."""
    shares = tokens @ tokens.T
    shares -= 1
    shares *= _POOLING_SHARPNESS
    np.exp(shares, out=shares)
    shares /= 2 * shares.sum(axis=1, keepdims=True)
    shares[np.diag_indices(len(shares))] += 0.5
    return shares


@dataclass(frozen=True)
class Ridge:
    embeddings: np.ndarray
    factor: tuple[np.ndarray, bool]

    @classmethod
    def fit(cls, embeddings: np.ndarray, ridges: np.ndarray) -> Ridge:
        gram = kernel(embeddings, embeddings)
        gram[np.diag_indices(len(gram))] += ridges
        return cls(embeddings, cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False))

    def solve(self, values: np.ndarray) -> np.ndarray:
        """(K + Λ)⁻¹ values. For one-hot labels, the tokens' kernel times it is their scores."""
        return cho_solve(self.factor, values.astype(np.float32), check_finite=False)

    def weights(self, tokens: np.ndarray) -> np.ndarray:
        """(exemplars, tokens): each exemplar's term. A class's score is the sum of its terms."""
        return self.solve(kernel(self.embeddings, tokens))
