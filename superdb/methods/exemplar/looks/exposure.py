"""Finds the gain and the offset at which an image is most like the labelled ones.

Images are compared by small squares, and not by their ranges. So a crop, a sparse field and a field
with one very bright cell keep their values, as long as their squares are among those stored.
"""

from dataclasses import dataclass
from functools import cached_property, reduce

import cv2
import numpy as np

from superdb.core.raster import Raster
from superdb.core.samples import fill_from_nearest

_CELL, _SQUARE, _STRIDE = 4, 9, 4  # pixels, and then cells
_NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
_DRAWN = 96  # squares of an image
_STRUCTURE = 6  # contrast over grain. White noise reaches 4
_LEAST_SHARE = 0.5  # of the labelled images must show structure for its lack to mean "empty"
_ROUNDING, _LEAST_GRAIN = 0.25, 0.002  # in whole values, and as a share of the contrast
# For log contrast, log grain and level: how near counts as alike, and what a mismatch leaves. Grain
# is let off lightly, since a camera's noise doesn't fall with the signal.
_WIDTHS, _FLOORS, _LEAST_DENSITY = (0.2, 0.3, 0.2), (0, 0.2, 0.02), 1e-3
_BINS = 96, 24, 128
_GAINS = 2 ** np.arange(-2.5, 2.51, 1 / 8)  # around the ratio of the typical contrasts
_ONE_SPECK = 12  # squares. A speck of dust must not be made into a dim cell
_DOUBT = 16  # squares that are taken to speak for no change
_MARGIN, _GAIN_MARGIN = 0.15, 0.35  # in log likelihood a square; the second for each e-fold
_MOST_EMPTY_GRAIN = 2  # times that of the labelled images


def band_groups(raster: Raster) -> list[list[int]]:
    """Bands that share one exposure: colours and spectra do, but each stain has its own."""
    count = len(raster.bands)
    if raster.among_photos or raster.shows_colour or count > 4:
        return [list(range(count))]
    return [[band] for band in range(count)]


def squares_of(raster: Raster, groups: list[list[int]]) -> np.ndarray:
    """(groups, rows, columns, 4): contrast, grain, level and edges, in a plane. NaN at no-data."""
    levels, samples = raster.shown_levels, raster.samples
    values = levels.unclipped(samples)
    if raster.valid is not None:
        values = fill_from_nearest(values, raster.valid)
    is_whole = samples.dtype.kind != "f" or np.array_equal(samples, samples.round(), equal_nan=True)
    steps = is_whole * _ROUNDING / np.subtract(levels.high, levels.low)
    found = np.stack([_squares(_mean_of(values, each), steps[each].mean()) for each in groups])
    if raster.valid is not None:
        found[:, _cells(raster.valid.astype(np.float32))[::_STRIDE, ::_STRIDE] < 1] = np.nan
    return found


def _mean_of(values: np.ndarray, bands: list[int]) -> np.ndarray:
    return reduce(np.add, (values[..., band] for band in bands)) / np.float32(len(bands))


def _cells(plane: np.ndarray) -> np.ndarray:
    size = [max(side // _CELL, 1) for side in plane.shape[::-1]]
    whole = plane[: size[1] * _CELL, : size[0] * _CELL]
    return cv2.resize(whole, size, interpolation=cv2.INTER_AREA)


def _squares(plane: np.ndarray, least_grain: float) -> np.ndarray:
    unspotted = np.minimum(plane, cv2.dilate(plane, _NEIGHBOURS))  # a hot pixel is no structure
    cells, square = _cells(unspotted), np.ones((_SQUARE, _SQUARE), np.uint8)
    contrast = cv2.dilate(cells, square) - cv2.erode(cells, square)
    smooth = cv2.blur(plane, (3, 3))
    roughness = cv2.blur(_cells(cv2.absdiff(plane, smooth)), (3, 3))
    edges = cv2.dilate(_cells(cv2.absdiff(smooth, cv2.blur(plane, (7, 7)))), square)
    grain = np.maximum(cv2.erode(roughness, square), _LEAST_GRAIN * contrast + 1e-12)
    parts = (
        contrast,
        np.maximum(grain, np.float32(least_grain)),
        cv2.blur(cells, square.shape),
        edges,
    )
    return np.dstack([each[::_STRIDE, ::_STRIDE] for each in parts])


def has_structure(squares: np.ndarray) -> np.ndarray:
    return squares[..., 0] > _STRUCTURE * squares[..., 1]


def drawn(squares: np.ndarray) -> np.ndarray:
    """(2, count, 4), from one group's squares: some with structure, and some of any kind.

    They are evenly spaced by contrast, and NaN where there is none.
    """
    squares = squares.reshape(-1, 4)
    squares = squares[np.argsort(squares[:, 0], kind="stable")][: np.isfinite(squares[:, 0]).sum()]
    found = np.full((2, _DRAWN, 4), np.nan, np.float32)
    for row, kept in zip(found, (squares[has_structure(squares)], squares)):
        if len(kept):
            row[:] = kept[((np.arange(_DRAWN) + 0.5) * len(kept) / _DRAWN).astype(int)]
    return found


@dataclass(frozen=True)
class Exposures:
    """Of one group of bands, in the labelled images."""

    stored: np.ndarray  # (images, 2, count, 4), as `drawn` gives them

    def correction(self, squares: np.ndarray, doubt: float) -> tuple[float, float]:
        """The gain, and the offset to add after it. They are 1 and 0 unless others do better.

        `doubt` multiplies the margin by which they must.
        """
        own, stored = drawn(squares)[self._kind], self._voters
        if not len(stored) or np.isnan(squares[..., 0]).all():
            return 1, 0
        count = np.count_nonzero(has_structure(squares)) if self._kind == 0 else len(squares)
        if count <= min(_ONE_SPECK, len(squares) / 4) or not own[:, 0].any():
            return self._as_empty(drawn(squares)[1])
        gains = _GAINS * (_typical(stored) / _typical(own))
        offsets = self._axes[2] - gains[:, None] * np.median(own[:, 2])
        scores = self._likelihood(own, gains[:, None], offsets)
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        lead = scores[row, column] - self._likelihood(own, np.ones(1), np.zeros(1))[0]
        if lead * count / (count + _DOUBT) < doubt * (
            _MARGIN + _GAIN_MARGIN * abs(np.log(gains[row]))
        ):
            return 1, 0
        return float(gains[row]), float(offsets[row, column])

    def sharpness(self, squares: np.ndarray) -> float:
        """Edges over contrast, as a multiple of the least in a labelled image. NaN if unknown."""
        own, stored = drawn(squares)[self._kind], self._voters.reshape(-1, _DRAWN, 4)
        if not (len(stored) and own[:, 0].min() > 0 and stored[..., 0].min() > 0):
            return np.nan
        least = np.median(stored[..., 3] / stored[..., 0], axis=1).min()
        return float((np.median(own[:, 3] / own[:, 0]) + 1e-6) / (least + 1e-6))

    def noisiness(self, squares: np.ndarray) -> float:
        """Grain over contrast, as a multiple of the most in a labelled image. NaN if unknown."""
        contrast, grain, *_ = np.median(drawn(squares)[self._kind], axis=0)
        stored = np.median(self._voters.reshape(-1, _DRAWN, 4), axis=1)
        if not (len(stored) and contrast > 0):
            return np.nan
        return float(grain / contrast / ((stored[:, 1] / (stored[:, 0] + 1e-12)).max() + 1e-12))

    def differences(self, squares: np.ndarray) -> list[str]:
        """In words, how an image lies outside all of the labelled ones."""
        own = drawn(squares)
        if np.isnan(own[self._kind]).any():
            return ["it shows almost nothing but noise"]
        contrast, _, level, _ = np.median(own[self._kind], axis=0)
        stored = np.median(self._voters.reshape(-1, _DRAWN, 4), axis=1)
        if not len(stored) or not contrast:
            return []
        reach = np.median(stored[:, 0]) / 2
        signs = {
            "it is darker": level < stored[:, 2].min() - reach,
            "it is brighter": level > stored[:, 2].max() + reach,
            "it has less contrast": contrast < stored[:, 0].min() / 1.5,
            "it has more contrast": contrast > stored[:, 0].max() * 1.5,
            "it is noisier or grainier": self.noisiness(squares) > 1.5,
        }
        return [words for words, holds in signs.items() if holds]

    @cached_property
    def _kind(self) -> int:
        """Which squares vote: those with structure or, among plain textures, all."""
        return int(np.isfinite(self.stored[:, 0, 0, 0]).mean() < _LEAST_SHARE)

    @cached_property
    def _voters(self) -> np.ndarray:
        squares = self.stored[:, self._kind]
        return squares[squares[:, -1, 0] > 0].reshape(-1, 4)

    @cached_property
    def _widths(self) -> np.ndarray:
        return np.multiply(_WIDTHS, (1, 1, _typical(self._voters)))

    @cached_property
    def _axes(self) -> list[np.ndarray]:
        """The centres of the bins of `_densities`. The outermost lie beyond all that is stored."""
        points, margins = _coordinates(self._voters), 4 * self._widths
        return [
            *map(np.linspace, points.min(axis=0) - margins, points.max(axis=0) + margins, _BINS)
        ]

    @cached_property
    def _densities(self) -> np.ndarray:
        """The log of how common each contrast, grain and level is among the stored squares."""
        contrast, grain, level = (
            (np.exp(-0.5 * ((axis[:, None] - points) / width) ** 2) + floor + 1e-9).astype("f")
            for axis, points, width, floor in zip(
                self._axes, _coordinates(self._voters).T, self._widths, _FLOORS
            )
        )
        sums = (contrast[:, None] * grain).reshape(-1, level.shape[1]) @ level.T
        return np.log(sums.reshape(_BINS) / level.shape[1] + _LEAST_DENSITY)

    def _likelihood(self, own: np.ndarray, gains: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        contrast, grain, level = _coordinates(own).T
        gains = gains[..., None]
        moved = contrast + np.log(gains), grain + np.log(gains), level * gains + offsets[..., None]
        bins = (
            ((values - axis[0]) / (axis[1] - axis[0]) + 0.5).clip(0, len(axis) - 1).astype(np.intp)
            for values, axis in zip(moved, self._axes)
        )
        return self._densities[tuple(bins)].mean(axis=-1)

    def _as_empty(self, own: np.ndarray) -> tuple[float, float]:
        """Noise is never amplified. It is put where the plainest stored squares are."""
        stored = self.stored[np.isfinite(self.stored[:, 1, 0, 0]), 1]
        _, grain, level, _ = np.median(own, axis=0)
        gain = float(min(1, _MOST_EMPTY_GRAIN * np.median(stored[..., 1], axis=1).max() / grain))
        plain, reach = stored[:, : _DRAWN // 4, 2], self._widths[2]
        is_known = np.abs(stored[..., 2] - level).min() < reach / 4
        return gain, float((level if is_known else np.median(plain)) - gain * level)


def _typical(squares: np.ndarray) -> float:
    return float(np.quantile(squares[:, 0], 0.75, method="higher") or squares[:, 0].max())


def _coordinates(squares: np.ndarray) -> np.ndarray:
    return np.c_[np.log(np.maximum(squares[:, :2], squares[:, 1:2] / 10)), squares[:, 2]]
