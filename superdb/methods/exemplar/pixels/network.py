"""A small multilayer perceptron, fitted by AdamW."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import cv2
import numpy as np

from superdb.core.tiling import Tile, tiles
from superdb.core.workers import side_by_side
from superdb.methods.exemplar.pixels.filters import CELL, Responses
from superdb.vision.vectors import softmax

_PEAK_RATE = 6e-3
_STRIP = 8  # rows of cells that are worked out at once, to stay in the cache
_WARM_UP = 0.1  # of the steps
_WEIGHT_DECAY = 1.2

Batch = tuple[np.ndarray, np.ndarray]  # inputs, and the probabilities that they should give


@dataclass(frozen=True)
class Network:
    """Each layer is (inputs + 1, outputs) float32, with the biases as its last row."""

    layers: list[np.ndarray]

    @classmethod
    def untrained(cls, sizes: Sequence[int], random: np.random.Generator) -> Network:
        layers = [
            np.vstack([random.normal(0, 0.7 / inputs**0.5, (inputs, outputs)), np.zeros(outputs)])
            for inputs, outputs in pairwise(sizes)
        ]
        return cls([layer.astype(np.float32) for layer in layers])

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        return self.finish(_apply(self.layers[0], inputs))

    def over(self, inputs: Responses, threads: int = 1) -> np.ndarray:
        """(outputs, H, W) logits."""
        return block_outputs(inputs, self.layers[0], self.finish, self.layers[-1].shape[1], threads)

    def finish(self, sums: np.ndarray) -> np.ndarray:
        """Logits from the first layer's sums, which are overwritten."""
        for layer in self.layers[1:]:
            sums = _apply(layer, np.maximum(sums, 0, out=sums))
        return sums

    def trained(self, next_batch: Callable[[], Batch], steps: int) -> Network:
        """After one cycle of the learning rate on the cross-entropy."""
        weights = np.concatenate([layer.ravel() for layer in self.layers])
        gradient, mean, square = np.zeros((3, len(weights)), np.float32)
        network, slopes = Network(self._views(weights)), self._views(gradient)
        for step in range(1, steps + 1):
            network._backpropagate(*next_batch(), slopes)
            done = step / steps
            rate = _PEAK_RATE * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP) + 0.01)
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            unbiased = (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            weights *= 1 - rate * _WEIGHT_DECAY
            weights -= rate * unbiased * mean / (np.sqrt(square) + 1e-8)
            mean[np.abs(mean) < 1e-20] = 0  # subnormal numbers are very slow
        return network

    def _views(self, flat: np.ndarray) -> list[np.ndarray]:
        parts = np.split(flat, np.cumsum([layer.size for layer in self.layers])[:-1])
        return [part.reshape(layer.shape) for part, layer in zip(parts, self.layers)]

    def _backpropagate(
        self, inputs: np.ndarray, targets: np.ndarray, slopes: list[np.ndarray]
    ) -> None:
        seen = [inputs]
        for layer in self.layers[:-1]:
            sums = _apply(layer, seen[-1])
            seen.append(np.maximum(sums, 0, out=sums))
        error = (softmax(_apply(self.layers[-1], seen[-1])) - targets) / len(inputs)
        for layer, slope, below in reversed(list(zip(self.layers, slopes, seen))):
            np.matmul(below.T, error, out=slope[:-1])
            slope[-1] = error.sum(axis=0)
            if below is not inputs:
                error = error @ layer[:-1].T
                error *= below > 0


def block_outputs(
    inputs: Responses,
    first: np.ndarray,
    finish: Callable[[np.ndarray], np.ndarray],
    outputs: int,
    threads: int,
) -> np.ndarray:
    """(outputs, H, W). The `first` layer is linear, so its wide part is summed for each cell."""
    count, height, width = inputs.fine.shape
    wide = inputs.wide.reshape(len(inputs.wide), -1).T @ first[count:-1] + first[-1]
    wide = wide.reshape(*inputs.wide.shape[1:], -1)
    found = np.empty((outputs, height, width), np.float32)

    def fill(strip: Tile) -> None:
        rows, inner = (
            np.s_[each.start * CELL : each.stop * CELL] for (each,) in (strip.core, strip.inner)
        )
        sums = inputs.fine[:, rows].reshape(count, -1).T @ first[:count]
        sums += cv2.resize(wide[strip.seen], None, fx=CELL, fy=CELL)[inner].reshape(sums.shape)
        found[:, rows] = finish(sums).T.reshape(outputs, -1, width)

    side_by_side([partial(fill, each) for each in tiles(wide.shape[:1], _STRIP, 1)], threads)
    return found


def _apply(layer: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    sums = inputs @ layer[:-1]
    sums += layer[-1]
    return sums
