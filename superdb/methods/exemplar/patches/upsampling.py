"""From scores on patches to labels on pixels, with borders that follow the image's edges."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from superdb.methods.base import Labelling
from superdb.vision.resizing import best_class, resize, resize_plane
from superdb.vision.vectors import softmax

SCALE = 9  # guide pixels along a patch's side
_SPREAD = 0.7  # patches
_COLOUR_TOLERANCE = 15.0  # in OpenCV's 8-bit CIELAB
_CLASSES_AT_ONCE = 8
_COLOUR_BIN = np.array([16, 8, 8], np.uint8)  # in that CIELAB
_COLOUR_WEIGHT, _COLOUR_SHARPNESS = 0.07, 10
_DOUBT = 5  # pixels of each colour that are taken to be of any class


def guide_of(image: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    return resize(image, (grid[0] * SCALE, grid[1] * SCALE))


def neighbourhoods(grid: np.ndarray) -> np.ndarray:
    """(rows, columns, channels, 9): the 3×3 patches around each, edges repeated."""
    padded = np.pad(grid, ((1, 1), (1, 1), (0, 0)), mode="edge")
    return sliding_window_view(padded, (3, 3), axis=(0, 1)).reshape(*grid.shape, 9)


def bilateral_weights(guide: np.ndarray) -> np.ndarray:
    """(rows, columns, 9, SCALE²): each guide pixel's trust in the nearby patches of its colour.

    This is joint bilateral upsampling (Kopf et al., 2007). The guide is RGB, SCALE pixels a patch.
    """
    rows, columns = guide.shape[0] // SCALE, guide.shape[1] // SCALE
    lab = cv2.cvtColor(guide, cv2.COLOR_RGB2Lab).astype(np.float32) / _COLOUR_TOLERANCE
    around = neighbourhoods(cv2.resize(lab, (columns, rows), interpolation=cv2.INTER_AREA))
    pixels = lab.reshape(rows, SCALE, columns, SCALE, 3).transpose(0, 2, 4, 1, 3)
    pixels = pixels.reshape(rows, columns, 3, -1)
    unlike = (-2 * around).swapaxes(2, 3) @ pixels
    unlike += 1 + (around**2).sum(axis=2)[..., None]
    unlike += (pixels**2).sum(axis=2)[:, :, None]
    offsets = (np.arange(SCALE) + 0.5) / SCALE - 0.5 - np.arange(-1, 2)[:, None]
    nearness = np.exp(-(offsets**2) / (2 * _SPREAD**2)).astype(np.float32)
    weights = np.divide(np.kron(nearness, nearness), unlike, out=unlike)
    weights /= weights.sum(axis=2, keepdims=True)
    return weights


def upsample(scores: np.ndarray, weights: np.ndarray) -> Iterator[np.ndarray]:
    """A plane at the guide's size for each class of (rows, columns, classes) scores."""
    rows, columns, classes = scores.shape
    for start in range(0, classes, _CLASSES_AT_ONCE):
        fine = neighbourhoods(scores[..., start : start + _CLASSES_AT_ONCE]) @ weights
        fine = fine.reshape(rows, columns, -1, SCALE, SCALE).transpose(2, 0, 3, 1, 4)
        yield from map(_soften, fine.reshape(-1, rows * SCALE, columns * SCALE))


def _soften(plane: np.ndarray) -> np.ndarray:
    """Or the grain of a photo would scatter specks along borders. This filter is symmetric."""
    return cv2.GaussianBlur(plane, (7, 7), 1, borderType=cv2.BORDER_REFLECT)


def patch_shares(weights: np.ndarray, y: int, x: int) -> np.ndarray:
    """(rows, columns): each patch's share in one guide pixel of `upsample`'s planes."""
    rows, columns = weights.shape[:2]
    point = np.zeros((rows * SCALE, columns * SCALE), np.float32)
    point[y, x] = 1
    pixels = _soften(point).reshape(rows, SCALE, columns, SCALE).swapaxes(1, 2)
    shares = weights @ pixels.reshape(rows, columns, -1, 1)
    numbers = neighbourhoods(np.arange(rows * columns).reshape(rows, columns, 1))
    return np.bincount(numbers.ravel(), shares.ravel()).reshape(rows, columns)


def with_own_colours(planes: dict[int, np.ndarray], image: np.ndarray) -> dict[int, np.ndarray]:
    """Each class gains where a pixel has the colours that the class has in this very image.

    That is too little to move a sure label. It settles borders, and keeps thin parts on.
    """
    if len(planes) < 2:
        return planes
    scores = np.stack([*planes.values()])
    bins = cv2.cvtColor(resize(image, scores.shape[1:]), cv2.COLOR_RGB2Lab) // _COLOUR_BIN
    colours = bins.reshape(-1, 3) @ np.array([32 * 32, 32, 1])
    shares = softmax(scores * np.float32(_COLOUR_SHARPNESS), axis=0).reshape(len(scores), -1)
    counts = np.stack([np.bincount(colours, each) for each in shares])
    lifts = (counts / shares.mean(axis=1, keepdims=True) + _DOUBT) / (counts.sum(axis=0) + _DOUBT)
    gains = _COLOUR_WEIGHT * np.log(lifts + 0.1, dtype=np.float32)
    return dict(zip(planes, scores + gains.take(colours, axis=1).reshape(scores.shape)))


def label(
    planes: dict[int, np.ndarray], shape: tuple[int, int], sharpness: float, in_full: bool
) -> Labelling:
    """The best class at each pixel of `shape`. `in_full` adds the probabilities."""
    scores = [*planes.values()]
    if len(scores) == 1:  # the absent classes stand at about 0
        scores.append(np.zeros_like(scores[0]))
    confidence = softmax(np.stack(scores) * np.float32(sharpness), axis=0).max(axis=0)
    probabilities = {}
    if in_full:
        full = np.stack([resize_plane(plane, shape) for plane in planes.values()])
        probabilities = dict(zip(planes, softmax(full * np.float32(sharpness), axis=0)))
    return Labelling(best_class(planes, shape), confidence, probabilities)
