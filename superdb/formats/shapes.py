"""labelme's shapes, drawn into a mask."""

import base64
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from superdb.formats.images.decoding import open_image

# The sizes at which labelme's own conversion draws what has no area.
_LINE_WIDTH = 10
_POINT_RADIUS = 5


def draw_shapes(
    shapes: Iterable[dict[str, Any]],
    size: tuple[int, ...],
    value_of: Callable[[str], int],
    undrawn: int,
) -> np.ndarray:
    """(H, W) uint16 of `size`. Later shapes cover earlier ones. A bad shape raises ValueError."""
    canvas = Image.new("I", (size[1], size[0]), undrawn)
    for shape in shapes:
        _draw(canvas, shape, value_of(shape["label"]))
    return np.asarray(canvas).astype(np.uint16)


def checked_points(coordinates: object, size: tuple[int, ...]) -> np.ndarray:
    """(N, 2). Points may overhang the image, but drawing to wild ones would exhaust the memory."""
    points = np.array(coordinates, float).reshape(-1, 2)
    if not (np.abs(points) <= 10 * max(size) + 1000).all():
        raise ValueError("a point lies far outside the image")
    return points


def _draw(canvas: Image.Image, shape: dict[str, Any], value: int) -> None:
    draw = ImageDraw.Draw(canvas)
    points = [(x, y) for x, y in checked_points(shape["points"], canvas.size).tolist()]
    shape_type = shape.get("shape_type") or "polygon"
    if not points:
        return
    xs, ys = zip(*points)
    match shape_type:
        case "polygon" | "oriented_rectangle" | "rotation":
            draw.polygon([*points, points[0]], fill=value)
            draw.line([*points, points[0]], fill=value)
        case "rectangle":
            draw.rectangle((min(xs), min(ys), max(xs), max(ys)), fill=value)
        case "circle":
            centre, rim = points
            draw.circle(centre, math.dist(centre, rim), fill=value)
        case "line" | "linestrip":
            draw.line(points, fill=value, width=_LINE_WIDTH)
        case "point" | "points":
            for point in points:
                draw.circle(point, _POINT_RADIUS, fill=value)
        case "mask":
            with open_image(base64.b64decode(shape["mask"]), "a shape's mask") as patch:
                inside = Image.fromarray(np.asarray(patch.convert("L")) > 0)
            canvas.paste(value, (int(min(xs)), int(min(ys))), inside)
        case _:
            raise ValueError(f"the shape type {shape_type!r} is unknown")
