"""Results on standard output. Users' text stays text in a terminal and in a spreadsheet."""

import csv
import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from superdb.core.spreadsheets import inert

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_WIDEST_CELL = 200


def printable(text: object) -> str:
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], str(text))


def say(text: object) -> None:
    print(printable(text), flush=True)


def _plain(value: Any) -> Any:
    """What JSON can hold."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    return value if isinstance(value, str | int | None) else str(value)


def print_json(value: Any) -> None:
    print(json.dumps(_plain(value), indent=2))


def print_csv(columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    def cell(value: Any) -> Any:
        value = _plain(value)
        if isinstance(value, str):
            return inert(value)
        return json.dumps(value) if isinstance(value, list | dict) else value

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(cell, columns))
    writer.writerows(map(cell, row) for row in rows)


def print_table(columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    from tabulate import tabulate

    def cell(value: Any) -> str:
        value = _plain(value)
        if isinstance(value, float):
            return f"{value:.4g}" if abs(value) < 1000 else f"{value:.1f}"
        if isinstance(value, list):
            value = f"[{', '.join(map(cell, value))}]"
        text = printable("" if value is None else value)
        return text if len(text) <= _WIDEST_CELL else text[:_WIDEST_CELL] + "…"

    cells = [[cell(value) for value in row] for row in rows]
    print(tabulate(cells, list(map(printable, columns)), disable_numparse=True))
