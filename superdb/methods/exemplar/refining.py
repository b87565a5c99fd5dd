"""The fourth step: labels each pixel from its filters, its tokens and its patch scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from superdb.core.workers import side_by_side
from superdb.methods.base import Labelling
from superdb.methods.exemplar.filters import CELL, Responses, blocks, respond
from superdb.methods.exemplar.network import Network, softmax
from superdb.methods.exemplar.pixel_model import SCORE_GAIN, PixelModel
from superdb.vision.resizing import stretched_part

Block = tuple[slice, slice]
_STRIP = 8  # rows of cells that pass through the network at once, to stay in the cache
_BLUR = 0.6  # pixels; a sure line of one pixel survives it


@dataclass(frozen=True)
class BlockInputs:
    """A block's inputs, as (inputs, rows, columns): for each pixel, and for each cell."""

    block: Block
    fine: np.ndarray
    wide: np.ndarray

    def at(self, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """(pixels, inputs), at places counted from the block's corner."""
        return Responses(self.fine, self.wide).at(y, x)

    def rims(self, network: Network) -> np.ndarray:
        return softmax(self.logits(network), axis=0)[1]

    def logits(self, network: Network) -> np.ndarray:
        """(outputs, H, W). The first layer is linear, so its wide part is summed for each cell."""
        first, (count, height, width) = network.layers[0], self.fine.shape
        wide = self.wide.reshape(len(self.wide), -1).T @ first[count:-1] + first[-1]
        wide = wide.reshape(*self.wide.shape[1:], -1)
        logits = np.empty((network.layers[-1].shape[1], height, width), np.float32)
        for start in range(0, len(wide), _STRIP):
            above = min(start, 1)
            enlarged = cv2.resize(wide[start - above : start + _STRIP + 1], None, fx=CELL, fy=CELL)
            rows = np.s_[start * CELL : (start + _STRIP) * CELL]
            sums = self.fine[:, rows].reshape(count, -1).T @ first[:count]
            sums += enlarged[above * CELL : (above + _STRIP) * CELL].reshape(sums.shape)
            logits[:, rows] = network.finish(sums).T.reshape(len(logits), -1, width)
        down, across = self.block
        return logits[:, : down.stop - down.start, : across.stop - across.start]


@dataclass(frozen=True)
class Refiner:
    """The pixel step on one image."""

    model: PixelModel
    values: np.ndarray  # (H, W, bands)
    tokens: np.ndarray  # (rows, columns, width)
    planes: dict[int, np.ndarray]  # patch scores by class id, at any one size

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]

    @property
    def classes(self) -> np.ndarray:
        """The model's, and then those that only the retrieved regions know."""
        return np.append(self.model.classes, np.setdiff1d([*self.planes], self.model.classes))

    def inputs(self, block: Block) -> BlockInputs:
        scaling, responses = self.model.scaling, respond(self.values, block)
        fine, wide = responses.fine, responses.wide
        for first, planes in ((0, fine), (len(fine), wide)):
            for number, plane in enumerate(planes, first):
                plane[:] = scaling.squash(plane.reshape(1, -1), number).reshape(plane.shape)
        components = np.ascontiguousarray(scaling.project(self.tokens).transpose(2, 0, 1))
        absent = np.zeros((1, 1), np.float32)
        scores = (self.planes.get(each, absent) * SCORE_GAIN for each in self.model.classes)
        corner = block[0].start, block[1].start
        context = [
            stretched_part(each, self.shape, corner, wide.shape[1:], CELL)
            for each in (*components, *scores)
        ]
        return BlockInputs(block, fine, np.concatenate([wide, context]))

    def probabilities(self, inputs: BlockInputs) -> np.ndarray:
        """(classes, H, W) for one block."""
        choices, known = self.model.choices, len(self.model.classes)
        logits = inputs.logits(self.model.network)
        logits += np.array(choices.offsets, np.float32)[:, None, None]
        if choices.patch_weight or len(self.classes) > known:
            scores = np.stack([*self._scores(inputs.block, logits.shape[1:])])
            logits += choices.patch_weight * scores[:known]
            # A class that the network has never seen keeps the lead that its regions give it.
            leads = (scores[known:] - scores[:known].max(axis=0)) * choices.patch_sharpness
            logits = np.concatenate([logits, logits.max(axis=0) + leads / choices.sharpness])
        probabilities = softmax(logits * np.float32(choices.sharpness), axis=0)
        for plane in probabilities:
            plane[:] = cv2.GaussianBlur(plane, (3, 3), _BLUR)
        return probabilities

    def _scores(self, block: Block, size: tuple[int, ...]) -> Iterator[np.ndarray]:
        for class_id in self.classes:
            plane = self.planes.get(class_id, np.zeros((1, 1), np.float32))
            yield stretched_part(plane, self.shape, (block[0].start, block[1].start), size)

    def label(
        self, threads: int, wants_probabilities: bool, ready: list[BlockInputs] | None = None
    ) -> Labelling:
        """`ready` holds the inputs of every block, where they have been kept."""
        classes, rim_network = self.classes.astype(np.uint16), self.model.rim_network
        labels, confidence = np.empty(self.shape, np.uint16), np.empty(self.shape, np.float32)
        kept = np.empty((len(classes) * wants_probabilities, *self.shape), np.float32)
        rims = np.empty(self.shape, np.float32) if rim_network else None

        def fill(number: int, block: Block) -> None:
            inputs = ready[number] if ready else self.inputs(block)
            probabilities = self.probabilities(inputs)
            confidence[block] = highest = probabilities.max(axis=0)
            for class_id, plane in zip(classes[::-1], probabilities[::-1]):
                np.copyto(labels[block], class_id, where=plane == highest)
            kept[:, *block] = probabilities[: len(kept)]
            if rim_network and rims is not None:
                rims[block] = inputs.rims(rim_network)

        side_by_side([partial(fill, *each) for each in enumerate(blocks(self.shape))], threads)
        return Labelling(labels, confidence, dict(zip(classes.tolist(), kept)) or None, rims)

    def rims(self) -> np.ndarray | None:
        """For where the patch scores give the labels."""
        if (network := self.model.rim_network) is None:
            return None
        rims = np.empty(self.shape, np.float32)
        for block in blocks(self.shape):
            rims[block] = self.inputs(block).rims(network)
        return rims

    def probabilities_at(self, x: int, y: int) -> dict[int, float]:
        down, across = next(
            (down, across)
            for down, across in blocks(self.shape)
            if y < down.stop and x < across.stop
        )
        found = self.probabilities(self.inputs((down, across)))[:, y - down.start, x - across.start]
        return dict(zip(self.classes.tolist(), found.tolist()))
