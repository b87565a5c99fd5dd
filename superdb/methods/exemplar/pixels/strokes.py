"""Adds strokes to what masks have taught. Unsaved and stored ones take this same way."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from superdb.methods.exemplar.pixels.correction import Correction, bounded
from superdb.methods.exemplar.pixels.filters import filter_scales
from superdb.methods.exemplar.pixels.held_out import ScoredView
from superdb.methods.exemplar.pixels.learning import (
    as_pixels,
    classes_of,
    rim_finder,
    scaling_of,
    usual_of,
)
from superdb.methods.exemplar.pixels.model import (
    COMPONENTS,
    PATCH_SHARPNESS,
    Blend,
    Choices,
    PixelModel,
)
from superdb.methods.exemplar.pixels.network import Network
from superdb.methods.exemplar.pixels.sampling import turns
from superdb.methods.exemplar.pixels.training import Pixels
from superdb.vision.vectors import softmax

_CENTRES = 128
_MOST_PIXELS = 12_000
_FILTER_REACH, _TOKEN_REACH = 0.85, 0.55  # how fast likeness falls, with each group of inputs
_NARROWNESS = 1.2  # wide filters count for less, since they see across borders
_BALANCE = 0.5  # of a class that is painted little, each pixel counts for more, by this power
# What unpainted pixels weigh in all, in stroke pixels. They hold a correction to what it earns.
_IMAGE_HOLD, _STORED_HOLD = 6000, 1500
_PATCH_WEIGHT = 2.5  # with no masks. Patch scores carry better to other images, but miss thin lines
_UNHEARD = -40  # log odds that no correction makes up for


def with_strokes(base: PixelModel | None, views: Sequence[ScoredView]) -> PixelModel:
    """`base` is what masks have taught, if there are any. The views' order doesn't matter."""
    views = sorted(views, key=lambda each: each.view.guide.tobytes())
    model = base or _unlearned(views)
    classes = np.array([*dict.fromkeys([*model.classes.tolist(), *classes_of(views)])])
    pixels = Pixels.joined(
        [as_pixels(each, classes, model.scaling, model.classes) for each in views]
    )
    places = np.concatenate([turns(each.view.y, each.view.x) for each in views])
    order = np.argsort(places, kind="stable")
    painted, free = (order[is_own[order]] for is_own in (pixels.weights > 0, pixels.labels < 0))
    counts = np.bincount(pixels.labels[painted], minlength=len(classes))
    worth = (counts[counts > 0].mean() / counts[pixels.labels[painted]]) ** _BALANCE
    drawn = np.argsort(places[painted] / worth, kind="stable")
    centres = pixels.inputs[painted[drawn[:_CENTRES]]]
    kept = places[painted] * len(painted) < _MOST_PIXELS * worth
    weights = np.maximum(worth, len(painted) / _MOST_PIXELS)[kept]
    inputs = pixels.inputs[painted[kept]]
    wanted = np.eye(len(classes), dtype=np.float32)[pixels.labels[painted[kept]]]
    odds = np.zeros_like(wanted)
    if base:
        held = pixels.inputs[free[:_MOST_PIXELS]], base.rehearsal
        holds = _IMAGE_HOLD * len(views), _STORED_HOLD
        inputs = np.vstack([inputs, *held], dtype=np.float32)
        weights = np.concatenate(
            [
                weights,
                *(np.full(len(own), hold / max(len(own), 1)) for own, hold in zip(held, holds)),
            ]
        )
        odds = bounded(base.odds(inputs).T, len(classes)).T
        # Nobody has said that the unpainted pixels aren't of a class that the masks lack.
        odds[len(wanted) : -len(base.rehearsal), len(base.classes) :] = _UNHEARD
        wanted = np.vstack([wanted, softmax(odds[len(wanted) :])])
    metric = _metric(views[0].view.bands, inputs.shape[1])
    correction = Correction.fit(classes, metric, centres, inputs, odds, wanted, weights)
    return replace(model, correction=correction)


def from_strokes(views: Sequence[ScoredView], refines: bool) -> PixelModel:
    """For a collection with no masks. Unless it `refines`, the regions decide."""
    model = with_strokes(None, views)
    rims = rim_finder(views, model.scaling, model.classes)
    choices = replace(model.choices, refines=refines)
    blend = model.blend if refines else replace(model.blend, patch_weight=PATCH_SHARPNESS)
    return replace(model, blend=blend, rim_network=rims, choices=choices, usual=usual_of(views))


def _unlearned(views: Sequence[ScoredView]) -> PixelModel:
    choices = Choices(True, True, images=len(views))
    scaling = scaling_of([each.view for each in views])
    return PixelModel(
        np.zeros(0, int), scaling, Network([]), None, Blend(1, _PATCH_WEIGHT, []), choices
    )


def _metric(bands: int, inputs: int) -> np.ndarray:
    """Patch scores have no part in it."""
    filters = (1 + filter_scales(bands)) ** -_NARROWNESS
    filters *= _FILTER_REACH / np.linalg.norm(filters)
    tokens = np.full(2 * COMPONENTS, _TOKEN_REACH / (2 * COMPONENTS) ** 0.5)
    return np.pad(np.r_[filters, tokens], (0, inputs - len(filters) - len(tokens))).astype("f4")
