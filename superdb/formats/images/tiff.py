"""TIFF in all its kinds: bands, stacks, ImageJ, OME, GeoTIFF, slides and pyramids."""

import io
import logging
import math
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPageSeries

from superdb.core.errors import SuperdbError
from superdb.core.geometry import Window
from superdb.core.limits import MAX_BANDS, MAX_PIXELS, MAX_PLANES, MAX_WINDOWED_PIXELS
from superdb.core.raster import PAGES, LazyPixels, Raster
from superdb.core.samples import looks_like_opacity
from superdb.formats.images import tiff_tags
from superdb.formats.images.decoding import (
    DamagedFileError,
    check_size,
    decode_photo,
    read_file,
    turn,
)

log = logging.getLogger("superdb")
logging.getLogger("tifffile").addHandler(logging.NullHandler())  # its faults are reported here

_LARGE = 4096**2  # pixels of three bands, from which on a scene is read by window
_HELD_BYTES = 200_000_000  # a file that decodes to less is decoded once, whole
_BAND_AXES = "CSE"  # channels, samples and wavelengths
_THINNEST = 16
_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_PLAIN = (*_GREY, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE)


def open_tiff(file: Path | bytes, name: str | None = None, raw: bool = False) -> Raster:
    """No pixels are read yet. `raw` gives a mask's numbers, not the colours that they stand for."""
    name = name or str(file)
    with _blamed(name):
        tiff = _open(file)
        series = _alike(tiff, name)
        page = series[0].keyframe
        source = _TiffPixels(series, name, raw)
        weakref.finalize(source, tiff.close)
        _check_limits(source, name)
        position = tiff_tags.position(page)
        pixel_size = tiff_tags.pixel_size(tiff, page, position, source.shape[:2])
        height, width, bands = source.shape
        is_colour = page.photometric not in _GREY
        is_photo = is_colour and bands <= 4 and not (page.is_tiled or position or pixel_size)
        is_large = height * width > MAX_PIXELS or (
            height * width * max(bands, 3) >= 3 * _LARGE and not is_photo
        )
        samples: LazyPixels | np.ndarray = source
        masks = [s for s in tiff.series if s.keyframe.is_mask and s.shape == (height, width)]
        if masks and position and not (raw or source.axes):
            samples = _Masked(source, _TiffPixels(masks[:1], name, raw=True))
        elif not (is_large or source.axes):
            orientation = _orientation(page)
            if not raw and _is_for_pillow(page):
                samples = decode_photo(file if isinstance(file, bytes) else read_file(file), name)
            elif orientation != 1:
                samples = turn(source.read(0, Window(0, 0, height, width)), orientation)
        return Raster(
            samples,
            source.axes,
            tiff_tags.no_data(page),
            pixel_size,
            position,
            is_colour=is_colour and "C" not in series[0].axes,
            has_alpha=isinstance(samples, _Masked)
            or (not raw and samples.shape[2] == bands and _has_alpha(page, source)),
            is_large=is_large,
            band_names=tiff_tags.band_names(tiff, page, bands),
        )


def stays_in_file(path: Path) -> bool:
    """Whether it is a stack or a large scene. Only the header is read."""
    raster = open_tiff(path, raw=True)
    return bool(raster.axes or raster.is_large)


def orientation_of(data: bytes, name: str) -> int:
    with _blamed(name), _open(data) as tiff:
        return _orientation(tiff.pages.first)


@dataclass(eq=False)
class _TiffPixels:
    """One series of a file, or several of one shape, which then make the first axis."""

    series: Sequence[TiffPageSeries]
    name: str
    raw: bool
    _arrays: dict[int, Any] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        first = self.series[0]
        self._letters = _letters(first)
        self._lengths = dict(enumerate(first.shape))
        self._plane_axes = self._numbered(f"YX{_BAND_AXES}", invert=True)
        self._band_axes = self._numbered(_BAND_AXES)
        height, width = (first.shape[self._letters.index(letter)] for letter in "YX")
        bands = math.prod(first.shape[axis] for axis in self._band_axes)
        has_palette = first.keyframe.photometric == PHOTOMETRIC.PALETTE and bands == 1
        self._palette = _palette(first.keyframe) if has_palette and not self.raw else None
        self.shape = height, width, bands if self._palette is None else 3
        self.dtype = self._as_shown(np.zeros((1, 1, 1), first.dtype)).dtype
        self.reductions = [
            _TiffPixels([each.levels[level] for each in self.series], self.name, self.raw)
            for level in range(1, min(len(each.levels) for each in self.series))
            if first.levels[0] is first
        ]

    @property
    def axes(self) -> dict[str, int]:
        """Those of the planes. A letter that comes twice is numbered."""
        found = [(self._letters[axis], self._lengths[axis]) for axis in self._plane_axes]
        if len(self.series) > 1:
            found.insert(0, ("R" if self.series[0].kind == "ome" else PAGES, len(self.series)))
        axes: dict[str, int] = {}
        for letter, length in found:
            if length > 1:
                axes[letter + str(len(axes) + 1) * (letter in axes)] = length
        return axes

    def read(self, plane: int, window: Window) -> np.ndarray:
        lengths = [len(self.series), *(self._lengths[axis] for axis in self._plane_axes)]
        number, *place = map(int, np.unravel_index(plane, lengths))
        down, across = self._letters.index("Y"), self._letters.index("X")
        index = {down: window.slices[0], across: window.slices[1]}
        index |= {axis: slice(at, at + 1) for axis, at in zip(self._plane_axes, place)}
        with _blamed(self.name):
            part = self._array(number)[tuple(index.get(a, slice(None)) for a in self._lengths)]
            part = part.transpose(down, across, *self._band_axes, *self._plane_axes)
            return self._as_shown(np.array(part, order="C").reshape(*window.shape, -1))

    def _numbered(self, letters: str, invert: bool = False) -> list[int]:
        return [axis for axis, letter in enumerate(self._letters) if (letter in letters) != invert]

    def _array(self, number: int) -> Any:
        series = self.series[number]
        handle = series.keyframe.parent.filehandle
        is_small = series.nbytes * len(self.series) <= _HELD_BYTES
        if not is_small and _can_map(series):  # for each read, so that pages don't stay in memory
            dtype = series.dtype.newbyteorder(series.keyframe.parent.byteorder)
            return np.memmap(handle.path, dtype, "r", series.dataoffset or 0, series.shape)
        with self._lock:
            if number not in self._arrays:
                if is_small and self.shape[0] * self.shape[1] < _LARGE:
                    self._arrays[number] = series.asarray(maxworkers=1)
                else:
                    import zarr

                    self._arrays[number] = zarr.open(series.aszarr(level=0), mode="r")
            return self._arrays[number]

    def _as_shown(self, samples: np.ndarray) -> np.ndarray:
        samples = samples.astype(samples.dtype.newbyteorder("="), copy=False)
        if self.raw:
            return samples
        if self._palette is not None:
            return self._palette[samples[..., 0].astype(np.intp)]
        page = self.series[0].keyframe
        if samples.dtype == bool:
            samples = samples * np.uint8(255)
        inverted = page.photometric == PHOTOMETRIC.MINISWHITE and samples.dtype.kind == "u"
        return ~samples if inverted else samples


@dataclass(frozen=True)
class _Masked:
    """An image with GDAL's mask of its no-data, which is given as a last band of opacity."""

    image: LazyPixels
    mask: LazyPixels

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.image.shape[:2], self.image.shape[2] + 1

    @property
    def dtype(self) -> np.dtype:
        return self.image.dtype

    @property
    def reductions(self) -> Sequence[LazyPixels]:
        return [_Masked(*pair) for pair in zip(self.image.reductions, self.mask.reductions)]

    def read(self, plane: int, window: Window) -> np.ndarray:
        opacity = (self.mask.read(0, window) > 0).astype(self.dtype)
        return np.dstack([self.image.read(plane, window), opacity])


@contextmanager
def _blamed(name: str) -> Iterator[None]:
    try:
        yield
    except SuperdbError, MemoryError:
        raise
    except Exception as error:  # tifffile and its codecs raise many types
        raise DamagedFileError(f"{name}: is damaged ({error}). Copy or save it again.") from error


def _open(file: Path | bytes) -> TiffFile:
    """Only this file is read, even where its OME metadata tells of others."""

    def opened(**options: Any) -> TiffFile:
        return TiffFile(io.BytesIO(file) if isinstance(file, bytes) else file, **options)

    tiff = opened(_multifile=False)
    if tiff.is_ome and sum(map(len, tiff.series)) > len(tiff.pages):
        tiff.close()
        tiff = opened(is_ome=False)
    tiff.filehandle.set_lock(True)
    return tiff


def _alike(tiff: TiffFile, name: str) -> list[TiffPageSeries]:
    """The series like the first, as when pages were appended one by one."""
    first = tiff.series[0]
    alike = [
        each
        for each in tiff.series
        if (each.shape, each.dtype, each.axes) == (first.shape, first.dtype, first.axes)
        and not each.keyframe.is_mask
    ]
    others = [
        each
        for each in tiff.series[1:]
        if each.shape != first.shape and not (each.keyframe.subfiletype or tiff.is_svs)
    ]
    if others:
        _warn_of_other_sizes(name)
    return alike


@lru_cache(maxsize=256)
def _warn_of_other_sizes(name: str) -> None:
    log.warning("%s: holds images of other sizes too, which are left out.", name)


def _letters(series: TiffPageSeries) -> str:
    if series.axes == "QYX" and series.shape[2] <= _THINNEST < min(series.shape[:2]):
        return "YXS"  # what tifffile, unless told, makes of an array of (height, width, bands)
    return series.axes.replace("I", "Z" if series.kind == "imagej" else PAGES)


def _check_limits(source: _TiffPixels, name: str) -> None:
    height, width, bands = source.shape
    if source.dtype.kind not in "biuf" or not height * width:
        raise SuperdbError(
            f"{name}: holds {height}×{width} values of type {source.dtype}. "
            "Save it as integers or floats, such as the magnitudes."
        )
    for count, limit, things in [
        (bands, MAX_BANDS, "bands"),
        (math.prod(source.axes.values()), MAX_PLANES, "slices"),
        (height * width // 10**6, MAX_WINDOWED_PIXELS // 10**6, "megapixels"),
    ]:
        if count > limit:
            raise SuperdbError(
                f"{name}: has {count:,} {things}, over the limit of {limit:,}. Save it in parts."
            )
    page = source.series[0].keyframe
    if not _can_map(source.series[0]):  # a tile or a strip is decoded whole
        tile = (page.tilewidth, page.tilelength) if page.is_tiled else (width, page.rowsperstrip)
        check_size(*tile, name)
    if len(page.dataoffsets) < math.prod(page.chunked):
        raise ValueError("some of its pixels are missing")


def _can_map(series: TiffPageSeries) -> bool:
    return series.dataoffset is not None and series.keyframe.parent.filehandle.is_file


def _is_for_pillow(page: Any) -> bool:
    """Photos in a colour space of their own, or in one of TIFF's many kinds of JPEG."""
    if page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
        return page.bitspersample == 8 and (page.samplesperpixel in (1, 3) or not page.extrasamples)
    return 1 < page.bitspersample < 8 or (
        page.bitspersample == 8 and page.photometric not in _PLAIN
    )


def _palette(page: Any) -> np.ndarray:
    colours = np.asarray(page.colormap).T
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)


def _has_alpha(page: Any, source: _TiffPixels) -> bool:
    if page.extrasamples[-1:] not in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,)):
        return False
    height, width, _ = source.shape
    middle = Window(max(height // 2 - 512, 0), max(width // 2 - 512, 0), 1024, 1024)
    return looks_like_opacity(source.read(0, middle.overlap(Window(0, 0, height, width)))[..., -1])


def _orientation(page: Any) -> int:
    return int(page.tags.valueof("Orientation", 1))
