"""What a segmenter makes of an image, a stack or a scene."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from superdb.core.annotation import Annotation
from superdb.core.errors import SuperdbError
from superdb.core.geometry import Window
from superdb.core.limits import MAX_PIXELS, UNLABELLED
from superdb.core.raster import Raster
from superdb.core.version import VERSION
from superdb.formats import LABELS_ENDING, OVERLAY_ENDING
from superdb.formats.folder.files import encode_json
from superdb.formats.images.encoding import encode_image
from superdb.formats.images.pieces import cells
from superdb.formats.images.tiff_writing import write_like
from superdb.objects.measurements import Measurements, measure, pixels_by_id
from superdb.objects.planes import Plane, shares
from superdb.objects.segments import Segment, find_segments
from superdb.objects.splitting import Norms, split_objects
from superdb.outputs.label_files import labels_png, write_labels_tiff
from superdb.outputs.layers import Layers
from superdb.outputs.ledger import Contents, Ledger
from superdb.outputs.measurements import objects_image
from superdb.outputs.overlay import draw_slices

ENDINGS = (
    *(LABELS_ENDING, ".labels.tif", OVERLAY_ENDING, ".json"),
    *(".probabilities.tif", ".objects.png", ".objects.tif"),
)
UNFAMILIAR_SHARE = 0.25  # of a stack or a scene, past which all of it is flagged
_FLAG_STEP = 16  # pixels
Recorder = Callable[[Raster, Annotation], None]  # notes a guess, so that an ingest knows it


@dataclass(frozen=True)
class Parse:
    """One class for every pixel that has data. A stack's arrays have its own axes first.

    The arrays of a stack or a large scene stay on disk, and are read whole only when used.
    """

    raster: Raster = field(repr=False)
    layers: Layers = field(repr=False)
    classes: dict[int, str]  # every class of the collection
    colours: dict[int, tuple[int, int, int]] = field(repr=False)
    method: str
    segmenter: str = ""  # its hash
    scale: float = 1  # the factor by which the image was resampled for it
    norms: Mapping[int, Norms] = field(default_factory=dict, repr=False)  # in this image's pixels
    has_probabilities: bool = field(default=False, repr=False)
    recorder: Recorder | None = field(default=None, repr=False)
    name: str = ""  # of the image's file
    first_plane: int = field(default=0, repr=False)  # in the layers

    @cached_property
    def labels(self) -> np.ndarray:
        """(H, W) uint16 class ids; `superdb.UNLABELLED` at no-data."""
        return self._whole(partial(self._read, "labels"))

    @cached_property
    def confidence(self) -> np.ndarray:
        """(H, W) float32 from 0 to 1."""
        return self._whole(lambda n, _, part: shares(self._layer("confidence", n), part.slices))

    @cached_property
    def objects(self) -> np.ndarray:
        """(H, W) int32: a number for each object, and 0 on the background."""
        return self._whole(partial(self._read, "objects"))

    @cached_property
    def probabilities(self) -> np.ndarray:
        """(classes, H, W) float32, in the order of the class ids. NaN at no-data."""
        if not self.has_probabilities:
            raise SuperdbError("This parse kept no probabilities. Pass probabilities=True.")
        return self._whole(self._read_probability, len(self.classes))

    @cached_property
    def segments(self) -> list[Segment]:
        """Pixels of one label that share a side: slice by slice, and the largest first."""
        if self.raster.axes:
            return [segment for each in self._planes for segment in each.segments]
        return find_segments(self.labels, self.confidence, self.classes)

    @property
    def annotation(self) -> Annotation:
        return Annotation(self.labels, self.classes, self.objects, self.method, is_guess=True)

    @property
    def provenance(self) -> dict[str, Any]:
        """What it takes to trace a figure, and to get it again."""
        return {
            "version": VERSION,
            "segmenter": self.segmenter,
            "scale": round(self.scale, 4),
            "unfamiliar": self.unfamiliar,
        }

    @cached_property
    def unfamiliar(self) -> bool:
        """Whether much of the image is unlike all that is labelled, so it may well be wrong."""
        if not self.layers.has("unfamiliar"):
            return False
        spots = np.s_[::_FLAG_STEP, ::_FLAG_STEP]
        flagged = judged = 0
        for each in self._planes:
            flagged += int(np.count_nonzero(each._layer("unfamiliar")[spots]))
            judged += int(np.count_nonzero(each._layer("labels")[spots] != UNLABELLED))
        return bool(flagged > UNFAMILIAR_SHARE * judged)

    @property
    def differences(self) -> list[str]:
        """In words, how an unfamiliar image differs from the labelled ones."""
        found = list(self.raster.adaptation.differences) if self.raster.adaptation else []
        return (found or ["it shows other things, or shows them otherwise"]) * self.unfamiliar

    @property
    def caution(self) -> str:
        """A sentence for people, if it is unfamiliar."""
        return f"Unlike the labelled images: {', and '.join(self.differences)}." * self.unfamiliar

    @property
    def relit(self) -> bool:
        """Whether another exposure was undone to label it. Measurements keep the file's values."""
        return bool(self.raster.adaptation and self.raster.adaptation.is_relit)

    @property
    def is_one_plane(self) -> bool:
        """And one that fits in memory."""
        return not self.raster.axes and math.prod(self.raster.shape) <= MAX_PIXELS

    def plane(self, number: int) -> Parse:
        """One slice of a stack, counted from 0, as a result of its own."""
        return replace(
            self, raster=self.raster.plane(number), first_plane=self.first_plane + number
        )

    def measure(self, pixel_size: str | None = None, *, lengths: bool = False) -> Measurements:
        """Tables of the objects and of each class's area. `pixel_size` is such as "0.65 um".

        With `lengths`, both also describe the objects' centre lines.
        """
        raster, slices = self.raster.sized(pixel_size), []
        for number in range(raster.planes):
            labels, objects, confidence = (
                self._layer(n, number) for n in ("labels", "objects", "confidence")
            )
            found = Annotation(labels, self.classes, objects, is_guess=True)
            place = raster.place_of(number) if raster.axes else None
            slices.append(
                measure(
                    found,
                    raster.plane(number),
                    confidence,
                    image=self.name,
                    plane=place,
                    lengths=lengths,
                )
            )
        numbers = None if raster.axes or raster.is_large else self.objects
        facts = [
            self.provenance | {"unfamiliar": self.unfamiliar or each.unfamiliar}
            for each in self._planes
        ]
        return Measurements.join(slices, facts, numbers)

    def overlay(self) -> Image.Image:
        """The image tinted by class, above a legend. Of a stack, up to nine of its slices."""
        is_split = any(each.told_apart for each in self.norms.values())
        objects = partial(self._layer, "objects") if is_split else None
        return draw_slices(
            self.raster,
            partial(self._layer, "labels"),
            self.classes,
            self.colours,
            objects,
            self.caution,
        )

    def summary(self, image_name: str) -> dict[str, Any]:
        """The contents of STEM.json."""
        height, width = self.raster.shape
        document = {"image": image_name, "width": width, "height": height, "method": self.method}
        document |= self.provenance | {"differences": self.differences, "relit": self.relit}
        document["classes"] = {str(id): name for id, name in sorted(self.classes.items())}
        if size := self.raster.pixel_size:
            document["pixel_size"] = {"width": size.width, "height": size.height, "unit": size.unit}
        if self.raster.axes:
            document["axes"] = dict(self.raster.axes)
        if height * width > MAX_PIXELS:  # it may have millions of segments
            pixels = np.sum([pixels_by_id(each._layer("labels")) for each in self._planes], axis=0)
            return document | {
                "areas": {name: int(pixels[id]) for id, name in sorted(self.classes.items())}
            }
        segments = [
            segment.as_dict() | ({"slice": number} if self.raster.axes else {})
            for number, each in enumerate(self._planes, 1)
            for segment in each.segments
        ]
        return document | {"segments": segments}

    def save(self, out_dir: Path | str, stem: str) -> list[Path]:
        """Write the labels, STEM.overlay.jpg, STEM.json and any probabilities; give their paths."""
        ledger = Ledger(Path(out_dir))
        files = {stem + ending: data for ending, data in self.files(stem).items()}
        with ledger.alone():
            for name in files:
                if not ledger.may_write(name):
                    raise SuperdbError(
                        f"{ledger.folder / name}: exists, and is not as superdb left it. "
                        "Move it, or choose another stem or folder."
                    )
            return ledger.write(files, stem)

    def files(self, image_name: str, with_objects: bool = False) -> dict[str, Contents]:
        """By the endings of their names: the labels, the overlay, the summary, and any others."""
        self.record()
        raster, files = self.raster, dict[str, Contents]()
        needs_tiff = raster.axes or raster.is_large or raster.position
        tiff = partial(
            write_labels_tiff, raster, partial(self._read, "labels"), self.colours, self.classes
        )
        if self.is_one_plane:
            files[LABELS_ENDING] = labels_png(self.labels, self.colours, self.classes, True)
        else:
            files[".labels.tif"] = tiff
        files[OVERLAY_ENDING] = encode_image(self.overlay(), "JPEG", quality=90, subsampling=0)
        files[".json"] = encode_json(self.summary(image_name))
        if needs_tiff:
            files[".labels.tif"] = tiff
        if self.has_probabilities:
            names = tuple(name for _, name in sorted(self.classes.items()))
            files[".probabilities.tif"] = lambda file: write_like(
                file, raster, self._read_probability, np.float32, names, math.nan
            )
        if with_objects and needs_tiff:
            read = partial(self._read, "objects")
            files[".objects.tif"] = lambda file: write_like(file, raster, read, np.uint32)
        elif with_objects:
            files.update([objects_image(self.objects)])
        return files

    def record(self, read_back: Annotation | None = None) -> None:
        """Notes it as a guess, in the pieces in which an ingest would meet it.

        `read_back` is what becomes of it in a format that doesn't keep every pixel.
        """
        for each in self._planes if self.recorder else ():
            labels = read_back.labels if read_back else each._layer("labels")
            objects = read_back.objects if read_back else each._layer("objects")
            for cell in cells(each.raster):
                numbers = None if objects is None else objects[cell.slices]
                drawn = Annotation(labels[cell.slices], self.classes, numbers)
                self.recorder(each.raster.read(cell), drawn)  # type: ignore[misc]

    def discard(self) -> None:
        """Deletes what was kept on disk to resume from. Call it once the result is saved."""
        self.layers.discard()

    @property
    def _planes(self) -> Iterator[Parse]:
        return map(self.plane, range(self.raster.planes))

    def _layer(self, name: str, plane: int = 0) -> Plane:
        """Objects are found when they are first asked for."""
        layers, number = self.layers, self.first_plane + plane
        if name == "objects" and number not in layers.numbered:
            rims = layers.plane("rims", number) if layers.has("rims") else None
            labels = layers.plane("labels", number)
            split_objects(labels, rims, self.classes, self.norms, layers.plane(name, number))
            layers.numbered.add(number)
        return layers.plane(name, number)

    def _read(self, name: str, plane: int, _channel: int, part: Window) -> np.ndarray:
        return self._layer(name, plane)[part.slices]

    def _read_probability(self, plane: int, channel: int, part: Window) -> np.ndarray:
        values = shares(
            self._layer(f"probability-{sorted(self.classes)[channel]}", plane), part.slices
        )
        return np.where(
            self._read("labels", plane, 0, part) == UNLABELLED, np.float32("nan"), values
        )

    def _whole(
        self, read: Callable[[int, int, Window], np.ndarray], channels: int = 0
    ) -> np.ndarray:
        raster = self.raster
        parts = [
            read(n, c, raster.whole) for n in range(raster.planes) for c in range(channels or 1)
        ]
        shape = *raster.axes.values(), *[channels] * bool(channels), *raster.shape
        return np.reshape(parts if len(parts) > 1 else parts[0], shape)

    def _repr_png_(self) -> bytes:
        return encode_image(self.overlay(), "PNG")
