"""Stores a data set's images and masks."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.core.workers import Workers
from superdb.formats.names import BACKGROUND
from superdb.formats.sample import Dataset, Entry
from superdb.methods.base import Parameters
from superdb.outputs.ledger import unedited_annotations
from superdb.store import classes, images, locks, masks
from superdb.store.database import Database, storable
from superdb.workflows import build

log = logging.getLogger("superdb")


@dataclass
class IngestReport:
    """What was understood of a folder, and what became of its images."""

    layout: str
    unlabelled: str
    notes: list[str]
    problems: list[str]  # one for each file that was skipped
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    splits: Counter[str] = field(default_factory=Counter)
    class_pixels: Counter[str] = field(default_factory=Counter)

    def __repr__(self) -> str:
        total = self.class_pixels.total()
        shares = [
            f"{name} {100 * pixels / total:.3g}%"
            for name, pixels in self.class_pixels.most_common()
        ]
        splits = ", ".join(f"{count} {split}" for split, count in self.splits.most_common())
        return "\n".join(
            [
                f"Layout: {self.layout}",
                f"Images: {splits or 'none'} ({self.added} new, {self.updated} changed, "
                f"{self.unchanged} already stored, {len(self.problems)} skipped)",
                f"Classes ({len(shares)}): {', '.join(shares)}",
                f"Unlabelled: {self.unlabelled}",
                *self.notes,
            ]
        )


@dataclass(frozen=True)
class _Read:
    path: str
    image: images.NewImage
    mask: masks.PackedMask
    reading: tuple[str, list[int]]
    split: str | None


def ingest(
    database: Database,
    workers: Workers,
    dataset: Dataset,
    split: str | None,
    edited_only: bool,
    wanted: dict[str, Parameters],
    on_stored: Callable[[IngestReport], object],
) -> IngestReport:
    with locks.writing(database):
        report = _store_dataset(database, dataset, split, edited_only, workers)
        on_stored(report)
        build.update(database, workers, wanted)
    return report


def _store_dataset(
    database: Database, dataset: Dataset, split: str | None, edited_only: bool, workers: Workers
) -> IngestReport:
    """Each image commits together with its mask, so an interruption leaves no half of one."""
    report = IngestReport(dataset.layout, dataset.unlabelled, [*dataset.notes], [*dataset.problems])
    guesses = unedited_annotations(entry.annotation for entry in dataset.entries)
    edited = [entry for entry in dataset.entries if entry.annotation not in guesses]
    entries = edited if edited_only else dataset.entries
    if count := len(dataset.entries) - len(edited):
        fate = "left out" if edited_only else "taken as right for new images (see --edited-only)"
        report.notes.append(f"Pre-annotations that no one has edited, {fate}: {count}.")
    with database.transaction() as connection:
        known = masks.any_file_was_read(connection, [_path(entry) for entry in entries])
        described = {value: (each.name, each.colour) for value, each in dataset.classes.items()}
        had_background = BACKGROUND in classes.names(connection).values()
        ids = classes.register(connection, described, names_placeholders=known)
        names = classes.names(connection)
    class_ids = np.full(UNLABELLED + 1, UNLABELLED, np.uint16)
    class_ids[list(ids)] = list(ids.values())

    split = split and split.lower()  # so that `Train` is evidence too
    seen: set[int] = set()
    reads = workers.local().map(partial(_read, class_ids), entries, "reading")
    for read, entry in zip(reads, entries):
        if isinstance(read, str):
            report.problems.append(read)
            continue
        with database.transaction() as connection:
            image_id, is_new = images.find_or_add(connection, read.image)
            wanted = split or read.split
            # An image that a data set lists both for training and for testing stays held out.
            if image_id in seen and wanted == images.TRAIN:
                wanted = None
            changed = wanted is not None and images.move(connection, image_id, wanted)
            # No guess replaces a person's labels.
            may_revise = is_new or entry.annotation not in guesses
            if may_revise and masks.file_has_changed(connection, image_id, read.path, read.reading):
                changed |= masks.revise(connection, image_id, read.mask, read.path)
            report.splits[images.split_of(connection, image_id)] += 1
        seen.add(image_id)
        report.added += is_new
        report.updated += changed and not is_new
        report.unchanged += not (changed or is_new)
        report.class_pixels.update({names[id]: count for id, count in read.mask.pixels.items()})
    if not had_background:  # drawing tools' layouts declare it even where all is drawn
        with database.connection() as connection:
            classes.drop_if_unused(connection, BACKGROUND)
    for problem in report.problems:
        log.warning("Skipped: %s", problem)
    return report


def _path(entry: Entry) -> str:
    return storable(str(entry.annotation.resolve()))


def _read(class_ids: np.ndarray, entry: Entry) -> _Read | str:
    try:
        sample = entry.read()
    except SuperdbError as error:
        return str(error)
    return _Read(
        _path(entry),
        images.describe(storable(sample.name), sample.image, sample.raster),
        masks.pack(class_ids[sample.annotation.labels]),
        masks.reading_of(sample.annotation.labels, class_ids),
        sample.split,
    )
