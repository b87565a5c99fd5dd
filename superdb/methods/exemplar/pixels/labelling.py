"""Labels each pixel from its filters, its tokens and its patch scores."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from superdb.core.geometry import Window
from superdb.core.tiling import Tile, window_of
from superdb.core.workers import side_by_side
from superdb.methods.base import Labelling
from superdb.methods.exemplar.pixels.correction import bounded
from superdb.methods.exemplar.pixels.filters import CELL, Responses, blocks, picked, respond
from superdb.methods.exemplar.pixels.model import PATCH_SHARPNESS, SCORE_GAIN, PixelModel
from superdb.vision.resizing import best_class, stretched_part
from superdb.vision.vectors import softmax

_ABSENT = np.zeros((1, 1), np.float32)


@dataclass(frozen=True)
class _Block:
    """All that unsaved strokes don't change."""

    responses: Responses
    odds: np.ndarray  # (classes, H, W) from the masks, or empty
    rims: np.ndarray | None


@dataclass(frozen=True)
class PixelStage:
    """On one image."""

    model: PixelModel | None  # None in an empty collection
    values: np.ndarray  # (H, W, bands)
    layers: np.ndarray  # of tokens
    planes: dict[int, np.ndarray]  # patch scores by class id, at any one size
    kept: dict[Window, _Block] | None = None

    def responses_at(self, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """(pixels, filters)."""
        return picked(lambda block: self._block(block)[0].responses, self.values.shape, y, x)

    def label(
        self,
        model: PixelModel,
        leads: dict[int, np.ndarray],
        threads: int,
        with_probabilities: bool,
    ) -> Labelling:
        """`model` is its own, or that with other strokes. With no masks, `leads` are the log odds
        that those add to: by class id, at any one size."""
        shape, parts, correction = (
            self.values.shape[:2],
            blocks(self.values.shape),
            model.correction,
        )
        classes = [*dict.fromkeys([*self._classes, *model.all_classes, *leads])]
        labels, confidence = np.empty(shape, np.uint16), np.empty(shape, np.float32)
        every = np.empty((len(classes) * with_probabilities, *shape), np.float32)
        rims = np.empty(shape, np.float32) if self.model and self.model.rim_network else None
        spare = max(threads // len(parts), 1)

        def fill(block: Tile) -> None:
            window, (found, inputs) = window_of(block.core), self._block(block, spare)
            if rims is not None:
                rims[block.core] = found.rims
            if not model.choices.refines:
                return
            odds = found.odds
            if correction:
                if not (inputs and self.model and self.model.scaling is model.scaling):
                    inputs = self._inputs(model, found.responses, window)
                odds = (
                    bounded(odds, len(classes)) if len(odds) else self._at(leads, classes, window)
                )
                added = correction.over(inputs, spare)[:, : window.height, : window.width]
                odds[[classes.index(each) for each in correction.classes]] += added
            probabilities = softmax(odds, axis=0)
            labels[block.core] = best_class(dict(zip(classes, probabilities)), window.shape)
            confidence[block.core] = probabilities.max(axis=0)
            every[:, *block.core] = probabilities[: len(every)]

        side_by_side([partial(fill, each) for each in parts], threads)
        return Labelling(labels, confidence, dict(zip(classes, every)), rims)

    @property
    def _classes(self) -> list[int]:
        """Those of the network, and then those that only the regions know."""
        known = self.model.classes.tolist() if self.model else []
        return [*known, *sorted(self.planes.keys() - {*known})]

    def _block(self, block: Tile, threads: int = 1) -> tuple[_Block, Responses | None]:
        """With the networks' inputs, if those had to be worked out."""
        window, kept = window_of(block.core), {} if self.kept is None else self.kept
        if window in kept:
            return kept[window], None
        responses, inputs, odds, rims = respond(self.values, block), None, np.zeros(0), None
        own = np.s_[:, : window.height, : window.width]
        if (model := self.model) and (model.network.layers or model.rim_network):
            inputs = self._inputs(model, responses, window)
            if model.rim_network:
                rims = softmax(model.rim_network.over(inputs, threads)[own], axis=0)[1]
            if model.network.layers:
                odds = self._odds(model, model.network.over(inputs, threads)[own], window)
        return kept.setdefault(window, _Block(responses, odds, rims)), inputs

    def _inputs(self, model: PixelModel, responses: Responses, window: Window) -> Responses:
        scaling, count = model.scaling, len(responses.fine)
        fine, wide = np.empty_like(responses.fine), np.empty_like(responses.wide)
        for first, planes, squashed in ((0, responses.fine, fine), (count, responses.wide, wide)):
            for number, (plane, out) in enumerate(zip(planes, squashed), first):
                out[:] = scaling.squash(plane.reshape(1, -1), number).reshape(plane.shape)
        components = np.ascontiguousarray(scaling.project(self.layers).transpose(2, 0, 1))
        scores = (self.planes.get(each, _ABSENT) * SCORE_GAIN for each in model.classes)
        context = [
            stretched_part(each, self.values.shape, window[:2], wide.shape[1:], CELL)
            for each in (*components, *scores)
        ]
        return Responses(fine, np.concatenate([wide, context]))

    def _at(self, planes: dict[int, np.ndarray], classes: list[int], window: Window) -> np.ndarray:
        place = self.values.shape, window[:2], window.shape
        return np.stack([stretched_part(planes.get(each, _ABSENT), *place) for each in classes])

    def _odds(self, model: PixelModel, logits: np.ndarray, window: Window) -> np.ndarray:
        classes = self._classes
        known, scores = len(model.classes), self._at(self.planes, classes, window)
        logits = model.blend.of(logits.T, scores[:known].T).T
        if len(classes) > known:  # one that the network never saw keeps the lead of its regions
            leads = (scores[known:] - scores[:known].max(axis=0)) * PATCH_SHARPNESS
            logits = np.concatenate([logits, logits.max(axis=0) + leads])
        return logits
