"""Finds a collection's scale. It follows from the training images alone, whatever their order."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from superdb.core.raster import Raster
from superdb.core.workers import Workers
from superdb.encoders import patches, weights
from superdb.encoders.protocol import Checkpoint
from superdb.methods.scale import Scale
from superdb.methods.stored import Parameters
from superdb.store import calibration, images, mask_objects
from superdb.store.database import Database
from superdb.vision.vectors import normalise

_MEASURED_IMAGES, _TURNED_IMAGES = 60, 9
# A photo has an up, and a view down a microscope or from the air has none. A set's median likeness
# was 0.65 for two sets of photos, and 0.94 or more for thirteen of the other kind.
_LEAST_SYMMETRY = 0.87
_TURNED_PATCHES = 16  # along a side
_PATCHES_AN_OBJECT = 4
_MAX_DETAIL_FOR_OBJECTS = 4
# Pixels, at a fixed magnification. Finer patches than the first show the encoder nothing new.
_FINEST_PATCH, _COARSEST_PATCH = 7, 22


def find_scale(
    database: Database, options: Parameters, training: Sequence[int], workers: Workers
) -> Scale:
    sample = training[:_MEASURED_IMAGES]
    with database.connection() as connection:
        area, is_stated = calibration.typical_area(connection, sample)
        shares = mask_objects.region_shares(connection, sample)
    if options.get("magnification", "auto") != "auto":
        is_fixed = options["magnification"] == "fixed"
    else:
        task = partial(_stored_symmetry, database, Checkpoint(**options["encoder"]))
        turned = workers.local().map(task, sample[:_TURNED_IMAGES], "finding the scale")  # lazily
        is_fixed = is_stated or bool(np.median(list(turned)) > _LEAST_SYMMETRY)
    scale = _scale(is_fixed, area, _detail_for_objects(shares))
    return replace(scale, detail=options["detail"] or scale.detail)


def scale_of_one(encoder: Checkpoint, raster: Raster) -> Scale:
    """What a collection of only this image, with a few strokes on it, would have."""
    is_fixed = bool(raster.pixel_size) or _symmetry(encoder, raster) > _LEAST_SYMMETRY
    return _scale(is_fixed, math.prod(raster.shape), 1)


def _scale(is_fixed: bool, area: float, wanted_detail: int) -> Scale:
    """The side is rounded to a quarter of an octave, so that a new image seldom changes it."""
    side = round(2 ** (round(2 * math.log2(area)) / 4))
    side = max(side, round(is_fixed * _FINEST_PATCH * patches.BUDGET**0.5))
    patch = side / patches.BUDGET**0.5
    detail = min(wanted_detail, max(round(patch / patches.PATCH), 1))  # more would only enlarge
    return Scale(is_fixed, side, math.ceil(patch / _COARSEST_PATCH) if is_fixed else detail)


def _detail_for_objects(shares: Sequence[tuple[int, list[float]]]) -> int:
    """Enough for all but the smallest quarter of the classes to span a few patches an object."""
    typical = defaultdict(list)
    for class_id, own in shares:  # the region that holds the class's median pixel
        typical[class_id].append(np.quantile(own, 0.5, weights=own, method="inverted_cdf"))
    medians = [float(np.median(each)) for each in typical.values()] or [1]
    needed = _PATCHES_AN_OBJECT / (np.quantile(medians, 0.25, method="lower") * patches.BUDGET)
    return min(math.ceil(needed**0.5), _MAX_DETAIL_FOR_OBJECTS)


def _stored_symmetry(database: Database, encoder: Checkpoint, image_id: int) -> float:
    with database.connection() as connection:
        if (known := calibration.symmetry(connection, image_id)) is not None:
            return known
        raster = images.load(connection, image_id).raster
        found = _symmetry(encoder, replace(raster, levels=None))  # the collection's may change
        calibration.record_symmetry(connection, image_id, found)
    return found


def _symmetry(encoder: Checkpoint, raster: Raster) -> float:
    """The cosine between the mean tokens of an image and of the same upside down."""
    layers = weights.load_encoder(encoder, 1).layers
    image = raster.preview(2 * _TURNED_PATCHES * patches.PATCH).rgb
    upright, flipped = (
        normalise(layers(each, _TURNED_PATCHES, _TURNED_PATCHES)[0].mean(axis=(0, 1)))
        for each in (image, image[::-1].copy())
    )
    return float(upright @ flipped)
