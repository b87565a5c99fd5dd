"""The result of a stack or a large scene, which stays on disk until a part of it is asked for."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from PIL import Image

from superdb.core.annotation import Annotation
from superdb.core.geometry import Window, grid
from superdb.core.limits import UNLABELLED
from superdb.core.raster import Raster
from superdb.objects.measurements import Measurements, measure
from superdb.objects.numbering import number_objects
from superdb.objects.planes import shares
from superdb.objects.segments import Segment
from superdb.outputs.overlay import LONGEST_SIDE, draw_overlay
from superdb.outputs.result import ParseResult
from superdb.outputs.scratch import PROBABILITY_STEPS, DiskPlane, Scratch
from superdb.vision.resizing import resize_labels

_SHOWN_SLICES = 9
_GAP = 4


class ChunkedResult(ParseResult):
    """`labels`, `confidence` and `objects` have the image's axes, and are read whole when used."""

    def __init__(
        self,
        raster: Raster,
        scratch: Scratch,
        classes: dict[int, str],
        colours: dict[int, tuple[int, int, int]],
        method: str,
        name: str,
        has_probabilities: bool,
        is_split: bool,
    ) -> None:
        fields = {"raster": raster, "classes": classes, "colours": colours, "method": method}
        vars(self).update(fields, name=name)  # the fields are frozen
        self._scratch = scratch
        self._has_probabilities = has_probabilities
        self._is_split = is_split
        self._numbered = set(range(raster.planes) if is_split else ())

    @cached_property
    def labels(self) -> np.ndarray:
        return self._stacked([self.read_labels(n, self.raster.whole) for n in self._planes])

    @cached_property
    def confidence(self) -> np.ndarray:
        return self._stacked([self._confidence(number) for number in self._planes])

    @cached_property
    def objects(self) -> np.ndarray:
        return self._stacked([self.read_objects(n, self.raster.whole) for n in self._planes])

    @cached_property
    def segments(self) -> list[Segment]:
        """Slice by slice."""
        return [each for number in self._planes for each in self.plane(number).segments]

    @property
    def has_probabilities(self) -> bool:
        return self._has_probabilities

    def plane(self, number: int) -> ParseResult:
        raster = self.raster.plane(number)
        return ParseResult(
            raster,
            self.read_labels(number, raster.whole),
            self._confidence(number),
            self.classes,
            self.colours,
            self.method,
            split_objects=self.read_objects(number, raster.whole) if self._is_split else None,
            name=self.name,
        )

    def measure(self, pixel_size: str | None = None) -> Measurements:
        slices = []
        for number in self._planes:
            labels, confidence = (self._scratch.plane(n, number) for n in ("labels", "confidence"))
            annotation = Annotation(labels, self.classes, self._numbers(number), is_guess=True)  # type: ignore[arg-type]
            place = self.raster.place_of(number) if self.raster.axes else None
            raster = self.raster.plane(number)
            slices.append(
                measure(
                    annotation,
                    raster,
                    confidence,
                    image=self.name,
                    pixel_size=pixel_size,
                    plane=place,
                )
            )
        return replace(Measurements.join(slices), numbers=None)

    def overlay(self) -> Image.Image:
        """Of a stack, up to nine evenly spaced slices, in reading order."""
        count = min(self.raster.planes, _SHOWN_SLICES)
        numbers = np.linspace(0, self.raster.planes - 1, count).round().astype(int).tolist()
        columns = math.ceil(count**0.5)
        views = [self.raster.plane(n).preview(LONGEST_SIDE // columns) for n in numbers]
        down, across = (side + _GAP for side in views[0].shape)
        shape = math.ceil(count / columns) * down - _GAP, columns * across - _GAP
        picture = np.full((*shape, 3), 255, np.uint8)
        labels = np.full(shape, UNLABELLED, np.uint16)
        objects = np.zeros(shape, np.int32) if self._is_split else None
        for order, (number, view) in enumerate(zip(numbers, views)):
            place = Window(order // columns * down, order % columns * across, *view.shape)
            picture[place.slices] = view.rgb
            labels[place.slices] = _reduced(self._scratch.plane("labels", number), view.shape)
            if objects is not None:
                objects[place.slices] = _reduced(self._numbers(number), view.shape)
        return draw_overlay(picture, labels, self.classes, self.colours, objects)

    def read_labels(self, plane: int, window: Window) -> np.ndarray:
        return self._scratch.plane("labels", plane)[window.slices]

    def read_objects(self, plane: int, window: Window) -> np.ndarray:
        return self._numbers(plane)[window.slices]

    def discard(self) -> None:
        self._scratch.discard()

    @property
    def _planes(self) -> range:
        return range(self.raster.planes)

    def _stacked(self, planes: list[np.ndarray]) -> np.ndarray:
        if not self.raster.axes:
            return planes[0]
        return np.reshape(planes, (*self.raster.axes.values(), *self.raster.shape))

    def _confidence(self, plane: int) -> np.ndarray:
        return shares(self._scratch.plane("confidence", plane), self.raster.whole.slices)

    def _probability(self, plane: int, class_id: int, window: Window) -> np.ndarray:
        steps = self._scratch.plane(f"probability-{class_id}", plane)[window.slices]
        return steps / np.float32(PROBABILITY_STEPS)

    def _numbers(self, plane: int) -> DiskPlane:
        numbers = self._scratch.plane("objects", plane)
        if plane not in self._numbered:
            number_objects(self._scratch.plane("labels", plane), self.classes, numbers)
            self._numbered.add(plane)
        return numbers


def _reduced(plane: DiskPlane, shape: tuple[int, int]) -> np.ndarray:
    reduced = np.empty(shape, plane.array.dtype)
    for block in grid(shape, max(1, 2048 * shape[1] // plane.shape[1])):
        part = plane[block.moved(shape, plane.shape).slices]
        reduced[block.slices] = resize_labels(part, block.shape)
    return reduced
