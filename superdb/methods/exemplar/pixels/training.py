"""Fits the pixel step's networks on labelled pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from superdb.methods.exemplar.pixels.model import COMPONENTS
from superdb.methods.exemplar.pixels.network import Batch, Network

_HIDDEN = (64, 32)
_BATCH = 512
_PIXELS_A_STEP = 100  # so that a few small images are quick to learn
_STEPS = (60, 800)
# For masks, and for strokes. Without noise, a few images would be learned by heart.
_TOKEN_NOISE = 0.7, 1.5
_FILTER_NOISE = 0, 0.25  # for each doubling of a filter's scale
_STROKE_STEPS = 200
_STROKE_BLEND, _BLEND_OCTAVES = 0.9, 6


@dataclass(frozen=True)
class Pixels:
    """Training pixels: one row of each array for each."""

    inputs: np.ndarray
    labels: np.ndarray  # places in the list of classes, or -1
    weights: np.ndarray  # the share of its image's labelled area that each stands for
    rims: np.ndarray  # NaN where unknown
    in_stroke: np.ndarray
    is_copy: np.ndarray
    folds: np.ndarray

    @classmethod
    def of(cls, inputs: np.ndarray, labels: np.ndarray, in_stroke: np.ndarray) -> Pixels:
        ones = np.ones(len(labels), np.float32)
        return cls(inputs, labels, ones, ones * np.nan, in_stroke, ones < 0, np.zeros_like(labels))

    @classmethod
    def joined(cls, parts: Sequence[Pixels]) -> Pixels:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts))))

    def __getitem__(self, chosen: np.ndarray) -> Pixels:
        return Pixels(*(values[chosen] for values in vars(self).values()))

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True)
class Trainer:
    scales: np.ndarray  # of the filters
    inputs: int
    classes: int
    scores: int  # the last inputs
    dropped: float = 0.2  # of the pixels lack each group of inputs, so that none is relied on

    def draw_shares(self, pixels: Pixels) -> np.ndarray:
        """How often each pixel is drawn. Among strokes, every class is drawn equally."""
        counts = np.bincount(pixels.labels[pixels.in_stroke], minlength=self.classes)
        even = counts.sum() / max(int(np.count_nonzero(counts)), 1) / np.maximum(counts, 1)
        shares = np.where(pixels.in_stroke, even[pixels.labels], 1)
        return shares / shares.sum()

    def classifier(self, pixels: Pixels, effort: float = 1) -> Network:
        most = _STROKE_STEPS if pixels.in_stroke.all() else _STEPS[1]
        wanted = np.where(pixels.in_stroke, 10, 1).sum() / _PIXELS_A_STEP
        steps = max(round(effort * min(wanted, most)), _STEPS[0])
        return self.train(self.untrained(self.classes), pixels, self.draw_shares(pixels), steps)

    def untrained(self, outputs: int) -> Network:
        return Network.untrained((self.inputs, *_HIDDEN, outputs), np.random.default_rng(0))

    def train(self, start: Network, pixels: Pixels, shares: np.ndarray, steps: int) -> Network:
        wanted = np.eye(self.classes, dtype=np.float32)[pixels.labels]
        return start.trained(self._batches(pixels, wanted, shares, steps), steps)

    def log_shares(self, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        areas = np.bincount(labels, weights, self.classes)
        return np.log(areas / areas.sum() + 1e-6)

    def offsets(self, pixels: Pixels) -> np.ndarray:
        """What to add to a `classifier`'s logits for each class to be as common as it is."""
        true = self.log_shares(pixels.labels, pixels.weights * ~pixels.is_copy)
        return true - self.log_shares(pixels.labels, self.draw_shares(pixels))

    def rim_finder(self, pixels: Pixels) -> Network | None:
        pixels = pixels[~np.isnan(pixels.rims)]
        if len(pixels) == 0:
            return None
        pixels = replace(pixels, in_stroke=np.zeros(len(pixels), bool))
        steps = round(np.clip(len(pixels) / _PIXELS_A_STEP, *_STEPS))
        targets = np.stack([1 - pixels.rims, pixels.rims], axis=1)
        return self.untrained(2).trained(self._batches(pixels, targets, None, steps), steps)

    def _near_borders(
        self, inputs: np.ndarray, in_stroke: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """Makes stroke pixels look as if they lay near a border, where strokes seldom do.

        There, a pixel's narrow filters are still its own, while its wide ones, its tokens and its
        patch scores are partly those of whatever lies across the border.
        """
        reach = np.ones(self.inputs, np.float32)
        reach[: len(self.scales)] = np.log2(self.scales / self.scales.min()) / _BLEND_OCTAVES
        nearness = random.random(len(inputs), np.float32) * in_stroke * _STROKE_BLEND
        return inputs + nearness[:, None] * reach * (inputs[::-1] - inputs)

    def _batches(
        self, pixels: Pixels, targets: np.ndarray, shares: np.ndarray | None, steps: int
    ) -> Callable[[], Batch]:
        random, filters = np.random.default_rng(0), len(self.scales)
        draws = iter(random.choice(len(pixels), (steps, _BATCH), p=shares))
        strokes = float(np.average(pixels.in_stroke, weights=shares))
        spread = np.zeros(self.inputs, np.float32)
        spread[:filters] = np.interp(strokes, (0, 1), _FILTER_NOISE) * np.log2(1 + self.scales)
        spread[filters : self.inputs - self.scores] = np.interp(strokes, (0, 1), _TOKEN_NOISE)
        noise = random.standard_normal((4 * _BATCH, self.inputs), np.float32) * spread
        groups = filters, COMPONENTS, COMPONENTS, self.scores
        is_kept = random.random((4 * _BATCH, len(groups))) > self.dropped
        kept = is_kept.repeat(groups, axis=1) / np.float32(1 - self.dropped)

        def next_batch() -> Batch:
            chosen = next(draws)
            inputs = pixels.inputs[chosen]
            if strokes:
                inputs = self._near_borders(inputs, pixels.in_stroke[chosen], random)
            inputs += noise[random.integers(3 * _BATCH) :][:_BATCH]
            inputs *= kept[random.integers(3 * _BATCH) :][:_BATCH]
            return inputs, targets[chosen]

        return next_batch
