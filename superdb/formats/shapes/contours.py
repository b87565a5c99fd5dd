"""Labels as polygons through their outermost pixels, to be filled in order with their outlines.

A polygon has no holes, so whatever lies in a hole is drawn after it.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from superdb.formats.shapes.regions import Partition


@dataclass(frozen=True)
class Region:
    label: int
    piece: int
    contour: np.ndarray  # (N, 1, 2): x and y of its outermost pixels


def find_regions(pieces: Partition) -> list[Region]:
    """In drawing order, the largest first. The background is drawn only where it fills a hole."""
    from scipy.ndimage import find_objects  # slow to import

    regions = []
    for piece, (rows, columns) in enumerate(find_objects(pieces.numbers + 1)):
        contours, tree = cv2.findContours(
            (pieces.numbers[rows, columns] == piece).view(np.uint8),
            cv2.RETR_CCOMP,
            cv2.CHAIN_APPROX_SIMPLE,
            offset=(columns.start, rows.start),
        )
        outer = (contour for contour, (*_, parent) in zip(contours, tree[0]) if parent < 0)
        regions += [Region(int(pieces.labels[piece]), piece, contour) for contour in outer]
    regions.sort(key=lambda region: -cv2.contourArea(region.contour))
    covered = np.zeros(pieces.numbers.shape, np.uint8)
    needed = []
    for region in regions:
        x, y = region.contour[0, 0]
        if region.label != pieces.background or covered[y, x]:
            needed.append(region)
            cv2.drawContours(covered, [region.contour], 0, 1, cv2.FILLED)
    return needed


def simplify(regions: list[Region], shape: tuple[int, ...], tolerance: float) -> list[np.ndarray]:
    """One (N, 2) polygon for each region, within about `tolerance` pixels of its outline.

    Each first grows under those drawn after it, and past the image's edge, so that no gaps open.
    """
    if not tolerance:
        return [region.contour[:, 0] for region in regions]
    reach = int(np.ceil(tolerance)) + 2
    brush = np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)
    hidden = np.pad(np.zeros(shape, np.uint8), reach, constant_values=1)
    polygons = []
    for region in reversed(regions):
        left, top, width, height = cv2.boundingRect(region.contour)
        window = hidden[top : top + height + 2 * reach, left : left + width + 2 * reach]
        corner = np.array([left - reach, top - reach], np.int32)
        own = np.zeros_like(window)
        cv2.drawContours(own, [region.contour - corner], 0, 1, cv2.FILLED)
        grown = own | cv2.bitwise_and(cv2.dilate(own, brush), window).astype(np.uint8)
        window |= own
        contours, _ = cv2.findContours(grown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        outline = max(contours, key=cv2.contourArea)
        polygon = cv2.approxPolyDP(outline, tolerance, closed=True)
        if len(polygon) < 3:
            polygon = outline
        polygons.append(np.clip(polygon[:, 0] + corner, 0, (shape[1] - 1, shape[0] - 1)))
    return polygons[::-1]
