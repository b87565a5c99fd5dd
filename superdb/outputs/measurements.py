"""The contents of STEM.objects.png, objects.csv and areas.csv."""

import csv
import io
import threading
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import tifffile

from superdb.core.spreadsheets import inert
from superdb.objects.measurements import Columns, Measurements
from superdb.outputs.ledger import Ledger, numbered

_FILE_COLUMN = "objects_file"
_Lines = tuple[list[str], str]  # column names, and rows as CSV


def objects_image(numbers: np.ndarray) -> tuple[str, bytes]:
    """The ending of the file's name, and a 16-bit PNG or, for more objects, a 32-bit TIFF."""
    if numbers.max() <= 0xFFFF:
        return ".objects.png", cv2.imencode(".png", numbers.astype(np.uint16))[1].tobytes()
    tifffile.imwrite(file := io.BytesIO(), numbers.astype(np.uint32), compression="zlib")
    return ".objects.tif", file.getvalue()


def objects_csv(measurements: Measurements) -> bytes:
    return _encode([_lines(measurements.object_columns)])


def areas_csv(measurements: Measurements) -> bytes:
    return _encode([_lines(measurements.area_columns)])


class MeasurementTables:
    """Gathers a run's rows, and on `close` adds them to those of earlier runs in the folder.

    An image's new rows replace its old ones. A table that someone has edited is kept, and the rows
    go to objects-2.csv or areas-2.csv. `add` is thread-safe.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._lock = threading.Lock()
        self._images: dict[str, tuple[_Lines, _Lines]] = {}

    def add(self, measurements: Measurements, objects_file: str) -> None:
        objects, areas = (
            _lines(table | {_FILE_COLUMN: np.full(len(table["class"]), objects_file, object)})
            for table in (measurements.object_columns, measurements.area_columns)
        )
        with self._lock:
            self._images[objects_file] = objects, areas

    def close(self) -> list[Path]:
        with self._lock:
            images, self._images = self._images, {}
        renewed = {_stem(_text(name)) for name in images}
        files = {}
        for table, parts in zip(("objects", "areas"), zip(*images.values())):
            names = (f"{numbered(table, number)}.csv" for number in count(1))
            name = next(filter(self._ledger.may_write, names))
            files[name] = _encode([*self._earlier(name, renewed), *parts])
        return self._ledger.write(files, "") if files else []

    def _earlier(self, name: str, renewed: set[str]) -> list[_Lines]:
        if not self._ledger.exists(name):
            return []
        with (self._ledger.folder / name).open(encoding="utf-8-sig", newline="") as file:
            rows = csv.reader(file)
            header = next(rows)
            column = header.index(_FILE_COLUMN)
            kept = _csv(row for row in rows if _stem(row[column]) not in renewed)
        return [(header, kept)] if kept else []


def _stem(objects_file: str) -> str:
    return objects_file.rpartition(".")[0]


def _text(text: str) -> str:
    return inert(text).encode(errors="backslashreplace").decode()  # a file's name may be any bytes


def _lines(columns: Columns) -> _Lines:
    return list(columns), _csv(zip(*(_cells(*column) for column in columns.items())))


def _cells(name: str, values: np.ndarray) -> list:
    cells = values.tolist()
    if values.dtype.kind == "f":
        form = "%.12g" if name.startswith(("area", "map")) else "%.7g"
        return [form % cell for cell in cells]
    if name == "unfamiliar":
        return [str(cell).lower() for cell in cells]
    if values.dtype == object:
        texts = {cell: _text(str(cell)) for cell in set(cells)}
        return [texts[cell] for cell in cells]
    return cells


def _csv(rows: Iterable[Iterable]) -> str:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def _encode(parts: Sequence[_Lines]) -> bytes:
    """Images may differ in their units and bands. Each leaves the others' columns empty."""
    header = list(dict.fromkeys(name for names, _ in parts for name in names))
    texts = [_csv([header])]
    for names, text in parts:
        if names != header:
            rows = csv.DictReader(io.StringIO(text, newline=""), names)
            text = _csv([row.get(name) for name in header] for row in rows)
        texts.append(text)
    whole = "".join(texts)
    return whole.encode("ascii" if whole.isascii() else "utf-8-sig")  # Excel needs the mark
