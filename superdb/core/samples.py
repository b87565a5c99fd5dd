"""A file's own values, as (H, W, bands) arrays: finding no-data, resampling and scaling them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

_OUTLIERS = 0.001  # the share of pixels at each end that has no say in the levels
_MEASURED_PIXELS = 500_000
_WHITES = (1, 255, 4095, 65_535)  # sensors of 8 and 12 bits save into 16 without scaling
_DIMMEST_WHITE = 1 / 8
# Programs write these for no-data, and often lose the tag that says so.
_USUAL_NO_DATA = (-9999, -32_768)
_LARGEST_FLOAT = 1e30
_VALUE_RANGE = (-4, 8)  # wide enough for an image far brighter than the collection's


@dataclass(frozen=True)
class Levels:
    """For each band, the values that are shown as black and as white."""

    low: tuple[float, ...]
    high: tuple[float, ...]

    @classmethod
    def measured(cls, pixels: np.ndarray) -> Self:
        """The range of (count, bands) values, without the outliers of each band."""
        if not len(pixels):
            return cls((0.0,) * pixels.shape[1], (0.0,) * pixels.shape[1])
        pixels = pixels[:: len(pixels) // _MEASURED_PIXELS | 1]
        low = np.quantile(pixels, _OUTLIERS, axis=0, method="higher")
        high = np.quantile(pixels, 1 - _OUTLIERS, axis=0, method="lower")
        return cls(tuple(map(float, low)), tuple(map(float, np.maximum(low, high))))

    def of(self, bands: Sequence[int]) -> Levels:
        return Levels(tuple(self.low[b] for b in bands), tuple(self.high[b] for b in bands))

    def stretched(self, is_colour: bool) -> Levels:
        """With no band flat. Colour bands share one range, which keeps their hues."""
        low, high = np.array(self.low), np.array(self.high)
        if is_colour:
            low[:3], high[:3] = low[:3].min(), high[:3].max()
        high = np.where(high > low, high, low + ((high - low).max() or abs(high).max() or 1))
        return Levels(tuple(low.tolist()), tuple(high.tolist()))

    def rounded(self) -> Levels:
        """Each range to a quarter of an octave, and its start to a sixteenth of that."""
        spans = 2 ** (np.round(4 * np.log2(np.subtract(self.high, self.low))) / 4)
        low = np.round(np.divide(self.low, spans) * 16) * spans / 16
        return Levels(tuple(low.tolist()), tuple((low + spans).tolist()))

    def nominal(self) -> Levels | None:
        """From 0 to the white of a usual bit depth, if the values make fair use of one."""
        low, high = min(self.low), max(self.high)
        for white in _WHITES:
            if low >= -1e-3 and _DIMMEST_WHITE * white <= high <= white + 1e-3:
                return Levels((0.0,) * len(self.low), (float(white),) * len(self.low))
        return None

    def corrected(self, bands: Sequence[int], gain: float, offset: float) -> Levels:
        """Those by which the values of some bands are multiplied by `gain`, and then shifted."""
        low, spans = np.array(self.low), np.subtract(self.high, self.low)
        spans[bands] /= gain
        low[bands] -= offset * spans[bands]
        return Levels(tuple(low.tolist()), tuple((low + spans).tolist()))

    def apply(self, samples: np.ndarray) -> np.ndarray:
        """float32, with `low` at 0 and `high` at 1."""
        values = self.unclipped(samples)
        return np.clip(values, *_VALUE_RANGE, out=values)

    def unclipped(self, samples: np.ndarray) -> np.ndarray:
        exact = np.result_type(samples.dtype, np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            values = samples - np.array(self.low, exact)
            values /= np.subtract(self.high, self.low).astype(exact)
            return values.astype(np.float32, copy=False)


def find_valid(samples: np.ndarray, no_data: float | None) -> np.ndarray | None:
    """(H, W) bool, or None where every pixel has data."""
    missing = np.zeros(samples.shape[:2], bool)
    if no_data is not None:
        # One band may truly be 0 or 255, but no measurement is a negative no-data value.
        marked = samples == no_data
        missing |= marked.any(axis=2) if no_data < 0 else marked.all(axis=2)
    if samples.dtype.kind in "if":
        low, high = float(samples.min()), float(samples.max())
        if not max(_USUAL_NO_DATA) < low <= high < _LARGEST_FLOAT:
            absurd = ~(np.abs(samples) < np.float32(_LARGEST_FLOAT))  # and NaN
            missing |= (absurd | np.isin(samples, _USUAL_NO_DATA)).any(axis=2)
    return ~missing if missing.any() else None


def fill_from_nearest(values: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """So that filters see no edge where the data ends."""
    from scipy.ndimage import distance_transform_edt

    if not valid.any():
        return np.zeros_like(values)
    rows, columns = distance_transform_edt(~valid, return_distances=False, return_indices=True)
    return values[rows, columns]


def resample(samples: np.ndarray, shape: tuple[int, int], valid: np.ndarray | None) -> np.ndarray:
    """In the same type. No-data stays no-data, and is never mixed into its neighbours."""
    if samples.shape[:2] == shape:
        return samples
    if valid is None and samples.dtype in (np.uint8, np.uint16, np.int16, np.float32):
        return _resize(samples, shape)
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(np.intp)
        for new, old in zip(shape, samples.shape)
    )
    weights = np.ones(samples.shape[:2], bool) if valid is None else valid
    sums = _resize(np.where(weights[..., None], samples, 0).astype(np.float64), shape)
    means = sums / np.maximum(_resize(weights[..., None].astype(np.float64), shape), 1e-9)
    means = (means if samples.dtype.kind == "f" else means.round()).astype(samples.dtype)
    nearest = np.ix_(rows, columns)
    return np.where(weights[nearest][..., None], means, samples[nearest])


def _resize(samples: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    shrinking = shape[0] * shape[1] < samples.shape[0] * samples.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    parts = [  # OpenCV averages at most four bands at a time
        cv2.resize(samples[..., first : first + 4], shape[::-1], interpolation=method)
        for first in range(0, samples.shape[2], 4)
    ]
    return np.dstack(parts)


def three_band_view(values: np.ndarray, is_colour: bool) -> np.ndarray:
    """(H, W, 3) uint8. Of many bands, each third gives one colour, so that all are seen."""
    count = values.shape[2]
    if count == 3 or (is_colour and count > 3):
        view = values[..., :3]
    elif count < 3:
        view = np.dstack([values[..., 0], values[..., -1], values.mean(axis=2)])
    else:  # blue first, since sensors list their bands from short waves to long
        thirds = np.array_split(values, 3, axis=2)
        view = np.dstack([third.mean(axis=2) for third in reversed(thirds)])
    return np.rint(np.clip(view, 0, 1) * 255).astype(np.uint8)


def looks_like_opacity(band: np.ndarray) -> bool:
    """Whether most of it is clear or opaque. Writers call any fourth band alpha, even infrared."""
    top = band.max()
    return bool(
        ((band == 0) | (band == top)).mean() > 0.5 and (top in _WHITES or band.min() == top)
    )
