"""Keeps the pixel step's rows and its fitted model in step with the collection.

The step learns from a panel of training images, so its cost is bounded however many there are.
"""

import hashlib
import threading
from dataclasses import asdict
from functools import partial

import numpy as np
from cachetools import LRUCache, cached

from superdb.core.limits import UNLABELLED
from superdb.core.raster import Raster
from superdb.core.workers import Workers, core_count, serial_blas
from superdb.encoders.protocol import Checkpoint
from superdb.methods.base import NoEvidenceError, Query
from superdb.methods.exemplar.patches.retrieval import Matches
from superdb.methods.exemplar.patches.upsampling import guide_of
from superdb.methods.exemplar.pixels.held_out import FOLDS, scores_at, scores_by_parts
from superdb.methods.exemplar.pixels.learning import TrainingImage, fit_model
from superdb.methods.exemplar.pixels.model import Choices, PixelModel
from superdb.methods.exemplar.pixels.sampling import MAX_SAMPLES, draw_samples, is_strokes
from superdb.methods.exemplar.settings import ExemplarSettings
from superdb.methods.exemplar.sql_search import SqlSearch
from superdb.methods.exemplar.steps import tokens_of
from superdb.methods.scale import Scale
from superdb.methods.stored import Excluded
from superdb.store import crowds, images, sources
from superdb.store.builds import Build
from superdb.store.database import Connection, Database
from superdb.store.exemplar import pixels
from superdb.store.exemplar.pixels import PatchGrid
from superdb.store.images import StoredImage

PANEL = 24  # images
_SAMPLES = 120_000  # of the whole panel
_LEFT_OUT_SINGLY = 5  # images; of so few, a network can't spare two
_SCORING_FOLDS = 5  # models that scoring every training image takes


def _quota(panel_size: int) -> int:
    return min(MAX_SAMPLES, _SAMPLES // max(panel_size, 1))


@cached(LRUCache(4), lambda _, build: (build, build.contents), threading.Lock())
def _expected_panel(connection: Connection, build: Build) -> list[int]:
    """Only saves encoding an image twice: `renew` mends whatever this gets wrong."""
    return pixels.panel(connection, PANEL)


def encode(build: Build, image: StoredImage, threads: int) -> tuple[Raster, np.ndarray]:
    """A stored image as a parse would see it, and its tokens."""
    scale = Scale(**build.parameters.get("scale", {})).of(image.raster)
    query = Query(image.raster.zoomed(scale.working(image.raster)), scale, threads)
    return query.raster, tokens_of(Checkpoint(**build.parameters["encoder"]), query)


def write_if_wanted(
    connection: Connection, build: Build, image: StoredImage, seen: Raster, tokens: np.ndarray
) -> None:
    if image.id in (panel := _expected_panel(connection, build)):
        _write(connection, build, image, seen, tokens, _quota(len(panel)))


def _write(
    connection: Connection,
    build: Build,
    image: StoredImage,
    seen: Raster,
    tokens: np.ndarray,
    quota: int,
) -> None:
    if (image.mask != UNLABELLED).any():
        values, guide = seen.values, guide_of(seen.rgb, tokens.shape)
        samples = draw_samples(values, image.raster.valid, image.annotation, quota)
        grid = PatchGrid(image.raster.shape, values.shape[2], is_strokes(image.mask), tokens, guide)
        pixels.write(connection, build, image.id, grid, samples, quota)


def _write_stored(database: Database, build: Build, quota: int, image_id: int) -> None:
    with database.connection() as connection:
        image = images.load_evidence(connection, image_id)
    encoded = encode(build, image, 1)
    with database.transaction() as connection:
        _write(connection, build, image, *encoded, quota)


def renew(database: Database, build: Build, workers: Workers) -> None:
    """Does nothing unless the panel has changed, or the collection has doubled or halved.

    Where the search is exact, any training image counts, so that their order leaves no trace.
    """
    with database.connection() as connection:
        serials = pixels.serials(connection, build, pixels.panel(connection, PANEL))
        training = images.labelled(connection, images.TRAIN)
        is_exact = crowds.is_small(connection, build)
        others = (
            pixels.serials(connection, build, training) if is_exact else len(training).bit_length()
        )
        source = hashlib.sha256(repr((serials, others)).encode()).hexdigest()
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
    database: Database, build: Build, workers: Workers, panel: list[int], excluded: Excluded
) -> PixelModel | None:
    with database.connection() as connection:
        groups = sources.groups(connection, excluded)
    wanted = [each for each in panel if each in groups]
    distinct = list(dict.fromkeys(groups[each] for each in wanted))
    folds = len(distinct) if len(distinct) <= _LEFT_OUT_SINGLY else FOLDS

    def prepare(image_id: int) -> TrainingImage | None:
        kin = tuple(each for each, group in groups.items() if group == groups[image_id])
        fold = distinct.index(groups[image_id]) % folds if len(distinct) > 1 else None
        return _training_image(database, build, image_id, _quota(len(panel)), excluded + kin, fold)

    found = [each for each in workers.map(prepare, wanted, "scoring patches") if each]
    if not (found := [each for each in found if each.grid.bands == found[0].grid.bands]):
        return None
    with serial_blas:
        return fit_model(found, core_count())


def _training_image(
    database: Database,
    build: Build,
    image_id: int,
    quota: int,
    excluded: Excluded,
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
            matches = Matches.search(SqlSearch(database, build, excluded), grid.tokens, grid.guide)
            planes = matches.planes(ExemplarSettings())
        except NoEvidenceError:
            planes = {}
        scores = scores_at(planes, samples.y, samples.x, grid.shape)
        folds = np.full(len(samples.y), fold)
    return TrainingImage(grid, samples, scores, folds)


def model_without(database: Database, build: Build, excluded: Excluded) -> PixelModel | None:
    """The stored model or, to score a training image, one that is fitted without its whole fold."""
    with database.connection() as connection:
        if (source := pixels.model_source(connection, build)) is None:
            return None
        groups = sources.groups(connection) if pixels.any_in_training(connection, excluded) else {}
    if not groups:
        return _stored_model(database, build, source)
    folds = {group % _SCORING_FOLDS for each, group in groups.items() if each in excluded}
    left_out = tuple(each for each, group in groups.items() if group % _SCORING_FOLDS in folds)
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
    database: Database, build: Build, source: str, left_out: Excluded
) -> PixelModel | None:
    with database.connection() as connection:
        panel = pixels.panel(connection, PANEL)
    return _fit(database, build, Workers(), panel, left_out)
