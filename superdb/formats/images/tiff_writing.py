"""Arrays as TIFF files that keep their image's axes, pixel size and position."""

import io
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import tifffile

from superdb.core.geometry import METRES, Window
from superdb.core.raster import Raster
from superdb.core.tiling import grid
from superdb.formats.images.tiff_tags import band_names_tag, tags_for

TILE = 512
_BIG_BYTES = 2**32 - 2**28  # before compression, since the file's size is not known in advance
_IMAGEJ_TYPES = (np.uint8, np.uint16, np.float32)


def encode_raster(raster: Raster) -> bytes:
    """One plane with all of its file's bands, losslessly."""
    samples = raster.all_samples
    bands = samples.shape[2]
    colours = 3 if raster.is_colour and raster.band_count >= 3 else 1
    extras = ["unspecified"] * (raster.band_count - colours) + ["unassalpha"] * raster.has_alpha
    file, described = io.BytesIO(), _described(raster, raster.no_data, {})
    described["extratags"] += [band_names_tag(raster.band_names)] if raster.band_names else []
    tifffile.imwrite(
        file,
        samples if bands > 1 else samples[..., 0],
        photometric="rgb" if colours == 3 else "minisblack",
        planarconfig="contig" if bands > 1 else None,
        extrasamples=extras or None,
        compression="zlib",
        compressionargs={"level": 1},
        predictor=samples.dtype.kind != "f" and samples.itemsize < 8,
        maxworkers=1,
        **described,
    )
    return file.getvalue()


def write_like(
    file: Path | IO[bytes],
    raster: Raster,
    read: Callable[[int, int, Window], np.ndarray],
    dtype: type[np.generic],
    channels: tuple[str, ...] = (),
    no_data: float | None = None,
    colours: np.ndarray | None = None,
    tags: Sequence[tuple] = (),
) -> None:
    """Writes a compressed TIFF of the raster's shape, a tile at a time.

    `read(plane, channel, window)` gives the values. `channels` names them, if there is such an
    axis. `colours` is a table of (values, 3) uint8. `tags` are tifffile's `extratags`.
    """
    axes = {**raster.axes, **({"C": len(channels)} if channels else {})}
    shape = (*axes.values(), *raster.shape)
    letters = "".join(axis[0] for axis in axes) + "YX"
    is_tiled = raster.is_large or bool(raster.position)
    # GDAL takes bands from one page. ImageJ takes them from several, and can't read tiles.
    in_one_page = bool(raster.position) and len(channels) > 1 and not raster.axes
    is_imagej = (
        not is_tiled
        and dtype in _IMAGEJ_TYPES
        and letters in ("CYX", "ZYX", "TYX", "TZYX", "ZCYX", "TCYX", "TZCYX")
    )
    metadata: dict[str, Any] = {"axes": "SYX" if in_one_page else letters}
    if is_imagej and channels:
        metadata |= {"mode": "grayscale", "Labels": list(channels) * raster.planes}
    options = _described(raster, no_data, metadata)
    options["extratags"] += [*tags, *([band_names_tag(channels)] if channels else [])]
    if colours is not None and not (is_imagej and dtype is not np.uint8):
        options["colormap"] = colours.T.astype(np.uint16) * 257

    def parts() -> Iterator[np.ndarray]:
        for plane in range(raster.planes):
            for channel in range(len(channels) or 1):
                for window in grid(raster.shape, TILE) if is_tiled else [raster.whole]:
                    yield read(plane, channel, window).astype(dtype, copy=False)

    tifffile.imwrite(
        file,
        parts(),
        shape=shape,
        dtype=dtype,
        imagej=is_imagej,
        bigtiff=math.prod(shape) * np.dtype(dtype).itemsize > _BIG_BYTES,
        photometric="palette" if "colormap" in options and not is_imagej else "minisblack",
        planarconfig="separate" if in_one_page else None,
        tile=(TILE, TILE) if is_tiled else None,
        compression="zlib",
        compressionargs={"level": 3},
        maxworkers=1,
        **options,
    )


def _described(raster: Raster, no_data: float | None, metadata: dict[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = {"extratags": tags_for(raster.position, no_data), "software": False}
    if (size := raster.pixel_size) and not raster.position:
        # As ImageJ states it, in ASCII.
        unit, factor = {"µm": ("um", 1), "Å": ("nm", METRES["Å"] / METRES["nm"])}.get(
            size.unit, (size.unit, 1)
        )
        metadata = metadata | {"unit": unit}
        if size.depth:
            metadata["spacing"] = size.depth * factor
        options["resolution"] = 1 / (size.width * factor), 1 / (size.height * factor)
        options["resolutionunit"] = "none"
    return options | {"metadata": metadata}
