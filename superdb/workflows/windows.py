"""Running a method on any raster: by window, at the collection's pixel size, around no-data."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from superdb.core.geometry import Window
from superdb.core.limits import UNLABELLED
from superdb.core.raster import Raster
from superdb.methods.base import Labelling, Query
from superdb.methods.registry import Method
from superdb.store.builds import Build
from superdb.store.database import Database
from superdb.vision.resizing import move_point, resize_labels

# In pixels of the collection's size. A window is a core, which it labels, and a margin around it.
_CORE = 1024
_MARGIN = 64
_LARGEST_CORE = 4096  # in the file's own pixels
_WHOLE_AREA = 1.5 * _CORE**2  # an image up to this size gains nothing from windows
_WIDER = 3.5  # times the largest training image's area, past which an image is a wider view
_FINE_PATCH, _COARSE_PATCH = 5, 64


@dataclass(frozen=True)
class Tiling:
    """How one plane is cut. Each pixel is labelled by one window."""

    shape: tuple[int, int]
    core: tuple[int, int]
    margin: int = 0
    keeps_scale: bool = False  # the image's size says nothing of the size of the things in it

    @property
    def cores(self) -> list[Window]:
        """In reading order."""
        (height, width), (down, across) = self.shape, self.core
        return [self.core_at(x, y) for y in range(0, height, down) for x in range(0, width, across)]

    @property
    def is_whole(self) -> bool:
        return self.core == self.shape

    def core_at(self, x: int, y: int) -> Window:
        core = Window(y - y % self.core[0], x - x % self.core[1], *self.core)
        return core.overlap(Window(0, 0, *self.shape))

    def around(self, core: Window) -> Window:
        margin = self.margin
        seen = Window.between(
            core.top - margin, core.left - margin, core.bottom + margin, core.right + margin
        )
        return seen.overlap(Window(0, 0, *self.shape))

    def query(self, query: Query, plane: int, core: Window) -> Query:
        """For a window, which is read now."""
        raster = query.raster.plane(plane).read(self.around(core))
        return replace(query, raster=raster, is_window=query.is_window or self.keeps_scale)


def plan(
    database: Database, build: Build, raster: Raster, excluded: tuple[int, ...] = ()
) -> Tiling:
    """A photo is parsed whole, since a larger one shows the same things in more pixels."""
    area = math.prod(raster.zoomed_shape)
    if area <= _WHOLE_AREA and not raster.is_large:
        return Tiling(raster.shape, raster.shape, keeps_scale=raster.pixel_size is not None)
    patch_side, is_wider = _training_scale(database, build, area, excluded)
    if not (raster.is_large or raster.is_scene or is_wider):
        return Tiling(raster.shape, raster.shape)
    # So that a window has neither too few patches to give context, nor too many to encode.
    factor = 2 if patch_side > _COARSE_PATCH else 0.5 if 0 < patch_side < _FINE_PATCH else 1
    side = min(_CORE * factor / raster.zoom, _LARGEST_CORE)
    down, across = (_even_part(length, side) for length in raster.shape)
    margin = 4 * math.ceil(_MARGIN / raster.zoom / 4)
    return Tiling(raster.shape, (down, across), margin, keeps_scale=True)


def label(database: Database, build: Build, method: Method, query: Query) -> Labelling:
    """One plane in memory. The answer has the plane's own shape, whatever its pixel size."""
    raster = query.raster
    if raster.valid is not None and not raster.valid.any():
        nothing = np.full(raster.shape, UNLABELLED, np.uint16)
        return Labelling(nothing, np.zeros(raster.shape, np.float32), {})
    scaled = at_scale(query)
    found = method.gather(database, build, scaled).decide(method.settings(build))
    if scaled is not query:
        found = _resized(found, raster.shape, query.wants_probabilities)
    if raster.valid is None:
        return found
    return replace(found, labels=np.where(raster.valid, found.labels, np.uint16(UNLABELLED)))


def at_scale(query: Query) -> Query:
    """At the collection's pixel size."""
    raster = query.raster
    if raster.zoom == 1:
        return query
    return replace(query, raster=raster.read(shape=raster.zoomed_shape), wants_probabilities=True)


def query_at(
    database: Database, build: Build, query: Query, x: int, y: int, plane: int = 0
) -> tuple[Query, int, int]:
    """What the method is given when a parse labels this point, and the point's x and y in that."""
    tiling = plan(database, build, query.raster, query.excluded)
    core = tiling.core_at(x, y)
    seen, part = tiling.around(core), at_scale(tiling.query(query, plane, core))
    row, column = move_point(x - seen.left, y - seen.top, seen.shape, part.raster.shape)
    return part, column, row


def spread_queries(database: Database, build: Build, query: Query, count: int) -> list[Query]:
    """Up to `count` windows from all over an image and its planes, ready for the method."""
    tiling = plan(database, build, query.raster)
    cores = tiling.cores
    total = query.raster.planes * len(cores)
    numbers = np.random.default_rng(0).choice(total, min(count, total), replace=False)
    places = [divmod(number, len(cores)) for number in sorted(numbers.tolist())]
    return [at_scale(tiling.query(query, plane, cores[number])) for plane, number in places]


def _training_scale(
    database: Database, build: Build, area: int, excluded: tuple[int, ...]
) -> tuple[float, bool]:
    """The side of a training image's patch, and whether an image of this area is a wider view."""
    if build.name != "exemplars":
        return 0, False
    from superdb.methods.exemplar.renewal import model_without

    if (model := model_without(database, build, excluded)) is None:
        return 0, False
    choices = model.choices
    return choices.patch_side, choices.keeps_scale and area > _WIDER * choices.largest_image


def _even_part(length: int, side: float) -> int:
    """A multiple of 4 that leaves no sliver at the end."""
    return min(length, 4 * math.ceil(length / math.ceil(length / side) / 4))


def _resized(found: Labelling, shape: tuple[int, int], keep_probabilities: bool) -> Labelling:
    """Probabilities are resized where the method has them, which keeps borders smooth."""
    method = cv2.INTER_AREA if shape[0] < found.labels.shape[0] else cv2.INTER_LINEAR

    def resized(plane: np.ndarray) -> np.ndarray:
        return cv2.resize(plane, shape[::-1], interpolation=method)

    labels, best, planes = resize_labels(found.labels, shape), np.zeros(shape, np.float32), {}
    for class_id, plane in (found.probabilities or {}).items():
        plane = resized(plane)
        labels, best = np.where(plane > best, np.uint16(class_id), labels), np.maximum(plane, best)
        if keep_probabilities:
            planes[class_id] = plane
    rims = None if found.rims is None else resized(found.rims)
    return Labelling(labels, resized(found.confidence), planes or None, rims)
