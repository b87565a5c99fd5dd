"""Labels each pixel from its filters, its tokens and its patch scores."""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from superdb.core.geometry import Window
from superdb.core.tiling import Tile, tiles, window_of
from superdb.core.workers import side_by_side
from superdb.methods.base import Labelling
from superdb.methods.exemplar.pixels.filters import CELL, Responses, blocks, picked, respond
from superdb.methods.exemplar.pixels.model import PATCH_SHARPNESS, SCORE_GAIN, PixelModel
from superdb.methods.exemplar.pixels.network import Network
from superdb.vision.resizing import best_class, stretched_part
from superdb.vision.vectors import softmax

_STRIP = 8  # rows of cells that pass through the network at once, to stay in the cache
_ABSENT = np.zeros((1, 1), np.float32)


def block_logits(inputs: Responses, network: Network, threads: int = 1) -> np.ndarray:
    """(outputs, H, W). The first layer is linear, so its wide part is summed for each cell."""
    first, (count, height, width) = network.layers[0], inputs.fine.shape
    wide = inputs.wide.reshape(len(inputs.wide), -1).T @ first[count:-1] + first[-1]
    wide = wide.reshape(*inputs.wide.shape[1:], -1)
    logits = np.empty((network.layers[-1].shape[1], height, width), np.float32)

    def fill(strip: Tile) -> None:
        rows, inner = (
            np.s_[each.start * CELL : each.stop * CELL] for (each,) in (strip.core, strip.inner)
        )
        sums = inputs.fine[:, rows].reshape(count, -1).T @ first[:count]
        sums += cv2.resize(wide[strip.seen], None, fx=CELL, fy=CELL)[inner].reshape(sums.shape)
        logits[:, rows] = network.finish(sums).T.reshape(len(logits), -1, width)

    side_by_side([partial(fill, each) for each in tiles(wide.shape[:1], _STRIP, 1)], threads)
    return logits


@dataclass(frozen=True)
class PixelStage:
    """On one image."""

    model: PixelModel
    values: np.ndarray  # (H, W, bands)
    layers: np.ndarray  # of tokens
    planes: dict[int, np.ndarray]  # patch scores by class id, at any one size
    kept: dict[Window, tuple[Responses, np.ndarray | None]] | None = None  # by block

    def inputs_at(self, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """(pixels, inputs)."""
        return picked(lambda block: self._inputs_and_rims(block)[0], self.values.shape, y, x)

    def label(self, taught: PixelModel | None, threads: int, with_probabilities: bool) -> Labelling:
        """`taught` is the model after it has seen strokes. It takes the same inputs."""
        model, shape, parts = taught or self.model, self.values.shape[:2], blocks(self.values.shape)
        classes = [*model.classes.tolist(), *sorted(self.planes.keys() - {*model.classes.tolist()})]
        labels, confidence = np.empty(shape, np.uint16), np.empty(shape, np.float32)
        every = np.empty((len(classes) * with_probabilities, *shape), np.float32)
        rims = np.empty(shape, np.float32) if self.model.rim_network else None
        spare = max(threads // len(parts), 1)

        def fill(block: Tile) -> None:
            window = window_of(block.core)
            inputs, own_rims = self._inputs_and_rims(block, spare)
            if rims is not None:
                rims[block.core] = own_rims
            if model.choices.refines:
                logits = block_logits(inputs, model.network, spare)[
                    :, : window.height, : window.width
                ]
                probabilities = self._probabilities(model, classes, logits, window)
                labels[block.core] = best_class(dict(zip(classes, probabilities)), window.shape)
                confidence[block.core] = probabilities.max(axis=0)
                every[:, *block.core] = probabilities[: len(every)]

        side_by_side([partial(fill, each) for each in parts], threads)
        return Labelling(labels, confidence, dict(zip(classes, every)), rims)

    def _inputs_and_rims(
        self, block: Tile, threads: int = 1
    ) -> tuple[Responses, np.ndarray | None]:
        window, kept = window_of(block.core), {} if self.kept is None else self.kept
        if window not in kept:
            inputs, rims = self._inputs(block), None
            if network := self.model.rim_network:
                rims = softmax(block_logits(inputs, network, threads), axis=0)
                rims = rims[1, : window.height, : window.width]
            kept[window] = inputs, rims
        return kept[window]

    def _inputs(self, block: Tile) -> Responses:
        scaling, responses = self.model.scaling, respond(self.values, block)
        fine, wide = responses.fine, responses.wide
        for first, planes in ((0, fine), (len(fine), wide)):
            for number, plane in enumerate(planes, first):
                plane[:] = scaling.squash(plane.reshape(1, -1), number).reshape(plane.shape)
        components = np.ascontiguousarray(scaling.project(self.layers).transpose(2, 0, 1))
        scores = (self.planes.get(each, _ABSENT) * SCORE_GAIN for each in self.model.classes)
        context = [
            stretched_part(each, self.values.shape, window_of(block.core)[:2], wide.shape[1:], CELL)
            for each in (*components, *scores)
        ]
        return Responses(fine, np.concatenate([wide, context]))

    def _probabilities(
        self, model: PixelModel, classes: list[int], logits: np.ndarray, window: Window
    ) -> np.ndarray:
        """(classes, H, W). They are the model's, and then those that only the regions know."""
        known, place = len(model.classes), (self.values.shape, window[:2], window.shape)
        scores = np.stack([stretched_part(self.planes.get(id, _ABSENT), *place) for id in classes])
        logits = model.blend.of(logits.T, scores[:known].T).T
        if len(classes) > known:  # one that the network never saw keeps the lead of its regions
            leads = (scores[known:] - scores[:known].max(axis=0)) * PATCH_SHARPNESS
            logits = np.concatenate([logits, logits.max(axis=0) + leads])
        return softmax(logits, axis=0)
