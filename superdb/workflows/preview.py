"""What the collection makes of the part of an image in view, with unsaved strokes as evidence."""

import threading
import uuid
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import cv2
import numpy as np
from cachetools import LRUCache, cached

from superdb.core.errors import SuperdbError
from superdb.core.geometry import Window
from superdb.core.limits import UNLABELLED
from superdb.core.raster import Raster
from superdb.core.workers import core_count, serial_blas
from superdb.methods.base import Labelling, NoEvidenceError, Query
from superdb.methods.exemplar.clustering import Exemplars, cut_exemplars
from superdb.methods.exemplar.live import EncodedImage
from superdb.methods.exemplar.pixel_model import PixelModel
from superdb.methods.exemplar.preview import taught
from superdb.methods.exemplar.refining import BlockInputs
from superdb.methods.exemplar.settings import ExemplarSettings
from superdb.methods.registry import Method
from superdb.outputs.result import ParseResult
from superdb.store import builds, catalogue, classes, images
from superdb.store.database import Database
from superdb.vision.painting import Edit, Patch, centred, paint, reduced
from superdb.vision.resizing import resize_labels
from superdb.workflows import parse
from superdb.workflows.classes import legend
from superdb.workflows.windows import at_scale, plan

Value = TypeVar("Value")

FRAME = 640, 896  # what is parsed at once of a scene that goes by window
_SHOWN_PIXELS = 600_000  # that pass through the network after a stroke
_FILTERED_PIXELS = 2_500_000  # a view of more than these makes do with the whole image's overview
_EXAMPLES = 12_000  # pixels of all strokes together
_EXAMPLES_A_STROKE = 2000
_SURVEYED_PIXELS = 4000
_CACHED_BYTES = 900_000_000


@dataclass(frozen=True)
class Guess:
    """Labels for every `step`th pixel of a window."""

    window: Window
    step: int
    labels: np.ndarray
    confidence: np.ndarray  # of the same shape
    note: str = ""


class _Sight(NamedTuple):
    """A window of a plane at some step, within the area that is encoded as one image."""

    plane: int
    area: Window
    window: Window
    step: int

    @property
    def grid(self) -> Window:
        return reduced(self.window, self.step)


class _Examples(NamedTuple):
    """Some of one edit's pixels, in random order."""

    grid: Window  # at `step`
    step: int
    places: np.ndarray  # in the grid, flat
    inputs: np.ndarray


def _room(value: Any) -> int:
    """Anything fits, beside two others."""
    if isinstance(value, EncodedImage):
        size = value.tokens.nbytes * 4 + (value.refiner.values.nbytes if value.refiner else 0)
        size += value.query.raster.samples.nbytes
    elif isinstance(value, Raster) and isinstance(value.source, np.ndarray):
        size = value.source.nbytes
    elif isinstance(value, BlockInputs):
        size = value.fine.nbytes + value.wide.nbytes
    else:
        size = value.labels.size * 10 if isinstance(value, ParseResult) else 1_000_000
    return min(size, _CACHED_BYTES // 3)


@cached(LRUCache(_CACHED_BYTES, _room), key=lambda key, _: key, condition=threading.Condition())
def _remembered(key: Hashable, make: Callable[[], Value]) -> Value:
    return make()


def _evidence(edits: Sequence[Edit]) -> tuple[Edit, ...]:
    """What is accepted came from the guess, and has nothing to teach it."""
    return tuple(e for e in edits if not (isinstance(e, Patch) and e.effect == "accept"))


class Preview:
    """Of one image. What it works out is kept until the collection changes."""

    def __init__(self, database: Database, raster: Raster) -> None:
        self._database, self._raster = database, raster
        self._id = uuid.uuid4()
        self._frame: Window | None = None
        self._blank: PixelModel | None = None

    def _now(self) -> "_Moment":
        with self._database.connection() as connection:
            stamp = catalogue.stamp(connection)
        return _Moment(self, stamp)

    def goes_by_window(self) -> bool:
        return self._now().goes_by_window()

    def area(self, window: Window) -> Window:
        """What is parsed together with the window: the whole plane, or a frame at its centre."""
        whole = self._raster.whole
        if not self.goes_by_window():
            return whole
        if self._frame and self._frame.overlap(window) == window:
            return self._frame
        return centred(window, FRAME, whole)

    def in_view(
        self, plane: int, window: Window, step: int, edits: Sequence[Edit], method: str
    ) -> Guess | None:
        """The guess covers the window, or a frame in it. None until there is enough to go by."""
        now, strokes = self._now(), _evidence(edits)
        area, note = self._raster.whole, ""
        if now.goes_by_window():
            area = self._frame = self.area(self._focus(plane, window, strokes))
            window, step, note = area, 1, "The dashed frame follows your view and your strokes."
        if method != "exemplar":
            note = "Only the method exemplar learns from unsaved strokes." if strokes else note
            found = now.parse(plane, area, method, ())
            grid, shape = reduced(window.inside(area), step), reduced(area, step).shape
            labels = resize_labels(found.labels, shape)[grid.slices]
            confidence = cv2.resize(found.coarse_confidence, shape[::-1])[grid.slices]
            return Guess(window, step, labels, confidence, note)
        sight = now.affordable(_Sight(plane, area, window, step))
        if (labelling := now.label(sight, strokes)) is None:
            return None
        confidence = cv2.resize(labelling.confidence, sight.grid.shape[::-1])
        return Guess(sight.window, sight.step, labelling.labels, confidence, note)

    def _focus(self, plane: int, window: Window, strokes: Sequence[Edit]) -> Window:
        """The view if a frame can hold it, or else the last stroke in it, or else its middle."""
        if window.height <= FRAME[0] and window.width <= FRAME[1]:
            return window
        seen = (window.overlap(each.window) for each in strokes[::-1] if each.plane == plane)
        return centred(next((each for each in seen if all(each.shape)), window), (64, 64), window)

    def parse(
        self, plane: int, area: Window, method: str, edits: Sequence[Edit] = ()
    ) -> ParseResult:
        """Of every pixel of an `area`."""
        return self._now().parse(plane, area, method, _evidence(edits) * (method == "exemplar"))


class _Moment:
    """One image and one state of the collection."""

    def __init__(self, preview: Preview, stamp: str) -> None:
        self._preview, self._database = preview, preview._database
        self._key = preview._id, stamp

    def _once(self, make: Callable[[], Value], *key: Hashable) -> Value:
        return _remembered((*self._key, *key), make)

    def _raster(self) -> Raster:
        return self._once(lambda: parse.prepare(self._database, self._preview._raster), "raster")

    def goes_by_window(self) -> bool:
        def decide() -> bool:
            raster = self._preview._raster
            if raster.is_large or np.prod(raster.shape) <= _FILTERED_PIXELS:
                return raster.is_large
            with suppress(SuperdbError):  # no labels yet, or other bands, as a parse will say
                return parse.is_tiled(self._database, Method(), raster)
            return False

        return self._once(decide, "by window")

    def _has_evidence(self) -> bool:
        with self._database.connection() as connection:
            has_build = builds.find(connection, "exemplars") is not None
            return has_build and bool(images.labelled(connection, images.TRAIN))

    def _successors(self) -> dict[int, int]:
        def load() -> dict[int, int]:
            with self._database.connection() as connection:
                return classes.successors(connection)

        return self._once(load, "successors")

    def _query(self, plane: int, area: Window) -> Query:
        raster = self._raster().plane(plane)
        return Query(raster.read(area), threads=core_count(), is_window=area != raster.whole)

    def parse(self, plane: int, area: Window, method: str, strokes: Sequence[Edit]) -> ParseResult:
        def make() -> ParseResult:
            query = self._query(plane, area)
            if not strokes:
                return parse.parse(self._database, Method(method), query)
            with serial_blas:
                image = self._taught(self.affordable(_Sight(plane, area, area, 1)), strokes)
                if image is None:
                    raise NoEvidenceError("exemplars")
                found = self._with_data(image.label_all(), query.raster, query.raster.whole)
            names, colours = legend(self._database)
            return ParseResult(query.raster, found.labels, found.confidence, names, colours, method)

        return self._once(make, "parse", plane, area, method, tuple(strokes))

    def affordable(self, sight: _Sight) -> _Sight:
        """The same, made as coarse as is needed to label it at once."""
        plane, area, window, step = sight
        is_small = area.height * area.width <= _SHOWN_PIXELS
        if is_small or window.height * window.width > _FILTERED_PIXELS:
            window, step = area, 1
        while np.prod(reduced(window, step).shape) > _SHOWN_PIXELS:
            step *= 2
        grid = reduced(window, step)
        return _Sight(plane, area, area.overlap(Window(*(each * step for each in grid))), step)

    def label(self, sight: _Sight, strokes: Sequence[Edit]) -> Labelling | None:
        with serial_blas:
            inputs = self._inputs(sight)  # even with no evidence, to be ready for the first
            if (image := self._taught(sight, strokes)) is None:
                return None
            found = image.label(self._within(sight), sight.grid.shape, inputs)
        return self._with_data(found, image.query.raster, self._within(sight), sight.grid.shape)

    @staticmethod
    def _with_data(
        found: Labelling, raster: Raster, window: Window, shape: tuple[int, int] | None = None
    ) -> Labelling:
        labels = resize_labels(found.labels, shape or window.shape)
        if raster.valid is not None:
            labels[resize_labels(raster.valid[window.slices].view(np.uint8), labels.shape) == 0] = (
                UNLABELLED
            )
        return replace(found, labels=labels)

    def _encoded(self, plane: int, area: Window) -> EncodedImage:
        def encode() -> EncodedImage:
            query = at_scale(self._query(plane, area))
            if not self._has_evidence():
                blank = self._preview._blank
                image = EncodedImage.of(self._database, None, query, ExemplarSettings(), blank)
                self._preview._blank = image.refiner.model if image.refiner else None
                return image
            with builds.reading(self._database, "exemplars") as build:
                if plan(self._database, build, self._raster()).keeps_scale:
                    query = replace(query, is_window=True)
                settings = cast(ExemplarSettings, Method().settings(build))
                return EncodedImage.of(self._database, build, query, settings)

        return self._once(encode, "encoded", plane, area)

    def _within(self, sight: _Sight) -> Window:
        """In the encoded image, which has the collection's pixel size."""
        shape = self._encoded(sight.plane, sight.area).shape
        return sight.window.inside(sight.area).moved(sight.area.shape, shape)

    def _inputs(self, sight: _Sight) -> BlockInputs | None:
        image = self._encoded(sight.plane, sight.area)
        if image.refiner is None:
            return None
        return self._once(
            lambda: image.inputs(self._within(sight), sight.grid.shape), "inputs", sight
        )

    def _taught(self, sight: _Sight, strokes: Sequence[Edit]) -> EncodedImage | None:
        image = self._encoded(sight.plane, sight.area)
        if strokes and image.refiner:
            model = self._once(lambda: self._model(sight, strokes), "model", tuple(strokes))
            if model:
                return replace(image, taught=model)
        elif strokes and (added := self._exemplars(sight, strokes)):
            return image.with_exemplars(added)
        return image if image.matches else None

    def _area_of(self, edit: Edit, sight: _Sight) -> Window:
        """Where it was painted, as far as can be told."""
        whole = self._preview._raster.whole
        if sight.area == whole or all(sight.area.overlap(edit.window).shape):
            return self._once(lambda: sight.area, "area", edit)
        return self._once(lambda: centred(edit.window, FRAME, whole), "area", edit)

    def _painted(self, plane: int, grid: Window, step: int, edits: Sequence[Edit]) -> np.ndarray:
        blank = np.full(grid.shape, UNLABELLED, np.uint16)
        return paint(blank, grid, (e for e in edits if e.plane == plane), self._successors(), step)

    def _exemplars(self, sight: _Sight, strokes: Sequence[Edit]) -> list[Exemplars]:
        found = []
        for plane, area in {(each.plane, self._area_of(each, sight)) for each in strokes}:
            overview = self.affordable(_Sight(plane, area, area, 1))
            mask = self._painted(plane, overview.grid, overview.step, strokes)
            if mask.min() < UNLABELLED:
                found.append(cut_exemplars(self._encoded(plane, area).tokens, mask))
        return found

    def _model(self, sight: _Sight, strokes: Sequence[Edit]) -> PixelModel | None:
        image, inputs = self._encoded(sight.plane, sight.area), self._inputs(sight)
        assert image.refiner and inputs
        rows, labels = [], []
        for number, edit in enumerate(strokes):
            sample = partial(self._examples, edit, sight, number == len(strokes) - 1)
            if found := self._once(sample, "examples", edit):
                # A later stroke may have painted over this one, or erased it.
                now = self._painted(edit.plane, found.grid, found.step, strokes[number:])
                now = now.ravel()[found.places[: max(_EXAMPLES // len(strokes), 50)]]
                rows.append(found.inputs[np.flatnonzero(now != UNLABELLED)])
                labels.append(now[now != UNLABELLED])
        class_ids = np.concatenate([np.zeros(0, np.uint16), *labels])
        if not len(class_ids) or len({*class_ids.tolist(), *image.refiner.model.classes}) < 2:
            return None
        y, x = np.random.default_rng(0).integers(sight.grid.shape, size=(_SURVEYED_PIXELS, 2)).T
        bands = image.refiner.values.shape[2]
        return taught(image.refiner.model, bands, np.vstack(rows), class_ids, inputs.at(y, x))

    def _examples(self, edit: Edit, sight: _Sight, is_latest: bool) -> _Examples | None:
        """The latest edit was made in this view, whose inputs are ready. Others need their own."""
        area = self._area_of(edit, sight)
        is_seen = (edit.plane, area) == sight[:2] and all(sight.window.overlap(edit.window).shape)
        if not (is_seen and (is_latest or (sight.window == area and sight.step == 1))):
            if not all((part := area.overlap(edit.window)).shape):
                return None
            sight = self.affordable(_Sight(edit.plane, area, part, 1))
        grid = sight.grid.overlap(reduced(edit.window, sight.step))
        labelled = self._painted(edit.plane, grid, sight.step, [edit]) != UNLABELLED
        places = np.random.default_rng(0).permutation(np.flatnonzero(labelled))[:_EXAMPLES_A_STROKE]
        if not (len(places) and (inputs := self._inputs(sight))):
            return None
        y, x = np.divmod(places, grid.width)
        top, left = grid.inside(sight.grid)[:2]
        return _Examples(grid, sight.step, places, inputs.at(y + top, x + left))
