"""What the collection makes of the part of an image in view, with unsaved strokes as evidence."""

import math
import threading
import uuid
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from cachetools import LRUCache, cached

from superdb.core.errors import SuperdbError
from superdb.core.geometry import Window
from superdb.core.limits import UNLABELLED
from superdb.core.raster import Raster
from superdb.methods.base import NoEvidenceError
from superdb.methods.registry import DEFAULT, Method
from superdb.objects.planes import shares
from superdb.outputs.parse import Parse
from superdb.segmenter.segmenter import Segmenter
from superdb.store.database import Database
from superdb.store.images import TRAIN
from superdb.vision.painting import Edit, Patch, reduced
from superdb.vision.regions import is_strokes
from superdb.workflows.labels.classes import legend
from superdb.workflows.parsing import segmenters

if TYPE_CHECKING:
    from superdb.page.canvas import Canvas

FRAME = 640, 896  # what is parsed at once of a scene that goes by window
_CACHED_BYTES = 900_000_000
_BYTES_A_PIXEL = 240  # of evidence: the pixel stage's inputs
_SMALL = 2_000_000  # bytes


@dataclass(frozen=True)
class Guess:
    """Labels for every `step`th pixel of a window."""

    window: Window
    step: int
    labels: np.ndarray
    confidence: np.ndarray  # of the same shape, in percent
    note: str = ""
    caution: str = ""  # if the image is unlike the labelled ones


@cached(
    LRUCache(_CACHED_BYTES, lambda kept: kept[0]),
    lambda key, *_: key,
    condition=threading.Condition(),
)
def _kept(key: Hashable, room: float, make: Callable[[], Any]) -> tuple[float, Any]:
    """Anything fits, beside two others."""
    return min(room, _CACHED_BYTES // 3), make()


def _strokes(edits: Sequence[Edit]) -> tuple[Edit, ...]:
    """All but what was accepted, which came from the guess."""
    return tuple(e for e in edits if not (isinstance(e, Patch) and e.effect == "accept"))


class Preview:
    """Of one image. What it works out is kept for as long as the segmenter is the same."""

    def __init__(self, database: Database, canvas: Canvas) -> None:
        self._database, self._canvas, self._raster = database, canvas, canvas.raster
        self._id = uuid.uuid4()
        self._frame: Window | None = None
        self._frames: dict[Edit, Window] = {}  # in which each edit was made

    def goes_by_window(self) -> bool:
        if math.prod(self._raster.shape) > math.prod(FRAME) or self._raster.pixel_size:
            with (
                suppress(SuperdbError),
                self._segmenter(DEFAULT) as (segmenter, raster),
            ):  # a parse will say
                return len(segmenter.cores(raster)) > 1
        return False

    def area(self, window: Window) -> Window:
        """What is parsed together with the window: the whole plane, or a frame at its centre."""
        if not self.goes_by_window():
            return self._raster.whole
        if self._frame and self._frame.overlap(window) == window:
            return self._frame
        return window.centred(FRAME, self._raster.whole)

    def in_view(
        self, plane: int, window: Window, step: int, edits: Sequence[Edit], method: str
    ) -> Guess | None:
        """The guess covers the window, or a frame in it. None until there is enough to go by."""
        area, note = self._raster.whole, ""
        if self.goes_by_window():
            area = self._frame = self.area(self._focus(plane, window, _strokes(edits)))
            window, step, note = area, 1, "The dashed frame follows your view and your strokes."
        if method != DEFAULT and _strokes(edits):
            note = f"Only the method {DEFAULT} learns from unsaved strokes."
        try:
            found = self.parse(plane, area, method, edits)
        except NoEvidenceError:
            return None
        start = Window(*(each * step for each in reduced(window, step))).overlap(area)
        down, across = (slice(each.start, each.stop, step) for each in start.inside(area).slices)
        confidence = shares(found.layers.plane("confidence", 0), (down, across))
        return Guess(
            start,
            step,
            found.labels[down, across],
            np.rint(100 * confidence).astype(np.uint8),
            note,
            found.caution,
        )

    def parse(self, plane: int, area: Window, method: str, edits: Sequence[Edit] = ()) -> Parse:
        """Of every pixel of an `area`."""
        strokes = tuple(edits) if method == DEFAULT else ()
        with self._segmenter(method) as (segmenter, raster):

            def label() -> Parse:
                if method == DEFAULT and not strokes:  # so that all is ready for the first
                    self._examples(segmenter, raster, plane, area, ())
                taught = self._taught(segmenter, raster, plane, area, strokes)
                return taught.label(raster.plane(plane), area)

            found = self._once(
                label, segmenter.hash, plane, area, strokes, room=8 * math.prod(area.shape)
            )
        return replace(found, classes=segmenter.classes, colours=segmenter.colours)

    def _focus(self, plane: int, window: Window, strokes: Sequence[Edit]) -> Window:
        """The view if a frame can hold it, or else the last stroke in it, or else its middle."""
        if window.height <= FRAME[0] and window.width <= FRAME[1]:
            return window
        seen = (window.overlap(each.window) for each in strokes[::-1] if each.plane == plane)
        return next((each for each in seen if all(each.shape)), window).centred((64, 64), window)

    def _once[Value](
        self, make: Callable[[], Value], *key: Hashable, room: float = _SMALL
    ) -> Value:
        return _kept((self._id, *key), room, make)[1]

    @contextmanager
    def _segmenter(self, method: str) -> Iterator[tuple[Segmenter, Raster]]:
        """One that remembers its searches of this image, and the image as it sees it."""
        if method == DEFAULT and segmenters.is_blank(self._database):
            blank = self._once(
                partial(segmenters.blank, self._database, self._raster, True), "blank"
            )
            names, colours = legend(self._database)
            opened: Any = nullcontext(replace(blank, classes=names, colours=colours))
        else:
            opened = segmenters.current(self._database, Method(method))
        with opened as segmenter:
            fitted = (
                segmenter.labeller.digest,
                method,
                repr((segmenter.calibration, segmenter.scale)),
            )
            raster = self._once(partial(segmenter.prepare, self._raster), fitted)

            def memory(key: Any, search: Callable[[], Any]) -> Any:
                room = math.prod(key[1].shape) * raster.zoom**2 * _BYTES_A_PIXEL
                return self._once(search, fitted, key, room=max(room, _SMALL))

            yield replace(segmenter, memory=memory, keeps_inputs=True), raster

    def _taught(
        self,
        segmenter: Segmenter,
        raster: Raster,
        plane: int,
        area: Window,
        strokes: tuple[Edit, ...],
    ) -> Segmenter:
        """Each stroke is learned in the frame in which it was painted, as far as can be told."""
        for edit in strokes:
            is_seen = all(area.overlap(edit.window).shape)
            self._frames.setdefault(
                edit, area if is_seen else edit.window.centred(FRAME, raster.whole)
            )
        is_whole = area == raster.whole
        places = dict.fromkeys((e.plane, area if is_whole else self._frames[e]) for e in strokes)
        examples = [self._examples(segmenter, raster, *place, strokes) for place in places]
        replaced = [each for _, ids in examples for each in ids]
        return segmenter.taught([each for each, _ in examples if each is not None], replaced)

    def _examples(
        self,
        segmenter: Segmenter,
        raster: Raster,
        plane: int,
        area: Window,
        strokes: tuple[Edit, ...],
    ) -> tuple[Any, list[int]]:
        """What saving would teach, and the stored images whose strokes that would replace."""
        own = tuple(e for e in strokes if e.plane == plane and all(area.overlap(e.window).shape))
        pieces = tuple(each for each in self._canvas.pieces() if each.plane == plane)

        def learn() -> tuple[Any, list[int]]:
            step = 2 ** max(math.ceil(-math.log2(raster.zoom)), 0)  # so that no thin stroke is lost
            stored, mask = (self._canvas.labels(plane, area, step, each) for each in ((), own))
            is_new = (mask != stored) & all(each.split == TRAIN for each in pieces)
            replaced = [each.id for each in pieces]
            if not (is_new.any() and area == raster.whole and is_strokes(mask)):
                painted = self._canvas.labels(plane, area, step, _strokes(own))
                mask, replaced = np.where(is_new & (painted != stored), mask, UNLABELLED), []
            return segmenter.examples(raster.plane(plane), area, mask), replaced

        return self._once(
            learn, "examples", segmenter.hash, plane, area, own, pieces, room=5 * _SMALL
        )
