"""The build `exemplars`: mean tokens of the parts of each labelled region, and pixel samples."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.core.workers import Workers
from superdb.encoders import weights
from superdb.encoders.protocol import Checkpoint
from superdb.methods.base import Parameters
from superdb.methods.exemplar import renewal
from superdb.methods.exemplar.clustering import cut_exemplars
from superdb.methods.exemplar.detail import choose_detail
from superdb.methods.exemplar.encoding import tokens_of
from superdb.methods.exemplar.settings import check_detail
from superdb.store import images
from superdb.store.builds import Build
from superdb.store.database import Connection, Database
from superdb.store.exemplar import exemplars
from superdb.store.images import StoredImage


def fit(
    database: Database, name: str, options: Parameters, training: Sequence[int], workers: Workers
) -> tuple[Parameters, dict[str, np.ndarray]]:
    """Chooses the encoder and the detail. The user's `detail` of 0 leaves it open."""
    options = checked_options(weights.DEFAULT_ENCODER, 0) | options
    options.pop("earned_detail", None)
    weights.prepare(Checkpoint(**options["encoder"]))
    return options | choose_detail(database, options, training, workers), {}


def checked_options(encoder: str | None, detail: int | None) -> Parameters:
    options: Parameters = {} if detail is None else {"detail": check_detail(detail)}
    return options | ({} if encoder is None else {"encoder": asdict(weights.identify(encoder))})


def write_image(
    database: Database, connection: Connection, build: Build, image: StoredImage, threads: int
) -> None:
    mask = image.mask
    if image.split == images.TRAIN and (mask != UNLABELLED).any():
        tokens = tokens_of(image.pixels, build, threads)
        exemplars.write(connection, build, image.id, **vars(cut_exemplars(tokens, mask)))
        renewal.write_if_wanted(connection, build, image, tokens)


def renew(database: Database, build: Build, workers: Workers) -> None:
    renewal.renew(database, build, workers)
