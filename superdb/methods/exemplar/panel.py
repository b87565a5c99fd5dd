"""Keeps the pixel step's rows and its fitted model in step with the collection.

The step learns from a panel of training images, so its cost is bounded however many there are.
"""

import hashlib
import threading
from functools import partial

from cachetools import LRUCache, cached

from superdb.core.limits import UNLABELLED
from superdb.core.workers import Workers, core_count, serial_blas
from superdb.encoders import weights
from superdb.encoders.protocol import Checkpoint
from superdb.methods.exemplar.pixels.held_out import (
    FOLDS,
    ScoredView,
    scored_by_others,
    scored_by_parts,
)
from superdb.methods.exemplar.pixels.learning import fit_model
from superdb.methods.exemplar.pixels.model import PixelModel
from superdb.methods.exemplar.pixels.views import Viewer
from superdb.methods.exemplar.sql_search import SqlSearch
from superdb.methods.scale import Scale
from superdb.methods.stored import Excluded
from superdb.store import crowds, images, sources
from superdb.store.builds import Build
from superdb.store.database import Connection, Database
from superdb.store.exemplar import pixels
from superdb.store.images import StoredImage

PANEL = 24  # images, or fewer and their copies
_MAX_COPIES = 4  # of each
_SCORING_FOLDS = 5  # models that scoring every training image takes


def _view_count(panel: list[int]) -> int:
    """Of each image, with its copies."""
    return min((PANEL + 1) // max(len(panel), 1), 1 + _MAX_COPIES)


@cached(LRUCache(4), lambda _, build: (build, build.contents), threading.Lock())
def _expected_panel(connection: Connection, build: Build) -> list[int]:
    """Only saves encoding an image twice: `renew` mends whatever this gets wrong."""
    return pixels.panel(connection, PANEL)


def viewer(build: Build, image: StoredImage, threads: int) -> Viewer:
    encoder = weights.load_encoder(Checkpoint(**build.parameters["encoder"]), threads)
    scale = Scale(**build.parameters.get("scale", {})).of(image.raster)
    return Viewer(image.raster, image.annotation, scale, encoder)


def write_if_wanted(connection: Connection, build: Build, image_id: int, viewer: Viewer) -> None:
    if image_id in (panel := _expected_panel(connection, build)):
        for view in viewer.views(range(_view_count(panel))):
            pixels.write(connection, build, image_id, view)


def _write_lacking(database: Database, build: Build, wanted: int, held: tuple[int, int]) -> None:
    image_id, count = held
    with database.connection() as connection:
        image = images.load_evidence(connection, image_id)
    if (image.mask != UNLABELLED).any():
        views = viewer(build, image, 1).views(range(count, wanted))
        with database.transaction() as connection:
            for view in views:
                pixels.write(connection, build, image_id, view)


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
        panel, workers = list(serials), workers.local()
        lacking = pixels.lacking(connection, build, panel, _view_count(panel))
    task = partial(_write_lacking, database, build, _view_count(panel))
    list(workers.map(task, lacking, "sampling pixels"))
    model = _fit(database, build, workers, panel, ())
    with database.transaction() as connection:
        pixels.forget(connection, build, panel, _view_count(panel))
        if model:
            pixels.write_model(connection, build, source, model.summary, model.as_arrays(True))
        else:
            pixels.drop_model(connection, build)


def _fit(
    database: Database, build: Build, workers: Workers, panel: list[int], excluded: Excluded
) -> PixelModel | None:
    if not (views := scored_views(database, build, workers, panel, excluded)):
        return None
    # Strokes can't show what the network gains, and a few of them are never enough without it.
    few_strokes = len(panel) < PANEL and all(each.view.is_strokes for each in views)
    is_needed = Scale(**build.parameters.get("scale", {})).is_fixed or few_strokes
    with serial_blas:
        return fit_model(views, is_needed, core_count())


def scored_views(
    database: Database, build: Build, workers: Workers, panel: list[int], excluded: Excluded
) -> list[ScoredView]:
    """Each is scored without its whole source or, where there is only one, by its other parts."""
    with database.connection() as connection:
        groups = sources.groups(connection, excluded)
    wanted = [each for each in panel if each in groups]
    distinct = list(dict.fromkeys(groups[each] for each in wanted))

    def score(image_id: int) -> list[ScoredView]:
        with database.transaction() as connection:
            views = pixels.read(connection, build, image_id, _view_count(panel))
            if views and len(distinct) == 1:
                mask = images.load_evidence(connection, image_id).mask
                return [scored_by_parts(each, views[0], mask) for each in views]
        kin = tuple(each for each, group in groups.items() if group == groups[image_id])
        others, fold = SqlSearch(database, build, excluded + kin), distinct.index(groups[image_id])
        return [scored_by_others(each, others, fold % FOLDS) for each in views]

    found = [each for views in workers.map(score, wanted, "scoring patches") for each in views]
    return [each for each in found if each.view.bands == found[0].view.bands]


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
        stored = pixels.read_model(connection, build)
    return stored and PixelModel.of(*stored)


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
