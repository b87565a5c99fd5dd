"""Teaches a fitted pixel model unsaved strokes, quickly enough to do so after each one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.methods.exemplar.pixels.filters import filter_scales, responses_at
from superdb.methods.exemplar.pixels.labelling import PixelStage
from superdb.methods.exemplar.pixels.model import Blend, Choices, PixelModel, Scaling
from superdb.methods.exemplar.pixels.network import Network
from superdb.methods.exemplar.pixels.training import Pixels, Trainer
from superdb.vision.regions import connected_regions

_STEPS = 90
_MOST_PATCH_WEIGHT = 3.0  # or strokes could not overrule the stored regions
_STROKE_SHARE = 0.35  # of a batch, where there are stored pixels to rehearse
_PIXELS_A_STROKE = 2000
_PIXELS_AN_IMAGE = 12_000
_SURVEYED_PIXELS = 4000


@dataclass(frozen=True)
class StrokePixels:
    """The network's inputs at some of an image's strokes, and at pixels from all over it."""

    bands: int
    inputs: np.ndarray
    class_ids: np.ndarray
    surveyed: np.ndarray

    @classmethod
    def of(cls, stage: PixelStage, strokes: np.ndarray) -> StrokePixels:
        random, places = np.random.default_rng(0), np.flatnonzero(strokes != UNLABELLED)
        regions = connected_regions(strokes).ravel()[places]
        # Or one wide polygon would drown the thin strokes of its class.
        turns = random.random(len(places)) * np.bincount(regions)[regions]
        places = places[
            np.argsort(turns)[: min((turns < _PIXELS_A_STROKE).sum(), _PIXELS_AN_IMAGE)]
        ]
        anywhere = np.random.default_rng(0).integers(strokes.size, size=_SURVEYED_PIXELS)
        inputs = stage.inputs_at(*np.divmod(np.append(places, anywhere), strokes.shape[1]))
        inputs, surveyed = np.split(inputs, [len(places)])
        return cls(stage.values.shape[2], inputs, strokes.ravel()[places], surveyed)


def blank_model(values: np.ndarray, layers: np.ndarray) -> PixelModel:
    """It knows no class, and scales its inputs by one image."""
    y, x = np.random.default_rng(0).integers(values.shape[:2], size=(_SURVEYED_PIXELS, 2)).T
    tokens = layers.reshape(2, -1, layers.shape[3]).swapaxes(0, 1)
    scaling, choices = Scaling.fit(responses_at(values, y, x), tokens), Choices(True, True)
    return PixelModel(np.zeros(0, int), scaling, Network([]), None, Blend(1, 0, []), choices)


def taught(model: PixelModel, strokes: Sequence[StrokePixels]) -> PixelModel | None:
    """Learns on from the strokes for a moment, among some of the pixels that it was fitted on."""
    inputs = np.vstack([each.inputs for each in strokes])
    class_ids = np.concatenate([each.class_ids for each in strokes])
    bands, surveyed = strokes[-1].bands, strokes[-1].surveyed
    classes = np.append(model.classes, np.setdiff1d(class_ids, model.classes)).astype(int)
    if len(classes) < 2:
        return None
    labels = (class_ids[:, None] == classes).argmax(axis=1)
    sizes = inputs.shape[1], len(classes), len(model.classes)
    trainer = Trainer(filter_scales(bands), *sizes, dropped=0)  # the steps are too few for that
    rehearsed = len(model.rehearsal_labels)
    pixels = Pixels.of(
        np.concatenate(
            [model.rehearsal_inputs.reshape(-1, inputs.shape[1]), inputs], dtype=np.float32
        ),
        np.concatenate([model.rehearsal_labels, labels]),
        np.repeat([model.choices.from_strokes, True], [rehearsed, len(labels)]),
    )
    even = 1 / np.bincount(labels)[labels]
    shares = np.append(
        np.full(rehearsed, 1 - _STROKE_SHARE) / max(rehearsed, 1), _STROKE_SHARE * even / even.sum()
    )
    shares /= shares.sum()
    start = _widened(model.network, len(classes)) if rehearsed else trainer.untrained(len(classes))
    network = trainer.train(start, pixels, shares, _STEPS)
    blend = Blend(1, min(model.blend.patch_weight, _MOST_PATCH_WEIGHT), [])
    drawn = trainer.log_shares(pixels.labels, shares)
    blend = blend.surveyed(network.logits(surveyed), drawn, rounds=2)  # it has learned less
    return replace(model, classes=classes, network=network, blend=blend)


def _widened(network: Network, outputs: int) -> Network:
    *hidden, last = network.layers
    return Network([*hidden, np.pad(last, ((0, 0), (0, outputs - last.shape[1])))])
