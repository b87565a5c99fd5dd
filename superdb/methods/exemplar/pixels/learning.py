"""Fits the pixel step on samples of training images. Arrays in, arrays out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.core.workers import side_by_side
from superdb.methods.exemplar.pixels.filters import filter_scales
from superdb.methods.exemplar.pixels.model import (
    SCORE_GAIN,
    PixelModel,
    Scaling,
)
from superdb.methods.exemplar.pixels.network import Network
from superdb.methods.exemplar.pixels.training import Pixels, Trainer
from superdb.methods.exemplar.pixels.trials import Trial, choose
from superdb.store.exemplar.pixels import PatchGrid, PixelSamples
from superdb.vision.resizing import interpolate

_REHEARSED_PIXELS = 3000
_STROKE_WEIGHT = 0.02


@dataclass(frozen=True)
class TrainingImage:
    grid: PatchGrid
    samples: PixelSamples
    scores: dict[int, np.ndarray]  # by class id: at each sample, with its own labels left out
    folds: np.ndarray  # of each sample


def fit_model(images: Sequence[TrainingImage], threads: int = 1) -> PixelModel:
    # In the order of meeting them, since their ids depend on the order of the ingests.
    met = np.concatenate([image.samples.classes for image in images]).tolist()
    classes = np.array([each for each in dict.fromkeys(met) if each != UNLABELLED])
    scaling = Scaling.fit(
        _spaced([image.samples.responses for image in images], 10_000),
        _spaced(
            [image.grid.tokens.reshape(-1, image.grid.tokens.shape[2]) for image in images], 6000
        ),
    )
    pixels = Pixels.joined([_as_pixels(image, classes, scaling) for image in images])
    labelled, anywhere = pixels[pixels.weights > 0], pixels.inputs[pixels.labels < 0]
    labelled, count = _discount_strokes(labelled), len(classes)
    trainer = Trainer(filter_scales(images[0].grid.bands), pixels.inputs.shape[1], count, count)
    folds = [
        partial(Trial.run, trainer, labelled, anywhere, fold) for fold in np.unique(pixels.folds)
    ]
    rim_network, *trials = side_by_side([partial(trainer.rim_finder, pixels), *folds], threads)
    choices = choose([each for each in trials if each], count, bool(labelled.in_stroke.all()))
    showing = [sum(each in image.samples.classes for image in images) for each in classes]
    choices = replace(choices, tested_images=showing, images=len(images))
    network, rehearsed = Network([]), np.zeros(0, int)
    if choices.refines:
        network = trainer.classifier(labelled)
        offsets = trainer.offsets(network, labelled, anywhere) + np.log(choices.class_weights)
        choices = replace(choices, offsets=offsets.tolist())
        network = trainer.trusting(network, choices.token_trust)
        shares = trainer.draw_shares(labelled)
        rehearsed = np.random.default_rng(0).choice(len(labelled), _REHEARSED_PIXELS, p=shares)
    rehearsal = labelled.inputs[rehearsed].astype(np.float16), labelled.labels[rehearsed]
    return PixelModel(classes, scaling, network, rim_network, choices, *rehearsal)


def _discount_strokes(pixels: Pixels) -> Pixels:
    """Where some images have full masks, those say how common their classes are."""
    is_measured = np.isin(pixels.labels, pixels.labels[~pixels.in_stroke])
    factors = np.where(pixels.in_stroke & is_measured, _STROKE_WEIGHT, 1)
    return replace(pixels, weights=pixels.weights * factors)


def _spaced(parts: list[np.ndarray], count: int) -> np.ndarray:
    step = max(sum(map(len, parts)) // count, 1)
    return np.concatenate([part[::step] for part in parts]).astype(np.float32)


def _as_pixels(image: TrainingImage, classes: np.ndarray, scaling: Scaling) -> Pixels:
    samples = image.samples
    absent, places = np.zeros(len(samples.x), np.float32), np.full(UNLABELLED + 1, -1)
    places[classes] = np.arange(len(classes))
    inputs = [
        scaling.squash(samples.responses.T).T,
        interpolate(scaling.project(image.grid.tokens), samples.y, samples.x, image.grid.shape),
        np.stack([image.scores.get(each, absent) for each in classes], axis=1) * SCORE_GAIN,
    ]
    return Pixels(
        np.hstack(inputs, dtype=np.float32),
        places[samples.classes],
        samples.weights / max(samples.weights.sum(), 1e-12),
        samples.rims,
        np.full(len(absent), image.grid.is_strokes),
        image.folds,
    )
