"""What an open image's labels and parse come to, and the edits that are made from that."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.errors import SuperdbError
from superdb.core.geometry import Window
from superdb.core.limits import UNLABELLED
from superdb.core.raster import Raster
from superdb.formats import WRITTEN_FORMATS, read_back
from superdb.formats.images.pieces import Piece, piece_file
from superdb.methods.base import NoEvidenceError
from superdb.methods.registry import Method
from superdb.objects.measurements import Measurements, measure
from superdb.objects.mending import mended, overlaid, without_specks
from superdb.objects.numbering import objects_of
from superdb.outputs.downloads import mask_files, measurement_files
from superdb.outputs.parse import Parse
from superdb.outputs.pre_annotations import annotation_files
from superdb.store.database import Database
from superdb.vision.painting import Edit, Mark, Patch, covered, reduced
from superdb.vision.regions import connected_regions
from superdb.workflows.labels.classes import legend
from superdb.workflows.parsing import explain

if TYPE_CHECKING:
    from superdb.page.canvas import Canvas

_NO_GUESS = UNLABELLED - 1  # no class has this id, so whatever a file has there is an edit


@dataclass(frozen=True)
class Outcome:
    """People's labels of an area, over a parse of it if one was asked for and can be had."""

    plane: int
    area: Window
    raster: Raster
    own: Annotation
    annotation: Annotation
    parse: Parse | None

    @property
    def numbered(self) -> Annotation:
        return replace(self.annotation, objects=objects_of(self.annotation))

    @property
    def confidence(self) -> np.ndarray | None:
        if self.parse is None:
            return None
        return np.where(self.own.labels == UNLABELLED, self.parse.confidence, 1)

    def outlines(self, step: int) -> np.ndarray:
        """uint8: 1 where an object ends, at every `step`th pixel."""
        numbers = objects_of(self.annotation)[::step, ::step]
        ends = np.zeros(numbers.shape, bool)
        for one, other in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
            differ = numbers[one] != numbers[other]
            ends[one] |= differ & (numbers[one] > 0)
            ends[other] |= differ & (numbers[one] == 0)
        return ends.view(np.uint8)


@dataclass(frozen=True)
class Results:
    _database: Database
    _canvas: Canvas

    def outcome(
        self,
        plane: int,
        window: Window,
        edits: Sequence[Edit],
        method: str | None,
        revisions: Mapping[int, int] | None = None,
    ) -> Outcome:
        """Of the whole plane if that can be parsed at once, or else of a frame at the window."""
        canvas, whole = self._canvas, self._canvas.raster.whole
        area = canvas.preview.area(window) if method or canvas.raster.is_large else whole
        own = canvas.annotation(plane, area, edits, revisions)
        own = replace(own, classes=legend(self._database)[0])
        try:
            parse = canvas.preview.parse(plane, area, method, edits) if method else None
        except NoEvidenceError:
            parse = None
        shown = overlaid(parse.annotation, own, parse.norms) if parse else own
        return Outcome(plane, area, canvas.plane(plane).read(area), own, shown, parse)

    def accept(self, edit_id: str, outcome: Outcome, point: tuple[int, int] | None) -> Patch:
        """The parse at full size, wherever nothing is labelled; or its one region at a point."""
        if outcome.parse is None:
            raise SuperdbError("There is no parse to accept yet. Paint a stroke of two classes.")
        area, shown = outcome.area, outcome.numbered
        labels = np.where(outcome.own.labels == UNLABELLED, without_specks(shown), UNLABELLED)
        if point:
            x, y = point[0] - area.left, point[1] - area.top
            if not (0 <= x < area.width and 0 <= y < area.height):
                raise SuperdbError("That point has not been parsed. Bring it into the frame.")
            regions = connected_regions(labels)
            labels[regions != regions[y, x]] = UNLABELLED
        if labels.min() == UNLABELLED:
            raise SuperdbError("That is labelled already, so there is nothing to accept.")
        # Numbers say that a class's objects are told apart, so other classes get none.
        split = [id for id, each in outcome.parse.norms.items() if each.told_apart]
        numbers = objects_of(shown)
        taken = np.isin(numbers, numbers[np.isin(labels, split)]) & (numbers > 0)
        labels = np.where(taken, shown.labels, labels)
        return Patch.of(edit_id, outcome.plane, area, labels, "accept", numbers * taken)

    def mend(self, action: str, mark: Mark, outcome: Outcome) -> Patch:
        """`mark` is the line or the point by which objects are chosen, or a new one's outline."""
        made = mended(outcome.numbered, action, covered(mark, outcome.area), mark.label)
        return Patch.of(mark.id, mark.plane, outcome.area, made.labels, "paint", made.objects)

    def measure(self, outcome: Outcome) -> Measurements:
        raster, name = self._canvas.raster, self._canvas.name
        place = raster.place_of(outcome.plane) if raster.axes else None
        found = measure(
            outcome.annotation, outcome.raster, outcome.confidence, image=name, plane=place
        )
        facts = outcome.parse.provenance if outcome.parse else {}
        return Measurements.join([found], [facts], found.numbers)

    def download(self, outcome: Outcome, format: str) -> tuple[str, dict[str, bytes]]:
        """A name, and the files of a folder that `ingest` takes back, the image among them."""
        canvas, cell, shown = self._canvas, (outcome.plane, outcome.area), outcome.annotation
        if outcome.area == canvas.raster.whole and not canvas.raster.axes:
            name, data = canvas.file_name, canvas.file()
        else:
            name = f"{Piece.of(canvas.name, canvas.raster, *cell).name}.tif"
            data = piece_file(canvas.raster, *cell)
        if outcome.parse:
            # It has learned from unsaved strokes and agrees with them, yet they are an edit.
            own = outcome.own.labels
            unsaved = (own != canvas.labels(*cell)) & (own != UNLABELLED)
            shown = replace(shown, is_guess=not unsaved.any())
            drawn = read_back(format, shown) if format in WRITTEN_FORMATS else shown
            labels = np.where(unsaved, np.uint16(_NO_GUESS), drawn.labels)
            outcome.parse.record(replace(drawn, labels=labels))
        name, colours = re.sub(r"[/\\]", "_", name), legend(self._database)[1]
        if format == "measurements":
            files = measurement_files(self.measure(outcome), name, data)
        elif format == "mask":
            told = outcome.own.objects is not None or any(
                each.told_apart for each in (outcome.parse.norms.values() if outcome.parse else ())
            )
            files = mask_files(shown if told else replace(shown, objects=None), colours, name, data)
        else:
            files = annotation_files(format, shown, colours, name, data, outcome.raster)
        return Path(name).stem, files

    def explain(
        self, plane: int, x: int, y: int, edits: Sequence[Edit], method: str
    ) -> tuple[explain.Explanation, str]:
        """Why the stored labels give a point its class, and a note if the page shows another."""
        canvas, point = self._canvas, Window(y, x, 1, 1)
        found = explain.explain(self._database, Method(method), canvas.raster, x, y, plane)
        names = legend(self._database)[0]
        own = names.get(canvas.labels(plane, point, 1, edits)[0, 0], found.label)
        if own != found.label:
            return found, f"This point is labelled {own}, and a person's label always stands."
        if edits and (guess := canvas.preview.in_view(plane, point, 1, edits, method)):
            shown = guess.labels[reduced(point.inside(guess.window), guess.step).slices].item()
            if (name := names.get(shown, found.label)) != found.label:
                return found, f"Your unsaved strokes make it {name}. Save to see their part."
        return found, ""
