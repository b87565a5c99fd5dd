"""Fits the pixel step's networks on labelled pixels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from superdb.methods.exemplar.pixels.model import COMPONENTS
from superdb.methods.exemplar.pixels.network import Batch, Network

_HIDDEN = (64, 32)
_BATCH = 512
_DROPPED = 0.2  # of the pixels lack each group of inputs, so that none is relied on
_PIXELS_A_STEP = 100  # so that a few small images are quick to learn
_STEPS = (60, 800)
_TOKEN_NOISE = 0.7  # without it, a few images would be learned by heart


@dataclass(frozen=True)
class Pixels:
    """Training pixels: one row of each array for each."""

    inputs: np.ndarray
    labels: np.ndarray  # places in the list of classes, or -1
    weights: np.ndarray  # the share of its image's labelled area that each stands for
    rims: np.ndarray  # NaN where unknown
    is_copy: np.ndarray
    folds: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Pixels]) -> Pixels:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts))))

    def __getitem__(self, chosen: np.ndarray) -> Pixels:
        return Pixels(*(values[chosen] for values in vars(self).values()))

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True)
class Trainer:
    filters: int
    classes: int  # each has a patch score, among the last inputs

    def classifier(self, pixels: Pixels, effort: float = 1) -> Network:
        return self._trained(pixels, np.eye(self.classes, dtype=np.float32)[pixels.labels], effort)

    def log_shares(self, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        areas = np.bincount(labels, weights, self.classes)
        return np.log(areas / areas.sum() + 1e-6)

    def offsets(self, pixels: Pixels) -> np.ndarray:
        """What to add to a `classifier`'s logits for each class to be as common as it is."""
        true = self.log_shares(pixels.labels, pixels.weights * ~pixels.is_copy)
        return true - self.log_shares(pixels.labels, np.ones(len(pixels)))

    def rim_finder(self, pixels: Pixels) -> Network:
        pixels = pixels[~np.isnan(pixels.rims)]
        return self._trained(pixels, np.stack([1 - pixels.rims, pixels.rims], axis=1))

    def _trained(self, pixels: Pixels, targets: np.ndarray, effort: float = 1) -> Network:
        steps = max(round(effort * min(len(pixels) / _PIXELS_A_STEP, _STEPS[1])), _STEPS[0])
        random, evenly = np.random.default_rng(0), np.full(len(pixels), 1 / len(pixels))
        draws = iter(random.choice(len(pixels), (steps, _BATCH), p=evenly))
        groups = self.filters, COMPONENTS, COMPONENTS, self.classes
        spread = np.array([0, _TOKEN_NOISE, _TOKEN_NOISE, 0], np.float32).repeat(groups)
        noise = random.standard_normal((4 * _BATCH, len(spread)), np.float32) * spread
        is_kept = random.random((4 * _BATCH, len(groups))) > _DROPPED
        kept = is_kept.repeat(groups, axis=1) / np.float32(1 - _DROPPED)

        def next_batch() -> Batch:
            chosen = next(draws)
            inputs = pixels.inputs[chosen]
            inputs += noise[random.integers(3 * _BATCH) :][:_BATCH]
            inputs *= kept[random.integers(3 * _BATCH) :][:_BATCH]
            return inputs, targets[chosen]

        sizes = len(spread), *_HIDDEN, targets.shape[1]
        return Network.untrained(sizes, np.random.default_rng(0)).trained(next_batch, steps)
