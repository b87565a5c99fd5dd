"""The one way from pixels to labels. Parse, preview, evaluate, explain and audit all take it."""

import hashlib
import json
import logging
import math
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from superdb.core.calibration import Calibration
from superdb.core.geometry import Window
from superdb.core.limits import UNLABELLED
from superdb.core.raster import Adaptation, Raster
from superdb.core.workers import Workers, core_count, serial_blas
from superdb.methods.base import Labeller, Labelling, Learner, Reasons
from superdb.methods.scale import Scale
from superdb.methods.settings import Settings
from superdb.objects.splitting import Norms
from superdb.outputs.layers import DiskLayers, Layers, in_steps
from superdb.outputs.parse import UNFAMILIAR_SHARE, Parse, Recorder
from superdb.segmenter import windows
from superdb.segmenter.windows import Part
from superdb.vision.resizing import (
    best_class,
    move_point,
    resize_labels,
    resize_plane,
    shape_with_area,
)

log = logging.getLogger("superdb")

# Gives what was made under a key before, or else makes it. It spares searching a window twice.
Memory = Callable[[Hashable, Callable[[], Any]], Any]

# Of the windows that this machine labels at once, which bounds the memory on any number of cores.
_PIXELS_AT_ONCE = 6_000_000
_DISTRUST = 3  # confidence halves a quarter of the way past the limit of familiarity
_DRAWN_PIXELS = 2_000_000  # borders of a reduced image are drawn no finer than this


@dataclass(frozen=True)
class Segmenter:
    """A method as fitted to some labels, frozen. Several threads may use it at once."""

    method: str
    settings: Settings
    labeller: Labeller
    calibration: Calibration
    scale: Scale
    norms: Mapping[int, Norms]  # by class id, in pixels at the working scale
    classes: dict[int, str]
    colours: dict[int, tuple[int, int, int]]
    recorder: Recorder | None = field(default=None, repr=False)
    memory: Memory | None = field(default=None, repr=False)  # serves one image only
    keeps_inputs: bool = False  # in that memory, which makes deciding again quicker still

    @property
    def description(self) -> dict[str, Any]:
        """All but the labeller and the colours, as JSON."""
        return {
            "method": self.method,
            "settings": self.settings.as_dict(),
            "calibration": asdict(self.calibration),
            "scale": asdict(self.scale),
            "norms": {id: asdict(each) for id, each in self.norms.items()},
            "classes": self.classes,
        }

    @cached_property
    def hash(self) -> str:
        """Equal for segmenters that were fitted alike, to the same labels."""
        text = json.dumps([self.description, self.labeller.digest], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    @property
    def learner(self) -> Learner:
        """The labeller, of the default method."""
        return cast(Learner, self.labeller)

    def prepare(
        self, raster: Raster, name: str = "The image", threads: int = 0, **reading: Any
    ) -> Raster:
        """With the collection's bands, and the levels and the `zoom` at which it is labelled."""
        if raster.adaptation and reading.get("bands") is None:
            return raster
        raster = self.calibration.fit(raster, name, **reading)
        raster, scale = replace(raster, zoom=self._scale.working(raster)), self.scale.of(raster)
        with serial_blas:
            raster = self.labeller.adapted(raster, self.calibration, scale, threads or core_count())
        is_resampled = scale.is_fixed and raster.zoomed_shape != raster.shape
        found = replace(raster.adaptation or Adaptation(), is_resampled=is_resampled)
        return replace(raster, adaptation=found)

    def cores(self, raster: Raster) -> list[Window]:
        """The windows in which each plane of an image is labelled."""
        return windows.cores(self.prepare(raster), self._scale)

    def label(
        self,
        raster: Raster,
        window: Window | None = None,
        *,
        workers: Workers | None = None,
        threads: int = 0,
        probabilities: bool = False,
        layers: Layers | None = None,
        on_progress: Callable[[float], object] = float,
    ) -> Parse:
        """All of an image, or a window of one plane. It goes on from what the `layers` hold."""
        raster = self.prepare(raster, threads=threads)
        cores, shown = ([window], raster.read(window)) if window else (self.cores(raster), raster)
        layers = layers or self.new_layers(shown)
        places = [(plane, core) for plane in range(raster.planes) for core in cores]
        if layers.done:
            log.info("Going on from %d of %d windows, parsed earlier.", layers.done, len(places))
        places = places[layers.done :]
        labelled = self._label_places(raster, places, workers or Workers(), threads, probabilities)
        for number, (found, (plane, core)) in enumerate(zip(labelled, places), 1):
            for name, values in found.items():
                layers.plane(name, plane)[core.inside(window or raster.whole).slices] = values
            layers.count_window()
            on_progress(number / len(places))
        norms = {id: each.scaled(1 / raster.zoom) for id, each in self.norms.items()}
        origin = self.method, self.hash, raster.zoom
        return Parse(
            shown, layers, self.classes, self.colours, *origin, norms, probabilities, self.recorder
        )

    def new_layers(self, raster: Raster, folder: Path | None = None, key: str = "") -> Layers:
        """On disk if the image stays in its file, and then kept in `folder` to resume from."""
        shape = raster.planes, *raster.shape
        if raster.axes or raster.is_large:
            return DiskLayers(shape, self.cores(raster)[0].shape, folder, key)
        return Layers(shape)

    def explain(self, raster: Raster, x: int, y: int, plane: int = 0) -> tuple[int, Reasons]:
        """The label that `label` gives a point, and why. Only its window is read."""
        raster = self.prepare(raster)
        core = next(each for each in self.cores(raster) if y < each.bottom and x < each.right)
        part = self._part(raster, plane, core)
        x, y = x - core.left + part.core.left, y - core.top + part.core.top
        with serial_blas:
            evidence = self._gather(part, core_count())
            found = self._decide(part, evidence, True)
            row, column = move_point(x, y, part.raster.shape, part.raster.zoomed_shape)
            reasons = self.labeller.explain(evidence, self.settings, column, row)
        label = int(resize_labels(found.labels, part.raster.shape)[y, x])
        scores, drawn = reasons.scores, found.labels.shape
        if found.probabilities and max(scores, key=scores.__getitem__, default=None) != label:
            at = move_point(x, y, part.raster.shape, drawn)
            last = {
                id: float(resize_plane(each, drawn)[at]) for id, each in found.probabilities.items()
            }
            return label, replace(
                reasons, scores=last, retrieved_scores=reasons.retrieved_scores or scores
            )
        return label, reasons

    def examples(self, raster: Raster, window: Window, strokes: np.ndarray) -> Any:
        """What a mask, of any size, over a window of one plane teaches. None if nothing."""
        part = self._part(self.prepare(raster), 0, window)
        mask = np.full(part.raster.zoomed_shape, UNLABELLED, np.uint16)
        core = part.core.moved(part.raster.shape, mask.shape)
        mask[core.slices] = resize_labels(strokes, core.shape)
        with serial_blas:
            return self.learner.examples(self._gather(part, core_count()), self.settings, mask)

    def taught(self, examples: Sequence[Any], replaced: Sequence[int] = ()) -> Segmenter:
        """As `Learner.taught`. It needs no new search."""
        if not (examples or replaced):
            return self
        with serial_blas:
            return replace(self, labeller=self.learner.taught(examples, replaced))

    def parts(self, raster: Raster, windows_seen: int, count: int) -> tuple[np.ndarray, float]:
        """Unit vectors that sum up an image, and its strangeness, from some windows all over it."""
        raster = self.prepare(raster, threads=1)
        places = [(plane, core) for plane in range(raster.planes) for core in self.cores(raster)]
        chosen = sorted(np.random.default_rng(0).permutation(len(places))[:windows_seen])
        found = [self._gather(self._part(raster, *places[n]), 1) for n in chosen]
        strangeness = [self.learner.strangeness(each) for each in found]
        worse = np.quantile(strangeness, 1 - UNFAMILIAR_SHARE, method="lower")
        return self.learner.parts(found, count), float(worse)

    @property
    def _scale(self) -> Scale:
        return self.settings.adjusted(self.scale)

    def _part(self, raster: Raster, plane: int, core: Window) -> Part:
        return windows.read_part(raster, self._scale, plane, core)

    def _label_places(
        self,
        raster: Raster,
        places: list[tuple[int, Window]],
        workers: Workers,
        threads: int,
        probabilities: bool,
    ) -> Iterator[dict[str, np.ndarray]]:
        if len(places) <= 1 or threads == 1:
            parts = (self._part(raster, *place) for place in places)
            return map(partial(self._label_part, threads or core_count(), probabilities), parts)
        area = math.prod(places[0][1].shape) * max(raster.zoom, 1) ** 2
        at_once = min(len(places), core_count(), max(1, int(_PIXELS_AT_ONCE / area)))
        task: Any = partial(self._label_part, workers.threads_each(at_once), probabilities)
        if not workers.scheduler:
            task = partial(_in_turn, threading.Semaphore(at_once), task)
        title = "slices" if places[0][1] == raster.whole else "windows"
        return workers.map(task, places, title, lambda place: self._part(raster, *place))

    def _label_part(self, threads: int, probabilities: bool, part: Part) -> dict[str, np.ndarray]:
        """The core's values in each layer."""
        raster, core = part.raster, part.core.slices
        if raster.valid is not None and not raster.valid.any():
            return {"labels": np.full(part.core.shape, UNLABELLED, np.uint16)}
        with serial_blas:
            found = self._decide(part, self._gather(part, threads), probabilities)
        labels = resize_labels(found.labels, raster.shape)
        if raster.valid is not None:
            labels = np.where(raster.valid, labels, np.uint16(UNLABELLED))
        shares = {"confidence": found.confidence, "rims": found.rims}
        if found.strangeness > 1:
            shares["confidence"] = found.confidence / found.strangeness**_DISTRUST
            shares["unfamiliar"] = np.ones((1, 1), np.float32)
        shares |= {
            f"probability-{id}": each for id, each in found.probabilities.items() if probabilities
        }
        return {"labels": labels[core]} | {
            name: resize_plane(in_steps(name, each), raster.shape)[core]
            for name, each in shares.items()
            if each is not None
        }

    def _gather(self, part: Part, threads: int) -> Any:
        def gather() -> Any:
            return self.labeller.gather(part.query(threads, self.keeps_inputs), self.settings)

        return (
            self.memory((*part.key, self.settings.search_key), gather) if self.memory else gather()
        )

    def _decide(self, part: Part, evidence: Any, probabilities: bool) -> Labelling:
        """A resampled image is labelled by its probabilities, which keeps borders smooth."""
        shape, working = part.raster.shape, part.raster.zoomed_shape
        if math.prod(shape) > (most := max(_DRAWN_PIXELS, math.prod(working))):
            shape = shape_with_area(shape, most)
        found = self.labeller.decide(evidence, self.settings, probabilities or shape != working)
        if shape == working or not found.probabilities:
            return found
        return replace(found, labels=best_class(found.probabilities, shape))


def _in_turn(turns: threading.Semaphore, task: Callable[[Part], Any], part: Part) -> Any:
    with turns:
        return task(part)
