"""Scores stored images, each without itself or its twins as evidence."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PIL.Image import Image

from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.core.workers import Workers, core_count
from superdb.evaluation.boundaries import boundary_precision_recall
from superdb.evaluation.metrics import Evaluation, ImageScore, count_confusion
from superdb.evaluation.objects import ObjectCounts, match_objects
from superdb.formats import read_name_list
from superdb.formats.images.opening import PathLike
from superdb.methods.base import Evidence, Labelling, Query
from superdb.methods.registry import Method
from superdb.methods.settings import Settings
from superdb.objects.numbering import number_objects
from superdb.outputs.overlay import draw_overlay
from superdb.store import builds, classes, images, mask_objects
from superdb.store.builds import Build
from superdb.store.database import Connection, Database
from superdb.vision.evidence import without_no_data
from superdb.workflows import objects, stitching, windows
from superdb.workflows.parse import parse

TEST = "test"


def choose_images(
    connection: Connection, split: str | None, names: Sequence[str] | None
) -> tuple[list[int], str]:
    """The images to score, and that choice in words."""
    if names is not None:
        if split:
            raise SuperdbError("Give --split or --images, not both.")
        chosen = images.resolve(connection, names)
        return chosen, f"{len(chosen)} listed images, each left out of its own evidence"
    candidates = [split.lower()] if split else [TEST, "val", images.TRAIN]
    for name in candidates:
        if chosen := images.labelled(connection, name):
            protocol = f"{len(chosen)} {name} images"
            if name == images.TRAIN:
                protocol += ", cross-validated by leaving each out of its own evidence"
            return chosen, protocol + ("" if split or name == TEST else " (there is no test split)")
    existing = ", ".join(images.count_by_split(connection))
    raise SuperdbError(f"The split {candidates[0]} has no labelled images. The splits: {existing}.")


def held_out(
    database: Database, build: Build, method: Method, image_id: int
) -> tuple[images.StoredImage, Evidence]:
    image, query = _as_query(database, image_id)
    return image, method.gather(database, build, query)


def held_out_labellings(
    database: Database, build: Build, method: Method, candidates: Sequence[Settings], image_id: int
) -> tuple[images.StoredImage, Iterator[Labelling]]:
    """One for each candidate, as a parse would make it. Those that search alike share one search.

    No-data is unlabelled in the image's mask, so it is never scored.
    """
    image, query = _as_query(database, image_id)
    raster = image.raster
    image = replace(image, annotation=without_no_data(raster, image.annotation))
    tiling = windows.plan(database, build, raster, query.excluded)
    if not tiling.is_whole or raster.zoom != 1 or raster.valid is not None:
        methods = (replace(method, overrides=settings.as_dict()) for settings in candidates)
        return image, (
            stitching.in_memory(database, Workers(), build, each, query, tiling) for each in methods
        )
    query = replace(query, is_window=tiling.keeps_scale)
    searches = {settings.search_key: settings for settings in candidates}
    found = {key: method.gather(database, build, query, each) for key, each in searches.items()}
    return image, (found[settings.search_key].decide(settings) for settings in candidates)


def _as_query(database: Database, image_id: int) -> tuple[images.StoredImage, Query]:
    with database.connection() as connection:
        image = images.load(connection, image_id)
        return image, Query(image.raster, images.twins(connection, image_id))


def truth_and_result(database: Database, method: Method, name: str) -> tuple[Image, Image]:
    """The overlays of a stored image's mask and of its parse."""
    with database.connection() as connection:
        (image_id,) = images.resolve(connection, [name])
    image, query = _as_query(database, image_id)
    result = parse(database, method, replace(query, threads=core_count()))
    names = result.classes | {UNLABELLED: "unlabelled"}
    colours = result.colours | {UNLABELLED: (0, 0, 0)}
    truth = draw_overlay(image.pixels, image.mask, names, colours, image.annotation.objects)
    return truth, result.overlay()


def evaluate(
    database: Database,
    workers: Workers,
    method: Method,
    split: str | None,
    names: Sequence[str] | PathLike | None,
    report: PathLike | None,
) -> Evaluation:
    if report is None:
        return sweep(database, workers, method, split, names, [{}])[0]
    from superdb.evaluation.report import report_path, write_report

    page = report_path(Path(report))
    (evaluation,) = sweep(database, workers, method, split, names, [{}])
    write_report(evaluation, page, partial(truth_and_result, database, method))
    return evaluation


def sweep(
    database: Database,
    workers: Workers,
    method: Method,
    split: str | None,
    names: Sequence[str] | PathLike | None,
    variations: Sequence[Mapping[str, Any]],
) -> list[Evaluation]:
    """One evaluation for each variation of the settings."""
    if not variations:
        return []
    if isinstance(names, str | os.PathLike):
        names = read_name_list(Path(names))
    with builds.reading(database, method.build_name) as build:
        with database.connection() as connection:
            chosen, protocol = choose_images(connection, split, names)
            class_names = classes.names(connection)
            counted = mask_objects.numbered_classes(connection, chosen)
        candidates = [method.settings(build).changed(variation) for variation in variations]
        task = partial(_score, database, build, method, candidates, counted)
        scores = [each for each in workers.map(task, chosen, method.name) if each[0].confusion]
    if not scores:
        raise SuperdbError("None of those images has a labelled pixel to score.")
    return [
        Evaluation(method.name, settings.as_dict(), protocol, class_names, list(column))
        for settings, column in zip(candidates, zip(*scores))
    ]


def _score(
    database: Database,
    build: Build,
    method: Method,
    candidates: list[Settings],
    counted: list[int],
    image_id: int,
) -> list[ImageScore]:
    """`counted` are the classes whose objects are scored."""
    image, labellings = held_out_labellings(database, build, method, candidates, image_id)
    with database.connection() as connection:
        name = images.names(connection, [image_id])[image_id]
    return [
        ImageScore(
            name,
            count_confusion(each.labels, image.mask),
            *boundary_precision_recall(each.labels, image.mask),
            _score_objects(database, image, each, counted) if counted else {},
        )
        for each in labellings
    ]


def _score_objects(
    database: Database, image: images.StoredImage, labelling: Labelling, counted: list[int]
) -> dict[int, ObjectCounts]:
    with database.connection() as connection:
        twins = images.twins(connection, image.id)
    labels = labelling.labels
    numbers = objects.split(database, labels, labelling.rims, twins, raster=image.raster)
    if numbers is None:
        numbers = number_objects(labels, {})
    return match_objects(labels, numbers, image.annotation, counted)
