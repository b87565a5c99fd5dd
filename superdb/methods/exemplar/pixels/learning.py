"""Fits the pixel stage on views of training images. Arrays in, arrays out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.core.workers import side_by_side
from superdb.methods.exemplar.looks.usual import Usual
from superdb.methods.exemplar.pixels.blending import HeldOut
from superdb.methods.exemplar.pixels.held_out import FOLDS, ScoredView, at_samples
from superdb.methods.exemplar.pixels.model import SCORE_GAIN, Blend, Choices, PixelModel, Scaling
from superdb.methods.exemplar.pixels.network import Network
from superdb.methods.exemplar.pixels.training import Pixels, Trainer
from superdb.vision.pixel_view import View

_REHEARSED_PIXELS = 1500
_JUDGED_PIXELS = 30_000
_FOLD_EFFORT = 0.25  # of the final network's steps
_GAIN_A_CLASS = 0.002  # in mean IoU, for which photos are worth the network's time


def fit_model(
    views: Sequence[ScoredView],
    is_needed: bool,
    threads: int = 1,
    outlined: Sequence[ScoredView] = (),
) -> PixelModel:
    """From masks. Unless the network `is_needed`, it is left out where held-out pixels gain little.

    `outlined` are views of strokes, which teach only where objects end.
    """
    originals = [each.view for each in views if each.view.copy == 0]
    classes, scaling = np.array(classes_of(views)), scaling_of(originals)
    pixels = Pixels.joined([as_pixels(each, classes, scaling, classes) for each in views])
    labelled, count = pixels[pixels.weights > 0], len(classes)
    trainer = Trainer(len(scaling.gains), count)
    jobs: list[Callable] = [partial(trainer.classifier, labelled) if is_needed else lambda: None]
    jobs += [partial(rim_finder, [*views, *outlined], scaling, classes)]
    jobs += [partial(_trial, trainer, labelled, fold) for fold in range(FOLDS)]
    network, rim_network, *trials = side_by_side(jobs, threads)

    showing = [sum(each in view.classes for view in originals) for each in classes]
    choices = Choices(count > 1 or is_needed, False, [None] * count, showing, len(originals))
    blend = Blend(1, 0, trainer.offsets(labelled).tolist())
    if tried := [vars(each).values() for each in trials if each]:
        held = HeldOut(*map(np.concatenate, zip(*tried)))
        alone, blend = held.blend(blend, with_network=False), held.blend(blend, with_network=True)
        gain = float(np.nanmean(held.iou(blend) - held.iou(alone)))
        if not (refines := is_needed or gain > _GAIN_A_CLASS * count):
            blend = replace(alone, offsets=[0] * count)  # the ridge has weighed the classes
        iou = [None if np.isnan(each) else each for each in held.iou(blend).tolist()]
        choices = replace(choices, refines=refines, gain=gain, iou=iou)
    if choices.refines:
        network = network or trainer.classifier(labelled)
        rehearsed = np.random.default_rng(0).integers(len(labelled), size=_REHEARSED_PIXELS)
    else:
        network, rehearsed = Network([]), np.zeros(0, int)
    rehearsal = labelled.inputs[rehearsed].astype(np.float16)
    usual = usual_of(views)
    return PixelModel(classes, scaling, network, rim_network, blend, choices, usual, rehearsal)


def classes_of(views: Sequence[ScoredView]) -> list[int]:
    """In the order of meeting them, since their ids depend on the order of the ingests."""
    met = np.concatenate([each.view.classes for each in views]).tolist()
    return [each for each in dict.fromkeys(met) if each != UNLABELLED]


def scaling_of(views: Sequence[View]) -> Scaling:
    """Strokes lie anywhere, so their images go by the pixels that were drawn from all over."""
    drawn = [each.responses[(each.classes == UNLABELLED) | (not each.is_strokes)] for each in views]
    tokens = [np.moveaxis(v.layers, 0, 2).reshape(-1, 2, v.layers.shape[3]) for v in views]
    return Scaling.fit(_spaced(drawn, 10_000), _spaced(tokens, 6000))


def usual_of(views: Sequence[ScoredView]) -> Usual:
    originals = [each for each in views if each.view.copy == 0]
    patches = float(np.median([each.view.layers[0, ..., 0].size for each in originals]))
    looks, distances = zip(*((each.view.looks, each.distance) for each in originals))
    return Usual.fit(looks, distances, patches)


def rim_finder(
    views: Sequence[ScoredView], scaling: Scaling, classes: np.ndarray
) -> Network | None:
    parts = [as_pixels(each, classes, scaling, classes) for each in views if each.view.has_rims]
    trainer = Trainer(len(scaling.gains), len(classes))
    return trainer.rim_finder(Pixels.joined(parts)) if parts else None


def _trial(trainer: Trainer, pixels: Pixels, fold: int) -> HeldOut | None:
    """By a network that never saw the fold. A class that the other folds lack can't be tested."""
    rest = pixels[pixels.folds != fold]
    is_testable = (pixels.folds == fold) & ~pixels.is_copy & np.isin(pixels.labels, rest.labels)
    if not is_testable.any() or len(np.unique(rest.labels)) < 2:
        return None
    held = pixels[np.flatnonzero(is_testable)[:: -(-(~pixels.is_copy).sum() // _JUDGED_PIXELS)]]
    logits = trainer.classifier(rest, _FOLD_EFFORT).logits(held.inputs)
    scores = held.inputs[:, -trainer.classes :] / SCORE_GAIN
    return HeldOut(logits, scores, held.labels, held.weights)


def _spaced(parts: list[np.ndarray], count: int) -> np.ndarray:
    step = max(sum(map(len, parts)) // count, 1)
    return np.concatenate([part[::step] for part in parts]).astype(np.float32)


def as_pixels(
    scored: ScoredView, classes: np.ndarray, scaling: Scaling, scores: np.ndarray
) -> Pixels:
    """Labels are places in `classes`. `scores` are the classes whose patch scores are inputs."""
    view, count = scored.view, len(scored.folds)
    absent, places = np.zeros(count, np.float32), np.full(UNLABELLED + 1, -1)
    places[classes] = np.arange(len(classes))
    inputs = [
        scaling.squash(view.responses.T).T,
        at_samples(view, scaling.project(view.layers)),
        *(scored.scores.get(each, absent)[:, None] * SCORE_GAIN for each in scores),
    ]
    return Pixels(
        np.hstack(inputs, dtype=np.float32),
        places[view.classes],
        view.weights / max(view.weights.sum(), 1e-12),
        view.rims,
        np.full(count, view.copy > 0),
        scored.folds,
    )
