"""The 20 local features of the thesis's table 3.2."""

import cv2
import numpy as np
from scipy import ndimage

from superdb.core.compiling import compiled
from superdb.methods.superparsing.gist import gist
from superdb.vision.texture import grey

WORDS = 100
_COLOUR_BINS = 11
_DILATION = 10
_BORDER = 5
_GIST_SIDE = 16

# A feature's place in this table is its id in the database.
FEATURE_SIZES = {
    "shape_mask": 64,
    "box_size": 2,
    "area": 1,
    "position_mask": 64,
    "top_height": 1,
    "textons": WORDS,
    "textons_dilated": WORDS,
    "sift": WORDS,
    "sift_dilated": WORDS,
    "sift_left": WORDS,
    "sift_right": WORDS,
    "sift_top": WORDS,
    "sift_bottom": WORDS,
    "colour_mean": 3,
    "colour_spread": 3,
    "colour_histogram": 3 * _COLOUR_BINS,
    "colour_histogram_dilated": 3 * _COLOUR_BINS,
    "thumbnail": 192,
    "thumbnail_masked": 192,
    "gist": 320,
}


@compiled()
def _count_words(
    words: np.ndarray,
    inside: np.ndarray,
    dilated: np.ndarray,
    border: np.ndarray,
    box: tuple[float, float, float, float],
    counts: np.ndarray,
) -> None:
    """Adds a window's words (h, w, 5) to `counts`: inside, dilated, left, right, top, bottom."""
    centre_y, centre_x, height, width = box
    for y in range(words.shape[0]):
        for x in range(words.shape[1]):
            if not dilated[y, x]:
                continue
            for kind in range(words.shape[2]):
                counts[1, kind, words[y, x, kind]] += 1
                counts[0, kind, words[y, x, kind]] += inside[y, x]
            if border[y, x]:
                # The diagonals of the bounding box cut the border in four.
                down, right = (y - centre_y) / height, (x - centre_x) / width
                side = 2 + (right > 0) if abs(right) > abs(down) else 4 + (down > 0)
                counts[side, 1, words[y, x, 1]] += 1


def _grid_shares(length: int) -> np.ndarray:
    """(8, length): each pixel's share in each eighth of a side."""
    edges = np.linspace(0, length, 9)[:, None]
    covered = np.clip(edges - np.arange(length), 0, 1)
    return (np.diff(covered, axis=0) * 8 / length).astype(np.float32)


def local_features(
    image: np.ndarray, segments: np.ndarray, textons: np.ndarray, sift: np.ndarray
) -> list[np.ndarray]:
    """One (superpixels, size) float32 array for each of FEATURE_SIZES, in its order.

    `textons` and `sift` are word maps of the image's size. Colours are scaled to 0..1.
    """
    height, width = segments.shape
    boxes = ndimage.find_objects(segments + 1)
    made = {name: np.zeros((len(boxes), size), np.float32) for name, size in FEATURE_SIZES.items()}
    colour_bins = image.astype(np.uint16) * _COLOUR_BINS >> 8
    words = np.dstack([textons, sift, colour_bins]).astype(np.uint8)
    counts = np.zeros((len(boxes), 6, 5, WORDS), np.float32)
    colours, greys = image.astype(np.float32) / 255, grey(image)
    grey_boxes = np.empty((len(boxes), _GIST_SIDE, _GIST_SIDE), np.float32)
    row_shares, column_shares = _grid_shares(height), _grid_shares(width)
    wide, narrow = (np.ones((2 * reach + 1,) * 2, np.uint8) for reach in (_DILATION, _BORDER))

    def shrink(values: np.ndarray, side: int = 8) -> np.ndarray:
        return cv2.resize(values, (side, side), interpolation=cv2.INTER_AREA)

    for index, (rows, columns) in enumerate(boxes):
        box_height, box_width = rows.stop - rows.start, columns.stop - columns.start
        top, left = max(rows.start - _DILATION, 0), max(columns.start - _DILATION, 0)
        window = np.s_[top : rows.stop + _DILATION, left : columns.stop + _DILATION]
        inside = (segments[window] == index).view(np.uint8)
        border = cv2.dilate(inside, narrow) - cv2.erode(inside, narrow, borderValue=0)
        centre = rows.start - top + (box_height - 1) / 2, columns.start - left + (box_width - 1) / 2
        box = (*centre, float(box_height), float(box_width))
        _count_words(words[window], inside, cv2.dilate(inside, wide), border, box, counts[index])

        member = segments[rows, columns] == index
        shape, crop = member.astype(np.float32), colours[rows, columns]
        mean, spread = cv2.meanStdDev(crop, mask=member.view(np.uint8))
        made["shape_mask"][index] = shrink(shape).ravel()
        made["box_size"][index] = box_width / width, box_height / height
        made["area"][index] = np.count_nonzero(member) / segments.size
        position = row_shares[:, rows] @ shape @ column_shares[:, columns].T
        made["position_mask"][index] = position.ravel()
        made["top_height"][index] = rows.start / height
        made["colour_mean"][index], made["colour_spread"][index] = mean.ravel(), spread.ravel()
        made["thumbnail"][index] = shrink(crop).ravel()
        made["thumbnail_masked"][index] = shrink(crop * shape[..., None]).ravel()
        grey_boxes[index] = shrink(greys[rows, columns], _GIST_SIDE)

    # Square roots of shares, so that Euclidean distance between histograms is Hellinger's.
    roots = np.sqrt(counts / np.maximum(counts.sum(axis=3, keepdims=True), 1))
    for region, suffix in enumerate(("", "_dilated")):
        made[f"textons{suffix}"] = roots[:, region, 0]
        made[f"sift{suffix}"] = roots[:, region, 1]
        made[f"colour_histogram{suffix}"] = roots[:, region, 2:, :_COLOUR_BINS].reshape(
            len(boxes), -1
        )
    for region, side in enumerate(("left", "right", "top", "bottom"), start=2):
        made[f"sift_{side}"] = roots[:, region, 1]
    made["gist"] = gist(grey_boxes)
    # Rounded as the database stores them, so that ties stay ties.
    return [values.astype(np.float16).astype(np.float32) for values in made.values()]


def pair_distances(features: list[np.ndarray], pairs: np.ndarray) -> np.ndarray:
    """(pairs, 20): |f_i − f_j| of equation 4.16, as one distance for each feature."""
    distances = [np.linalg.norm(f[pairs[:, 0]] - f[pairs[:, 1]], axis=1) for f in features]
    return np.stack(distances, axis=1).astype(np.float16).astype(np.float32)
