"""What the pixel step learns about objects: how near each pixel is to its object's outline."""

import cv2
import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.limits import UNLABELLED
from superdb.vision.regions import counted_up

_REACH = 8  # pixels; people leave a band this wide unlabelled along an outline


def whole_objects(annotation: Annotation) -> np.ndarray | None:
    """The annotation's objects, less those that have mostly unlabelled ground around them.

    Such a shape may be only a sample from the middle of something larger.
    """
    objects, unlabelled = annotation.objects, annotation.labels == UNLABELLED
    if objects is None or not unlabelled.any():
        return objects
    outline = (objects > 0) & ~_inner(objects)
    near, places = _near_two(objects, ~unlabelled, _REACH), counted_up(objects)
    votes = np.bincount(places[outline], np.where(near[outline], 1, -1), int(places.max()) + 1)
    return np.where(votes[places] >= 0, objects, 0)


def rim_targets(annotation: Annotation) -> np.ndarray | None:
    """(H, W) float32: 1 at an object's outline and outside it, falling to 0 in its middle.

    Depth is a share of the object's own greatest depth, so the targets mean the same at any size.
    NaN marks pixels that teach nothing. None if no objects are told apart.
    """
    objects = whole_objects(annotation)
    if objects is None or not objects.any():
        return None
    labelled, objects = annotation.labels != UNLABELLED, counted_up(objects)
    depth = depth_within(objects)
    deepest = np.ones(int(objects.max()) + 1, np.float32)
    np.maximum.at(deepest, objects.ravel(), depth.ravel())
    targets = 1 - depth / deepest[objects]
    unnumbered = (objects == 0) & np.isin(annotation.labels, annotation.labels[objects > 0])
    targets[~labelled | unnumbered] = np.nan
    return targets


def contacts(annotation: Annotation) -> np.ndarray:
    """(H, W) bool: pixels within 2 of two different objects. They are few, and decide counts."""
    if annotation.objects is None:
        return np.zeros(annotation.labels.shape, bool)
    return _near_two(annotation.objects, annotation.objects > 0, 2)


def _near_two(numbers: np.ndarray, counted: np.ndarray, reach: int) -> np.ndarray:
    """(H, W) bool: whether the counted pixels within reach have different numbers."""
    values, square = counted_up(numbers).astype(np.float32), np.ones((2 * reach + 1,) * 2, np.uint8)
    highest = cv2.dilate(np.where(counted, values, -np.inf), square)
    return highest > cv2.erode(np.where(counted, values, np.inf), square)


def depth_within(objects: np.ndarray) -> np.ndarray:
    """(H, W) float32 distance to the object's outermost pixels. The image's edge is no outline."""
    depth = cv2.distanceTransform(_inner(objects).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return np.minimum(depth, max(objects.shape))


def _inner(objects: np.ndarray) -> np.ndarray:
    inner = objects > 0
    across, down = objects[:, 1:] == objects[:, :-1], objects[1:] == objects[:-1]
    inner[:, 1:] &= across
    inner[:, :-1] &= across
    inner[1:] &= down
    inner[:-1] &= down
    return inner
