"""An image, whatever file or array it came from."""

import hashlib
import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import cv2
import numpy as np

from superdb.core.geometry import METRES, PixelSize, Position, Window
from superdb.core.samples import Levels, fill_from_nearest, find_valid, resample, three_band_view
from superdb.core.tiling import grid

PAGES = "Q"  # tifffile's letter for an axis of which the file says nothing

_BLOCK = 2048  # the side of what is held at once, while more is read
_OVERVIEW = 4096
_overview_lock = threading.Lock()


class LazyPixels(Protocol):
    """Pixels that stay in their file until they are asked for. It is thread-safe."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Height, width and bands of a plane."""

    @property
    def dtype(self) -> np.dtype: ...

    @property
    def reductions(self) -> Sequence[LazyPixels]:
        """The file's own smaller copies, from large to small."""

    def read(self, plane: int, window: Window) -> np.ndarray: ...


@dataclass(frozen=True)
class Adaptation:
    """What a segmenter found on comparing an image with its labelled ones."""

    is_resampled: bool = False  # to the collection's magnification. A photo is only reduced
    is_relit: bool = False  # its levels undo another exposure
    differences: tuple[str, ...] = ()  # in words, each a clause
    strangeness: float = 0  # by its sharpness, which the encoder hardly sees. Past 1, unfamiliar


@dataclass(frozen=True, eq=False)
class Raster:
    """An upright image of one plane or many, in memory or in its file.

    `samples`, `values`, `rgb` and `valid` hold a whole plane. Of a stack, take a `plane` first,
    and of an image that `is_large`, `read` a window or a smaller copy.
    """

    pixels: np.ndarray | LazyPixels = field(repr=False)  # an array is (H, W, bands)
    axes: Mapping[str, int] = field(default_factory=dict)  # of a stack, as {"T": 5, "Z": 9}
    no_data: float | None = None
    pixel_size: PixelSize | None = None
    position: Position | None = field(default=None, repr=False)
    is_colour: bool = True  # where there are three bands or more: they start with red, green, blue
    has_alpha: bool = False  # the last band is opacity. On a map, what it hides is no-data
    is_large: bool = False
    band_names: tuple[str, ...] = ()  # one for each band, where the file names them
    # What a collection chose. Without them, the image is scaled by its own values.
    chosen_bands: tuple[int, ...] | None = None  # from 0
    levels: Levels | None = field(default=None, repr=False)  # of the chosen bands
    plane_levels: tuple[Levels, ...] = field(default=(), repr=False)  # where a stack's differ
    zoom: float = 1  # by which its sides are multiplied before a method sees it
    stretch: float = 1  # its height's factor over its width's, for pixels of another shape
    zoom_is_stated: bool = False  # by the user, so that nothing overrules it
    among_photos: bool = False  # so one band gives three values, as a grey photo does
    is_calibrated: bool = False
    adaptation: Adaptation | None = None
    first_plane: int = field(default=0, repr=False)  # in `pixels`

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def whole(self) -> Window:
        return Window(0, 0, *self.shape)

    @property
    def planes(self) -> int:
        return math.prod(self.axes.values())

    @property
    def band_count(self) -> int:
        """In the file, without opacity."""
        return self.pixels.shape[2] - self.has_alpha

    @property
    def bands(self) -> tuple[int, ...]:
        """The file's bands that are in use, counted from 0."""
        return self.chosen_bands or tuple(range(self.band_count))

    @property
    def is_photo(self) -> bool:
        """Whether it is 8-bit grey or colour, and is used just as it is."""
        return self.pixels.dtype == np.uint8 and self.levels is None and len(self.bands) in (1, 3)

    @property
    def zoomed_shape(self) -> tuple[int, int]:
        down, across = self.zoom * self.stretch**0.5, self.zoom / self.stretch**0.5
        return max(1, round(self.shape[0] * down)), max(1, round(self.shape[1] * across))

    # One plane, whole

    @cached_property
    def samples(self) -> np.ndarray:
        """(H, W, bands): the file's own values, of the bands in use."""
        every = tuple(range(self.pixels.shape[2]))
        return self.all_samples if self.bands == every else self.all_samples[..., list(self.bands)]

    @cached_property
    def all_samples(self) -> np.ndarray:
        """Of all the file's bands, opacity included."""
        return self._read(self.whole)

    @property
    def values(self) -> np.ndarray:
        """(H, W, bands) float32 at full precision, scaled so that most lie from 0 to 1.

        A photo has three bands, even in grey. No-data has the values of the nearest data.
        """
        if self.is_photo:
            values = self.rgb.astype(np.float32) / 255
        else:
            values = self.shown_levels.apply(self.samples)
            if self.among_photos and values.shape[2] == 1:
                values = values.repeat(3, axis=2)
        return values if self.valid is None else fill_from_nearest(values, self.valid)

    @cached_property
    def rgb(self) -> np.ndarray:
        """(H, W, 3) uint8: what the encoder and people see. No-data is black."""
        if self.is_photo:
            rgb = _as_three_bands(self.samples)
            return rgb if self.valid is None else rgb * self.valid[..., None]
        values = self.shown_levels.apply(self.samples)
        if self.valid is not None:
            values[~self.valid] = 0
        return three_band_view(values, self.shows_colour)

    @cached_property
    def valid(self) -> np.ndarray | None:
        """(H, W) bool, false at no-data. None where every pixel has data."""
        return self._valid(self.all_samples)

    # Parts of it

    def plane(self, number: int) -> Raster:
        """One plane of a stack, counted through all of its axes. Nothing is read yet."""
        if not 0 <= number < self.planes:
            raise IndexError(f"There is no plane {number} of {self.planes}.")
        if not self.axes:
            return self
        levels = self.plane_levels[number] if self.plane_levels else self._inherited_levels
        return replace(self, axes={}, first_plane=number, levels=levels, plane_levels=())

    def place_of(self, plane: int) -> dict[str, int]:
        """A plane's index on each axis, as {"t": 0, "z": 3}."""
        indices = np.unravel_index(plane, tuple(self.axes.values()))
        return {axis.lower(): int(index) for axis, index in zip(self.axes, indices)}

    def read(self, window: Window | None = None, shape: tuple[int, int] | None = None) -> Raster:
        """A window of a plane, in memory, resampled to `shape`."""
        window = window or self.whole
        shape = shape or window.shape
        if isinstance(self.pixels, np.ndarray) and window.shape == shape == self.shape:
            return self
        down, across = window.height / shape[0], window.width / shape[1]
        size = self.pixel_size
        return replace(
            self,
            pixels=self._read(window) if shape == window.shape else self._resampled(window, shape),
            axes={},
            pixel_size=size and replace(size, height=size.height * down, width=size.width * across),
            position=self.position and self.position.of(window, shape),
            is_large=False,
            levels=self._inherited_levels,
            zoom=self.zoom if shape == window.shape else 1,
            stretch=self.stretch if shape == window.shape else 1,
            first_plane=0,
        )

    def zoomed(self, zoom: float | None = None) -> Raster:
        """One plane, as a method sees it."""
        return self.read(shape=(replace(self, zoom=zoom) if zoom else self).zoomed_shape)

    def preview(self, side: int) -> Raster:
        """The middle plane, with no side longer than `side`."""
        scale = min(1, side / max(self.shape))
        shape = max(1, round(self.shape[0] * scale)), max(1, round(self.shape[1] * scale))
        return self.plane(self.planes // 2).read(shape=shape)

    def shown(self, bands: Sequence[int] = (), low: float = 0, high: float = 1) -> Raster:
        """With an `rgb` of these bands of the file, in which `values` from low to high are seen."""
        bands = tuple(bands) or self.bands
        if set(bands) <= set(self.bands):
            usual = self.shown_levels.of([self.bands.index(band) for band in bands])
        else:
            usual = replace(self, chosen_bands=bands, levels=None).shown_levels
        start, span = np.array(usual.low), np.subtract(usual.high, usual.low)
        levels = Levels(tuple(start + low * span), tuple(start + max(high, low + 1e-6) * span))
        return replace(self, chosen_bands=bands, levels=levels, plane_levels=())

    def sized(self, pixel_size: str | None) -> Raster:
        """With a pixel size that a person gave, such as "0.65 um", in place of the file's."""
        if pixel_size is None:
            return self
        size, own = PixelSize.read(pixel_size), self.pixel_size
        depth = own.depth * METRES[own.unit] / METRES[size.unit] if own and own.depth else None
        return replace(self, pixel_size=replace(size, depth=depth))

    def with_pages_as_bands(self) -> Raster:
        """The stack whose last axis was in truth its bands."""
        *others, (_, pages) = self.axes.items()
        assert not isinstance(self.pixels, np.ndarray)
        pixels = _PagesAsBands(self.pixels, pages)
        return replace(self, pixels=pixels, axes=dict(others), is_colour=False, band_names=())

    # What it holds

    @property
    def shows_colour(self) -> bool:
        return self.is_colour and self.bands[:3] == (0, 1, 2)

    @cached_property
    def own_levels(self) -> Levels:
        """The range of each of the file's bands, judged from parts all over a large one."""
        planes = np.unique(np.linspace(0, self.planes - 1, 5).round().astype(int))
        cells = grid(self.shape, 128) if self.is_large else [self.whole]
        windows = np.random.default_rng(0).permutation(len(cells))[: 100 // len(planes)]
        pixels = []
        for plane in planes.tolist():
            for number in windows:
                part = self._read(cells[number], plane)
                valid = self._valid(part)
                pixels.append(part.reshape(-1, part.shape[2]) if valid is None else part[valid])
        return Levels.measured(np.concatenate(pixels))

    @cached_property
    def shown_levels(self) -> Levels:
        """For each band in use, the values that become 0 and 1."""
        if self.levels:
            return self.levels
        if self.pixels.dtype == np.uint8:
            return Levels((0.0,) * len(self.bands), (255.0,) * len(self.bands))
        own = self.own_levels.of(self.bands)
        return (len(self.bands) in (1, 3) and own.nominal()) or own.stretched(self.shows_colour)

    @cached_property
    def digest(self) -> str:
        """Of the file's pixels, whatever its format and whichever bands are in use."""
        is_photo = self.pixels.dtype == np.uint8 and self.band_count in (1, 3)
        shape = (*self.axes.values(), *self.shape, 3 if is_photo else self.band_count)
        digest = hashlib.sha256(f"{shape}{'' if is_photo else self.pixels.dtype}".encode())
        rows = max(256, _BLOCK**2 // self.shape[1])
        for plane in range(self.planes):
            for top in range(0, self.shape[0], rows):
                strip = self._read(self.whole.overlap(Window(top, 0, rows, self.shape[1])), plane)
                strip = strip[..., : self.band_count]
                strip = _as_three_bands(strip) if is_photo else np.ascontiguousarray(strip)
                digest.update(strip.data)
        return digest.hexdigest()

    @cached_property
    def fingerprint(self) -> str:
        """As the digest, but quick for any size: it reads only the middle of the middle plane."""
        middle = self._read(self.whole.centred((_BLOCK, _BLOCK), self.whole), self.planes // 2)
        return hashlib.sha256(
            repr((self.planes, self.shape)).encode() + middle.tobytes()
        ).hexdigest()

    @property
    def _inherited_levels(self) -> Levels | None:
        """A part is scaled as the whole is."""
        return self.levels if self.pixels.dtype == np.uint8 else self.shown_levels

    def _valid(self, samples: np.ndarray) -> np.ndarray | None:
        if self.no_data is not None or samples.dtype.kind != "u":
            valid = find_valid(samples[..., list(self.bands)], self.no_data)
        else:
            valid = None
        masks = self.has_alpha and self.position and self.band_count not in self.bands
        if masks and not (opaque := samples[..., -1] > 0).all():
            return opaque if valid is None else valid & opaque
        return valid

    def _read(self, window: Window, plane: int = 0) -> np.ndarray:
        if isinstance(self.pixels, np.ndarray):
            return self.pixels[window.slices]
        return self.pixels.read(self.first_plane + plane, window)

    def _resampled(self, window: Window, shape: tuple[int, int]) -> np.ndarray:
        coarse = self._coarsest(max(shape[0] / window.height, shape[1] / window.width))
        return coarse._resampled_by_block(window.moved(self.shape, coarse.shape), shape)

    def _coarsest(self, scale: float) -> Raster:
        """The smallest copy that has at least `scale` of this one's pixels along a side."""
        if not self.is_large or isinstance(self.pixels, np.ndarray):
            return self
        copies = [
            each for each in self.pixels.reductions if each.shape[1] + 1 > scale * self.shape[1]
        ]
        if self.pixels.reductions or scale * max(self.shape) > self._overview_side:
            return replace(self, pixels=copies[-1]) if copies else self
        with _overview_lock:
            return self._overview

    @property
    def _overview_side(self) -> int:
        """Smaller where there are many bands, to take no more memory."""
        return min(_OVERVIEW, round(_OVERVIEW * (4 / self.pixels.shape[2]) ** 0.5))

    @cached_property
    def _overview(self) -> Raster:
        block = math.ceil(max(self.shape) / self._overview_side)
        shape = math.ceil(self.shape[0] / block), math.ceil(self.shape[1] / block)
        return replace(self, pixels=self._resampled_by_block(self.whole, shape), is_large=False)

    def _resampled_by_block(self, window: Window, shape: tuple[int, int]) -> np.ndarray:
        side = max(1, _BLOCK * shape[1] // window.width) if self.is_large else max(shape)
        samples = np.empty((*shape, self.pixels.shape[2]), self.pixels.dtype)
        for block in grid(shape, side):
            top, left, *size = block.moved(shape, window.shape)
            part = self._read(Window(window.top + top, window.left + left, *size))
            samples[block.slices] = resample(part, block.shape, self._valid(part))
        return samples


@dataclass(frozen=True)
class _PagesAsBands:
    pages: LazyPixels
    count: int

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.pages.shape[:2], self.pages.shape[2] * self.count

    @property
    def dtype(self) -> np.dtype:
        return self.pages.dtype

    @property
    def reductions(self) -> Sequence[LazyPixels]:
        return [_PagesAsBands(each, self.count) for each in self.pages.reductions]

    def read(self, plane: int, window: Window) -> np.ndarray:
        first = plane * self.count
        return np.dstack([self.pages.read(first + page, window) for page in range(self.count)])


def _as_three_bands(samples: np.ndarray) -> np.ndarray:
    if samples.shape[2] == 1:
        return cv2.cvtColor(samples, cv2.COLOR_GRAY2RGB)
    return np.ascontiguousarray(samples)
