"""The filter bank: what the pixel step sees of a pixel's surroundings.

No response depends on direction, so a few images teach every orientation. Wide filters change
slowly, and are worked out for cells of CELL × CELL pixels.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, pairwise

import cv2
import numpy as np

from superdb.core.tiling import REACH, Tile, tiles, window_of
from superdb.vision.resizing import interpolate

CELL = 4
_BLOCK = 896  # pixels along a side of what is filtered at once
_REFLECT = cv2.BORDER_REFLECT
_FINE_SCALES = (0.7, 1.6, 3.5)  # standard deviations, in pixels
_WIDE_SCALES = (8, 16, 32)
_SPECTRUM_BANDS = 8
_USUAL_SCALE = 24  # curvature is also given as a multiple of what is usual this far around

Response = tuple[float, np.ndarray]  # the scale, in pixels, and the plane


@dataclass(frozen=True)
class Responses:
    """Of one block of an image, padded to whole cells. A network's inputs have this form too."""

    fine: np.ndarray  # (filters, H, W) float32
    wide: np.ndarray  # (filters, H / CELL, W / CELL) float32

    def at(self, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """(pixels, filters), at places counted from the block's corner."""
        wide = interpolate(self.wide.transpose(1, 2, 0), y, x, self.fine.shape[1:])
        return np.hstack([self.fine[:, y, x].T, wide])


def blocks(shape: tuple[int, ...]) -> list[Tile]:
    """Even parts of an image that start at whole cells."""
    return tiles(shape[:2], _BLOCK, REACH, even_to=CELL)


def respond(values: np.ndarray, block: Tile) -> Responses:
    """Filters a block of (H, W, bands) values."""
    top, left, *shape = window_of(block.inner)
    height, width = (-(-length // CELL) for length in shape)
    fine, wide = (
        np.empty((len(scales), height * side, width * side), np.float32)
        for scales, side in zip(_scales(values.shape[2]), (CELL, 1))
    )
    unfilled = {1: iter(fine), CELL: iter(wide)}
    for step, _, plane in _responses(
        values[block.seen]
    ):  # each is dropped at once, to stay in the cache
        kept = next(unfilled[step])
        kept[:] = plane[top // step :, left // step :][: kept.shape[0], : kept.shape[1]]
    return Responses(fine, wide)


def _responses(values: np.ndarray) -> Iterator[tuple[int, float, np.ndarray]]:
    """Each filter's step (1 or CELL), scale and plane."""
    lightness, *colours = (_whole_cells(each) for each in _channels(values))
    for scale, plane in chain(
        _structure(lightness), _contrast(lightness), _tints(colours), _logs(values)
    ):
        yield len(lightness) // len(plane), scale, plane


def responses_at(values: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """(pixels, filters)."""
    return picked(partial(respond, values), values.shape, y, x)


def picked(
    of_block: Callable[[Tile], Responses], shape: tuple[int, ...], y: np.ndarray, x: np.ndarray
) -> np.ndarray:
    """A row for each of some pixels. Only the blocks that hold one of them are worked out."""
    rows, order = [], []
    for block in blocks(shape):
        down, across = block.core
        inside = (down.start <= y) & (y < down.stop) & (across.start <= x) & (x < across.stop)
        if inside.any():
            rows.append(of_block(block).at(y[inside] - down.start, x[inside] - across.start))
            order.append(np.flatnonzero(inside))
    return np.vstack(rows)[np.argsort(np.concatenate(order))]


def filter_scales(bands: int) -> np.ndarray:
    """The scale of each filter, in pixels: the fine ones, and then the wide ones."""
    return np.concatenate(_scales(bands), dtype=np.float32)


@cache
def _scales(bands: int) -> list[list[float]]:
    found = list(_responses(np.zeros((2 * CELL, 2 * CELL, bands), np.float32)))
    return [[scale for step, scale, _ in found if step == wanted] for wanted in (1, CELL)]


def _channels(values: np.ndarray) -> list[np.ndarray]:
    """Lightness, and each further band's difference from the one before."""
    bands = [np.ascontiguousarray(values[..., band]) for band in range(values.shape[2])]
    weights = (0.25, 0.6, 0.15) if len(bands) == 3 else [1 / len(bands)] * len(bands)
    lightness = np.zeros_like(bands[0])
    for weight, band in zip(weights, bands):
        lightness += weight * band
    return [lightness, *(one - other for one, other in pairwise(bands))]


def _whole_cells(plane: np.ndarray) -> np.ndarray:
    height, width = plane.shape
    return cv2.copyMakeBorder(plane, 0, -height % CELL, 0, -width % CELL, _REFLECT)


def _structure(lightness: np.ndarray) -> Iterator[Response]:
    """Blobs, edges, ridges and grain, at each scale."""
    finer = lightness
    for scale in _FINE_SCALES:
        smooth = _blur(lightness, scale)
        if finer is lightness:
            yield scale, smooth
        yield scale, finer - smooth
        yield from _derivatives(smooth, scale, is_fine=True)
        finer = smooth
    finer = cells = _shrink(finer)
    for scale in _WIDE_SCALES:
        smooth = _blur(cells, scale / CELL)
        yield scale, finer - smooth
        if scale == _WIDE_SCALES[0]:
            yield from _derivatives(smooth, scale, is_fine=False)
        finer = smooth


def _derivatives(smooth: np.ndarray, scale: float, is_fine: bool) -> Iterator[Response]:
    """The gradient's size, and the eigenvalues of the Hessian and the structure tensor."""
    x, y = _derivative(smooth, 1, 0), _derivative(smooth, 0, 1)
    xx, xy, yy = _derivative(smooth, 2, 0), _derivative(x, 0, 1), _derivative(smooth, 0, 2)
    yield scale, _length(x, y)
    mean, skew = (xx + yy) / 2, (xx - yy) / 2
    gap = _length(skew, xy)
    curvatures = mean + gap, mean - gap
    yield from ((scale, each) for each in curvatures)
    x_x, x_y, y_y = products = x * x, x * y, y * y
    # Its sign tells which side of an edge a pixel is on.
    yield scale, (x_x * xx + 2 * x_y * xy + y_y * yy) / (x_x + y_y + 1e-20)
    if is_fine:
        usual = _blur(_shrink(np.abs(mean)), _USUAL_SCALE / CELL) + 1e-5
        yield _USUAL_SCALE, np.log(usual)
        usual = _enlarge(usual)
        yield from ((scale, each / usual) for each in curvatures)
    if scale in _FINE_SCALES[:2]:
        yield from _lines(mean, skew, xy, scale)
    cells = (_shrink(each) if is_fine else each for each in products)
    xx, xy, yy = (_blur(each, max(2 * scale / CELL, 0.5)) for each in cells)
    mean, gap = (xx + yy) / 2, _length((xx - yy) / 2, xy)
    yield from ((2 * scale, np.sqrt(np.abs(each))) for each in (mean + gap, mean - gap))


def _lines(mean: np.ndarray, skew: np.ndarray, xy: np.ndarray, scale: float) -> Iterator[Response]:
    """For dark lines and light ones: how well the curvature around agrees on a direction, and
    this pixel's own curvature across it. A faint line stands out from noise only by its length."""
    for strength in (np.maximum(mean, 0), np.maximum(-mean, 0)):
        cosine, sine = (_blur(each * strength, 2 + 1.5 * scale) for each in (skew, xy))
        agreement = _length(cosine, sine)
        yield 2 * scale, np.sqrt(agreement)
        yield scale, (skew * cosine + xy * sine) / (agreement + 1e-20)


def _contrast(lightness: np.ndarray) -> Iterator[Response]:
    """Where a pixel stands among those around it, however they are lit."""
    smooth = _blur(lightness, _FINE_SCALES[0])
    for radius in (3, 7, 15, 31):
        square = np.ones((2 * radius + 1,) * 2, np.uint8)
        low, high = cv2.erode(smooth, square), cv2.dilate(smooth, square)
        scale = radius / 2.5
        yield scale, smooth - cv2.dilate(low, square)  # the two top-hats
        yield scale, cv2.erode(high, square) - smooth
        span = high - low
        yield scale, (smooth - low) / (span + 0.01)
        yield scale, _shrink(span)
    for scale, around in ((4, 4), (12, 12), (24, 12)):  # the two add up to the reach
        offset = smooth - _enlarge(_blur(_shrink(smooth), scale / CELL))
        spread = np.sqrt(_blur(_shrink(offset * offset), around / CELL))
        yield scale, offset / _enlarge(spread + 0.003)
        yield scale, spread


def _logs(values: np.ndarray) -> Iterator[Response]:
    """With more than three bands, their ratios tell materials apart. Logs make those linear."""
    if values.shape[2] > 3:
        for band in np.moveaxis(values, 2, 0):
            yield _FINE_SCALES[0], _whole_cells(np.log(np.maximum(band, 0) + 0.05))


def _tints(colours: list[np.ndarray]) -> Iterator[Response]:
    """A spectrum gets only the narrow filters, or its wide ones would outnumber all else."""
    is_spectrum = len(colours) >= _SPECTRUM_BANDS
    for colour in colours:
        finer = _blur(colour, _FINE_SCALES[0])
        yield _FINE_SCALES[0], finer
        smooth = _blur(colour, _FINE_SCALES[1])
        yield _FINE_SCALES[1], finer - smooth
        yield _FINE_SCALES[1], _shrink(np.abs(finer - smooth))
        if is_spectrum:
            continue
        finer, smooth = smooth, _blur(colour, _FINE_SCALES[2])
        yield _FINE_SCALES[2], finer - smooth
        finer = cells = _shrink(smooth)
        for scale in _WIDE_SCALES:
            smooth = _blur(cells, scale / CELL)
            yield scale, finer - smooth
            finer = smooth


def _length(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """OpenCV's rounds by where its arrays lie in memory, and so is not repeatable."""
    squares = x * x
    squares += y * y
    return np.sqrt(squares, out=squares)


def _blur(plane: np.ndarray, scale: float) -> np.ndarray:
    side = 2 * round(2.8 * scale) + 1
    return cv2.GaussianBlur(plane, (side, side), scale, borderType=_REFLECT)


def _derivative(plane: np.ndarray, x: int, y: int) -> np.ndarray:
    return cv2.Sobel(plane, -1, x, y, ksize=1, scale=(x + y) / 2, borderType=_REFLECT)


def _shrink(plane: np.ndarray) -> np.ndarray:
    return cv2.resize(plane, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA)


def _enlarge(cells: np.ndarray) -> np.ndarray:
    return cv2.resize(cells, None, fx=CELL, fy=CELL)
