"""Blends the network with the patch scores, as far as each earns it on held-out pixels."""

from dataclasses import dataclass, replace

import numpy as np

from superdb.methods.exemplar.pixels.model import Blend
from superdb.vision.vectors import softmax

_PULL = 0.005  # towards the blend that is taken with no evidence
_LEAST_PATCH_WEIGHT = 0.1  # so that where nothing has earned a say, the regions still decide
_BOOST_TRUST = 0.75  # a few held-out images overstate how far a class's area is off


@dataclass(frozen=True)
class HeldOut:
    """Labelled pixels, and what was made of each without its image."""

    logits: np.ndarray  # by a network, for which classes were as common as among these pixels
    scores: np.ndarray  # (pixels, classes), as the logits
    labels: np.ndarray
    weights: np.ndarray  # the area that each stands for

    def blend(self, start: Blend, with_network: bool) -> Blend:
        """By logistic regression, and then with offsets that give each class its true area."""
        from scipy.optimize import minimize  # slow to import

        inputs, rows = np.stack([self.logits, self.scores]), np.arange(len(self.labels))
        usual = np.r_[with_network, np.zeros(1 + inputs.shape[2])]
        pulls = _PULL * np.r_[1, 1 / 16, np.ones(inputs.shape[2])]  # scores span a quarter as much

        def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
            errors = softmax(np.tensordot(values[:2], inputs, 1) + values[2:])
            entropy = -np.log(errors[rows, self.labels] + 1e-12).mean()
            errors[rows, self.labels] -= 1
            slopes = np.r_[np.tensordot(inputs, errors, 2), errors.sum(axis=0)] / len(rows)
            return entropy + pulls @ (values - usual) ** 2, slopes + 2 * pulls * (values - usual)

        bounds: list[tuple] = [(0, None if with_network else 0), (_LEAST_PATCH_WEIGHT, None)]
        bounds += [(None, None)] * inputs.shape[2]
        found = minimize(loss, usual, jac=True, bounds=bounds, options={"maxiter": 40}).x
        blend = Blend(float(found[0]), float(found[1]), (found[2:] + start.offsets).tolist())
        boosts = _BOOST_TRUST * self._boosts(blend.of(self.logits, self.scores))
        return replace(blend, offsets=(blend.offsets + boosts).tolist())

    def iou(self, blend: Blend) -> np.ndarray:
        """NaN for a class with no held-out pixel."""
        guesses, areas = blend.of(self.logits, self.scores).argmax(axis=1), self._areas(self.labels)
        both = np.bincount(self.labels, self.weights * (guesses == self.labels), len(areas))
        either = areas + self._areas(guesses) - both
        return np.where(areas > 0, both / np.maximum(either, 1e-12), np.nan)

    def _areas(self, labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels, self.weights, self.scores.shape[1])

    def _boosts(self, logits: np.ndarray) -> np.ndarray:
        """What to add to each class's logits for it to get its true area."""
        areas, boosts = self._areas(self.labels), np.zeros(logits.shape[1])
        for step in np.linspace(1.5, 0.5, 12):
            given = self._areas((logits + boosts).argmax(axis=1))
            errors = np.log((areas + 1e-9) / (given + 1e-9)).clip(-0.5, 0.5)
            boosts = (boosts + step * errors * (areas > 0)).clip(-2, 2)
        return boosts
