"""Arrays at the bounded size that programs send and get. Shapes are (height, width)."""

import secrets

import cv2
import numpy as np

from superdb.core.errors import SuperdbError
from superdb.core.geometry import Window
from superdb.core.limits import UNLABELLED
from superdb.vision.painting import Effect, Patch

GRID_SIDE = 1280
UNTOUCHED = -1
Shape = tuple[int, int]


def shape_within(shape: tuple[int, ...], side: int = GRID_SIDE) -> Shape:
    scale = min(1, side / max(shape[:2]))
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def resample(values: np.ndarray, shape: Shape) -> np.ndarray:
    return cv2.resize(values, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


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


def as_patches(edits: np.ndarray, whole: Window) -> tuple[Patch, ...]:
    """At the photo's size. The stored mask is never resampled, so untouched pixels stay exact."""
    painted = np.where(edits == UNTOUCHED, UNLABELLED, edits)
    erased = np.where(edits == UNLABELLED, 0, UNLABELLED)
    layers: dict[Effect, np.ndarray] = {"paint": painted, "erase": erased}
    return tuple(
        Patch.of(secrets.token_hex(), 0, whole, resample(labels.astype("u2"), whole.shape), effect)
        for effect, labels in layers.items()
        if labels.min() < UNLABELLED
    )
