"""Keeps the pixel step's rows and its fitted model in step with the collection.

The step learns from a panel of training images, so its cost is bounded however many there are.
"""

import hashlib
import json
import threading
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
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
from superdb.methods.exemplar.pixels.strokes import from_strokes, with_strokes
from superdb.methods.exemplar.pixels.views import Viewer
from superdb.methods.exemplar.sql_search import SqlSearch
from superdb.methods.scale import Scale
from superdb.methods.stored import Excluded
from superdb.store import catalogue, crowds, images, mask_objects, masks, sources
from superdb.store.builds import Build
from superdb.store.database import Connection, Database
from superdb.store.exemplar import pixels
from superdb.store.images import StoredImage
from superdb.vision.pixel_view import View
from superdb.vision.regions import is_strokes

PANEL = 24  # images with masks, or fewer and their copies
_STROKE_PANEL = 48
_MAX_COPIES = 4  # of each
_SCORING_FOLDS = 5  # models that scoring every training image takes


@dataclass(frozen=True)
class Panel:
    masks: tuple[int, ...]
    strokes: tuple[int, ...]

    @property
    def view_count(self) -> int:
        """Of each image with a mask, with its copies."""
        return min((PANEL + 1) // max(len(self.masks), 1), 1 + _MAX_COPIES)

    @property
    def ids(self) -> tuple[int, ...]:
        return self.masks + self.strokes


def _panel(connection: Connection) -> Panel:
    whole = pixels.panel(connection, PANEL, are_sparse=False)
    sparse = pixels.panel(connection, _STROKE_PANEL, are_sparse=True)
    rows = catalogue.current_revisions(connection, sparse, []) if sparse else []
    strokes = {row["id"] for row in rows if _is_strokes(connection, row["id"], row["revision"])}
    spots = [each for each in sparse if each not in strokes]
    return Panel(tuple(whole + spots)[:PANEL], tuple(each for each in sparse if each in strokes))


def _is_strokes(connection: Connection, image_id: int, revision: int) -> bool:
    return is_strokes(masks.load(connection, image_id, revision).labels)


@cached(LRUCache(4), lambda _, build: (build, build.contents), threading.Lock())
def _expected_panel(connection: Connection, build: Build) -> Panel:
    """Only saves encoding an image twice: `renew` mends whatever this gets wrong."""
    return _panel(connection)


def viewer(build: Build, image: StoredImage, threads: int) -> Viewer:
    encoder = weights.load_encoder(Checkpoint(**build.parameters["encoder"]), threads)
    scale = Scale(**build.parameters.get("scale", {})).of(image.raster)
    return Viewer(image.raster, image.annotation, scale, encoder)


def _views(connection: Connection, build: Build, viewer: Viewer, copies: range) -> list[View]:
    """Strokes correct a parse, so they are learned at the exposure and size that it was made at."""
    stored = is_strokes(viewer.annotation.labels) and pixels.read_model(connection, build)
    if stored and (usual := PixelModel.of(*stored).usual):
        raster = replace(viewer.raster, zoom=viewer.scale.working(viewer.raster))
        seen = usual.adapted(raster, viewer.scale, viewer.encoder, bool(raster.pixel_size))
        if (seen.levels, seen.zoom) != (raster.levels, raster.zoom):
            viewer = replace(viewer, raster=seen)
    return viewer.views(copies)


def write_if_wanted(connection: Connection, build: Build, image_id: int, viewer: Viewer) -> None:
    if image_id in (panel := _expected_panel(connection, build)).ids:
        for view in _views(connection, build, viewer, range(panel.view_count)):
            pixels.write(connection, build, image_id, view)


def _write_lacking(database: Database, build: Build, wanted: int, held: tuple[int, int]) -> None:
    image_id, count = held
    with database.connection() as connection:
        image = images.load_evidence(connection, image_id)
        is_labelled, copies = (image.mask != UNLABELLED).any(), range(count, wanted)
        views = _views(connection, build, viewer(build, image, 1), copies) if is_labelled else []
    with database.transaction() as connection:
        for view in views:
            pixels.write(connection, build, image_id, view)


def renew(database: Database, build: Build, workers: Workers) -> None:
    """Does nothing unless the panel has changed, or the collection has doubled or halved.

    Where the search is exact, any training image counts, so that their order leaves no trace.
    """
    with database.connection() as connection:
        panel, standing = _panel(connection), pixels.model_source(connection, build)
        own, strokes = (pixels.serials(connection, build, ids) for ids in astuple(panel))
        training = [n for n in images.labelled(connection, images.TRAIN) if n not in strokes]
        is_exact = crowds.is_small(connection, build)
        others = (
            pixels.serials(connection, build, training) if is_exact else len(training).bit_length()
        )
        outlined = pixels.serials(connection, build, mask_objects.numbered(connection, [*strokes]))
        of_masks = hashlib.sha256(repr((own, others, outlined)).encode()).hexdigest()
        if standing == (source := f"{of_masks} {json.dumps(strokes)}"):
            return
        panel, workers = Panel(tuple(own), tuple(strokes)), workers.local()
        lacking = pixels.lacking(connection, build, panel.ids, panel.view_count)
    task = partial(_write_lacking, database, build, panel.view_count)
    list(workers.map(task, lacking, "sampling pixels"))
    is_kept = standing and own and standing.startswith(of_masks)
    kept = _stored_model(database, build, standing) if is_kept else None
    model = _fit(database, build, workers, panel, (), kept)
    with database.transaction() as connection:
        pixels.forget(connection, build, panel.ids, panel.view_count)
        if model:
            pixels.write_model(connection, build, source, model.summary, model.as_arrays(True))
        else:
            pixels.drop_model(connection, build)


def _fit(
    database: Database,
    build: Build,
    workers: Workers,
    panel: Panel,
    excluded: Excluded,
    model: PixelModel | None = None,
) -> PixelModel | None:
    """`model` is what the masks have taught, if they haven't changed."""
    is_fixed = Scale(**build.parameters.get("scale", {})).is_fixed
    strokes = [*scored_views(database, build, workers, panel, panel.strokes, excluded).values()]
    painted = [views[0] for views in strokes]
    scored = {} if model else scored_views(database, build, workers, panel, panel.masks, excluded)
    with serial_blas:
        if views := [each for views in scored.values() for each in views]:
            model = fit_model(views, is_fixed, core_count(), painted)
        if model:
            is_corrected = painted and model.choices.refines
            return with_strokes(model, painted) if is_corrected else replace(model, correction=None)
        # On photos, the regions of many strokes say more than their pixels do.
        return from_strokes(painted, is_fixed or len(painted) < PANEL) if painted else None


def _strokes_of(connection: Connection, build: Build) -> tuple[int, ...]:
    """The images whose strokes the stored model was fitted on."""
    source = pixels.model_source(connection, build) or " {}"
    return tuple(map(int, json.loads(source.split(" ", 1)[1])))


def taken_as_strokes(database: Database, build: Build, model: PixelModel | None) -> Excluded:
    """Images that the search for regions leaves out. A thin stroke would give a whole patch its
    class, and so change what the masks have taught everywhere."""
    with database.connection() as connection:
        is_corrected = model and model.correction and len(model.classes)
        return _strokes_of(connection, build) if is_corrected else ()


@cached(LRUCache(1), lambda _, build, excluded: (build, build.contents, excluded), threading.Lock())
def stored_strokes(database: Database, build: Build, excluded: Excluded) -> dict[int, ScoredView]:
    with database.connection() as connection:
        panel = replace(_panel(connection), strokes=_strokes_of(connection, build))
    found = scored_views(database, build, Workers(), panel, panel.strokes, excluded)
    return {image_id: views[0] for image_id, views in found.items()}


def scored_views(
    database: Database,
    build: Build,
    workers: Workers,
    panel: Panel,
    ids: Sequence[int],
    excluded: Excluded,
) -> dict[int, list[ScoredView]]:
    """A mask is scored without its whole source or, where there is only one, by its other parts.

    Strokes beside masks get the scores that a parse of their image has.
    """
    with database.connection() as connection:
        groups = sources.groups(connection, excluded) if ids else {}
    wanted = [each for each in ids if each in groups]
    distinct = list(dict.fromkeys(groups[each] for each in wanted))
    strokes = panel.strokes if any(each in groups for each in panel.masks) else ()

    def score(image_id: int) -> list[ScoredView]:
        with database.transaction() as connection:
            views = pixels.read(connection, build, image_id, panel.view_count)
            if views and len(distinct) == 1 and image_id not in strokes:
                mask = images.load_evidence(connection, image_id).mask
                return [scored_by_parts(each, views[0], mask) for each in views]
        kin = tuple(each for each, group in groups.items() if group == groups[image_id])
        others = SqlSearch(database, build, excluded + kin * (image_id not in strokes), strokes)
        fold = distinct.index(groups[image_id]) % FOLDS
        return [scored_by_others(each, others, fold) for each in views]

    found = [each for each in zip(wanted, workers.map(score, wanted, "scoring patches")) if each[1]]
    return {id: views for id, views in found if views[0].view.bands == found[0][1][0].view.bands}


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
        panel = _panel(connection)
    return _fit(database, build, Workers(), panel, left_out)
