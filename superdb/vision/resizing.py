"""Resizing of images and label maps. Shapes are (height, width)."""

import cv2
import numpy as np


def shape_with_area(shape: tuple[int, ...], area: float, least: int = 1) -> tuple[int, int]:
    """About `area` cells in the proportions of `shape`, with no side under `least`."""
    short, long = sorted(shape[:2])
    new_short = max(least, round((area * short / long) ** 0.5))
    new_long = max(new_short, round(area / new_short))
    return (new_short, new_long) if shape[0] <= shape[1] else (new_long, new_short)


def resize(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Averages when shrinking, so that fine texture doesn't alias."""
    height, width = shape[:2]
    if image.shape[:2] == (height, width):
        return image
    # Averaging whole blocks is several times quicker than averaging at any other ratio.
    block = min(image.shape[0] // height, image.shape[1] // width) // 2
    if block > 1:
        image = cv2.resize(image, None, fx=1 / block, fy=1 / block, interpolation=cv2.INTER_AREA)
    shrinking = height * width < image.shape[0] * image.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    return cv2.resize(image, (width, height), interpolation=method)


def resize_labels(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Each new pixel takes the label under its centre."""
    if labels.shape == shape[:2]:
        return labels
    return cv2.resize(labels, (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST_EXACT)


def move_point(x: int, y: int, shape: tuple[int, ...], to: tuple[int, ...]) -> tuple[int, int]:
    """The row and column, in an array of shape `to`, under a pixel of an image of `shape`."""
    return int((y + 0.5) * to[0] / shape[0]), int((x + 0.5) * to[1] / shape[1])
