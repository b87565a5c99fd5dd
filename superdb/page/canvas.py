"""An image that is open for labelling: what is stored of it, and saving edits to that."""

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
from superdb.formats.images.decoding import is_tiff, open_image, read_file
from superdb.formats.images.opening import open_raster
from superdb.formats.images.pieces import Piece, cells, piece_file
from superdb.page.preview import Preview
from superdb.page.results import Results
from superdb.store import catalogue, classes, masks, sources
from superdb.store.database import Database
from superdb.vision.painting import Edit, Mark, Patch, annotated, covered, halved, paint, reduced
from superdb.vision.regions import counted_up
from superdb.vision.resizing import resize_labels
from superdb.workflows.labels import images
from superdb.workflows.parsing.painted import ORIGIN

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
        self.preview = Preview(database, self)
        self.results = Results(database, self)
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
        return self._shown.plane(number)

    @property
    def middle(self) -> Raster:
        return self.plane(self.raster.planes // 2)

    @cached_property
    def _shown(self) -> Raster:
        """A sensor seldom fills 16 bits, so such an image is shown by its own range."""
        raster = self.raster
        if raster.pixels.dtype == np.uint8:
            return raster
        return replace(
            raster, levels=raster.own_levels.of(raster.bands).stretched(raster.shows_colour)
        )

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
                if revision != piece.revision:  # as going back to it would leave it
                    with self._database.connection() as connection:
                        stored = classes.succession(connection)[stored]
                mask[part.inside(grid).slices] = stored[part.inside(place).slices]
        return self._painted(mask, plane, grid, edits, step)

    def annotation(
        self,
        plane: int,
        window: Window,
        edits: Sequence[Edit] = (),
        revisions: Mapping[int, int] | None = None,
    ) -> Annotation:
        """As `labels` at full size, with the objects that people have told apart."""
        labels, objects = self.labels(plane, window, 1, (), revisions), None
        with self._database.connection() as connection:
            successors, background = classes.successors(connection), classes.background(connection)
            for piece in self.pieces():
                if piece.plane != plane or not all((part := window.overlap(piece.window)).shape):
                    continue
                revision = (revisions or {}).get(piece.id, piece.revision)
                stored = masks.load(connection, piece.id, revision).annotation.objects
                if stored is not None:
                    numbers = stored[part.inside(piece.window).slices]
                    if objects is None:
                        objects = np.zeros(window.shape, np.int32)
                    else:  # each square numbers its own
                        objects = counted_up(objects)
                        numbers = np.where(numbers > 0, counted_up(numbers) + objects.max(), 0)
                    objects[part.inside(window).slices] = numbers
        own = [each for each in edits if each.plane == plane]
        return annotated(Annotation(labels, objects=objects), window, own, successors, background)

    def _painted(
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
        drawn = self.annotation(*cell, edits, {piece.id: piece.revision} if piece else None)
        mask, changing = drawn.labels, (self._database, self._workers)
        try:
            if piece:
                images.relabel(
                    *changing, piece.image, mask, ORIGIN, drawn.objects, base=piece.revision
                )
            elif mask.min() < UNLABELLED:
                data = self.file() if self._is_whole else piece_file(self.raster, *cell)
                images.add(
                    *changing,
                    data,
                    mask,
                    self._name_of(cell),
                    ORIGIN,
                    drawn.objects,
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


def _piece(row: dict[str, Any], cell: Cell) -> StoredPiece:
    return StoredPiece(
        row["id"], f"{row['name']}#{row['id']}", row["split"], row["revision"], *cell
    )


def _touches(edit: Edit, window: Window) -> bool:
    part = window.overlap(edit.window)
    return all(part.shape) and (isinstance(edit, Patch) or bool(covered(edit, part).any()))
