"""What makes a collection's images comparable: one set of bands, levels and pixel size."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from statistics import median_low
from typing import Any, Self

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.core.limits import MAX_BANDS, MAX_ENLARGED_PIXELS
from superdb.core.raster import PAGES, Raster
from superdb.core.samples import Levels

Bands = str | Sequence[int] | None  # as users give them, from 1

_SAME_SIZE = 1.05  # pixel sizes closer than this are not worth a resampling
MAX_ZOOM = 16
_MEASURED_IMAGES = 32  # so that a large collection's levels are seldom touched


@dataclass(frozen=True)
class ImageFacts:
    """What one image contributes to its collection's calibration."""

    band_count: int  # in the file
    value_type: str
    is_colour: bool = True
    levels: Levels | None = None  # of each of the file's bands; None for 8 bits
    pixel_metres: float | None = None
    pages_are_bands: bool = False
    chosen_bands: tuple[int, ...] | None = None  # from 0
    band_names: tuple[str, ...] = ()  # of each of the file's bands
    pixel_aspect: float | None = None  # height over width

    @classmethod
    def of(cls, raster: Raster, pages_are_bands: bool = False) -> Self:
        return cls(
            raster.band_count,
            raster.pixels.dtype.name,
            raster.is_colour and raster.band_count >= 3,
            None if raster.pixels.dtype == np.uint8 else raster.own_levels,
            _pixel_metres(raster),
            pages_are_bands,
            band_names=raster.band_names,
            pixel_aspect=_pixel_aspect(raster),
        )

    @property
    def bands(self) -> tuple[int, ...]:
        return self.chosen_bands or tuple(range(self.band_count))

    @property
    def is_photo(self) -> bool:
        return self.levels is None and len(self.bands) in (1, 3)


@dataclass(frozen=True)
class Calibration:
    """By default, that of ordinary photos."""

    band_count: int = 3  # in use
    value_type: str = "uint8"
    levels: Levels | None = None  # None for 8 bits
    is_colour: bool = True
    pixel_metres: float | None = None
    pages_are_bands: bool = False
    choices: Mapping[int, tuple[int, ...]] = field(default_factory=dict)  # by a file's band count
    band_names: tuple[str, ...] = ()  # of those in use, where the files have names
    pixel_aspect: float = 1

    @classmethod
    def of(cls, images: Sequence[ImageFacts]) -> Self:
        """That of the commonest kind of image. No single one of several can move the levels.

        The images are in an order as good as random. Values are rounded, since any change in them
        has the builds made again.
        """
        if not images:
            return cls()
        kinds = Counter((len(each.bands), each.value_type) for each in images)
        count, value_type = kind = max(kinds, key=lambda kind: (kinds[kind], kind))
        usual = [each for each in images if (len(each.bands), each.value_type) == kind]
        is_colour = all(each.is_colour and each.bands[:3] == (0, 1, 2) for each in usual)
        names, levels = _commonest_names(usual), None
        if ranges := [
            each.levels.of(_bands_named(names, each.band_names) or each.bands)
            for each in usual[:_MEASURED_IMAGES]
            if each.levels
        ]:
            # Not the median, since many fields of a fluorescent slide are nearly empty.
            low = np.quantile([each.low for each in ranges], 0.25, axis=0, method="higher")
            high = np.quantile([each.high for each in ranges], 0.75, axis=0, method="lower")
            levels = Levels(tuple(low.tolist()), tuple(high.tolist()))
            levels = (is_colour and count == 3 and levels.nominal()) or levels.stretched(
                is_colour
            ).rounded()
        sizes = [each.pixel_metres for each in images if each.pixel_metres]
        aspects = [each.pixel_aspect for each in images if each.pixel_aspect]
        return cls(
            count,
            value_type,
            levels,
            is_colour,
            float(f"{median_low(sizes):.2g}") if sizes else None,
            any(each.pages_are_bands for each in images),
            {each.band_count: each.chosen_bands for each in images if each.chosen_bands},
            names,
            float(f"{median_low(aspects or [1]):.2g}"),
        )

    @classmethod
    def from_json(cls, settings: Mapping[str, Any]) -> Self:
        """The inverse of `asdict`."""
        levels = settings["levels"] and Levels(
            *(tuple(settings["levels"][e]) for e in ("low", "high"))
        )
        choices = {int(count): tuple(bands) for count, bands in settings["choices"].items()}
        names = tuple(settings.get("band_names", ()))
        return cls(**{**settings, "levels": levels, "choices": choices, "band_names": names})

    @property
    def is_of_photos(self) -> bool:
        return self.levels is None and self.band_count in (1, 3)

    def shows_alike(self, other: Calibration) -> bool:
        """Whether builds that were made with one can go on with the other."""
        if self.is_of_photos and other.is_of_photos:
            facts = attrgetter("choices", "pixel_metres", "band_names", "pixel_aspect")
            return facts(self) == facts(other)
        return self == replace(other, pages_are_bands=self.pages_are_bands)

    def fit(
        self, raster: Raster, name: str, bands: Bands = None, pages: str | None = None
    ) -> Raster:
        """The image with this collection's bands and levels, and its `zoom` to this pixel size."""
        if raster.is_calibrated and bands is None:
            return raster
        if has_unnamed_pages(raster) and self._takes_pages_for_bands(raster, name, pages):
            raster = raster.with_pages_as_bands()
        if bands is not None:
            raster = replace(raster, chosen_bands=parse_bands(bands, raster.band_count, name))
        elif raster.chosen_bands is None:
            self.check_names(raster.band_names, name)
            raster = replace(raster, chosen_bands=self._bands_for(raster))
        self.check_bands(len(raster.bands), name)
        if not raster.zoom_is_stated:
            self.check_size(_pixel_metres(raster), name)
        return self._scaled(raster)

    def fit_stored(self, raster: Raster) -> Raster:
        """Never refuses, since an image is stored before the calibration follows it."""
        bands = self._bands_for(raster) or raster.bands
        if not self._takes(len(bands)):
            bands = tuple(np.resize(bands, 3 if self.is_of_photos else self.band_count).tolist())
        raster = self._scaled(replace(raster, chosen_bands=bands))
        # Ingest refuses what is past this, but a removal may yet change the collection's pixels.
        most = max((MAX_ENLARGED_PIXELS / math.prod(raster.shape)) ** 0.5, 1)
        return raster if raster.zoom <= most else replace(raster, zoom=most)

    def check_bands(self, count: int, name: str) -> None:
        if not self._takes(count):
            wanted = "1 or 3" if self.is_of_photos else self.band_count
            remedy = "Choose some with --bands, or use" if count > self.band_count else "Use"
            raise SuperdbError(
                f"{name}: has {count} band{'s' * (count > 1)}, but the collection's images have "
                f"{wanted}. {remedy} another database for this kind of image."
            )

    def check_names(self, names: tuple[str, ...], name: str) -> None:
        """Bands are taken by their places, unless some name shows that to be wrong."""
        own, wanted = ([each.casefold() for each in listed] for listed in (names, self.band_names))
        placed = [own[band] for band in self.choices.get(len(own), range(len(own)))]
        is_moved = any(
            one != other and (one in wanted or other in own) for one, other in zip(placed, wanted)
        )
        if is_moved and not _bands_named(self.band_names, names):
            raise SuperdbError(
                f"{name}: has the channels {', '.join(names)}, but the collection's images have "
                f"{', '.join(self.band_names)}. Rename its channels or, to parse it, say which "
                "are which with --bands."
            )

    def check_size(self, metres: float | None, name: str) -> None:
        if metres and self.pixel_metres and not 1 / MAX_ZOOM < self.zoom_for(metres) < MAX_ZOOM:
            raise SuperdbError(
                f"{name}: has pixels of {metres:.3g} m, but the collection's images have "
                f"{self.pixel_metres:.3g} m, past the limit of {MAX_ZOOM} times. Correct the "
                "file's scale, or use another database for this kind of image."
            )

    def zoom_for(self, metres: float | None) -> float:
        """The factor by which an image with pixels of this side is enlarged."""
        return _factor(metres / self.pixel_metres if metres and self.pixel_metres else 1)

    def stretch_for(self, aspect: float | None) -> float:
        """By how much more its height is enlarged than its width."""
        return _factor(aspect / self.pixel_aspect if aspect else 1)

    def _takes(self, count: int) -> bool:
        return count == self.band_count or (self.is_of_photos and count in (1, 3))

    def _takes_pages_for_bands(self, raster: Raster, name: str, pages: str | None) -> bool:
        """The collection settles it where only one reading fits, or where it is of one band."""
        if checked_pages(pages):
            return pages == "bands"
        count = raster.band_count * list(raster.axes.values())[-1]
        if not (count in self.choices or count == self.band_count):
            return False
        if self.pages_are_bands or not self._takes(raster.band_count):
            return True
        raise pages_question(raster, name)

    def _bands_for(self, raster: Raster) -> tuple[int, ...] | None:
        if named := _bands_named(self.band_names, raster.band_names):
            return named
        if raster.band_count in self.choices:
            return self.choices[raster.band_count]
        may_be_band = raster.has_alpha and not raster.position
        if may_be_band and not self.is_of_photos and raster.band_count + 1 == self.band_count:
            return tuple(range(self.band_count))  # a last band that only looked like opacity
        return None

    def _scaled(self, raster: Raster) -> Raster:
        zoom = raster.zoom if raster.zoom_is_stated else self.zoom_for(_pixel_metres(raster))
        stretch = self.stretch_for(_pixel_aspect(raster))
        raster = replace(raster, levels=None, zoom=zoom, stretch=stretch, is_calibrated=True)
        if not self.is_of_photos:
            return replace(raster, levels=self._levels_for(raster), is_colour=self.is_colour)
        return replace(raster, among_photos=True, levels=_as_photo(raster))

    def _levels_for(self, raster: Raster) -> Levels | None:
        """The collection's, unless they would show nothing. A segmenter may then do better."""
        is_usual_type = raster.pixels.dtype.name == self.value_type
        if raster.pixels.dtype == np.uint8 and (
            is_usual_type or (self.is_colour and self.band_count == 3)
        ):
            return self.levels if is_usual_type else None
        own = raster.own_levels.of(raster.bands)
        if self.levels:
            darkest, brightest = self.levels.apply(np.array([own.low, own.high]))
            # In the usual type, a dark or a bright image is only an empty or a full one.
            is_seen = darkest.min() < 4 and brightest.max() > -2
            if is_seen if is_usual_type else 0.1 < brightest.max() < 4:
                return self.levels
        return own.stretched(self.is_colour)


def _as_photo(raster: Raster) -> Levels | None:
    """A photo's numbers are still a photo's in a wider type."""
    if raster.pixels.dtype == np.uint8:
        return None
    own, count = raster.own_levels.of(raster.bands), len(raster.bands)
    is_photo = min(own.low) >= 0 and 1.5 < max(own.high) <= 255
    return Levels((0.0,) * count, (255.0,) * count) if is_photo else None


def _pixel_metres(raster: Raster) -> float | None:
    return raster.pixel_size.metres if raster.pixel_size else None


def _pixel_aspect(raster: Raster) -> float | None:
    return raster.pixel_size.height / raster.pixel_size.width if raster.pixel_size else None


def _factor(ratio: float) -> float:
    return 1 if 1 / _SAME_SIZE <= ratio <= _SAME_SIZE else min(max(ratio, 1 / MAX_ZOOM), MAX_ZOOM)


def _commonest_names(images: Sequence[ImageFacts]) -> tuple[str, ...]:
    named = Counter(
        tuple(each.band_names[band] for band in each.bands) for each in images if each.band_names
    )
    return min(named, key=lambda names: (-named[names], names), default=())


def _bands_named(wanted: tuple[str, ...], names: tuple[str, ...]) -> tuple[int, ...] | None:
    """The places of the wanted names, in any letter case. None unless each is there just once."""
    own = [each.casefold() for each in names]
    places = tuple(own.index(each.casefold()) for each in wanted if own.count(each.casefold()) == 1)
    return places if wanted and len(set(places)) == len(wanted) else None


def has_unnamed_pages(raster: Raster) -> bool:
    """Whether a stack's last axis could as well be its bands. Colour pages are slices."""
    last = next(reversed(list(raster.axes)), "")
    return last.startswith(PAGES) and raster.band_count == 1 and raster.axes[last] <= MAX_BANDS


def checked_pages(pages: str | None) -> str | None:
    if pages not in (None, "bands", "slices"):
        raise SuperdbError(f"--pages is bands or slices, not {pages!r}.")
    return pages


def pages_question(raster: Raster, name: str) -> SuperdbError:
    return SuperdbError(
        f"{name}: has {raster.planes} pages, and doesn't say whether they are the bands of one "
        "image or the slices of a stack. Pass --pages bands, or --pages slices; the mask of a "
        "stack has as many pages."
    )


def parse_bands(bands: str | Sequence[int], count: int, name: str) -> tuple[int, ...] | None:
    """Counted from 0, out of a user's "4,3,2", "1-4" or [4, 3, 2]. None for "all"."""
    text = bands if isinstance(bands, str) else ",".join(map(str, np.atleast_1d(bands)))
    if text.strip().lower() == "all":
        return None
    chosen: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,4})(?:\s*-\s*([0-9]{1,4}))?\s*", part)
        if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
            raise SuperdbError(
                f"--bands {text} is not a list of bands. Count from 1, as in 4,3,2 or 1-4."
            )
        chosen += range(int(match[1]) - 1, int(match[2] or match[1]))
    if max(chosen) >= count:
        raise SuperdbError(
            f"{name}: has {count} band{'s' * (count > 1)}, so there is no band {max(chosen) + 1}. "
            "Correct --bands."
        )
    if len(set(chosen)) < len(chosen):
        raise SuperdbError(f"--bands {text} names a band twice. Name each once.")
    return None if chosen == list(range(count)) else tuple(chosen)
