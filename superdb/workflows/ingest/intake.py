"""What becomes of each labelled image that an ingest reads."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from shlex import quote

from superdb.core.annotation import Annotation
from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.core.raster import Raster
from superdb.formats import BACKGROUND, Dataset, Entry, embedded_names, is_ignored, is_image
from superdb.formats.folder.files import some_of
from superdb.outputs.ledger import unedited_annotations
from superdb.store import classes, drawings, guesses, images, masks, sources
from superdb.store.database import Connection, storable
from superdb.store.drawings import Reading
from superdb.store.masks import Mask
from superdb.workflows.ingest import provenance
from superdb.workflows.ingest.options import IngestJob
from superdb.workflows.ingest.provenance import Base, File
from superdb.workflows.ingest.report import IngestReport
from superdb.workflows.labels import revisions

# Below this share of labelled pixels a mask is unfinished. Above it, its gaps are meant.
_UNFINISHED = 0.5
_SHAPE_SUFFIXES = ".json", ".geojson", ".txt", ".xml"


@dataclass(frozen=True)
class Trust:
    """What the user says of superdb's own guesses."""

    edited_only: bool
    accepted: frozenset[str]  # images whose files are right as they stand


@dataclass(frozen=True)
class Read:
    entry: Entry
    image: images.NewImage
    raster: Raster
    file: File
    reading: Reading  # with each name's meaning of today
    pixels: dict[int, int]  # by the file's values


def path_of(entry: Entry) -> str:
    return storable(str(entry.annotation.resolve()))


def _is_gone(path: str) -> bool:
    """A file in a zip is there for as long as the zip is."""
    return not (os.path.lexists(path) or any(map(os.path.isfile, Path(path).parents)))


class Intake:
    """One ingest's work on the store. `read` is for any thread, and the rest for one."""

    def __init__(
        self,
        connection: Connection,
        for_new: Callable[[], AbstractContextManager[Connection]],
        job: IngestJob,
        dataset: Dataset,
        class_ids: dict[int, int],
        withheld: dict[int, tuple[str, classes.Colour | None]],
        trust: Trust,
        report: IngestReport,
    ) -> None:
        """New images and classes go through `for_new`. `withheld` classes are made on first use."""
        self._connection = connection
        self._for_new = for_new
        self._withheld = withheld
        self._job = job
        self._dataset = dataset
        self._class_ids = class_ids
        self._trust = trust
        self._report = report
        self._known = classes.Directory(connection)
        for class_id, (name, _) in withheld.items():
            self._known.add(class_id, name)
        self._succession = classes.succession(connection)
        # The output folder's own record also knows the guesses of another database.
        self._untouched = unedited_annotations(entry.annotation for entry in dataset.entries)
        self._met: dict[int, set[tuple[str, str]]] = {}  # by image: paths and names, in this run
        self._names: set[str] = set()
        self._cut_files: dict[tuple, Read] = {}  # one piece of each stack or scene that was met
        self._is_marked_as_guess = cache(embedded_names.is_unedited_guess)
        self._guessed_files: set[str] = set()
        self._has_old_guesses = guesses.has_old(connection)
        self._added: dict[int, tuple[str, int]] = {}  # by image: its name, a hash of its labels
        self._twins: list[str] = []
        self._repeats: list[str] = []
        self._corrected_guesses: list[str] = []
        self._accepted = 0
        self.ignored_ids: set[int] = set()  # classes that some file's earlier --ignore left out
        self.used_ids: set[int] = set()

    def read(self, entry: Entry) -> Read | str:
        """A bad file gives its problem."""
        try:
            sample = entry.read()
            image = images.describe(
                sample.name,
                sample.image,
                sample.raster,
                self._job.options.get("pages"),
                sample.piece,
            )
        except SuperdbError as error:
            return str(error)
        pixels = masks.pixels_by_class(sample.annotation.labels)
        described = self._dataset.classes
        file = File(
            replace(sample.annotation, origin=path_of(entry)),
            {v: storable(described[v].name or classes.placeholder(v)) for v in pixels},
            self._class_ids,
            self._known.meaning(BACKGROUND),
            self._succession,
            self._dataset.has_only_numbers,
            entry.annotation.suffix.lower() in _SHAPE_SUFFIXES,
        )
        ignored = sorted(self._job.options.get("ignore", []))
        reading = Reading(
            file.annotation.origin, image.name, file.drawing({}), ignored, sample.split or ""
        )
        return Read(entry, image, sample.raster, file, reading, pixels)

    def take(self, read: Read | str) -> None:
        if isinstance(read, str):
            self._report.problems.append(read)
            return
        self._names.add(read.image.name)
        if piece := read.image.piece:
            self._cut_files[read.reading.path, piece.source, piece.fingerprint] = read
        image_id = images.find(self._connection, read.image.pixel_sha256, read.image.name)
        try:
            if image_id is None or self._is_repeat(image_id, read):
                self._add(read)
            else:
                self._update(image_id, read)
        except images.MisfitError as error:
            self._report.problems.append(str(error))

    def _is_repeat(self, image_id: int, read: Read) -> bool:
        """A data set may bring one new photo twice, as a stack does with two equal slices.

        Neither mask came first, so both are kept.
        """
        own = read.image.name
        name, labels = self._added.get(image_id, (own, None))
        if name == own:
            return False
        if labels == hash(read.reading.drawing.png):
            self._repeats.append(f"{own} is the same as {name}")
        else:
            self._report.conflicts.append(
                f"{own}: is the same photo as {name}, with other labels. Both were stored, and "
                f"they vote against each other. To keep one: superdb remove {quote(own)}"
            )
        return True

    def _make_classes(self, read: Read) -> None:
        if self._withheld.keys() & read.reading.drawing.meanings.values():
            with self._for_new() as connection:
                classes.register(connection, self._withheld)
            self._withheld = {}

    def _add(self, read: Read) -> None:
        guess = next((each for each in self._guesses(read, False) if not each.edit), None)
        if guess:
            self._guessed_files.add(read.reading.path)
        if guess and self._leaves_out(read):
            return
        meanings = guess.meanings if guess else {}
        drawn = read.file.in_class_ids(meanings)
        mask = Mask(self._succession[drawn.labels], drawn.labels, drawn.objects)
        split = self._job.options.get("split") or read.reading.split or images.TRAIN
        origin = drawn.origin + " (a guess, accepted)" * bool(guess)
        self._make_classes(read)
        with self._for_new() as connection:
            image_id = images.insert(connection, read.image, split, self._job.options.get("bands"))
            revisions.store(connection, image_id, mask, origin, None, read.raster)
            self._record(connection, image_id, read, meanings)
        self._added[image_id] = read.image.name, hash(read.reading.drawing.png)
        self._report.added += 1
        self._tally(image_id, read, split)

    def _update(self, image_id: int, read: Read) -> None:
        connection, name = self._connection, read.image.name
        if (given := self._job.given).keys() & {"bands", "pages"}:
            with self._for_new() as other:
                images.admit(other, image_id, read.image, given.get("bands"))
        stored_name = images.name_of(connection, image_id)
        met = self._met.get(image_id, set())
        if name != stored_name:
            self._twins.append(f"{name} is the same as {stored_name}")
        elif (read.reading.path, name) in met:
            self._report.problems.append(
                f"{read.reading.path}: lists {name} twice, and only the first was read. "
                "Join the two."
            )
            return
        elif read.image.piece:  # its stack may have grown since
            with self._for_new() as other:
                sources.attach(other, image_id, read.image.piece)
        history = drawings.readings(connection, image_id)
        namesakes = [each for each in history if each[0].name == name]
        own = next((each for each in namesakes if each[0].path == read.reading.path), None)
        # Two files in one data set are two opinions, not one that has changed.
        copies = [each for each, _ in namesakes if (each.path, name) not in met]
        moved = [each for each in copies if each.file_name == read.reading.file_name]
        last = own[0] if own else next(iter(moved), None)
        is_new_file = own is None
        # A file that has left its old place was moved, and not copied, so it is the same one.
        if is_new_file and last and _is_gone(last.path):
            own = next(each for each in namesakes if each[0] == last)
        # What it said under other options is no old copy of it, but the same one.
        outdated = [each for each in moved if last and each.ignored != last.ignored]
        copies = sorted((c for c in copies if c not in outdated), key=lambda c: c not in moved)
        read = self._ignoring_as_before(read, last)

        changed = False
        if own is None or own[0] != read.reading or name in self._trust.accepted:
            others = [each for each, _ in history if each not in (*copies, *outdated)]
            base = provenance.find_base(
                *(connection, image_id, read.file, own, copies, others),
                *(self._guesses(read, True), name == stored_name),
            )
            if base.guessed_at:
                self._guessed_files.add(read.reading.path)
            is_guess = base.guessed_at is not None and not base.edit
            if is_guess and self._leaves_out(read):
                self._report.unchanged += 1
                return
            self._make_classes(read)
            changed = self._revise(image_id, read, base)
            self._record(connection, image_id, read, base.meanings, own and own[0])

        split = self._new_split(read, last, is_new_file)
        # A photo that is listed both for training and for testing stays held out.
        if split and not (split == images.TRAIN and (met or name != stored_name)):
            changed |= images.move(connection, image_id, split)
        self._report.updated += changed
        self._report.unchanged += not changed
        self._tally(image_id, read, images.split_of(connection, image_id))

    def _revise(self, image_id: int, read: Read, base: Base) -> bool:
        is_accepted = read.image.name in self._trust.accepted
        if not (base.edit or base.guessed_at or is_accepted):
            return False
        stored = masks.load(self._connection, image_id)
        if is_accepted:
            base = Base(base.file, stored.annotation, stored=stored)
        fill = (stored.drawn != UNLABELLED).mean() < _UNFINISHED
        proposal = provenance.proposal(self._connection, image_id, stored, base, fill)
        changed, conflict = revisions.store_around_collisions(
            self._connection, image_id, stored, proposal, self._succession, read.raster
        )
        if conflict:
            self._report.conflicts.append(conflict)
        if base.guessed_at and base.edit:
            self._corrected_guesses.append(read.image.name)
        return changed

    def _guesses(self, read: Read, is_stored: bool) -> list[Base]:
        path, digest = read.entry.annotation, read.image.pixel_sha256
        # A person's mask of one class looks just like ours, and for a new image it erases nothing.
        is_plain = len(read.file.names) == 1 and is_image(path)
        if is_plain and not (is_stored or read.image.piece or embedded_names.names_in(path)):
            return []
        written = guesses.of_image(self._connection, digest)
        # Another database's guess may start a collection, but it replaces nobody's labels.
        is_marked = is_stored and is_image(path) and self._is_marked_as_guess(path)
        if (
            is_marked
            or path in self._untouched
            or (
                self._has_old_guesses
                and guesses.is_old(self._connection, digest, read.file.in_class_ids({}).labels)
            )
        ):
            written.append((read.reading.drawing, datetime.now(UTC)))
        ignoring = bool(read.reading.ignored)
        return [Base.of_guess(read.file, drawing, when, ignoring) for drawing, when in written]

    def _leaves_out(self, unedited_guess: Read) -> bool:
        leaves_out = (
            self._trust.edited_only and unedited_guess.image.name not in self._trust.accepted
        )
        self._report.left_out += leaves_out
        self._accepted += not leaves_out
        return leaves_out

    def _ignoring_as_before(self, read: Read, last: Reading | None) -> Read:
        """A file keeps its --ignore when its folder is moved, or is ingested as part of another."""
        if last is None or self._job.forget or "ignore" in self._job.given:
            return read
        if not (more := [each for each in last.ignored if each not in read.reading.ignored]):
            return read
        described = self._dataset.classes
        gone = {value for value in described if is_ignored(value, described[value], more)}
        self.ignored_ids |= {self._class_ids[value] for value in gone}
        file = replace(read.file, names={v: n for v, n in read.file.names.items() if v not in gone})
        ignored = sorted(read.reading.ignored + more)
        reading = replace(read.reading, drawing=file.drawing({}), ignored=ignored)
        return replace(read, file=file, reading=reading)

    def _new_split(self, read: Read, last: Reading | None, is_new_file: bool) -> str | None:
        """As with labels, only news moves an image, so a move made in superdb stays."""
        if split := self._job.options.get("split"):
            return split if is_new_file or "split" in self._job.given else None
        is_news = last is None or last.split != read.reading.split or self._job.forget
        return read.reading.split if is_news else None

    def _record(
        self,
        connection: Connection,
        image_id: int,
        read: Read,
        meanings: dict[str, int],
        last: Reading | None = None,
    ) -> None:
        reading = read.reading
        if read.file.meanings(meanings) != reading.drawing.meanings:
            reading = replace(reading, drawing=read.file.drawing(meanings))
        if reading != last:
            drawings.add_reading(connection, image_id, reading)
        self.used_ids |= set(reading.drawing.meanings.values())

    def _tally(self, image_id: int, read: Read, split: str) -> None:
        self._met.setdefault(image_id, set()).add((read.reading.path, read.image.name))
        self._report.splits[split] += 1
        for value in read.file.names:
            if name := self._known.live.get(self._succession[self._class_ids[value]]):
                self._report.class_pixels[name] += read.pixels[value]

    def erase_missing_pieces(self) -> None:
        """A slice or a square that a file labelled before, and no longer does, loses those labels.

        A reader yields nothing for it, so it is taken here as an empty mask.
        """
        for (path, *source), met in self._cut_files.items():
            # The blanks of a guess that was saved over the mask are nobody's erasing.
            if path in self._guessed_files or any(path in each for each in self._report.problems):
                continue
            for image_id in set(sources.pieces_of(self._connection, *source)) - self._met.keys():
                said = [each for each, _ in drawings.readings(self._connection, image_id)]
                own = [each for each in said if each.file_name == met.reading.file_name]
                is_ours = own and (own[0].path == path or _is_gone(own[0].path))
                if is_ours and own[0].drawing.meanings:
                    self._erase(image_id, met)

    def _erase(self, image_id: int, met: Read) -> None:
        stored = images.load(self._connection, image_id)
        blank = Annotation(Mask.blank(stored.mask.shape).labels, origin=met.reading.path)
        file = replace(met.file, annotation=blank, names={})
        reading = replace(met.reading, name=stored.name, drawing=file.drawing({}))
        image = replace(met.image, name=stored.name, pixel_sha256=stored.raster.digest, piece=None)
        self._update(image_id, Read(met.entry, image, stored.raster, file, reading, {}))

    def conclude(self) -> None:
        """Adds to the report what holds for the run as a whole."""
        notes = self._report.notes
        if self._report.left_out:
            notes.append(
                f"Guesses that no one has edited, left out: {self._report.left_out}. If you "
                "checked one and it is right, pass --accept NAME; for all, --no-edited-only."
            )
        if self._accepted:
            notes.append(f"Guesses that no one has edited, taken as right: {self._accepted}.")
        if self._corrected_guesses:
            notes.append(
                "Edited guesses of stored images, of which only the edits replace stored labels: "
                f"{some_of(self._corrected_guesses)}. To take one whole, pass --accept NAME."
            )
        if self._repeats:
            notes.append(
                "Photos that are here twice with equal labels, which will be kept equal: "
                f"{some_of(self._repeats)}."
            )
        if self._twins:
            notes.append(
                f"Photos that are stored already under another name: {some_of(self._twins)}."
            )
        if self.ignored_ids:
            names = some_of(sorted(map(self._known.name_of, self.ignored_ids)))
            notes.append(
                f"Stored images keep the --ignore that they were read with: {names}. "
                "Give it again to change it, or drop it with --forget-options."
            )
        self._report.problems += [
            f"--accept {name}: no image here has that name. Give a file's stem."
            for name in sorted(self._trust.accepted - self._names)
        ]
