"""Scores stored images, each with nothing of its own source as evidence."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PIL.Image import Image

from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.core.workers import Workers
from superdb.evaluation.amounts import amounts_of
from superdb.evaluation.boundaries import boundary_precision_recall
from superdb.evaluation.metrics import Evaluation, ImageScore, count_confusion
from superdb.evaluation.objects import match_objects
from superdb.formats import read_name_list
from superdb.formats.images.opening import PathLike
from superdb.methods.registry import Method
from superdb.methods.settings import Settings
from superdb.outputs.overlay import draw_overlay
from superdb.outputs.parse import Parse
from superdb.store import builds, classes, images, mask_objects, sources
from superdb.store.builds import Build
from superdb.store.database import Connection, Database
from superdb.vision.evidence import without_no_data
from superdb.workflows.labels.images import load
from superdb.workflows.parsing import segmenters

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


def held_out_parses(
    database: Database, build: Build, method: Method, candidates: Sequence[Settings], image_id: int
) -> tuple[images.StoredImage, Iterator[Parse]]:
    """One for each candidate. Those that search alike share one search.

    No-data is unlabelled in the image's mask, so it is never scored.
    """
    with database.connection() as connection:
        image = images.load(connection, image_id)
    searches: dict[Any, Any] = {}

    def memory(key: Any, search: Callable[[], Any]) -> Any:
        return searches[key] if key in searches else searches.setdefault(key, search())

    segmenter = segmenters.of_build(database, build, method, image_id)
    segmenter = replace(segmenter, memory=memory if len(candidates) > 1 else None)
    parses = (
        replace(segmenter, settings=each).label(image.raster, threads=1) for each in candidates
    )
    return replace(image, annotation=without_no_data(image.raster, image.annotation)), parses


def truth_and_result(database: Database, method: Method, name: str) -> tuple[Image, Image]:
    """The overlays of a stored image's mask and of its parse."""
    image = load(database, name)
    with segmenters.current(database, method, image.id) as segmenter:
        result = segmenter.label(image.raster)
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
            if set(chosen) & set(sources.lone_source(connection)):
                protocol += (
                    ". All training images are pieces of the same stack or scene, and so were "
                    "evidence for each other. Expect less on another one"
                )
            class_names = classes.names(connection)
            counted = mask_objects.numbered_classes(connection, chosen)
        candidates = [method.settings(build.tuned).changed(variation) for variation in variations]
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
    image, parses = held_out_parses(database, build, method, candidates, image_id)
    with database.connection() as connection:
        name = images.names(connection, [image_id])[image_id]

    def score(found: Parse) -> ImageScore:
        labels, truth = found.labels, image.annotation
        confusion = count_confusion(labels, image.mask)
        return ImageScore(
            name,
            confusion,
            *boundary_precision_recall(labels, image.mask),
            match_objects(labels, found.objects, truth, counted) if counted else {},
            amounts_of(labels, found.objects, truth, confusion, counted),
            found.unfamiliar,
        )

    return list(map(score, parses))
