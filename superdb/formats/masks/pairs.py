"""An image and its mask file, as one sample or, for a stack or a large scene, as several."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.geometry import Window
from superdb.core.raster import Raster
from superdb.formats.assembly import assemble, cut_entries, is_cut, other_size
from superdb.formats.images import maps
from superdb.formats.images.decoding import is_tiff
from superdb.formats.images.tiff import open_tiff
from superdb.formats.masks.files import NO_DATA, Kind, MaskFile, RawMask, from_samples
from superdb.formats.sample import Entry, Sample


@dataclass(frozen=True)
class Pair:
    image: Path
    mask: Path
    split: str | None = None
    objects: Path | None = None  # a second mask, which numbers the objects


# From the same part of a pair's mask and, if it has one, of its second mask.
Interpreter = Callable[..., Annotation]


def entries_of(pair: Pair, interpret: Interpreter) -> list[Entry]:
    paths = [pair.mask, pair.objects] if pair.objects else [pair.mask]
    planes = MaskFile(pair.mask).planes
    if not is_cut(pair.image, planes):
        return [Entry(pair.mask, partial(_read_whole, pair, paths, interpret))]
    opened = cache(MaskFile)

    def draw(image: Raster, plane: int, window: Window) -> Annotation:
        return interpret(
            *(_read_on(pair.image, image, opened(path), plane, window) for path in paths)
        )

    return cut_entries(pair.image, pair.mask, pair.split, draw, planes)


def _read_whole(pair: Pair, paths: list[Path], interpret: Interpreter) -> Sample:
    files = [MaskFile(path) for path in paths]
    if is_tiff(pair.image) and files[0].raster and files[0].raster.position:
        image = open_tiff(pair.image)
        found = interpret(*(_read_on(pair.image, image, file, 0, image.whole) for file in files))
    else:
        found = interpret(*(file.read() for file in files))
    return assemble(pair.image, found.labels, pair.mask, pair.split, objects=found.objects)


def _read_on(path: Path, image: Raster, file: MaskFile, plane: int, window: Window) -> RawMask:
    """A mask that has a place on the map needn't share its image's grid."""
    if file.raster and not maps.on_same_grid(image, file.raster):
        warped = maps.warp_mask(file.path, image, window)
        mask = from_samples(warped.filled(0)[..., None], None, file.path)
        codes = np.where(np.ma.getmaskarray(warped), NO_DATA, mask.codes.astype(np.int32))
        return replace(mask, kind=Kind.WIDE, codes=codes)
    if file.shape != image.shape:
        raise other_size(file.path, file.shape, path, image.shape)
    return file.read(plane, window)
