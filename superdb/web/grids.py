"""Arrays at the size that the page shows and paints. Shapes are (height, width)."""

import cv2
import numpy as np

from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED

GRID_SIDE = 1280
UNTOUCHED = -1
Shape = tuple[int, int]


def shape_within(shape: tuple[int, ...], side: int = GRID_SIDE) -> Shape:
    scale = min(1, side / max(shape[:2]))
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def resample(values: np.ndarray, shape: Shape) -> np.ndarray:
    return cv2.resize(values, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def shrink_picture(pixels: np.ndarray, side: int = GRID_SIDE) -> np.ndarray:
    height, width = shape_within(pixels.shape, side)
    if (height, width) == pixels.shape[:2]:
        return pixels
    # Averaging at a ratio of exactly two is many times quicker than at any other.
    doubled = cv2.resize(pixels, (2 * width, 2 * height))
    return cv2.resize(doubled, (width, height), interpolation=cv2.INTER_AREA)


def pack(values: np.ndarray, shape: Shape) -> bytes:
    return resample(values.astype("<u2", copy=False), shape).tobytes()


def unpack_edits(body: bytes, shape: Shape) -> np.ndarray:
    if len(body) == 4 * shape[0] * shape[1]:
        edits = np.frombuffer(body, "<i4").reshape(shape)
        if edits.min() >= UNTOUCHED and edits.max() <= UNLABELLED:
            return edits
    raise SuperdbError(
        f"The edits don't fit this photo. Send {shape[0]} rows of {shape[1]} little-endian int32: "
        f"a class id, {UNLABELLED} for unlabelled, or {UNTOUCHED} for untouched."
    )


def apply_edits(mask: np.ndarray, edits: np.ndarray) -> np.ndarray:
    """The mask is never resampled, so its untouched pixels stay exactly as they are."""
    touched = resample((edits != UNTOUCHED).view(np.uint8), mask.shape).view(bool)
    return np.where(touched, resample(edits.astype(np.uint16), mask.shape), mask)
