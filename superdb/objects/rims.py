"""What the pixel step learns about objects: how near each pixel is to its object's outline."""

import cv2
import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.limits import UNLABELLED


def rim_targets(annotation: Annotation) -> np.ndarray | None:
    """(H, W) float32: 1 at an object's outline and outside it, falling to 0 in its middle.

    Depth is a share of the object's own greatest depth, so the targets mean the same at any size.
    NaN marks pixels that teach nothing. None if no objects are told apart.
    """
    objects = annotation.objects
    if objects is None or not objects.any():
        return None
    labelled = annotation.labels != UNLABELLED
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
    numbers, near = annotation.objects.astype(np.float32), np.ones((5, 5), np.uint8)
    return cv2.dilate(numbers, near) > cv2.erode(np.where(numbers > 0, numbers, np.inf), near)


def depth_within(objects: np.ndarray) -> np.ndarray:
    """(H, W) float32 distance to the object's outermost pixels. The image's edge is no outline."""
    inner = objects > 0
    across, down = objects[:, 1:] == objects[:, :-1], objects[1:] == objects[:-1]
    inner[:, 1:] &= across
    inner[:, :-1] &= across
    inner[1:] &= down
    inner[:-1] &= down
    depth = cv2.distanceTransform(inner.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return np.minimum(depth, max(objects.shape))
