"""Superpixels (thesis, sections 3.2 and 4.1), their places and their labels."""

import numpy as np
from scipy import ndimage
from skimage.segmentation import felzenszwalb, slic

from superdb.core.limits import UNLABELLED
from superdb.vision.regions import is_scribbled
from superdb.vision.resizing import resize, shape_with_area


def slico(image: np.ndarray, count: int) -> np.ndarray:
    """About `count` SLICO superpixels of an RGB image, numbered from 0."""
    pixels = image.astype(np.float32) / 255
    return renumber(slic(pixels, count, compactness=10, slic_zero=True, start_label=0))


def graph_based(image: np.ndarray) -> np.ndarray:
    """Felzenszwalb and Huttenlocher's segments, with the thesis's σ, k and least size."""
    return renumber(felzenszwalb(image, scale=200, sigma=0.8, min_size=100))


def renumber(segments: np.ndarray) -> np.ndarray:
    """The same segments as int32 numbers from 0, with no gaps."""
    used = np.bincount(segments.ravel()) > 0
    return (np.cumsum(used, dtype=np.int32) - 1)[segments]


def corners(segments: np.ndarray) -> np.ndarray:
    """(n, 4): left, top, right and bottom of each superpixel's bounding box."""
    boxes = ndimage.find_objects(segments + 1)
    return np.array([(x.start, y.start, x.stop, y.stop) for y, x in boxes])


def stacking(segments: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """1 where a pair's first centre lies within 45° of straight above its second, -1 for below."""
    flat = segments.ravel()
    y, x = (
        np.bincount(flat, axis.ravel()) / np.bincount(flat) for axis in np.indices(segments.shape)
    )
    down, across = (axis[pairs[:, 1]] - axis[pairs[:, 0]] for axis in (y, x))
    return np.sign(down) * (np.abs(down) > np.abs(across))


def majority_labels(segments: np.ndarray, mask: np.ndarray, least: float = 0.5) -> np.ndarray:
    """The class that covers `least` or more of each superpixel, else UNLABELLED (section 3.2).

    Scribbles cover half of nothing, so in their images only labelled pixels count.
    """
    classes, compact = np.unique(mask, return_inverse=True)
    count = int(segments.max()) + 1
    cover = np.bincount(
        segments.ravel() * len(classes) + compact.ravel(), minlength=count * len(classes)
    ).reshape(count, -1)
    sizes = cover.sum(axis=1)
    cover[:, classes == UNLABELLED] = 0
    if is_scribbled(mask):
        sizes = np.maximum(cover.sum(axis=1), 1)
    return np.where(cover.max(axis=1) >= least * sizes, classes[cover.argmax(axis=1)], UNLABELLED)


def bounded_slico(image: np.ndarray, count: int) -> np.ndarray:
    """SLICO over the image at no more than the area of 512 × 512."""
    area = min(image.shape[0] * image.shape[1], 512 * 512)
    return slico(resize(image, shape_with_area(image.shape, area)), count)
