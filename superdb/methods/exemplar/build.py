"""The build `exemplars`: mean tokens of the parts of each labelled region, and pixel samples."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.core.raster import Raster
from superdb.core.workers import Workers
from superdb.encoders import weights
from superdb.encoders.protocol import Checkpoint
from superdb.formats.images.pieces import cells
from superdb.methods.exemplar import panel
from superdb.methods.exemplar.doubts import doubts
from superdb.methods.exemplar.magnification import find_scale, scale_of_one
from superdb.methods.exemplar.panel import renew
from superdb.methods.exemplar.patches.clustering import cut_exemplars
from superdb.methods.exemplar.settings import check_detail
from superdb.methods.exemplar.sql_search import SqlSearch
from superdb.methods.exemplar.steps import ExemplarLabeller
from superdb.methods.scale import Scale
from superdb.methods.stored import Excluded, Parameters
from superdb.store import images
from superdb.store.builds import Build
from superdb.store.database import Connection, Database
from superdb.store.exemplar import exemplars
from superdb.store.images import StoredImage

__all__ = ["blank", "checked_options", "doubts", "fit", "labeller", "renew", "write_image"]


def fit(
    database: Database, name: str, options: Parameters, training: Sequence[int], workers: Workers
) -> tuple[Parameters, dict[str, np.ndarray]]:
    """Finds the scale, which is quick enough to do after every change."""
    defaults = checked_options(weights.DEFAULT_ENCODER, 0, "auto")
    options = {key: options.get(key, default) for key, default in defaults.items()}
    weights.load_encoder(Checkpoint(**options["encoder"]), 1)  # or no build is begun
    return options | {"scale": asdict(find_scale(database, options, training, workers))}, {}


def checked_options(
    encoder: str | None = None, detail: int | None = None, magnification: str | None = None
) -> Parameters:
    if magnification not in (None, "auto", "fixed", "photos"):
        raise SuperdbError(f"--magnification is auto, fixed or photos, not {magnification!r}.")
    options = {
        "encoder": None if encoder is None else asdict(weights.identify(encoder)),
        "detail": None if detail is None else check_detail(detail),
        "magnification": magnification,
    }
    return {name: value for name, value in options.items() if value is not None}


def write_image(
    database: Database, connection: Connection, build: Build, image: StoredImage, threads: int
) -> None:
    if image.split == images.TRAIN and (image.mask != UNLABELLED).any():
        viewer = panel.viewer(build, image, threads)
        cut = cut_exemplars(viewer.layers[0], image.mask)
        exemplars.write(connection, build, image.id, vars(cut))
        panel.write_if_wanted(connection, build, image.id, viewer)


def labeller(database: Database, build: Build, excluded: Excluded) -> ExemplarLabeller:
    encoder = Checkpoint(**build.parameters["encoder"])
    model = panel.model_without(database, build, excluded)
    parts = encoder.sha256, exemplars.digest(database, build), model and model.digest, excluded
    digest = hashlib.sha256(repr(parts).encode()).hexdigest()
    taken = panel.taken_as_strokes(database, build, model)
    strokes = partial(panel.stored_strokes, database, build, excluded)
    return ExemplarLabeller(
        encoder, SqlSearch(database, build, excluded, taken), model, digest, strokes
    )


def blank(raster: Raster | None) -> tuple[ExemplarLabeller, Scale]:
    encoder = weights.PINNED[weights.DEFAULT_ENCODER]
    if raster is None:
        return ExemplarLabeller(encoder), Scale()
    plane = raster.plane(raster.planes // 2)
    piece = plane.read(plane.whole.centred(cells(plane)[0].shape, plane.whole))
    scale = scale_of_one(encoder, piece).of(raster)
    return ExemplarLabeller(encoder), scale
