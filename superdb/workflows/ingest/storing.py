"""Stores a data set's images and masks."""

import logging
from collections.abc import Callable, Collection
from dataclasses import replace
from shlex import quote

from superdb.core.errors import SuperdbError
from superdb.core.workers import Workers
from superdb.formats import BACKGROUND, Dataset
from superdb.formats.unpainted import Marks, kind_of_marks
from superdb.methods.stored import Parameters
from superdb.store import builds, classes, drawings, locks
from superdb.store.classes import Directory
from superdb.store.database import Connection, Database
from superdb.workflows import build
from superdb.workflows.ingest.intake import Intake, Trust, path_of
from superdb.workflows.ingest.options import IngestJob
from superdb.workflows.ingest.report import IngestReport
from superdb.workflows.review import info

log = logging.getLogger("superdb")

# More new images than this are stored one by one, so that an interruption costs little.
_MOST_NEW_AT_ONCE = 100


def ingest(
    database: Database,
    workers: Workers,
    job: IngestJob,
    dataset: Dataset | None,
    edited_only: bool,
    accept: Collection[str],
    wanted: dict[str, Parameters],
    on_stored: Callable[[IngestReport], object],
) -> IngestReport:
    """`dataset` is what the job reads as with the given options, if that is known already."""
    with locks.writing(database):
        with database.connection() as connection:
            job = job.recalled(connection)
        if dataset is None or job.remembered:
            dataset = job.read()
        job, dataset = _settle_the_unpainted(database, job, dataset)
        report = _store(database, workers, job, dataset, Trust(edited_only, frozenset(accept)))
        for problem in report.problems:
            log.warning("Skipped: %s", problem)
        on_stored(report)
        build.update(database, workers, wanted)
    for warning in info.warnings(database):
        log.warning("%s", warning)
        report.notes.append(warning)
    return report


def _settle_the_unpainted(
    database: Database, job: IngestJob, dataset: Dataset
) -> tuple[IngestJob, Dataset]:
    """On files that are met for the first time. The outcome is remembered as an option is."""
    if dataset.ground not in dataset.classes or job.options.get("background"):
        return job, dataset
    with database.connection() as connection:
        if drawings.count_images_read(connection, list(map(path_of, dataset.entries))):
            return job, dataset
    if (marks := kind_of_marks(dataset)) is Marks.OUTLINES:
        return job, dataset
    value = dataset.classes[dataset.ground].name or str(dataset.ground)
    if marks is Marks.UNCLEAR:
        raise SuperdbError(
            f"{dataset.entries[0].annotation}: most of its image is not painted, and it is unclear "
            "what that means. If the labels are strokes or samples, and the rest is unknown, pass "
            f"--ignore {quote(value)}. If the rest is a class of its own, pass --background."
        )
    job = replace(job, given=job.given | {"ignore": [*job.options.get("ignore", ()), value]})
    note = (
        "The labels are strokes or samples, so what is not painted is unknown, as with "
        f"--ignore {quote(value)}. If it is a class, ingest again with --background."
    )
    dataset = job.read()
    return job, replace(dataset, notes=[*dataset.notes, note])


def _store(
    database: Database,
    workers: Workers,
    job: IngestJob,
    dataset: Dataset,
    trust: Trust,
) -> IngestReport:
    """What it does to stored images is one change. Each new image commits with its mask."""
    report = IngestReport(dataset.layout, dataset.unlabelled, [*dataset.notes], [*dataset.problems])
    report.notes += [job.note] * bool(job.remembered)
    paths = list(map(path_of, dataset.entries))
    with build.changing(database, workers) as change:
        connection = change.open_connection
        new_entries = len(paths) - drawings.count_images_read(connection, paths)
        one_by_one = (
            new_entries > _MOST_NEW_AT_ONCE or workers.scheduler or not builds.every(connection)
        )
        for_new = database.transaction if one_by_one else change.transaction
        with for_new() as early:
            before = Directory(early)
            class_ids = _register(early, job, dataset, paths, report)
            # Drawing tools declare a background even where all is drawn.
            is_new = before.meaning(BACKGROUND) is None
            withheld = classes.withdraw(early, BACKGROUND) if is_new else {}
            job.remember(early)
        intake = Intake(connection, for_new, job, dataset, class_ids, withheld, trust, report)
        for read in workers.local().map(intake.read, dataset.entries, "reading"):
            intake.take(read)
        intake.erase_missing_pieces()
        intake.conclude()
        unused = intake.ignored_ids - intake.used_ids
        classes.drop_unused(connection, (id for id in unused if not before.is_taken(id)))
    return report


def _register(
    connection: Connection, job: IngestJob, dataset: Dataset, paths: list[str], report: IngestReport
) -> dict[int, int]:
    """The class id for each mask value."""
    were_numbers = drawings.any_read_as_numbers(connection, paths)
    if not (were_numbers or job.options.get("class_ids")):
        _ask_about_bare_numbers(Directory(connection), dataset)
    described = {value: (each.name, each.colour) for value, each in dataset.classes.items()}
    ids = classes.register(connection, described, names_placeholders=were_numbers)
    known, heirs = Directory(connection), classes.successors(connection)
    meant = {}
    for value, class_id in ids.items():
        written = dataset.classes[value].name
        name = known.live.get(heirs.get(class_id, class_id), "unlabelled (deleted)")
        if name != (written or classes.placeholder(value)):
            meant[written or f"value {value}"] = name
    if meant:
        pairs = ", ".join(f"{written} as {name}" for written, name in meant.items())
        report.notes.append(f"Read as the collection's classes: {pairs}.")
    return ids


def _ask_about_bare_numbers(known: Directory, dataset: Dataset) -> None:
    """That a number means the class with that id is a guess, unless the class was named for it."""
    guessed = [
        f"{value} is {known.name_of(value)}"
        for value, each in sorted(dataset.classes.items())
        if each.name is None
        and known.is_taken(value)
        and known.meaning(classes.placeholder(value)) is None
        and (value, known.name_of(value)) != (0, BACKGROUND)
    ]
    if guessed:
        raise SuperdbError(
            "The masks hold bare numbers, and nothing says which classes those are. In this "
            f"collection {', '.join(guessed[:8])}{', and so on' * (len(guessed) > 8)}. If the "
            "masks mean the same, pass --class-ids. If not, name their classes with --classes FILE."
        )
