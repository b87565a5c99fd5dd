"""Tables of an image's objects, and of the area and count of each class."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.geometry import Window
from superdb.core.limits import UNLABELLED
from superdb.core.raster import Raster
from superdb.objects.numbering import objects_of
from superdb.objects.planes import Plane, shares, windows
from superdb.objects.shapes import measure_shapes
from superdb.objects.units import Scale, scale_of
from superdb.vision.runs import run_lengths

Columns = dict[str, np.ndarray]
Row = dict[str, Any]


@dataclass(frozen=True)
class Objects:
    """One plane's objects, by class id and with no unit in the columns' names."""

    scale: Scale
    columns: Columns
    means: np.ndarray  # (bands, objects): the file's own values, also in bands that aren't in use


@dataclass(frozen=True, repr=False)
class Measurements:
    """Two tables, each a list of dicts that `pandas.DataFrame` takes as it is.

    Attributes
    ----------
    objects : list of dict
        A row for each object.
    areas : list of dict
        A row for each class, and for each slice of a stack, even where the count is 0.
    count : int
        The number of objects.
    numbers : (H, W) ndarray of int32
        Each pixel's object, or 0. None for a stack.
    """

    object_columns: Columns
    area_columns: Columns
    scale: Scale
    numbers: Plane = field(default=None)

    @cached_property
    def objects(self) -> list[Row]:
        return list(_rows(self.object_columns))

    @cached_property
    def areas(self) -> list[Row]:
        return list(_rows(self.area_columns))

    @property
    def count(self) -> int:
        return len(self.object_columns["object"])

    @classmethod
    def join(cls, slices: Sequence["Measurements"]) -> "Measurements":
        """Of a stack, from those of its slices."""

        def joined(tables: list[Columns]) -> Columns:
            return {name: np.concatenate([each[name] for each in tables]) for name in tables[0]}

        objects = joined([each.object_columns for each in slices])
        return cls(objects, joined([each.area_columns for each in slices]), slices[0].scale)

    def __repr__(self) -> str:
        from tabulate import tabulate

        return tabulate(self.areas, "keys")


def measure(
    annotation: Annotation,
    raster: Raster,
    confidence: Plane = None,
    *,
    image: str = "",
    pixel_size: str | None = None,
    plane: Mapping[str, int] | None = None,
) -> Measurements:
    """Of one plane. In a stack, `plane` is its place along each axis, from 0."""
    numbers = objects_of(annotation)
    found = measure_objects(annotation, numbers, raster, confidence, pixel_size)
    place: Row = {"image": image}
    if plane:
        axes = {f"slice_{axis.lower()}": index + 1 for axis, index in plane.items()}
        place |= axes | {"counted": "slice by slice"}
    tables = _object_table(found, annotation.classes), _area_table(found, annotation)
    objects, areas = (
        {name: np.full(len(table["class"]), value, object) for name, value in place.items()} | table
        for table in tables
    )
    return Measurements(objects, areas, found.scale, numbers)


def measure_objects(
    annotation: Annotation,
    numbers: Plane,
    raster: Raster,
    confidence: Plane = None,
    pixel_size: str | None = None,
) -> Objects:
    def channels(part: tuple[slice, slice]) -> list[np.ndarray]:
        down, across = part
        window = Window.between(down.start, across.start, down.stop, across.stop)
        bands = list(np.moveaxis(raster.read(window).all_samples, 2, 0))[: raster.band_count]
        return bands if confidence is None else [*bands, shares(confidence, part)]

    shapes = measure_shapes(numbers, annotation.labels, channels, annotation.is_guess)
    scale = scale_of(raster, pixel_size)
    spacing = scale.width, scale.height
    columns = {
        "object": shapes.numbers,
        "class_id": shapes.classes,
        "area": shapes.pixels * scale.area,
        "perimeter": shapes.perimeters(spacing),
        **dict(zip(("major_axis", "minor_axis"), shapes.axes(spacing))),
        **dict(zip(("centroid_x", "centroid_y"), shapes.centroids)),
        **dict(zip(("x", "y", "width", "height"), shapes.boxes)),
        "pixels": shapes.pixels,
        "touches_edge": shapes.at_edge,
    }
    if raster.position:
        columns["map_x"], columns["map_y"] = raster.position.to_map(*shapes.centroids + 0.5)
    if confidence is None:
        return Objects(scale, columns, shapes.means)
    return Objects(scale, columns | {"confidence": shapes.means[-1]}, shapes.means[:-1])


def _object_table(found: Objects, classes: Mapping[int, str]) -> Columns:
    columns, scale = found.columns, found.scale
    table = {"object": columns["object"], "class": _names(columns["class_id"], classes)}
    table[scale.area_column] = columns["pixels" if scale.unit == "px" else "area"]
    for name in ("perimeter", "major_axis", "minor_axis"):
        table[f"{name}_{scale.unit}"] = columns[name]
    table |= {f"{name}_px": columns[name] for name in ("centroid_x", "centroid_y")}
    table |= {name: columns[name] for name in ("map_x", "map_y") if name in columns}
    table |= {f"box_{name}_px": columns[name] for name in ("x", "y", "width", "height")}
    table |= {f"mean_band_{band}": means for band, means in enumerate(found.means, 1)}
    return table | {
        name: columns[name] for name in ("confidence", "touches_edge") if name in columns
    }


def _area_table(found: Objects, annotation: Annotation) -> Columns:
    ids = np.array(sorted(annotation.classes), int)
    pixels = np.zeros(UNLABELLED + 1, np.int64)
    for window in windows(annotation.labels.shape):
        lengths, values = run_lengths(np.asarray(annotation.labels[window.core]))
        np.add.at(pixels, values, lengths)
    scale = found.scale
    return {
        "class": _names(ids, annotation.classes),
        scale.area_column: pixels[ids] if scale.unit == "px" else pixels[ids] * scale.area,
        "share": pixels[ids] / max(pixels[:UNLABELLED].sum(), 1),
        "count": np.bincount(found.columns["class_id"], minlength=UNLABELLED)[ids],
    }


def _names(ids: np.ndarray, classes: Mapping[int, str]) -> np.ndarray:
    return np.array([classes[class_id] for class_id in ids.tolist()], object)


def _rows(columns: Columns) -> Iterator[Row]:
    return (dict(zip(columns, row)) for row in zip(*(each.tolist() for each in columns.values())))
