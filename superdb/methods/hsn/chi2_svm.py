"""One-against-rest SVMs on histograms, with an exponential χ² kernel and calibrated outputs."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from superdb.core.compiling import compiled

_C = 2.0
_USUAL_SLOPE = 3.0  # where no images can be spared for calibration


@compiled(fastmath=True, error_model="numpy")
def chi2_distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Σ (a−b)²/(a+b) between histograms that sum to 1, which is 2 − 4 Σ ab/(a+b).

    In that form a row's empty bins cost nothing, and most of a superpixel's are empty.
    """
    distances = np.zeros((len(left), len(right)), np.float32)
    for start in range(0, len(right), 256):
        block = np.ascontiguousarray(right[start : start + 256].T)
        for row in range(len(left)):
            sums = np.zeros(block.shape[1], np.float32)
            for word in range(left.shape[1]):
                a, others = left[row, word], block[word]
                if a > 0:
                    for column in range(len(sums)):
                        sums[column] += a * others[column] / (a + others[column])
            distances[row, start : start + 256] = 2 - 4 * sums
    return distances


def shares(counts: np.ndarray) -> np.ndarray:
    return (counts / counts.sum(axis=1, keepdims=True)).astype(np.float32)


@dataclass(frozen=True)
class Chi2Svm:
    histograms: np.ndarray  # (n, words) training rows
    classes: np.ndarray
    duals: np.ndarray  # (n, classes)
    biases: np.ndarray
    constants: np.ndarray  # the kernel's γ, and the slope that turns margins into probabilities

    def kernel(self, histograms: np.ndarray) -> np.ndarray:
        return np.exp(-self.constants[0] * chi2_distances(histograms, self.histograms))

    def log_probabilities(self, histograms: np.ndarray) -> np.ndarray:
        margins = self.kernel(histograms) @ self.duals + self.biases
        return log_softmax(self.constants[1] * margins, axis=1)


def fit_svm(histograms: np.ndarray, labels: np.ndarray, held_out: np.ndarray) -> Chi2Svm:
    """The `held_out` rows, of other images than the rest, calibrate. Then all rows are fitted."""
    gram = chi2_distances(histograms, histograms)
    gamma = 2 / max(float(gram.mean()), 1e-3)
    np.exp(np.multiply(gram, -gamma, out=gram), out=gram)
    slope, known = _USUAL_SLOPE, np.unique(labels[~held_out])
    scored = held_out & np.isin(labels, known)
    if len(known) > 1 and scored.any():
        duals, biases = _one_against_rest(gram[np.ix_(~held_out, ~held_out)], labels[~held_out])
        margins = gram[np.ix_(scored, ~held_out)] @ duals + biases
        truth = labels[scored, None] == known
        slope = minimize_scalar(
            lambda slope: -log_softmax(slope * margins, axis=1)[truth].mean(), bounds=(0.5, 10)
        ).x
    constants = np.array([gamma, slope], np.float32)
    return Chi2Svm(histograms, np.unique(labels), *_one_against_rest(gram, labels), constants)


def _one_against_rest(gram: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.svm import SVC

    classes, gram = np.unique(labels), gram.astype(float)
    duals, biases = (
        np.zeros((len(labels), len(classes)), np.float32),
        np.zeros(len(classes), np.float32),
    )
    for index, label in enumerate(classes if len(classes) > 1 else ()):
        svm = SVC(C=_C, kernel="precomputed", tol=0.02).fit(gram, labels == label)
        duals[svm.support_, index], biases[index] = svm.dual_coef_[0], svm.intercept_[0]
    return duals, biases
