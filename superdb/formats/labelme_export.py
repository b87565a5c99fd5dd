"""Pre-annotations for labelme."""

import base64
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
from PIL import Image

from superdb.core.limits import UNLABELLED
from superdb.formats.images.encoding import encode_image
from superdb.formats.maskfiles import distinct
from superdb.formats.names import BACKGROUND
from superdb.formats.outlines import find_regions, simplify
from superdb.formats.shapes import draw_shapes

_FORMAT_VERSION = "5.4.1"
_KEPT_SHARE = 0.995
_MOST_POLYGONS = 2000


def labelme_document(
    labels: np.ndarray, classes: Mapping[int, str], image_name: str
) -> dict[str, Any]:
    """For the image file `image_name` beside it."""
    names = {UNLABELLED: "__ignore__", **classes}
    background = next((label for label, name in classes.items() if name == BACKGROUND), None)
    if background is not None:
        names[background] = "_background_"
    shapes = _polygon_shapes(labels, names, background)
    if shapes is None:
        present = [label for label in distinct(labels) if label != background]
        shapes = [_mask_shape(labels == label, names[label]) for label in present]
    return {
        "version": _FORMAT_VERSION,
        "flags": {},
        "shapes": shapes,
        "imagePath": image_name,
        "imageData": None,
        "imageHeight": labels.shape[0],
        "imageWidth": labels.shape[1],
    }


def _polygon_shapes(
    labels: np.ndarray, names: dict[int, str], background: int | None
) -> list[dict[str, Any]] | None:
    """The coarsest polygons, and so the easiest to correct, that keep the labels; if any do."""
    regions = find_regions(labels, background)
    if len(regions) > _MOST_POLYGONS:
        return None
    undrawn = UNLABELLED if background is None else background
    values = {name: label for label, name in names.items()}
    step = max(1, max(labels.shape) / 1000)
    for tolerance in (2 * step, step, 0.7 * step, 0):
        shapes = [
            # labelme wants three points, even around a single pixel.
            _shape(names[region.label], "polygon", np.resize(points, (max(3, len(points)), 2)))
            for region, points in zip(regions, simplify(regions, labels.shape, tolerance))
        ]
        drawn = draw_shapes(shapes, labels.shape, values.__getitem__, undrawn)
        wrong = drawn != labels
        # A gap would teach the collection a background that it doesn't have.
        if 1 - wrong.mean() >= _KEPT_SHARE and UNLABELLED not in drawn[wrong]:
            return shapes
    return None


def _mask_shape(inside: np.ndarray, name: str) -> dict[str, Any]:
    left, top, width, height = cv2.boundingRect(inside.view(np.uint8))
    # Of 1 bit, since labelme 5.4 indexes by the array as it loads.
    patch = encode_image(Image.fromarray(inside[top : top + height, left : left + width]), "PNG")
    corners = np.array([[left, top], [left + width - 1, top + height - 1]])
    return _shape(name, "mask", corners) | {"mask": base64.b64encode(patch).decode()}


def _shape(name: str, shape_type: str, points: np.ndarray) -> dict[str, Any]:
    return {
        "label": name,
        "points": points.astype(float).tolist(),
        "group_id": None,
        "description": "",
        "shape_type": shape_type,
        "flags": {},
        "mask": None,
    }
