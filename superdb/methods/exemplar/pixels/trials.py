"""Lets held-out pixels choose whether and how the pixel step is used."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from superdb.methods.exemplar.pixels.held_out import Judge
from superdb.methods.exemplar.pixels.model import PATCH_SHARPNESS, SCORE_GAIN, Choices
from superdb.methods.exemplar.pixels.network import Network
from superdb.methods.exemplar.pixels.training import Pixels, Trainer

_FOLD_EFFORT = 0.4  # of the final network's steps
_JUDGED_PIXELS = 30_000
_TOKEN_TRUSTS = (1.0, 0.5, 0.0)
_PATCH_WEIGHTS = (0.0, 3.0, 10.0)
_STROKE_PATCH_WEIGHT = 3.0
_BOOST_TRUST = 0.6  # a few held-out images overstate how far a class's area is off
# All in mean IoU. A few images judge many classes poorly, so each class asks for more proof.
_MARGIN = 0.015  # for a trust or a weight to displace the one before
_MARGIN_A_CLASS = 0.003  # for the step to be used
_HANDICAP = 0.015  # of a fold's network, which has fewer images and steps than the final one
_STROKE_ALLOWANCE = 0.05  # strokes avoid the borders, where patches fail, and so flatter them


@dataclass(frozen=True)
class Trial:
    """One fold's pixels, and a network that never saw them."""

    trainer: Trainer
    pixels: Pixels
    network: Network
    offsets: np.ndarray

    @classmethod
    def run(
        cls, trainer: Trainer, pixels: Pixels, anywhere: np.ndarray, fold: int
    ) -> "Trial | None":
        """A class that the other folds lack can't be tested."""
        rest = pixels[pixels.folds != fold]
        testable = np.flatnonzero((pixels.folds == fold) & np.isin(pixels.labels, rest.labels))
        if len(testable) == 0 or len(np.unique(rest.labels)) < 2:
            return None
        network = trainer.classifier(rest, _FOLD_EFFORT)
        held = pixels[testable[:: -(-len(pixels) // _JUDGED_PIXELS)]]
        return cls(trainer, held, network, trainer.offsets(network, rest, anywhere))

    def logits(self, trust: float, near_borders: bool = False) -> np.ndarray:
        inputs = self.pixels.inputs
        if near_borders:
            random = np.random.default_rng(0)
            inputs = self.trainer.near_borders(inputs, self.pixels.in_stroke, random)
        logits = self.trainer.trusting(self.network, trust).logits(inputs)
        return logits + self.offsets.astype(np.float32)


def choose(trials: Sequence[Trial], classes: int, from_strokes: bool) -> Choices:
    """All but the offsets, which are the final network's own."""
    untested = Choices(
        classes > 1, from_strokes=from_strokes, class_weights=[1.0] * classes, iou=[None] * classes
    )
    if not trials:
        return untested
    held = Pixels.joined([trial.pixels for trial in trials])
    judge = Judge(held.labels, held.weights, classes)
    scores = held.inputs[:, -classes:] / SCORE_GAIN

    def boosts_of(logits: np.ndarray) -> np.ndarray:
        return np.zeros(classes, np.float32) if from_strokes else judge.boosts(logits)

    # The patch scores get the same help from the labels, or the network would win by that alone.
    alone = scores * PATCH_SHARPNESS
    baseline = max(judge.mean_iou(alone), judge.mean_iou(alone + boosts_of(alone)))
    by_trust = {t: np.concatenate([each.logits(t) for each in trials]) for t in _TOKEN_TRUSTS}
    weights = (_STROKE_PATCH_WEIGHT,) if from_strokes else _PATCH_WEIGHTS
    best, allowance = -1.0, _STROKE_ALLOWANCE * from_strokes
    for weight, trust in product(weights, _TOKEN_TRUSTS):
        tried = by_trust[trust] + weight * scores
        boosts = boosts_of(tried)
        margin = _MARGIN if best > baseline else 0
        if (merit := judge.mean_iou(tried + boosts)) > best + margin + allowance:
            best, chosen = merit, (weight, trust, boosts)
    weight, trust, boosts = chosen

    boosts, gain = boosts * _BOOST_TRUST, best - baseline
    coarse = replace(untested, gain=gain, patch_sharpness=judge.sharpness(scores, PATCH_SHARPNESS))
    if gain + allowance + _HANDICAP < _MARGIN_A_CLASS * classes:
        return replace(coarse, refines=False, iou=_listed(judge.iou(scores)))
    added = weight * scores + boosts
    harder = np.concatenate([trial.logits(trust, near_borders=True) for trial in trials])
    return replace(
        coarse,
        token_trust=trust,
        patch_weight=weight,
        sharpness=judge.sharpness(harder + added, 1.0),
        class_weights=np.exp(boosts - boosts[judge.areas.argmax()]).tolist(),
        iou=_listed(judge.iou(by_trust[trust] + added)),
    )


def _listed(values: np.ndarray) -> list[float | None]:
    return [None if np.isnan(each) else each for each in values.tolist()]
