"""Joining an image and its labels into samples: one, or one for each labelled piece."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.calibration import has_unnamed_pages
from superdb.core.errors import SuperdbError
from superdb.core.geometry import Window
from superdb.core.limits import UNLABELLED
from superdb.core.raster import Raster
from superdb.formats.images.decoding import TIFF_SUFFIXES, is_tiff, read_file
from superdb.formats.images.opening import open_raster, turn_like
from superdb.formats.images.pieces import Piece, cells, piece_file
from superdb.formats.images.tiff import open_tiff
from superdb.formats.sample import Entry, Sample
from superdb.formats.unpainted import plainly_empty
from superdb.vision.evidence import without_no_data

log = logging.getLogger("superdb")

# The labels of a window of a plane of an image, or None where nothing is drawn.
Draw = Callable[[Raster, int, Window], Annotation | None]


def assemble(
    image: Path,
    mask: np.ndarray,
    annotation: Path,
    split: str | None,
    data: bytes | None = None,
    objects: np.ndarray | None = None,
) -> Sample:
    """`data` stands for the image file's bytes, where the annotation embeds them."""
    data = read_file(image) if data is None else data
    raster = open_raster(data, str(image))
    upright = mask
    if upright.shape != raster.shape:  # perhaps drawn in a tool that ignores EXIF
        upright = turn_like(mask, data, str(image))
        objects = None if objects is None else turn_like(objects, data, str(image))
    if upright.shape != raster.shape:
        raise other_size(annotation, mask.shape, image, raster.shape)
    labels = Annotation(upright, objects=objects, origin=str(annotation))
    return Sample(image.stem, data, raster, without_no_data(raster, labels), split)


def other_size(
    annotation: Path, labelled: tuple[int, ...], image: Path, shape: tuple[int, ...]
) -> SuperdbError:
    return SuperdbError(
        f"{annotation}: is for an image of {labelled[1]}×{labelled[0]} pixels, but "
        f"{image} has {shape[1]}×{shape[0]}. Use the image that was annotated, "
        "or resize the mask by nearest neighbour."
    )


def is_cut(image: Path, label_planes: int = 1) -> bool:
    """Whether it is stored in pieces, as a stack or a large scene is. Only its header is read."""
    if label_planes > 1:
        return True
    if image.suffix.lower() not in TIFF_SUFFIXES:
        return False
    try:
        return is_tiff(image) and open_tiff(image).is_large
    except SuperdbError:  # which `assemble` reports
        return False


def cut_entries(
    image: Path, annotation: Path, split: str | None, draw: Draw, label_planes: int = 1
) -> list[Entry]:
    """An entry for each labelled piece. The pixels of the others are never read."""
    try:
        raster = open_raster(image)
        if raster.planes != label_planes and has_unnamed_pages(raster):
            # Labels for all but the last axis show that this one holds bands.
            as_bands = raster.with_pages_as_bands()
            raster = as_bands if as_bands.planes == label_planes > 1 else raster
        if raster.planes != label_planes:
            raise SuperdbError(
                f"{annotation}: has labels for {label_planes} slice{'s' * (label_planes > 1)}, but "
                f"{image} has {raster.planes}. Save a mask of the image's shape."
            )
        pieces = _labelled_pieces(raster, annotation, draw)
    except SuperdbError as error:
        return [Entry(annotation, partial(_fail, error))]
    return [
        Entry(annotation, partial(_cut, image, raster, annotation, split, draw, *piece))
        for piece in pieces
    ]


def _labelled_pieces(raster: Raster, annotation: Path, draw: Draw) -> list[tuple[int, Window]]:
    """A mask starts as all 0. No one has labelled pieces that still are, unless they are empty."""
    drawn: list[tuple[int, Window]] = []
    blank: list[tuple[int, Window]] = []
    for plane in range(raster.planes):
        for window in cells(raster):
            labels = draw(raster, plane, window)
            if labels is not None and (known := labels.labels != UNLABELLED).any():
                is_blank = known.all() and not labels.labels.any()
                (blank if is_blank else drawn).append((plane, window))
    if not drawn and not blank:
        raise SuperdbError(f"{annotation}: labels no pixel of its image. Check that they match.")
    if not drawn:
        return blank
    empty = []
    if 0 < len(blank) < len(drawn):
        empty = plainly_empty(raster, drawn, blank, lambda *place: draw(raster, *place).labels)  # type: ignore[union-attr]
    if unlabelled := len(blank) - len(empty):
        log.info(
            "%s: %d of %d %s hold nothing but 0, and are taken to be unlabelled.",
            *(annotation, unlabelled, len(blank) + len(drawn)),
            "squares" if raster.is_large else "slices",
        )
    return sorted(drawn + empty)


def _cut(
    image: Path,
    raster: Raster,
    annotation: Path,
    split: str | None,
    draw: Draw,
    plane: int,
    window: Window,
) -> Sample:
    labels = draw(raster, plane, window)
    if labels is None:
        raise SuperdbError(f"{annotation}: changed while it was being read. Ingest it again.")
    if labels.labels.shape != window.shape:
        raise other_size(annotation, labels.labels.shape, image, raster.shape)
    piece, data = Piece.of(image.stem, raster, plane, window), piece_file(raster, plane, window)
    pixels = open_raster(data, piece.name).read()
    labels = without_no_data(pixels, replace(labels, origin=str(annotation)))
    return Sample(piece.name, data, pixels, labels, split, piece)


def _fail(error: SuperdbError) -> Sample:
    raise error
