"""Chooses a method's constants on training images, each left out of its own evidence."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.core.workers import Workers
from superdb.evaluation.metrics import METRICS, Confusion, count_confusion, headline, total
from superdb.methods.base import Query
from superdb.methods.registry import Method
from superdb.methods.settings import Settings
from superdb.methods.superparsing.settings import LocalSettings
from superdb.store import builds, images
from superdb.store.builds import Build
from superdb.store.database import Database
from superdb.vision.resizing import resize_labels
from superdb.workflows.parsing import segmenters
from superdb.workflows.review.evaluate import held_out_parses


@dataclass(frozen=True)
class Tuning:
    settings: dict[str, Any]  # empty where nothing beat the defaults
    before: dict[str, float]
    after: dict[str, float]
    images: int


def tune(database: Database, workers: Workers, method: Method, metric: str, limit: int) -> Tuning:
    """`metric` is one of METRICS, or `both` to raise pixel and class accuracy together."""
    keys = METRICS[:2] if metric == "both" else (metric,)
    if not set(keys) <= set(METRICS):
        raise SuperdbError(f"There is no metric {metric}. Choose {', '.join(METRICS)} or both.")
    method = replace(method, tuned=False)
    with builds.reading(database, method.build_name) as build:
        with database.connection() as connection:
            chosen = images.labelled(connection, images.TRAIN)[:limit]
        if len(chosen) < 2:
            raise SuperdbError("Tuning leaves images out, so it needs two or more. Ingest more.")
        defaults, learned = method.settings({}), {}
        if isinstance(defaults, LocalSettings):
            learned = {"weights": _learn_weights(database, workers, build, method, chosen)}
        grid = defaults.grid
        changes = [{}, *(learned | dict(zip(grid, values)) for values in product(*grid.values()))]
        task = partial(_confusions, database, build, method, list(map(defaults.changed, changes)))
        results = [headline(total(column)) for column in zip(*workers.map(task, chosen, "tuning"))]
        gains = [min(result[key] - results[0][key] for key in keys) for result in results]
        best = int(np.argmax(gains))
        with database.connection() as connection:
            builds.store_tuned(connection, build, {method.name: changes[best]})
    return Tuning(changes[best], results[0], results[best], len(chosen))


def _confusions(
    database: Database, build: Build, method: Method, candidates: list[Settings], image_id: int
) -> list[Confusion]:
    image, parses = held_out_parses(database, build, method, candidates, image_id)
    return [count_confusion(each.labels, image.mask) for each in parses]


def _learn_weights(
    database: Database, workers: Workers, build: Build, method: Method, chosen: list[int]
) -> list[float]:
    from superdb.methods.superparsing.feature_weights import fit_feature_weights

    task = partial(_labelled_ratios, database, build, method)
    return fit_feature_weights(list(workers.map(task, chosen, "weighing features")))


def _labelled_ratios(
    database: Database, build: Build, method: Method, image_id: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    from superdb.methods.superparsing.steps import Votes
    from superdb.vision.superpixels import majority_labels

    with database.connection() as connection:
        image = images.load_evidence(connection, image_id)
    segmenter = segmenters.of_build(database, build, method, image_id)
    votes = segmenter.labeller.gather(Query(image.raster), segmenter.settings)
    assert isinstance(votes, Votes)
    segments = votes.described.segments
    truth = majority_labels(segments, resize_labels(image.mask, segments.shape))
    usable = np.isin(truth, votes.classes)
    ratios = votes.feature_ratios[usable].astype(np.float32)
    return ratios, votes.rarity, np.searchsorted(votes.classes, truth[usable])
