"""Tables of an image's objects, and of the area and count of each class."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.geometry import PixelSize
from superdb.core.limits import UNLABELLED
from superdb.core.raster import Raster
from superdb.core.tiling import Slices, window_of
from superdb.objects.centre_lines import mean_widths, measure_lines
from superdb.objects.numbering import objects_of
from superdb.objects.planes import Plane, shares, windows
from superdb.objects.properties import measure_properties
from superdb.vision.runs import run_lengths

Columns = dict[str, np.ndarray]
Row = dict[str, Any]


@dataclass(frozen=True)
class Objects:
    """One plane's objects, by class id and with no unit in the columns' names."""

    pixel_size: PixelSize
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
    pixel_size: PixelSize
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
    def join(
        cls, slices: Sequence[Measurements], facts: Sequence[Row], numbers: Plane
    ) -> Measurements:
        """Of a whole image, from those of its slices. Their rows of areas end with `facts`."""

        def joined(tables: list[Columns]) -> Columns:
            return {name: np.concatenate([each[name] for each in tables]) for name in tables[0]}

        objects = joined([each.object_columns for each in slices])
        tables = [each.area_columns for each in slices]
        areas = joined([table | _repeated(row, table) for table, row in zip(tables, facts)])
        return cls(objects, areas, slices[0].pixel_size, numbers)

    def __repr__(self) -> str:
        from tabulate import tabulate

        return tabulate(self.areas, "keys")


def measure(
    annotation: Annotation,
    raster: Raster,
    confidence: Plane = None,
    *,
    image: str = "",
    plane: Mapping[str, int] | None = None,
    lengths: bool = False,
) -> Measurements:
    """Of one plane. In a stack, `plane` is its place along each axis, from 0."""
    numbers = objects_of(annotation)
    found = measure_objects(annotation, numbers, raster, confidence)
    place: Row = {"image": image}
    if plane:
        axes = {f"slice_{axis.lower()}": index + 1 for axis, index in plane.items()}
        place |= axes | {"counted": "slice by slice"}
    tables = _object_table(found, annotation.classes), _area_table(found, annotation)
    for table, columns in zip(tables, _line_columns(found, numbers, annotation) if lengths else ()):
        table |= columns
    objects, areas = (_repeated(place, table) | table for table in tables)
    return Measurements(objects, areas, found.pixel_size, numbers)


def measure_objects(
    annotation: Annotation,
    numbers: Plane,
    raster: Raster,
    confidence: Plane = None,
) -> Objects:
    def channels(part: Slices) -> list[np.ndarray]:
        bands = list(np.moveaxis(raster.read(window_of(part)).all_samples, 2, 0))[
            : raster.band_count
        ]
        return bands if confidence is None else [*bands, shares(confidence, part)]

    found = measure_properties(numbers, annotation.labels, channels, annotation.is_guess)
    size = raster.pixel_size or PixelSize()
    spacing = size.width, size.height
    columns = {
        "object": found.numbers,
        "class_id": found.classes,
        "area": found.pixels * size.area,
        "perimeter": found.perimeters(spacing),
        **dict(zip(("major_axis", "minor_axis"), found.axes(spacing))),
        **dict(zip(("centroid_x", "centroid_y"), found.centroids)),
        **dict(zip(("x", "y", "width", "height"), found.boxes)),
        "pixels": found.pixels,
        "touches_edge": found.at_edge,
    }
    if raster.position:
        columns["map_x"], columns["map_y"] = raster.position.to_map(*found.centroids + 0.5)
    if confidence is None:
        return Objects(size, columns, found.means)
    return Objects(size, columns | {"confidence": found.means[-1]}, found.means[:-1])


def _object_table(found: Objects, classes: Mapping[int, str]) -> Columns:
    columns, size = found.columns, found.pixel_size
    table = {"object": columns["object"], "class": _names(columns["class_id"], classes)}
    table[size.area_column] = columns["pixels" if size.unit == "px" else "area"]
    for name in ("perimeter", "major_axis", "minor_axis"):
        table[f"{name}_{size.plain_unit}"] = columns[name]
    table |= {f"{name}_px": columns[name] for name in ("centroid_x", "centroid_y")}
    table |= {name: columns[name] for name in ("map_x", "map_y") if name in columns}
    table |= {f"box_{name}_px": columns[name] for name in ("x", "y", "width", "height")}
    table |= {f"mean_band_{band}": means for band, means in enumerate(found.means, 1)}
    return table | {
        name: columns[name] for name in ("confidence", "touches_edge") if name in columns
    }


def _area_table(found: Objects, annotation: Annotation) -> Columns:
    ids = np.array(sorted(annotation.classes), int)
    pixels, size = pixels_by_id(annotation.labels), found.pixel_size
    return {
        "class": _names(ids, annotation.classes),
        size.area_column: pixels[ids] if size.unit == "px" else pixels[ids] * size.area,
        "share": pixels[ids] / max(pixels[:UNLABELLED].sum(), 1),
        "count": np.bincount(found.columns["class_id"], minlength=UNLABELLED)[ids],
    }


def _line_columns(found: Objects, numbers: Plane, annotation: Annotation) -> list[Columns]:
    """For the objects, and for the classes."""
    own, size = found.columns, found.pixel_size
    length, forks, ends = measure_lines(numbers, own["object"], (size.height, size.width))
    width, ids = mean_widths(own["area"], length), sorted(annotation.classes)
    sums = (length, length * width, forks, ends)
    totals = [np.bincount(own["class_id"], each, UNLABELLED)[ids].astype(float) for each in sums]
    totals[1] = totals[1] / np.maximum(totals[0], 1e-30)
    names = f"length_{size.plain_unit}", f"mean_width_{size.plain_unit}", "branch_points", "ends"
    return [
        dict(zip(names, (*values[:2], *np.array(values[2:], int))))
        for values in ([length, width, forks, ends], totals)
    ]


def pixels_by_id(labels: Plane) -> np.ndarray:
    pixels = np.zeros(UNLABELLED + 1, np.int64)
    for window in windows(labels.shape):
        lengths, values = run_lengths(np.asarray(labels[window.core]))
        np.add.at(pixels, values, lengths)
    return pixels


def _repeated(row: Row, table: Columns) -> Columns:
    return {name: np.full(len(table["class"]), value, object) for name, value in row.items()}


def _names(ids: np.ndarray, classes: Mapping[int, str]) -> np.ndarray:
    return np.array([classes[class_id] for class_id in ids.tolist()], object)


def _rows(columns: Columns) -> Iterator[Row]:
    return (dict(zip(columns, row)) for row in zip(*(each.tolist() for each in columns.values())))
