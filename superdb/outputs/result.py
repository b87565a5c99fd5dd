"""What a parse returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from superdb.core.annotation import Annotation
from superdb.core.errors import SuperdbError
from superdb.core.geometry import Window
from superdb.core.limits import UNLABELLED
from superdb.core.parse import Parse
from superdb.formats.images.encoding import encode_image
from superdb.objects.measurements import Measurements, measure
from superdb.objects.numbering import objects_of
from superdb.objects.segments import Segment, find_segments
from superdb.outputs.overlay import draw_overlay
from superdb.outputs.writer import save_parse


@dataclass(frozen=True)
class ParseResult(Parse):
    """A parse that can also list, measure, draw and save itself."""

    # Told what each file will read back as, so that an ingest knows it for a guess.
    on_written: Callable[[Annotation], None] | None = field(default=None, repr=False)
    name: str = ""  # of the image's file

    @cached_property
    def segments(self) -> list[Segment]:
        """Pixels of one label that share a side, merged into objects; the largest first."""
        return find_segments(self.labels, self._upsampled_confidence(), self.classes)

    @cached_property
    def objects(self) -> np.ndarray:
        """(H, W) int32: a number for each object, and 0 on the background."""
        return objects_of(self.annotation)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """(classes, H, W) float32, in the order of the class ids. NaN at no-data."""
        if not self.has_probabilities:
            raise SuperdbError("This parse kept no probabilities. Pass probabilities=True.")
        planes = [
            self.read_probability(plane, class_id, self.raster.whole)
            for plane in range(self.raster.planes)
            for class_id in sorted(self.classes)
        ]
        return np.reshape(planes, (*self.raster.axes.values(), -1, *self.raster.shape))

    def measure(self, pixel_size: str | None = None) -> Measurements:
        """Tables of the objects and of each class's area. `pixel_size` is such as "0.65 um"."""
        return measure(
            self.annotation, self.raster, self.confidence, image=self.name, pixel_size=pixel_size
        )

    def overlay(self) -> Image.Image:
        """The image tinted by class, above a legend, at a size fit for a screen."""
        return draw_overlay(
            self.raster.rgb, self.labels, self.classes, self.colours, self.split_objects
        )

    def save(self, out_dir: Path | str, stem: str) -> list[Path]:
        """Write the labels, STEM.overlay.jpg, STEM.json and any probabilities; give their paths."""
        return save_parse(self, Path(out_dir), stem)

    # By part, which is how the result of a stack or a large scene is written

    @property
    def has_probabilities(self) -> bool:
        return self.class_planes is not None

    def plane(self, number: int) -> "ParseResult":
        """One slice of a stack, counted from 0, as a result of its own."""
        self.raster.plane(number)
        return self

    def read_labels(self, plane: int, window: Window) -> np.ndarray:
        return self.labels[window.slices]

    def read_objects(self, plane: int, window: Window) -> np.ndarray:
        return self.objects[window.slices]

    def read_probability(self, plane: int, class_id: int, window: Window) -> np.ndarray:
        has_data = self.read_labels(plane, window) != UNLABELLED
        return np.where(has_data, self._probability(plane, class_id, window), np.float32("nan"))

    def discard(self) -> None:
        """Deletes what was kept on disk to resume from. Call it once the result is saved."""

    def _probability(self, plane: int, class_id: int, window: Window) -> np.ndarray:
        planes = self.class_planes or {}
        return planes[class_id][window.slices] if class_id in planes else np.zeros((), np.float32)

    def _repr_png_(self) -> bytes:
        return encode_image(self.overlay(), "PNG")
