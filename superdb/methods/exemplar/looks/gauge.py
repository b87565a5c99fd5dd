"""Reads an image's scale from its texture, for files that state no pixel size.

Small parts of the labelled images are encoded at other scales, and a linear fit learns which way
the tokens then move. Unlike a search for the nearest image, that takes no notice of what is shown.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from superdb.core.geometry import Window
from superdb.core.raster import Raster
from superdb.encoders.protocol import Encoder

_PATCHES, _POOLED = 14, 2  # along a probe's side, and along that of a part that is read as one
# Octaves, blur in pixels, and noise in standard deviations. Neither of the last two is a scale.
_LESSONS = (-1, 0, 0), (0, 0, 0), (1, 0, 0), (0, 2.5, 0), (0, 0, 0.3)
_RIDGE = 0.1  # times the mean variance
_FOLDS = 5
_SPREADS, _LEAST_READING, _UNTESTED_READING = 2.5, 0.3, 0.5  # from which on an image is resampled
_SETTLED, _STEPS_AN_OCTAVE, _MOST_OCTAVES, _MOST_STEPS = 0.1, 8, 2, 4


@dataclass(frozen=True)
class Prober:
    """Encodes the surroundings of one spot of a plane, at any scale."""

    raster: Raster
    spot: Window
    patch_side: float
    encoder: Encoder

    def probe(self, octaves: float, blur: float = 0, noise: float = 0) -> np.ndarray:
        """(parts, width): mean tokens, with the image enlarged by so many octaves more."""
        zoomed = np.multiply(self.raster.zoomed_shape, 2.0**octaves) / self.raster.shape
        height, width = np.ceil(_PATCHES * self.patch_side / zoomed).astype(int).tolist()
        window = self.spot.centred((height, width), self.raster.whole)
        shape = np.maximum(np.rint(window.shape * zoomed), 1).astype(int)
        image = self.raster.read(window, tuple(shape.tolist())).rgb
        if blur:
            image = cv2.GaussianBlur(image, (0, 0), blur)
        if noise:
            grain = np.random.default_rng(0).normal(0, noise * image.std(), (*shape, 1))
            image = np.clip(image + grain, 0, 255).astype(np.uint8)
        rows, columns = np.maximum(np.rint(shape / self.patch_side), _POOLED).astype(int).tolist()
        tokens = self.encoder.middle(image, rows, columns)
        tokens = tokens[: rows - rows % _POOLED, : columns - columns % _POOLED]
        tokens = tokens.reshape(rows // _POOLED, _POOLED, columns // _POOLED, _POOLED, -1)
        return tokens.mean(axis=(1, 3)).reshape(-1, tokens.shape[-1])

    def lessons(self) -> np.ndarray:
        """(lessons, parts, width) float16. The parts of a small image are repeated."""
        probes, count = (self.probe(*each) for each in _LESSONS), (_PATCHES // _POOLED) ** 2
        return np.array([each[np.arange(count) % len(each)] for each in probes], np.float16)


@dataclass(frozen=True)
class Gauge:
    weights: np.ndarray  # and the offset last
    tolerance: float  # octaves by which the labelled images themselves may read wrong

    @classmethod
    def fit(cls, lessons: np.ndarray) -> Gauge:
        """Of (images, lessons, parts, width)."""
        lessons, folds = lessons.astype(np.float32), np.arange(len(lessons)) % _FOLDS
        if len(lessons) == 1:
            return cls(_regress(lessons), _UNTESTED_READING)
        errors = [
            cls(_regress(lessons[folds != fold]), 0).read(each[_LESSONS.index((0, 0, 0))])
            for fold in np.unique(folds)
            for each in lessons[folds == fold]
        ]
        spread = math.sqrt(np.mean(np.square(errors)))
        return cls(_regress(lessons), max(_SPREADS * spread, _LEAST_READING))

    def read(self, probe: np.ndarray) -> float:
        """By how many octaves things look larger than in the labelled images."""
        return float(probe.mean(axis=0) @ self.weights[:-1] + self.weights[-1])

    def search(self, probe: Callable[[float], np.ndarray]) -> tuple[float, float]:
        """The octaves by which to enlarge an image, and how it then reads. Most need one probe."""
        readings = {0.0: self.read(probe(0))}
        octaves = 0.0
        for _ in range(_MOST_STEPS * (abs(readings[0]) > self.tolerance)):
            octaves = round((octaves - readings[octaves]) * _STEPS_AN_OCTAVE) / _STEPS_AN_OCTAVE
            if abs(octaves) > _MOST_OCTAVES or octaves in readings:
                break
            readings[octaves] = self.read(probe(octaves))
            if abs(readings[octaves]) < _SETTLED:
                break
        best = min(readings, key=lambda each: abs(readings[each]))
        return (best, readings[best]) if abs(readings[best]) < _LEAST_READING else (0, readings[0])


def _regress(lessons: np.ndarray) -> np.ndarray:
    octaves = np.array([each[0] for each in _LESSONS], np.float32)
    targets = np.broadcast_to(octaves[:, None], lessons.shape[:3]).ravel()
    tokens = lessons.reshape(len(targets), -1)
    centred = tokens - (mean := tokens.mean(axis=0))
    spread = centred.T @ centred
    spread[np.diag_indices(len(spread))] += _RIDGE * spread.diagonal().mean() + 1e-6
    weights = np.linalg.solve(spread, centred.T @ (targets - targets.mean()))
    return np.append(weights, targets.mean() - mean @ weights).astype(np.float32)
