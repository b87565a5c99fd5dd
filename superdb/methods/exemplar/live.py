"""Labels parts of an image again and again, with unsaved strokes as further evidence.

The image is encoded and searched once. Filters always run at its full size, but only the pixels
that the screen can show pass through the network, so a stroke costs the same on any image.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from superdb.core.geometry import Window
from superdb.core.workers import side_by_side
from superdb.methods.base import Labelling, Query
from superdb.methods.exemplar import upsampling
from superdb.methods.exemplar.clustering import Exemplars
from superdb.methods.exemplar.filters import CELL, blocks
from superdb.methods.exemplar.pixel_model import PATCH_SHARPNESS, PixelModel
from superdb.methods.exemplar.preview import blank_refiner
from superdb.methods.exemplar.refining import BlockInputs, Refiner
from superdb.methods.exemplar.retrieval import Matches, Neighbours
from superdb.methods.exemplar.settings import ExemplarSettings
from superdb.methods.exemplar.steps import gather
from superdb.store.builds import Build
from superdb.store.database import Database
from superdb.vision.resizing import stretched_part

Planes = dict[int, np.ndarray]


@dataclass(frozen=True)
class EncodedImage:
    query: Query
    settings: ExemplarSettings
    tokens: np.ndarray
    matches: Matches | None  # None in an empty collection
    planes: Planes
    refiner: Refiner | None  # None where patch scores have the last word
    taught: PixelModel | None = None  # the refiner's model, after it has seen the strokes

    @classmethod
    def of(
        cls,
        database: Database,
        build: Build | None,
        query: Query,
        settings: ExemplarSettings,
        blank: PixelModel | None = None,
    ) -> "EncodedImage":
        """With no build, `blank` is another part's model, so that both scale their inputs alike."""
        if build is None:
            refiner = blank_refiner(query)
            refiner = replace(refiner, model=blank or refiner.model)
            return cls(query, settings, refiner.tokens, None, {}, refiner)
        findings = gather(database, build, query, settings)
        matches = findings.matches
        planes = matches.planes(settings, query.threads)
        refines = findings.model and findings.model.choices.refines
        found = findings.refiner(planes) if refines else None
        return cls(query, settings, matches.tokens, matches, planes, found)

    @property
    def shape(self) -> tuple[int, int]:
        return self.query.raster.shape

    def inputs(self, window: Window, shape: tuple[int, int]) -> BlockInputs:
        """Of evenly spaced pixels of a window, laid out as an image of `shape`."""
        refiner, block = self.refiner, (slice(0, shape[0]), slice(0, shape[1]))
        assert refiner
        if window.shape == shape and not (window.top % CELL or window.left % CELL):
            return replace(refiner.inputs(window.slices), block=block)
        cells = [-(-length // CELL) for length in shape]
        places = [
            [
                start
                + ((np.arange(count * CELL // side) + 0.5) * side * length / shown).astype(int)
                for start, length, shown, count in zip(window[:2], window.shape, shape, cells)
            ]
            for side in (1, CELL)
        ]
        parts = [window.overlap(_window(each)) for each in blocks(self.shape)]
        tasks = [partial(_sampled, refiner, p, window, places) for p in parts if all(p.shape)]
        sampled = side_by_side(tasks, self.query.threads)
        layers = []
        for kind, (ys, xs) in enumerate(places):
            layers.append(np.empty((len(sampled[0][kind][1]), len(ys), len(xs)), np.float32))
            for where, values in (each[kind] for each in sampled):
                layers[-1][:, *where] = values
        return BlockInputs(block, *layers)

    def with_exemplars(self, added: Sequence[Exemplars]) -> "EncodedImage":
        assert self.matches
        unstored = Neighbours.unstored(added)
        matches = replace(self.matches, neighbours=[n + unstored for n in self.matches.neighbours])
        return replace(self, planes=matches.planes(self.settings, self.query.threads))

    def label(
        self, window: Window, shape: tuple[int, int], inputs: BlockInputs | None = None
    ) -> Labelling:
        """At the size of `shape`. `inputs` are the window's, where they have been kept."""
        planes = {id: self._part(plane, window, shape) for id, plane in self.planes.items()}
        if self.refiner is None:
            return upsampling.label(planes, shape, PATCH_SHARPNESS, False)
        no_values = np.empty((*shape, 0))
        refiner = Refiner(self.taught or self.refiner.model, no_values, self.tokens, planes)
        threads = self.query.threads if inputs else 1
        inputs = inputs or self.inputs(window, shape)
        side = -(-shape[0] // (threads * CELL)) * CELL
        strips = [
            partial(_label_rows, refiner, inputs, top, side) for top in range(0, shape[0], side)
        ]
        labels, confidence = map(np.vstack, zip(*side_by_side(strips, threads)))
        return Labelling(labels, confidence)

    def label_all(self) -> Labelling:
        """Every pixel, at full size."""
        if self.refiner is None:
            return self.label(Window(0, 0, *self.shape), self.shape)
        labels, confidence = np.empty(self.shape, np.uint16), np.empty(self.shape, np.float32)

        def fill(window: Window) -> None:
            found = self.label(window, window.shape)
            labels[window.slices], confidence[window.slices] = found.labels, found.confidence

        side_by_side(
            [partial(fill, _window(each)) for each in blocks(self.shape)], self.query.threads
        )
        return Labelling(labels, confidence)

    def _part(self, plane: np.ndarray, window: Window, shape: tuple[int, int]) -> np.ndarray:
        if window.shape == self.shape:
            return plane
        down, across = shape[0] / window.height, shape[1] / window.width
        whole = round(self.shape[0] * down), round(self.shape[1] * across)
        corner = round(window.top * down), round(window.left * across)
        return stretched_part(plane, whole, corner, shape)


def _label_rows(
    refiner: Refiner, inputs: BlockInputs, top: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Labels and confidence. A margin of two cells keeps them as they are for the whole."""
    start, stop = max(top - 2 * CELL, 0), top + count + 2 * CELL
    down, across = inputs.block
    strip = BlockInputs(
        (slice(start, min(stop, down.stop)), across),
        inputs.fine[:, start:stop],
        inputs.wide[:, start // CELL : stop // CELL],
    )
    probabilities = refiner.probabilities(strip)[:, top - start : top - start + count]
    labels = refiner.classes.astype(np.uint16)[probabilities.argmax(axis=0)]
    return labels, probabilities.max(axis=0)


def _window(block: tuple[slice, slice]) -> Window:
    return Window.between(block[0].start, block[1].start, block[0].stop, block[1].stop)


def _sampled(
    refiner: Refiner, part: Window, window: Window, places: list[list[np.ndarray]]
) -> list[tuple[tuple[slice, slice], np.ndarray]]:
    """For fine inputs and for wide ones: which places lie in `part`, and the inputs there."""
    top, left = part.top // CELL * CELL, part.left // CELL * CELL
    inputs = refiner.inputs(Window.between(top, left, part.bottom, part.right).slices)
    found = []
    for (ys, xs), values, side in zip(places, (inputs.fine, inputs.wide), (1, CELL)):
        ys, xs = ys.clip(max=window.bottom - 1), xs.clip(max=window.right - 1)
        down = slice(*np.searchsorted(ys, [part.top, part.bottom]))
        across = slice(*np.searchsorted(xs, [part.left, part.right]))
        taken = values[:, (ys[down, None] - top) // side, (xs[across] - left) // side]
        found.append(((down, across), taken))
    return found
