"""What the labelled images look like, and a new image brought as near to that as it will go."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from superdb.core.geometry import Window
from superdb.core.raster import Adaptation, Raster
from superdb.core.samples import Levels
from superdb.core.tiling import grid
from superdb.encoders.protocol import Encoder
from superdb.methods.exemplar.looks.exposure import (
    Exposures,
    band_groups,
    drawn,
    has_structure,
    squares_of,
)
from superdb.methods.exemplar.looks.gauge import Gauge, Prober
from superdb.methods.scale import Scale

_SURVEYED_SIDE, _SURVEYED_PIXELS = 1024, 2_500_000  # at the working scale
_BUSY_SQUARES = 11  # along a side: about what a probe sees
# The limit of familiarity lies this far beyond the strangest held-out image, and farther where
# there are few. One odd labelled image may not make everything familiar.
_LEAST_MARGIN, _MARGIN_OF_ONE, _MOST_MEDIANS = 0.08, 0.6, 2
_LEAST_LIMIT = 0.2  # or, after a few nearly equal images, a sparser field would be unfamiliar
_CONTEXT_POWER, _MOST_ALLOWANCE = 0.2, 1.4
_MOST_DOUBT = 2
_MOST_NOISE = 3  # times that of the noisiest labelled image
_LEAST_SHARPNESS = 0.55  # of the least sharp labelled image


@dataclass(frozen=True)
class Survey:
    """The squares of some windows of some planes."""

    squares: np.ndarray  # (groups, count, 4)
    busiest: tuple[int, Window] | None  # the plane and the spot with most structure, if any has

    @classmethod
    def of(cls, raster: Raster, planes: Sequence[int], zoom: float) -> Survey:
        windows = grid(raster.shape, math.ceil(_SURVEYED_SIDE / zoom), even_to=1)
        places = [(plane, window) for plane in planes for window in windows]
        count = math.ceil(_SURVEYED_PIXELS / (math.prod(windows[0].shape) * zoom**2))
        found, best, busiest = [], 0.0, None
        for number in np.random.default_rng(0).permutation(len(places))[:count]:
            plane, window = places[number]
            squares = squares_of(raster.plane(plane).read(window).zoomed(zoom), band_groups(raster))
            found.append(squares.reshape(len(squares), -1, squares.shape[-1]))
            busy = np.sqrt(np.where(has_structure(squares), squares[..., 0], 0).sum(axis=0))
            busy = cv2.blur(busy, (_BUSY_SQUARES,) * 2, borderType=cv2.BORDER_CONSTANT)
            if busy.max() > best:
                row, column = divmod(int(busy.argmax()), busy.shape[1])
                at = Window(row, column, 1, 1).moved(busy.shape, window.shape)
                spot = Window(window.top + at.top, window.left + at.left, 1, 1)
                best, busiest = float(busy.max()), (plane, spot)
        return cls(np.hstack(found), busiest)


def looks_of(seen: Raster, scale: Scale, encoder: Encoder) -> dict[str, np.ndarray]:
    """What is stored of a labelled image, which is given at its working scale."""
    survey = Survey.of(seen, [0], 1)
    looks = {"squares": np.array([drawn(each) for each in survey.squares])}
    if scale.is_fixed and survey.busiest:
        looks["lessons"] = Prober(seen, survey.busiest[1], scale, encoder).lessons()
    return looks


@dataclass(frozen=True)
class Usual:
    squares: np.ndarray  # (groups, images, 2, count, 4)
    gauge: Gauge | None  # None for photos
    limit: float  # the distance from the stored exemplars past which an image is unfamiliar
    patches: float  # of a typical one

    @classmethod
    def fit(
        cls, looks: Sequence[Mapping[str, np.ndarray]], distances: Sequence[float], patches: float
    ) -> Usual:
        """`distances` are of those images, each from the exemplars of the others."""
        lessons = [each["lessons"] for each in looks if "lessons" in each]
        squares = [each["squares"] for each in looks]
        margin = max(_LEAST_MARGIN, _MARGIN_OF_ONE / len(looks))
        known = [each for each in distances if not math.isnan(each)] or [1.0]
        farthest = min(max(known), _MOST_MEDIANS * float(np.median(known)))
        return cls(
            np.stack([each for each in squares if each.shape == squares[0].shape], axis=1),
            Gauge.fit(np.array(lessons)) if lessons else None,
            max(farthest * (1 + margin), _LEAST_LIMIT),
            patches,
        )

    def as_arrays(self) -> dict[str, np.ndarray]:
        gauge = np.append(self.gauge.weights, self.gauge.tolerance) if self.gauge else np.zeros(0)
        return {
            "squares": self.squares,
            "gauge": gauge,
            "limit": np.array([self.limit, self.patches]),
        }

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> Usual:
        values = arrays["gauge"]
        gauge = Gauge(values[:-1].astype(np.float32), float(values[-1])) if len(values) else None
        return cls(arrays["squares"], gauge, *arrays["limit"].tolist())

    def adapted(self, raster: Raster, scale: Scale, encoder: Encoder, is_sized: bool) -> Raster:
        """With the levels and, unless it `is_sized` already, the zoom that suit it best."""
        if len(band_groups(raster)) != len(self.squares):  # the collection's bands are changing
            return raster
        # A part of a field may differ from whole ones by what it shows alone.
        share = math.prod(scale.patch_grid(raster.zoomed_shape)) / self.patches
        doubt = float(np.clip(share**-0.5, 1, _MOST_DOUBT))
        lit, survey = self._relit(raster, doubt)
        octaves = reading = 0.0
        if self.gauge and survey.busiest and scale.is_fixed and not is_sized:
            plane, spot = survey.busiest
            prober = Prober(lit.plane(plane), spot, scale, encoder)
            octaves, reading = self.gauge.search(prober, doubt)
            if octaves:
                lit, survey = self._relit(replace(raster, zoom=raster.zoom * 2**octaves), 1)
        words = [
            word
            for each, own in zip(self._exposures, survey.squares)
            for word in each.differences(own)
        ]
        if reading:
            words.append(f"things in it look {'larger' if reading > 0 else 'smaller'}")
        sharpness = [each.sharpness(own) for each, own in zip(self._exposures, survey.squares)]
        # An enlarged image is smooth as a matter of course.
        blur = _LEAST_SHARPNESS / max(lit.zoom, 1) / np.fmax.reduce(sharpness)
        words += ["it is blurrier"] * bool(blur > 1)
        is_relit = (lit.levels, lit.plane_levels) != (raster.levels, raster.plane_levels)
        noise = [each.noisiness(own) for each, own in zip(self._exposures, survey.squares)]
        # And a shorter exposure is noisy.
        excess = np.fmax.reduce([0, blur, 0 if is_relit else np.fmin.reduce(noise) / _MOST_NOISE])
        found = Adaptation(False, is_relit, tuple(dict.fromkeys(words)), float(excess ** (1 / 3)))
        return replace(lit, adaptation=found)

    def strangeness(self, distance: float, patches: int) -> float:
        """Of an image, or a window, of so many patches. Past 1, it is unfamiliar.

        Tokens also tell of their surroundings, so more or less of those is allowed for.
        """
        allowance = max(patches / self.patches, self.patches / patches) ** _CONTEXT_POWER
        return distance / self.limit / min(allowance, _MOST_ALLOWANCE)

    @cached_property
    def _exposures(self) -> list[Exposures]:
        return [Exposures(each) for each in self.squares]

    def _relit(self, raster: Raster, doubt: float) -> tuple[Raster, Survey]:
        """Each time point has an exposure of its own, as a dye bleaches. Slices in depth share one,
        since a cell's dim cap is no cell. The survey is of the first time point with structure."""
        moments, usual = defaultdict[int, list[int]](list), raster.shown_levels
        for plane in range(raster.planes):
            moments[raster.place_of(plane).get("t", 0) if raster.axes else 0].append(plane)
        levels, surveys = dict[int, Levels](), list[Survey]()
        for planes in moments.values():
            survey, own = Survey.of(raster, planes, raster.zoom), usual
            margin = doubt / min(len(planes) ** 0.5, _MOST_DOUBT**2)  # many slices average out
            for bands, exposures, squares in zip(
                band_groups(raster), self._exposures, survey.squares
            ):
                if (correction := exposures.correction(squares, margin)) != (1, 0):
                    own = own.corrected(bands, *correction)
            levels |= dict.fromkeys(planes, own)
            surveys = surveys if surveys and surveys[0].busiest else [survey]
        if set(levels.values()) == {usual}:
            return raster, surveys[0]
        each = tuple(levels[plane] for plane in range(raster.planes))
        return replace(raster, levels=each[0], plane_levels=each * bool(raster.axes)), surveys[0]
