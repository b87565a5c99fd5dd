"""Parses a view again and again, with unsaved strokes as further evidence.

What doesn't depend on the strokes is worked out once. The stored network then learns on from the
strokes for a moment, among some of the pixels that it was fitted on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.core.workers import serial_blas
from superdb.encoders import weights
from superdb.encoders.patches import patch_grid
from superdb.methods.base import Labelling, NoEvidenceError, Query
from superdb.methods.exemplar import upsampling
from superdb.methods.exemplar.build import checked_options
from superdb.methods.exemplar.clustering import cut_exemplars
from superdb.methods.exemplar.encoding import encoder_of
from superdb.methods.exemplar.filters import blocks, filled_values, filter_scales, respond
from superdb.methods.exemplar.network import Network
from superdb.methods.exemplar.pixel_model import Choices, PixelModel, Scaling
from superdb.methods.exemplar.refining import BlockInputs, Refiner
from superdb.methods.exemplar.retrieval import Matches, Neighbours
from superdb.methods.exemplar.sampling import draw_labelled
from superdb.methods.exemplar.settings import ExemplarSettings
from superdb.methods.exemplar.steps import gather
from superdb.methods.exemplar.training import Pixels, Trainer
from superdb.store.builds import Build
from superdb.store.database import Database

_STEPS = 90
_STROKE_PIXELS = 4000  # of each view
_STROKE_SHARE = 0.35  # of a batch, where there are stored pixels to rehearse
_SURVEYED_PIXELS = 4000

Painted = Sequence[tuple["View", np.ndarray]]


@dataclass(frozen=True)
class View:
    query: Query
    settings: ExemplarSettings
    tokens: np.ndarray
    matches: Matches | None  # None in an empty collection
    refiner: Refiner | None  # None where patch scores have the last word
    inputs: list[BlockInputs]

    @property
    def nbytes(self) -> int:
        arrays = [self.tokens, *(part for each in self.inputs for part in (each.fine, each.wide))]
        if self.refiner:
            arrays += [self.refiner.values, *self.refiner.planes.values()]
        if self.matches:
            arrays += [self.matches.weights, *(n.found.embeddings for n in self.matches.neighbours)]
        return sum(each.nbytes for each in arrays)

    def decide(self, strokes: np.ndarray, elsewhere: Painted = ()) -> Labelling:
        """`strokes` is (H, W) uint16, UNLABELLED where unpainted. `elsewhere` pairs other views of
        the same collection with their strokes."""
        painted = [
            (view, usable)
            for view, mask in [(self, strokes), *elsewhere]
            if ((usable := view._with_data(mask)) != UNLABELLED).any()
        ]
        if not painted and self.matches is None:
            raise NoEvidenceError("exemplars")
        with serial_blas:
            if self.refiner is None:
                return self._from_patches(painted)
            refiner = self._taught(self.refiner, painted) if painted else self.refiner
            return refiner.label(self.query.threads, self.query.wants_probabilities, self.inputs)

    def _with_data(self, mask: np.ndarray) -> np.ndarray:
        valid = self.query.raster.valid
        return mask if valid is None else np.where(valid, mask, np.uint16(UNLABELLED))

    def _from_patches(self, painted: Painted) -> Labelling:
        assert self.matches
        neighbours = self.matches.neighbours
        if painted:
            added = Neighbours.unstored([cut_exemplars(v.tokens, mask) for v, mask in painted])
            neighbours = [each + added for each in neighbours]
        planes = replace(self.matches, neighbours=neighbours).planes(self.settings)
        shape, in_full = self.query.raster.shape, self.query.wants_probabilities
        return upsampling.label(planes, shape, Choices().patch_sharpness, in_full)

    def _taught(self, refiner: Refiner, painted: Painted) -> Refiner:
        model, random = refiner.model, np.random.default_rng(0)
        drawn = [view._stroke_pixels(mask, model, random) for view, mask in painted]
        inputs, class_ids = map(np.concatenate, zip(*drawn))
        classes = np.append(model.classes, np.setdiff1d(class_ids, model.classes)).astype(int)
        labels = (class_ids[:, None] == classes).argmax(axis=1)
        trainer = Trainer(
            filter_scales(refiner.values.shape[2]),
            inputs.shape[1],
            len(classes),
            len(model.classes),
        )
        rehearsed = len(model.rehearsal_labels)
        pixels = Pixels.of(
            np.concatenate([model.rehearsal_inputs, inputs], dtype=np.float32),
            np.concatenate([model.rehearsal_labels, labels]),
            np.repeat([model.choices.from_strokes, True], [rehearsed, len(labels)]),
        )
        even = 1 / np.bincount(labels)[labels]
        shares = np.append(
            np.full(rehearsed, (1 / _STROKE_SHARE - 1) / max(rehearsed, 1)), even / even.sum()
        )
        shares /= shares.sum()
        start = (
            _widened(model.network, len(classes)) if rehearsed else trainer.untrained(len(classes))
        )
        network = trainer.train(start, pixels, shares, _STEPS)
        surveyed = self._inputs_at(self._survey(random))
        offsets = trainer.estimated_offsets(network, pixels, shares, surveyed)
        choices = replace(model.choices, offsets=offsets.tolist())
        model = replace(model, classes=classes, network=network, rim_network=None, choices=choices)
        return replace(refiner, model=model)

    def _survey(self, random: np.random.Generator) -> np.ndarray:
        return random.integers(np.prod(self.query.raster.shape), size=_SURVEYED_PIXELS)

    def _stroke_pixels(
        self, strokes: np.ndarray, model: PixelModel, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Their inputs for that model, and their class ids."""
        places, _ = draw_labelled(strokes, _STROKE_PIXELS, random)
        if self.refiner and self.refiner.model is model:
            return self._inputs_at(places), strokes.ravel()[places]
        # Each view of an empty collection has scaled its inputs by itself.
        planes = self.refiner.planes if self.refiner else {}
        refiner = Refiner(model, filled_values(self.query.raster), self.tokens, planes)
        rescaled = replace(self, inputs=[*map(refiner.inputs, blocks(refiner.shape))])
        return rescaled._inputs_at(places), strokes.ravel()[places]

    def _inputs_at(self, places: np.ndarray) -> np.ndarray:
        y, x = np.divmod(places, self.query.raster.shape[1])
        found = np.empty((len(y), len(self.inputs[0].fine) + len(self.inputs[0].wide)), np.float32)
        for each in self.inputs:
            down, across = each.block
            inside = (down.start <= y) & (y < down.stop) & (across.start <= x) & (x < across.stop)
            found[inside] = each.at(y[inside] - down.start, x[inside] - across.start)
        return found


def prepare(
    database: Database, build: Build | None, query: Query, settings: ExemplarSettings | None = None
) -> View:
    """`build` is None for a collection that has no labels yet."""
    settings = settings or ExemplarSettings().changed(
        build.tuned.get("exemplar", {}) if build else {}
    )
    with serial_blas:
        if build is None:
            matches, refiner = None, _blank_refiner(query)
            tokens = refiner.tokens
        else:
            findings = gather(database, build, query, settings)
            matches, tokens = findings.matches, findings.matches.tokens
            found = findings.refiner(matches.planes(settings, query.threads))
            if not (found and found.model.choices.refines):
                return View(query, settings, tokens, matches, None, [])
            refiner = found
        inputs = [refiner.inputs(block) for block in blocks(refiner.shape)]
    return View(query, settings, tokens, matches, refiner, inputs)


def _blank_refiner(query: Query) -> Refiner:
    """Knows no class, and scales its inputs by the view itself."""
    encoder = encoder_of(checked_options(weights.DEFAULT_ENCODER, 0), query.threads)
    tokens = encoder.tokens(query.raster.rgb, *patch_grid(query.raster.shape, 1))
    values = filled_values(query.raster)
    responses = respond(values, blocks(values.shape)[0])
    y, x = np.random.default_rng(0).integers(responses.fine.shape[1:], size=(_SURVEYED_PIXELS, 2)).T
    scaling = Scaling.fit(responses.at(y, x), tokens.reshape(-1, tokens.shape[2]))
    nothing = np.zeros(0, int)
    rehearsal = np.zeros((0, len(scaling.gains) + scaling.token_axes.shape[1])), nothing
    choices = Choices(refines=True, from_strokes=True)
    return Refiner(
        PixelModel(nothing, scaling, Network([]), None, choices, *rehearsal), values, tokens, {}
    )


def _widened(network: Network, outputs: int) -> Network:
    *hidden, last = network.layers
    return Network([*hidden, np.pad(last, ((0, 0), (0, outputs - last.shape[1])))])
