"""Fits the pixel step, and lets held-out pixels choose how it is used. Arrays in, arrays out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.core.workers import side_by_side
from superdb.methods.exemplar.filters import filter_scales
from superdb.methods.exemplar.held_out import FOLDS, Judge
from superdb.methods.exemplar.network import Network
from superdb.methods.exemplar.pixel_model import (
    PATCH_SHARPNESS,
    SCORE_GAIN,
    Choices,
    PixelModel,
    Scaling,
)
from superdb.methods.exemplar.training import Pixels, Trainer
from superdb.store.exemplar.pixels import PixelSamples
from superdb.vision.resizing import interpolate

_FOLD_EFFORT = 0.4  # of the final network's steps
_JUDGED_PIXELS = 30_000
_REHEARSED_PIXELS = 3000
_TOKEN_TRUSTS = (1.0, 0.5, 0.0)
_PATCH_WEIGHTS = (0.0, 3.0, 10.0)
_MARGIN = 0.005  # of mean IoU: what a choice must gain to displace the one before
_STROKE_MARGIN = 0.05  # strokes avoid the borders, where patches fail, and so flatter them


@dataclass(frozen=True)
class TrainingImage:
    shape: tuple[int, int]
    bands: int
    is_strokes: bool
    samples: PixelSamples
    tokens: np.ndarray  # (rows, columns, width)
    scores: dict[int, np.ndarray]  # by class id: at each sample, with its own labels left out
    folds: np.ndarray  # of each sample


def fit_model(images: Sequence[TrainingImage], threads: int = 1) -> PixelModel:
    classes = np.unique(np.concatenate([image.samples.classes for image in images]))
    classes = classes[classes != UNLABELLED].astype(int)
    scaling = Scaling.fit(
        _spaced([image.samples.responses for image in images], 10_000),
        _spaced([image.tokens.reshape(-1, image.tokens.shape[2]) for image in images], 6000),
    )
    parts = [vars(_as_pixels(image, classes, scaling)).values() for image in images]
    pixels = Pixels(*map(np.concatenate, zip(*parts)))
    labelled, unlabelled = pixels[pixels.weights > 0], pixels.inputs[pixels.labels < 0]
    trainer = Trainer(
        filter_scales(images[0].bands), pixels.inputs.shape[1], len(classes), len(classes)
    )
    network, rim_network, *trials = side_by_side(
        [
            partial(trainer.classifier, labelled),
            partial(trainer.rim_finder, pixels),
            *(partial(_hold_out, trainer, labelled, fold) for fold in range(FOLDS)),
        ],
        threads,
    )
    choices = _choose(trainer, labelled, network, unlabelled, [each for each in trials if each])
    kept = np.random.default_rng(0).choice(
        len(labelled), min(len(labelled), _REHEARSED_PIXELS), p=trainer.draw_shares(labelled)
    )
    showing = [int(sum(each in image.samples.classes for image in images)) for each in classes]
    choices = replace(choices, tested_images=showing)
    network = network.scaled(_trust_factors(trainer, choices.token_trust))
    rehearsal = labelled.inputs[kept].astype(np.float16), labelled.labels[kept]
    return PixelModel(classes, scaling, network, rim_network, choices, *rehearsal)


def _spaced(parts: list[np.ndarray], count: int) -> np.ndarray:
    step = max(sum(map(len, parts)) // count, 1)
    return np.concatenate([part[::step] for part in parts]).astype(np.float32)


def _as_pixels(image: TrainingImage, classes: np.ndarray, scaling: Scaling) -> Pixels:
    samples = image.samples
    absent = np.zeros(len(samples.x), np.float32)
    inputs = [
        scaling.squash(samples.responses.T).T,
        interpolate(scaling.project(image.tokens), samples.y, samples.x, image.shape),
        np.stack([image.scores.get(each, absent) for each in classes], axis=1) * SCORE_GAIN,
    ]
    return Pixels(
        np.hstack(inputs, dtype=np.float32),
        np.where(samples.classes == UNLABELLED, -1, np.searchsorted(classes, samples.classes)),
        samples.weights / max(samples.weights.sum(), 1e-12),
        samples.rims,
        np.full(len(absent), image.is_strokes),
        image.folds,
    )


@dataclass(frozen=True)
class _Trial:
    """One fold's pixels, and a network that never saw them."""

    pixels: Pixels
    network: Network
    log_shares: np.ndarray  # of the classes in that network's batches


def _hold_out(trainer: Trainer, pixels: Pixels, fold: int) -> _Trial | None:
    """A class that the other folds lack can't be tested."""
    rest = pixels[pixels.folds != fold]
    testable = np.flatnonzero((pixels.folds == fold) & np.isin(pixels.labels, rest.labels))
    if len(testable) == 0 or len(np.unique(rest.labels)) < 2:
        return None
    held = pixels[testable[:: -(-len(pixels) // _JUDGED_PIXELS)]]
    return _Trial(held, trainer.classifier(rest, _FOLD_EFFORT), _drawn_log_shares(trainer, rest))


def _drawn_log_shares(trainer: Trainer, pixels: Pixels) -> np.ndarray:
    return trainer.log_shares(pixels.labels, trainer.draw_shares(pixels))


def _trust_factors(trainer: Trainer, trust: float) -> np.ndarray:
    return np.where(np.arange(trainer.inputs) < len(trainer.scales), 1, trust)


def _choose(
    trainer: Trainer,
    labelled: Pixels,
    network: Network,
    unlabelled: np.ndarray,
    trials: list[_Trial],
) -> Choices:
    count, from_strokes = trainer.classes, bool(labelled.in_stroke.all())
    drawn = _drawn_log_shares(trainer, labelled)
    if from_strokes and len(unlabelled):
        natural = trainer.estimated_offsets(
            network, labelled, trainer.draw_shares(labelled), unlabelled
        )
    else:
        natural = trainer.log_shares(labelled.labels, labelled.weights) - drawn
    if not trials:
        return Choices(
            count > 1,
            from_strokes=from_strokes,
            offsets=natural.tolist(),
            class_weights=[1.0] * count,
            iou=[None] * count,
        )

    held = Pixels(*map(np.concatenate, zip(*(vars(each.pixels).values() for each in trials))))
    judge = Judge(held.labels, held.weights, count)
    scores = held.inputs[:, -count:] / SCORE_GAIN

    def logits(trust: float, disturbed: bool = False) -> np.ndarray:
        found = []
        for trial in trials:
            inputs, random = trial.pixels.inputs, np.random.default_rng(0)
            if disturbed:
                inputs = trainer.near_borders(inputs, trial.pixels.in_stroke, random)
            own = trial.network.scaled(_trust_factors(trainer, trust)).logits(inputs)
            found.append(own + np.clip(drawn - trial.log_shares, -3, 3) + natural)
        return np.concatenate(found).astype(np.float32)

    margin = _STROKE_MARGIN if from_strokes else _MARGIN
    by_trust = {trust: logits(trust) for trust in _TOKEN_TRUSTS}
    best = -1.0
    for weight, trust in product(_PATCH_WEIGHTS, _TOKEN_TRUSTS):
        tried = by_trust[trust] + weight * scores
        boosts = np.zeros(count) if from_strokes else judge.boosts(tried)
        if (merit := judge.mean_iou(tried + boosts)) > best + margin:
            best, chosen = merit, (weight, trust, boosts)
    weight, trust, boosts = chosen
    final = by_trust[trust] + weight * scores + boosts
    gain = best - judge.mean_iou(scores)
    refines = gain > (-margin if from_strokes else margin)
    return Choices(
        refines,
        trust,
        weight,
        judge.sharpness(logits(trust, disturbed=True) + weight * scores + boosts, 1.0),
        judge.sharpness(scores, PATCH_SHARPNESS),
        from_strokes,
        (natural + boosts).tolist(),
        np.exp(boosts - boosts[judge.areas.argmax()]).tolist(),
        [
            None if np.isnan(each) else each
            for each in judge.iou(final if refines else scores).tolist()
        ],
        gain=gain,
    )
