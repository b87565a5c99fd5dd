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
from superdb.methods.scale import Scale
from superdb.vision.resizing import resize

_PATCHES, _POOLED = 14, 2  # along a probe's side, and along that of a part that is read as one
_PARTS = 48  # of a probe, drawn by their contrast: plain background tells nothing of scale
_RIDGE = 0.3  # times the mean variance
_FOLDS = 5
_SPREADS, _LEAST_READING, _UNTESTED_READING = 2.25, 0.25, 0.5  # from which on an image is resampled
_SETTLED, _STEPS_AN_OCTAVE, _MOST_OCTAVES, _MOST_STEPS = 0.1, 8, 2, 4

Change = Callable[[np.ndarray], np.ndarray]  # of an RGB image


def _blurred(image: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), 2.5)


def _noisy(image: np.ndarray) -> np.ndarray:
    return image + np.random.default_rng(0).normal(0, 0.3 * image.std(), (*image.shape[:2], 1))


def _alone(image: np.ndarray) -> np.ndarray:
    """Its middle, on a plain ground."""
    height, width = image.shape[:2]
    middle = np.zeros((height, width), np.float32)
    middle[height // 3 : 2 * height // 3, width // 3 : 2 * width // 3] = 1
    kept = cv2.GaussianBlur(middle, (0, 0), height / 30)[..., None]
    grain = np.median(cv2.absdiff(image, cv2.blur(image, (5, 5))))
    ground = np.median(image, axis=(0, 1)) + np.random.default_rng(0).normal(0, grain, kept.shape)
    return kept * image + (1 - kept) * ground


# By octaves. The last three teach what is no change of scale.
_LESSONS = (0, None), (-1, None), (1, None), (0, _blurred), (0, _noisy), (0, _alone)


@dataclass(frozen=True)
class Prober:
    """Encodes the surroundings of one spot of a plane, at any scale."""

    raster: Raster
    spot: Window
    scale: Scale
    encoder: Encoder

    def probe(self, octaves: float, change: Change | None = None) -> np.ndarray:
        """(parts, width): mean tokens, with the image enlarged by so many octaves more."""
        zoomed = np.multiply(self.raster.zoomed_shape, 2.0**octaves) / self.raster.shape
        side, count = round(_PATCHES * self.scale.patch_side), _PATCHES // _POOLED
        height, width = np.ceil(side / zoomed).astype(int).tolist()
        window = self.spot.centred((height, width), self.raster.whole)
        height, width = np.rint(window.shape * zoomed).clip(1, side).astype(int).tolist()
        image = self.raster.read(window, (height, width)).rgb
        # A small one is mirrored, or its size would pass for its scale.
        image = np.pad(image, ((0, side - height), (0, side - width), (0, 0)), "symmetric")
        image = np.clip(change(image), 0, 255).astype(np.uint8) if change else image
        tokens = self.encoder.middle(image, _PATCHES, _PATCHES)
        tokens = tokens.reshape(count, _POOLED, count, _POOLED, -1).mean(axis=(1, 3))
        grey = resize(image.mean(axis=2, dtype=np.float32), (count * 8, count * 8))
        weights = np.cumsum(np.ptp(grey.reshape(count, 8, count, 8), axis=(1, 3)) ** 2 + 1e-3)
        chosen = np.searchsorted(weights, (np.arange(_PARTS) + 0.5) / _PARTS * weights[-1])
        return tokens.reshape(count * count, -1)[chosen]

    def lessons(self) -> np.ndarray:
        """(lessons, parts, width)."""
        return np.array([self.probe(*each) for each in _LESSONS], np.float16)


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
            cls(_regress(lessons[folds != fold]), 0).read(each[0])
            for fold in np.unique(folds)
            for each in lessons[folds == fold]
        ]
        spread = math.sqrt(np.mean(np.square(errors)))
        return cls(_regress(lessons), max(_SPREADS * spread, _LEAST_READING))

    def read(self, probe: np.ndarray) -> float:
        """By how many octaves things look larger than in the labelled images."""
        return float(probe.mean(axis=0) @ self.weights[:-1] + self.weights[-1])

    def search(self, prober: Prober, doubt: float) -> tuple[float, float]:
        """The octaves by which to enlarge an image, and by how many it then still looks too large.

        Most images need only one probe. `doubt` multiplies the tolerance.
        """
        readings, octaves = {0.0: self.read(prober.probe(0))}, 0.0
        if abs(readings[0]) < doubt * self.tolerance:
            return 0, 0
        for _ in range(_MOST_STEPS):
            # A reading is the surer the nearer it is to 0.
            tried, read = np.array(list(readings.items())).T
            guess = np.average(tried - read, weights=(_SETTLED + np.abs(read)) ** -2)
            octaves = round(guess * _STEPS_AN_OCTAVE) / _STEPS_AN_OCTAVE
            if abs(octaves) > _MOST_OCTAVES or octaves in readings or abs(read[-1]) < _SETTLED:
                break
            readings[octaves] = self.read(prober.probe(octaves))
        is_found = (
            abs(octaves) <= _MOST_OCTAVES and min(map(abs, readings.values())) < self.tolerance
        )
        if is_found:  # a first reading that the others don't bear out was chance
            return octaves * (abs(octaves) >= _LEAST_READING), 0
        return 0, readings[0]


def _regress(lessons: np.ndarray) -> np.ndarray:
    octaves = np.array([each[0] for each in _LESSONS], np.float32)
    targets = np.broadcast_to(octaves[:, None], lessons.shape[:3]).ravel()
    tokens = lessons.reshape(len(targets), -1)
    centred = tokens - (mean := tokens.mean(axis=0))
    spread = centred.T @ centred
    spread[np.diag_indices(len(spread))] += _RIDGE * spread.diagonal().mean() + 1e-6
    weights = np.linalg.solve(spread, centred.T @ (targets - targets.mean()))
    return np.append(weights, targets.mean() - mean @ weights).astype(np.float32)
