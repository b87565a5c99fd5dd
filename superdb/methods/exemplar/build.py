"""The build `exemplars`: mean encoder tokens of the parts of each labelled region."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.core.workers import Workers
from superdb.encoders import patches, weights
from superdb.methods.base import Parameters
from superdb.methods.exemplar.clustering import cut_exemplars, typical_region_areas
from superdb.methods.exemplar.settings import check_detail
from superdb.store import images, masks
from superdb.store.builds import Build
from superdb.store.database import Connection, Database
from superdb.store.exemplar import exemplars
from superdb.store.images import StoredImage
from superdb.vision.regions import is_scribbled

_SAMPLE_IMAGES = 60
_PATCHES_AN_OBJECT = 4
_MAX_AUTOMATIC_DETAIL = 4


def fit(
    database: Database, name: str, options: Parameters, training: Sequence[int], workers: Workers
) -> tuple[Parameters, dict[str, np.ndarray]]:
    """Chooses the encoder and the detail. The user's `detail` of 0 leaves it open."""
    options = checked_options(weights.DEFAULT_ENCODER, 0) | options
    weights.prepare(weights.Checkpoint(**options["encoder"]))
    detail = options["detail"]
    needed = 1 if detail else _needed_detail(database, training[:_SAMPLE_IMAGES], workers)
    return options | {"needed_detail": needed}, {}


def checked_options(encoder: str | None, detail: int | None) -> Parameters:
    options: Parameters = {} if detail is None else {"detail": check_detail(detail)}
    return options | ({} if encoder is None else {"encoder": asdict(weights.identify(encoder))})


def _needed_detail(database: Database, sample: Sequence[int], workers: Workers) -> int:
    """Enough for all but the smallest quarter of the classes to span a few patches an object."""
    areas, useful = defaultdict(list), []
    for by_class, detail in workers.map(partial(_measure, database), sample, "measuring objects"):
        useful.append(detail)
        for class_id, area in by_class.items():
            areas[class_id].append(area)
    small = np.quantile([np.median(each) for each in areas.values()], 0.25, method="lower")
    needed = np.ceil(np.sqrt(_PATCHES_AN_OBJECT / (small * patches.BUDGET)))
    return int(min(needed, max(useful), _MAX_AUTOMATIC_DETAIL))


def _measure(database: Database, image_id: int) -> tuple[dict[int, float], int]:
    with database.connection() as connection:
        mask = masks.unpack(masks.current_png(connection, image_id) or b"")
    areas = typical_region_areas(mask)
    if is_scribbled(mask):  # a stroke's size says nothing of its object's
        areas = dict.fromkeys(areas, 1.0)
    return areas, patches.useful_detail(mask.shape)


def tokens_of(image: np.ndarray, build: Build, threads: int, detail: float = 0) -> np.ndarray:
    """(rows, columns, width), by the build's encoder and, unless given, at the build's detail."""
    automatic = min(build.parameters["needed_detail"], patches.useful_detail(image.shape))
    detail = check_detail(detail) or build.parameters["detail"] or automatic
    encoder = weights.load_encoder(weights.Checkpoint(**build.parameters["encoder"]), threads)
    return encoder.tokens(image, *patches.patch_grid(image.shape, detail))


def write_image(
    database: Database, connection: Connection, build: Build, image: StoredImage, threads: int
) -> None:
    if image.split == images.TRAIN and (image.mask != UNLABELLED).any():
        cut = cut_exemplars(tokens_of(image.pixels, build, threads), image.mask)
        exemplars.write(connection, build, image.id, **vars(cut))
