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


def best_class(planes: dict[int, np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """uint16: the id whose plane is highest at each pixel of `shape`.

    One plane is resized at a time, so memory doesn't grow with the number of classes.
    """
    labels, highest = np.zeros(shape, np.uint16), np.full(shape, -np.inf, np.float32)
    for class_id, plane in planes.items():
        resized = resize_plane(plane, shape)
        np.copyto(labels, np.uint16(class_id), where=resized > highest)
        np.maximum(highest, resized, out=highest)
    return labels


def resize_plane(plane: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Never past the plane's own range of values."""
    if plane.shape == shape:
        return plane
    method = cv2.INTER_AREA if shape[0] < plane.shape[0] else cv2.INTER_LINEAR
    return cv2.resize(plane, shape[::-1], interpolation=method)


def move_point(x: int, y: int, shape: tuple[int, ...], to: tuple[int, ...]) -> tuple[int, int]:
    """The row and column, in an array of shape `to`, under a pixel of an image of `shape`."""
    return int((y + 0.5) * to[0] / shape[0]), int((x + 0.5) * to[1] / shape[1])


def interpolate(
    grid: np.ndarray, y: np.ndarray, x: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """(pixels, channels): a (rows, columns, channels) grid, stretched over an image of `shape`."""

    def between(places: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        last = grid.shape[axis] - 1
        exact = np.clip((places + 0.5) * grid.shape[axis] / shape[axis] - 0.5, 0, last)
        before = exact.astype(int)
        return before, np.minimum(before + 1, last), (exact - before).astype(np.float32)[:, None]

    (top, bottom, down), (left, right, across) = between(y, 0), between(x, 1)
    upper = grid[top, left] * (1 - across) + grid[top, right] * across
    lower = grid[bottom, left] * (1 - across) + grid[bottom, right] * across
    return upper + (lower - upper) * down


def stretched_part(
    plane: np.ndarray,
    shape: tuple[int, ...],
    corner: tuple[int, int],
    size: tuple[int, ...],
    step: int = 1,
) -> np.ndarray:
    """Of a plane stretched over an image of `shape`: `size` cells, `step` pixels wide, from the
    image's row and column `corner` on."""
    down, across = plane.shape[0] / shape[0], plane.shape[1] / shape[1]
    source = np.array(
        [
            [across * step, 0, (corner[1] + step / 2) * across - 0.5],
            [0, down * step, (corner[0] + step / 2) * down - 0.5],
        ]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        plane, source, (size[1], size[0]), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
