"""An image that is open for labelling: what is stored of it, and saving edits to that."""

import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache, cachedmethod

from superdb.core.annotation import Annotation
from superdb.core.errors import ConflictError, SuperdbError
from superdb.core.geometry import Window
from superdb.core.limits import MAX_PIXELS, UNLABELLED
from superdb.core.raster import Raster
from superdb.core.workers import Workers
from superdb.formats import WRITTEN_FORMATS, read_back
from superdb.formats.images.decoding import is_tiff, open_image, read_file
from superdb.formats.images.opening import open_raster
from superdb.formats.images.pieces import Piece, cells, piece_file
from superdb.methods.registry import Method
from superdb.objects.measurements import Measurements, measure
from superdb.outputs.downloads import mask_files, measurement_files
from superdb.outputs.parse import Parse
from superdb.outputs.pre_annotations import annotation_files
from superdb.page.preview import Preview
from superdb.store import catalogue, classes, masks, sources
from superdb.store.database import Database
from superdb.vision.painting import Edit, Mark, Patch, covered, halved, paint, reduced
from superdb.vision.regions import connected_regions
from superdb.vision.resizing import resize_labels
from superdb.workflows.labels import images
from superdb.workflows.labels.classes import legend
from superdb.workflows.parsing import explain

_ORIGIN = "painted on the page"
_NO_GUESS = UNLABELLED - 1  # no class has this id, so whatever a file has there is an edit
_CACHED_BYTES = 300_000_000
_ATTEMPTS = 5  # at a save, while others keep changing the same pixels

Cell = tuple[int, Window]  # a plane, and a part of it that is stored as one image


@dataclass(frozen=True)
class StoredPiece:
    """A stored image, and its place. A stack is stored by slice, and a large scene by square."""

    id: int
    image: str  # the name to pass on
    split: str
    revision: int
    plane: int
    window: Window

    def as_dict(self) -> dict[str, Any]:
        facts = {name: value for name, value in vars(self).items() if name != "window"}
        return facts | {"box": self.window.box}


@dataclass(frozen=True)
class Outcome:
    """People's labels of an area, over a parse of it if one was asked for."""

    plane: int
    area: Window
    raster: Raster
    annotation: Annotation
    parse: Parse | None
    unsaved: np.ndarray | None = None  # (H, W) bool: where a person has painted over the parse


class Canvas:
    """It is thread-safe, and follows the database."""

    def __init__(
        self, database: Database, workers: Workers, source: Path | bytes | int, name: str
    ) -> None:
        self._database, self._workers = database, workers
        self._image_id = source if isinstance(source, int) else None
        if isinstance(source, int):
            with database.connection() as connection:
                stored = catalogue.original(connection, source)
            if stored is None:
                raise SuperdbError("This image was removed from the collection.")
            name, source = stored
        self._source: Path | bytes = source
        self.name = name if self._image_id else Path(name).stem or "photo"
        self._given_name = None if self._image_id else name
        self.raster = open_raster(source, name)
        self.preview = Preview(database, self.raster)
        self._is_whole = bool(self._image_id) or not (self.raster.is_large or self.raster.axes)
        self._digests: dict[Cell, str] = {}
        self._masks = LRUCache[tuple, np.ndarray](_CACHED_BYTES, lambda mask: mask.nbytes)
        self._planes = LRUCache[tuple, Raster](4)
        self._guard = threading.Condition()

    def file(self) -> bytes:
        return self._source if isinstance(self._source, bytes) else read_file(self._source)

    @cached_property
    def file_name(self) -> str:
        if self._given_name and Path(self._given_name).suffix:
            return self._given_name
        if is_tiff(self._source):
            return f"{self.name}.tif"
        with open_image(self.file(), self.name) as opened:
            ending = str(opened.format).lower()
        return f"{self.name}.{ {'jpeg': 'jpg', 'mpo': 'jpg'}.get(ending, ending) }"

    @cachedmethod(lambda self: self._planes, condition=lambda self: self._guard)
    def plane(self, number: int) -> Raster:
        """It is kept, because it keeps its own overview."""
        if number >= self.raster.planes:
            raise SuperdbError(f"{self.name} has the planes 0 to {self.raster.planes - 1}.")
        return self.raster.plane(number)

    # What is stored

    @cached_property
    def _windows(self) -> list[Window]:
        return [self.raster.whole] if self._is_whole else cells(self.raster)

    def _piece_at(self, cell: Cell) -> Piece | None:
        return None if self._is_whole else Piece.of(self.name, self.raster, *cell)

    def _name_of(self, cell: Cell) -> str:
        return piece.name if (piece := self._piece_at(cell)) else self.name

    @cached_property
    def _cells_by_place(self) -> dict[tuple, Cell]:
        whole = self.raster.whole
        planes = (Piece.of("", self.raster, n, whole).plane for n in range(self.raster.planes))
        return {
            (frozenset(place.items()), each.left, each.top): (plane, each)
            for plane, place in enumerate(planes)
            for each in self._windows
        }

    def _digest(self, cell: Cell) -> str:
        if cell not in self._digests:
            self._digests[cell] = self.raster.plane(cell[0]).read(cell[1]).digest
        return self._digests[cell]

    def pieces(self) -> tuple[StoredPiece, ...]:
        """Pixels decide what is this image. Its name only tells which parts are worth reading."""
        whole = 0, self.raster.whole
        with self._database.connection() as connection:
            if self._image_id:
                rows = catalogue.current_revisions(connection, [self._image_id], [])
                return tuple(_piece(row, whole) for row in rows)
            if self._is_whole:
                self._digest(whole)
            for plane, x, y in () if self._is_whole else sources.places(connection, self.name):
                if cell := self._cells_by_place.get((frozenset(plane.items()), x, y)):
                    self._digest(cell)
            digests = dict(self._digests)
            rows = catalogue.current_revisions(connection, [], list(digests.values()))
        by_digest = {row["digest"]: row for row in rows[::-1]}
        by_name = {(row["digest"], row["name"]): row for row in rows}
        return tuple(
            _piece(by_name.get((digest, self._name_of(cell)), by_digest[digest]), cell)
            for cell, digest in digests.items()
            if digest in by_digest
        )

    @cachedmethod(lambda self: self._masks, condition=lambda self: self._guard)
    def _mask(self, image_id: int, revision: int, step: int) -> np.ndarray:
        if step > 1:
            return halved(self._mask(image_id, revision, step // 2))
        with self._database.connection() as connection:
            return masks.load(connection, image_id, revision).labels

    def labels(
        self,
        plane: int,
        window: Window,
        step: int = 1,
        edits: Sequence[Edit] = (),
        revisions: Mapping[int, int] | None = None,
    ) -> np.ndarray:
        """People's labels at every `step`th pixel: those stored, under the unsaved edits.

        `revisions` names earlier ones to show, by image id.
        """
        grid = reduced(window.overlap(self.plane(plane).whole), step)
        mask = np.full(grid.shape, UNLABELLED, np.uint16)
        for piece in self.pieces():
            place = reduced(piece.window, step)
            if piece.plane == plane and all((part := grid.overlap(place)).shape):
                revision = (revisions or {}).get(piece.id, piece.revision)
                stored = resize_labels(self._mask(piece.id, revision, step), place.shape)
                mask[part.inside(grid).slices] = stored[part.inside(place).slices]
        return self.painted(mask, plane, grid, edits, step)

    def painted(
        self, mask: np.ndarray, plane: int, grid: Window, edits: Sequence[Edit], step: int = 1
    ) -> np.ndarray:
        with self._database.connection() as connection:
            successors = classes.successors(connection)
        return paint(mask, grid, (e for e in edits if e.plane == plane), successors, step)

    def save(self, edits: Sequence[Edit]) -> None:
        """Draws the edits on the latest labels."""
        touched = {
            (edit.plane, window): None
            for edit in edits
            for window in self._windows
            if _touches(edit, window)
        }
        if (
            sum(window.height * window.width for _, window in touched) > MAX_PIXELS
            and len(touched) > 1
        ):
            raise SuperdbError(
                f"These edits would store over {MAX_PIXELS // 10**6} megapixels. Undo the largest: "
                "a few labelled spots teach as much."
            )
        for cell in touched:
            self._save_cell(cell, edits)

    def _save_cell(self, cell: Cell, edits: Sequence[Edit], attempts: int = _ATTEMPTS) -> None:
        if not self._image_id:
            self._digest(cell)
        piece = next((each for each in self.pieces() if (each.plane, each.window) == cell), None)
        if self._image_id and not piece:
            raise SuperdbError("This image was removed from the collection, so nothing was saved.")
        blank = np.full(cell[1].shape, UNLABELLED, np.uint16)
        before = self._mask(piece.id, piece.revision, 1).copy() if piece else blank
        mask, changing = self.painted(before, *cell, edits), (self._database, self._workers)
        try:
            if piece:
                images.relabel(*changing, piece.image, mask, _ORIGIN, base=piece.revision)
            elif mask.min() < UNLABELLED:
                data = self.file() if self._is_whole else piece_file(self.raster, *cell)
                images.add(
                    *changing,
                    data,
                    mask,
                    self._name_of(cell),
                    _ORIGIN,
                    base=0,
                    piece=self._piece_at(cell),
                )
        except ConflictError:
            if attempts == 1:
                raise
            self._save_cell(cell, edits, attempts - 1)

    # Edits that need the image

    def fill(self, stroke: Mark, window: Window) -> Patch:
        """The superpixels of the window that a stroke crosses."""
        from superdb.vision.superpixels import bounded_slico

        if window.height * window.width > MAX_PIXELS // 4:
            raise SuperdbError("Too much is in view to fill. Zoom in first.")
        numbers = bounded_slico(self.plane(stroke.plane).read(window).rgb, 400)
        numbers = resize_labels(numbers.astype(np.uint16), window.shape)
        is_crossed = np.isin(numbers, np.unique(numbers[covered(stroke, window)]))
        labels = np.where(is_crossed, np.uint16(stroke.label), np.uint16(UNLABELLED))
        return Patch.of(stroke.id, stroke.plane, window, labels, "paint")

    def accept(
        self,
        edit_id: str,
        plane: int,
        window: Window,
        point: tuple[int, int] | None,
        edits: Sequence[Edit],
        method: str,
    ) -> Patch:
        """The parse at full size, wherever nothing is labelled; or its one region at a point."""
        area = self.preview.area(window)
        guess = self.preview.parse(plane, area, method, edits).labels
        labels = np.where(self.labels(plane, area, 1, edits) == UNLABELLED, guess, UNLABELLED)
        if point:
            x, y = point[0] - area.left, point[1] - area.top
            if not (0 <= x < area.width and 0 <= y < area.height):
                raise SuperdbError("That point has not been parsed. Bring it into the frame.")
            regions = connected_regions(labels)
            labels[regions != regions[y, x]] = UNLABELLED
        if labels.min() == UNLABELLED:
            raise SuperdbError("That is labelled already, so there is nothing to accept.")
        return Patch.of(edit_id, plane, area, labels, "accept")

    # Results

    def outcome(
        self, plane: int, window: Window, edits: Sequence[Edit], method: str | None
    ) -> Outcome:
        """Of the whole plane if that can be parsed at once, or else of a frame at the window."""
        area = self.preview.area(window) if method or self.raster.is_large else self.raster.whole
        raster, labels = self.plane(plane).read(area), self.labels(plane, area, 1, edits)
        parse = self.preview.parse(plane, area, method, edits) if method else None
        if parse and labels.min() == UNLABELLED:
            return Outcome(plane, area, raster, parse.annotation, parse)
        objects = self._stored_objects(plane, area, labels)
        unsaved = (labels != self.labels(plane, area)) & (labels != UNLABELLED)
        if parse:
            labels = np.where(labels == UNLABELLED, parse.labels, labels)
            if any(each.told_apart for each in parse.norms.values()):  # else labels may join them
                guessed = parse.objects
                objects = np.zeros_like(guessed) if objects is None else objects
                is_kept = (objects == 0) & (guessed > 0) & (labels == parse.labels)
                objects = np.where(is_kept, guessed + objects.max(), objects)
        annotation = Annotation(labels, legend(self._database)[0], objects)
        return Outcome(plane, area, raster, annotation, parse, unsaved)

    def _stored_objects(self, plane: int, area: Window, labels: np.ndarray) -> np.ndarray | None:
        """Their numbers, where no edit has changed the class."""
        for piece in self.pieces():
            if piece.plane == plane and piece.window.overlap(area) == area:
                with self._database.connection() as connection:
                    stored = masks.load(connection, piece.id).annotation
                if stored.objects is not None:
                    part = area.inside(piece.window).slices
                    return np.where(stored.labels[part] == labels, stored.objects[part], 0)
        return None

    def measure(self, outcome: Outcome) -> Measurements:
        confidence = (
            outcome.parse.confidence if outcome.parse and outcome.annotation.is_guess else None
        )
        place = self.raster.place_of(outcome.plane) if self.raster.axes else None
        found = measure(
            outcome.annotation, outcome.raster, confidence, image=self.name, plane=place
        )
        facts = outcome.parse.provenance if outcome.parse else {}
        return Measurements.join([found], [facts], found.numbers)

    def download(self, outcome: Outcome, format: str) -> tuple[str, dict[str, bytes]]:
        """A name, and the files of a folder that `ingest` takes back, the image among them."""
        cell = outcome.plane, outcome.area
        if outcome.area == self.raster.whole and not self.raster.axes:
            name, data = self.file_name, self.file()
        else:
            name = f"{Piece.of(self.name, self.raster, *cell).name}.tif"
            data = piece_file(self.raster, *cell)
        if outcome.parse:
            # It has learned from the strokes and agrees with them, yet they are a person's edit.
            drawn = outcome.annotation
            drawn = read_back(format, drawn) if format in WRITTEN_FORMATS else drawn
            if outcome.unsaved is not None:
                labels = np.where(outcome.unsaved, np.uint16(_NO_GUESS), drawn.labels)
                drawn = replace(drawn, labels=labels)
            outcome.parse.record(drawn)
        name, colours = re.sub(r"[/\\]", "_", name), legend(self._database)[1]
        if format == "measurements":
            files = measurement_files(self.measure(outcome), name, data)
        elif format == "mask":
            files = mask_files(outcome.annotation, colours, name, data)
        else:
            files = annotation_files(
                format, outcome.annotation, colours, name, data, outcome.raster
            )
        return Path(name).stem, files

    def explain(
        self, plane: int, x: int, y: int, edits: Sequence[Edit], method: str
    ) -> tuple[explain.Explanation, str]:
        """Why the stored labels give a point its class, and a note if the page shows another."""
        found = explain.explain(self._database, Method(method), self.raster, x, y, plane)
        point = Window(y, x, 1, 1)
        names = legend(self._database)[0]
        if (
            own := names.get(self.labels(plane, point, 1, edits)[0, 0], found.label)
        ) != found.label:
            return found, f"This point is labelled {own}, and a person's label always stands."
        if edits and (guess := self.preview.in_view(plane, point, 1, edits, method)):
            shown = guess.labels[reduced(point.inside(guess.window), guess.step).slices].item()
            if (name := names.get(shown, found.label)) != found.label:
                return found, f"Your unsaved strokes make it {name}. Save to see their part."
        return found, ""


def _piece(row: dict[str, Any], cell: Cell) -> StoredPiece:
    return StoredPiece(
        row["id"], f"{row['name']}#{row['id']}", row["split"], row["revision"], *cell
    )


def _touches(edit: Edit, window: Window) -> bool:
    part = window.overlap(edit.window)
    return all(part.shape) and (isinstance(edit, Patch) or bool(covered(edit, part).any()))
