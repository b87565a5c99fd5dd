"""The three global descriptors of the thesis's table 3.1."""

import numpy as np

from superdb.methods.superparsing.gist import gist
from superdb.vision.resizing import resize

PYRAMID_WORDS = 200


def spatial_pyramid(words: np.ndarray) -> np.ndarray:
    """(4200,): histograms of a word map over 1×1, 2×2 and 4×4 grids, with Lazebnik's weights."""
    height, width = words.shape
    cells = (np.arange(height) * 4 // height)[:, None] * 4 + np.arange(width) * 4 // width
    fine = np.bincount((cells * PYRAMID_WORDS + words).ravel(), minlength=16 * PYRAMID_WORDS)
    middle = fine.reshape(2, 2, 2, 2, -1).sum(axis=(1, 3))
    levels = (middle.sum(axis=(0, 1)) / 4, middle.ravel() / 4, fine / 2)
    return (np.concatenate(levels) / words.size).astype(np.float32)


def colour_gist(image: np.ndarray) -> np.ndarray:
    """(960,): the GIST of each of R, G and B."""
    return gist(resize(image, (128, 128)).transpose(2, 0, 1).astype(np.float32)).ravel()


def colour_histogram(image: np.ndarray) -> np.ndarray:
    """(24,): 8 bins for each of R, G and B."""
    counts = [np.bincount(image[..., channel].ravel() >> 5, minlength=8) for channel in range(3)]
    return (np.concatenate(counts) / image[..., 0].size).astype(np.float32)
