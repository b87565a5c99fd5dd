"""Boundary precision and recall (thesis, equations 5.1 and 5.2)."""

import cv2
import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.vision.resizing import resize_labels, shape_with_area

MATCHING_DISTANCE = 0.0075  # of the image's diagonal: 2.7 pixels at 256×256
_MAX_AREA = 1_000_000


def _boundary(labels: np.ndarray) -> np.ndarray:
    edge = np.zeros(labels.shape, bool)
    edge[:, :-1] = labels[:, :-1] != labels[:, 1:]
    edge[:-1] |= labels[:-1] != labels[1:]
    return edge


def _distance_to(pixels: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~pixels).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)


def boundary_precision_recall(labels: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """Both are 0 where either labelling is a single segment.

    Unlabelled pixels take the nearest true label, so a void band along an object counts as one
    border. Borders deep inside unlabelled areas don't count.
    """
    if truth.size > _MAX_AREA:
        shape = shape_with_area(truth.shape, _MAX_AREA)
        labels, truth = resize_labels(labels, shape), resize_labels(truth, shape)
    known = truth != UNLABELLED
    if not known.any():
        return 0.0, 0.0
    reach = MATCHING_DISTANCE * np.hypot(*truth.shape)
    gap, nearest = cv2.distanceTransformWithLabels(
        (~known).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    filled = truth[known][nearest - 1]
    found, true = (_boundary(each) & (gap <= 2 * reach) for each in (labels, filled))
    if not (found.any() and true.any()):
        return 0.0, 0.0
    precision = (_distance_to(true)[found] <= reach).mean()
    return float(precision), float((_distance_to(found)[true] <= reach).mean())
