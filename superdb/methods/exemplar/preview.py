"""Teaches a fitted pixel model unsaved strokes, quickly enough to do so after each one."""

from dataclasses import replace

import numpy as np

from superdb.encoders import weights
from superdb.encoders.patches import patch_grid
from superdb.methods.base import Query
from superdb.methods.exemplar.build import checked_options
from superdb.methods.exemplar.encoding import encoder_of
from superdb.methods.exemplar.filters import filter_scales, responses_at
from superdb.methods.exemplar.network import Network
from superdb.methods.exemplar.pixel_model import Choices, PixelModel, Scaling
from superdb.methods.exemplar.refining import Refiner
from superdb.methods.exemplar.training import Pixels, Trainer

_STEPS = 90
_STROKE_SHARE = 0.35  # of a batch, where there are stored pixels to rehearse
_SURVEYED_PIXELS = 4000
_SURVEYED_SIDE = 896


def blank_refiner(query: Query) -> Refiner:
    """For an empty collection: it knows no class, and scales its inputs by the image itself."""
    encoder = encoder_of(checked_options(weights.DEFAULT_ENCODER, 0), query.threads)
    tokens = encoder.tokens(query.raster.rgb, *patch_grid(query.raster.shape, 1))
    values = query.raster.values
    top, left = (max(side - _SURVEYED_SIDE, 0) // 2 for side in query.raster.shape)
    middle = values[top : top + _SURVEYED_SIDE, left : left + _SURVEYED_SIDE]
    y, x = np.random.default_rng(0).integers(middle.shape[:2], size=(_SURVEYED_PIXELS, 2)).T
    scaling = Scaling.fit(responses_at(middle, y, x), tokens.reshape(-1, tokens.shape[2]))
    nothing = np.zeros(0, int)
    rehearsal = np.zeros((0, len(scaling.gains) + scaling.token_axes.shape[1])), nothing
    choices = Choices(refines=True, from_strokes=True)
    model = PixelModel(nothing, scaling, Network([]), None, choices, *rehearsal)
    return Refiner(model, values, tokens, {})


def taught(
    model: PixelModel, bands: int, inputs: np.ndarray, class_ids: np.ndarray, surveyed: np.ndarray
) -> PixelModel:
    """Learns on from the strokes' pixels for a moment, among some that it was fitted on.

    `inputs` are the network's at the strokes, and `surveyed` at pixels from all over the image.
    """
    classes = np.append(model.classes, np.setdiff1d(class_ids, model.classes)).astype(int)
    labels = (class_ids[:, None] == classes).argmax(axis=1)
    trainer = Trainer(filter_scales(bands), inputs.shape[1], len(classes), len(model.classes))
    rehearsed = len(model.rehearsal_labels)
    pixels = Pixels.of(
        np.concatenate([model.rehearsal_inputs, inputs], dtype=np.float32),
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
    offsets = trainer.estimated_offsets(network, pixels, shares, surveyed)
    choices = replace(model.choices, offsets=offsets.tolist())
    return replace(model, classes=classes, network=network, rim_network=None, choices=choices)


def _widened(network: Network, outputs: int) -> Network:
    *hidden, last = network.layers
    return Network([*hidden, np.pad(last, ((0, 0), (0, outputs - last.shape[1])))])
