"""Keeps the pixel step's rows and its fitted model in step with the collection.

The step learns from a panel of training images, so its cost is bounded however many there are.
"""

import hashlib
import threading
from dataclasses import asdict, replace
from functools import partial

import numpy as np
from cachetools import LRUCache, cached

from superdb.core.limits import UNLABELLED
from superdb.core.workers import Workers, core_count, serial_blas
from superdb.methods.base import NoEvidenceError
from superdb.methods.exemplar.encoding import tokens_of
from superdb.methods.exemplar.fitting import TrainingImage, fit_model
from superdb.methods.exemplar.held_out import FOLDS, scores_at, scores_by_parts
from superdb.methods.exemplar.pixel_model import Choices, PixelModel
from superdb.methods.exemplar.retrieval import Matches
from superdb.methods.exemplar.sampling import (
    MAX_SAMPLES,
    draw_samples,
    is_strokes,
)
from superdb.methods.exemplar.settings import ExemplarSettings
from superdb.methods.exemplar.upsampling import guide_of
from superdb.store import images
from superdb.store.builds import Build
from superdb.store.database import Connection, Database
from superdb.store.exemplar import pixels
from superdb.store.exemplar.pixels import PatchGrid
from superdb.store.images import StoredImage

PANEL = 24  # images
_SAMPLES = 120_000  # of the whole panel
_LEFT_OUT_SINGLY = 5  # images; of so few, a network can't spare two
_SCORING_FOLDS = 5  # models that scoring every training image takes
_SCALE_GAIN = 0.05  # in mean IoU: things so fine that a larger image must be a wider view


def _quota(panel_size: int) -> int:
    return min(MAX_SAMPLES, _SAMPLES // max(panel_size, 1))


@cached(LRUCache(4), lambda _, build: (build, build.contents), threading.Lock())
def _expected_panel(connection: Connection, build: Build) -> list[int]:
    """Only saves encoding an image twice: `renew` mends whatever this gets wrong."""
    return pixels.panel(connection, PANEL)


def write_if_wanted(
    connection: Connection, build: Build, image: StoredImage, tokens: np.ndarray
) -> None:
    if image.id in (panel := _expected_panel(connection, build)):
        _write(connection, build, image, tokens, _quota(len(panel)))


def _write(
    connection: Connection, build: Build, image: StoredImage, tokens: np.ndarray, quota: int
) -> None:
    annotation, values = image.annotation, image.raster.values
    if (annotation.labels != UNLABELLED).any():
        samples = draw_samples(values, image.raster.valid, annotation, quota)
        guide, strokes = guide_of(image.pixels, tokens.shape), is_strokes(annotation.labels)
        grid = PatchGrid(image.raster.shape, values.shape[2], strokes, tokens, guide)
        pixels.write(connection, build, image.id, grid, samples, quota)


def _write_stored(database: Database, build: Build, quota: int, image_id: int) -> None:
    with database.connection() as connection:
        image, grid = (
            images.load_evidence(connection, image_id),
            pixels.read_grid(connection, build, image_id),
        )
    tokens = grid.tokens if grid else tokens_of(image.pixels, build, 1)
    with database.transaction() as connection:
        _write(connection, build, image, tokens, quota)


def renew(database: Database, build: Build, workers: Workers) -> None:
    """Does nothing unless the panel has changed, or the collection has doubled or halved."""
    with database.connection() as connection:
        serials = pixels.serials(connection, build, pixels.panel(connection, PANEL))
        size = pixels.training_images(connection).bit_length()
        source = hashlib.sha256(repr((serials, size)).encode()).hexdigest()
        if pixels.model_source(connection, build) == source:
            return
        quotas = pixels.quotas(connection, build)
    panel, workers = list(serials), workers.local()
    lacking = [each for each in panel if quotas.get(each, 0) < _quota(len(panel))]
    task = partial(_write_stored, database, build, _quota(len(panel)))
    list(workers.map(task, lacking, "sampling pixels"))
    model = _fit(database, build, workers, panel, ())
    with database.transaction() as connection:
        pixels.forget(connection, build, [each for each in quotas if each not in panel])
        if model:
            summary = asdict(model.choices) | {"classes": model.classes.tolist()}
            pixels.write_model(connection, build, source, summary, model.as_arrays())
        else:
            pixels.drop_model(connection, build)


def _fit(
    database: Database, build: Build, workers: Workers, panel: list[int], excluded: tuple[int, ...]
) -> PixelModel | None:
    with database.connection() as connection:
        looks = pixels.looks(connection)
    wanted = [each for each in panel if each in looks and each not in excluded]
    distinct = list(dict.fromkeys(looks[each] for each in wanted))

    folds = len(distinct) if len(distinct) <= _LEFT_OUT_SINGLY else FOLDS

    def prepare(image_id: int) -> TrainingImage | None:
        twins = tuple(each for each, look in looks.items() if look == looks[image_id])
        fold = distinct.index(looks[image_id]) % folds if len(distinct) > 1 else None
        return _training_image(
            database, build, image_id, _quota(len(panel)), excluded + twins, fold
        )

    found = [each for each in workers.map(prepare, wanted, "scoring patches") if each]
    if not (found := [each for each in found if each.bands == found[0].bands]):
        return None
    with serial_blas:
        model = fit_model(found, core_count())
    areas = np.array([(np.prod(each.shape), np.prod(each.tokens.shape[:2])) for each in found])
    choices = replace(
        model.choices,
        images=len(found),
        largest_image=int(areas[:, 0].max()),
        patch_side=float(np.median(areas[:, 0] / areas[:, 1]) ** 0.5),
        keeps_scale=model.choices.gain > _SCALE_GAIN or "earned_detail" in build.parameters,
    )
    return replace(model, choices=choices)


def _training_image(
    database: Database,
    build: Build,
    image_id: int,
    quota: int,
    excluded: tuple[int, ...],
    fold: int | None,
) -> TrainingImage | None:
    """Its patches are scored without its own labels, or the network would trust them blindly.

    With no `fold` it is the only image, and its parts are left out in turn.
    """
    with database.transaction() as connection:
        if (grid := pixels.read_grid(connection, build, image_id)) is None:
            return None
        if (samples := pixels.read_samples(connection, build, image_id, quota)) is None:
            return None
        mask = images.load_evidence(connection, image_id).mask if fold is None else None
    if mask is not None:
        scores, folds = scores_by_parts(grid.tokens, grid.guide, mask, samples.y, samples.x)
    else:
        try:
            matches = Matches.search(database, build, grid.tokens, grid.guide, excluded)
            planes = matches.planes(ExemplarSettings())
        except NoEvidenceError:
            planes = {}
        scores = scores_at(planes, samples.y, samples.x, grid.shape)
        folds = np.full(len(samples.y), fold)
    return TrainingImage(
        grid.shape, grid.bands, grid.is_strokes, samples, grid.tokens, scores, folds
    )


def model_without(database: Database, build: Build, excluded: tuple[int, ...]) -> PixelModel | None:
    """The stored model or, to score a training image, one that is fitted without its whole fold."""
    with database.connection() as connection:
        if (source := pixels.model_source(connection, build)) is None:
            return None
        scores_training = excluded and pixels.any_in_training(connection, excluded)
        looks = pixels.looks(connection) if scores_training else {}
    if not looks:
        return _stored_model(database, build, source)
    folds = {look % _SCORING_FOLDS for each, look in looks.items() if each in excluded}
    left_out = tuple(each for each, look in looks.items() if look % _SCORING_FOLDS in folds)
    return _fold_model(database, build, source, left_out)


@cached(LRUCache(4), lambda _, build, source: (build, source), condition=threading.Condition())
def _stored_model(database: Database, build: Build, source: str) -> PixelModel | None:
    with database.connection() as connection:
        if (stored := pixels.read_model(connection, build)) is None:
            return None
    summary, arrays = stored
    del summary["classes"]
    return PixelModel.from_arrays(arrays, Choices(**summary))


@cached(
    LRUCache(2 * _SCORING_FOLDS),
    lambda _, build, source, left_out: (build, build.contents, source, left_out),
    condition=threading.Condition(),
)
def _fold_model(
    database: Database, build: Build, source: str, left_out: tuple[int, ...]
) -> PixelModel | None:
    with database.connection() as connection:
        panel = pixels.panel(connection, PANEL)
    return _fit(database, build, Workers(), panel, left_out)
