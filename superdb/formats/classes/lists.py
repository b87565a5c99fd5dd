"""Class lists as text or CSV: a name on each line, with a value, a colour, both or neither."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from superdb.core.errors import SuperdbError
from superdb.core.limits import MAX_CLASSES, UNLABELLED
from superdb.formats.classes.colours import Colour, from_hex, unpack
from superdb.formats.folder.files import read_text, some_of
from superdb.formats.folder.names import class_name, words_of
from superdb.formats.sample import SourceClass

_FILE_NAME = re.compile(
    r"_?(classes|labels|(class|label)[_-]?(names|map|dict|list|colou?rs))\.(txt|csv|tsv)", re.I
)
_HEADINGS = {
    "name": "(class|label|category)?names?|class(es)?|labels?|category|categories",
    "value": "(class|label|category|pixel|mask|gr[ae]y)?(id|index|idx|value|number|no|code)|pixel",
    "colour": "(rgb|hex)?colou?r(rgb|hex|code)?|rgb(values?)?|hex(code)?",
    "red": "r|red",
    "green": "g|green",
    "blue": "b|blue",
}
_NUMBER = r"[+-]?\d+(?:\.0+)?(?:(?:\.\d+)?E\+\d\d)?"
_CODE = rf"(?:{_NUMBER}|#[0-9a-fA-F]{{6}})"
_GAP = r"[\s,;:=|()\[\]\"]"
# A name between two runs of numbers and colours, either of which may be empty.
_FREE_LINE = re.compile(
    rf"((?:{_GAP}*{_CODE}\.?(?={_GAP}))*){_GAP}*(.*?)((?:{_GAP}+{_CODE})*)[\s,;:|\"]*"
    rf"(?(3)(?:(?<=\d)[)\]])?)[\s,;:|\"]*"
)
_CVAT_LINE = re.compile(r"([^:]+):(\d+,\d+,\d+|):[^:]*:[^:]*")
_PADDING = ' \t,;"\x1a'  # empty cells, and the end-of-file mark of some Windows programs
_NO_HEADINGS = "has several columns of text, and no heading `name` to choose one"
_REMEDY = "Write one class a line, as `road`, `road,7` or `road,7,#804080`."


@dataclass(frozen=True)
class ClassList:
    origin: str = field(compare=False)
    classes: dict[int, SourceClass]
    states_values: bool = False  # otherwise the lines are counted from 0

    @property
    def states_colours(self) -> bool:
        return any(listed.colour for listed in self.classes.values())


@dataclass(frozen=True)
class _Row:
    line: int
    name: str
    value: int | None = None
    colour: Colour | None = None


class _BadLineError(Exception):
    """Its arguments are the line's number and what is wrong with it."""


def choose_class_list(named: Path | None, files: Iterable[Path]) -> ClassList | None:
    """The list that the user named, or else the one among `files`."""
    if named:
        return read_class_list(named)
    lists = [read_class_list(file) for file in files if _FILE_NAME.fullmatch(file.name)]
    if any(other != lists[0] for other in lists[1:]):
        raise SuperdbError(
            f"These class lists differ: {some_of(found.origin for found in lists)}. "
            "Choose one with --classes FILE, or ingest their folders one by one."
        )
    return lists[0] if lists else None


def read_class_list(path: Path) -> ClassList:
    lines = {
        number: " ".join(re.split("[ \xa0]+", line.strip(" \xa0")))
        for number, line in enumerate(re.split(r"\r*\n|\r", read_text(path)), 1)
        if not re.match(r'\s*(#(?![0-9a-fA-F]{6}\b)|"?sep=)', line)
    }
    filled = {number: line for number, line in lines.items() if line.strip(_PADDING)}
    if len(filled) > MAX_CLASSES + 10:  # room for headings; the exact count is checked later
        raise SuperdbError(f"{path}: lists over {MAX_CLASSES} classes, the limit. Merge some.")
    try:
        rows = _rows_under_headings(filled)
        if rows is None:
            rows = _rows_without_headings(filled)
            _check_no_gaps(rows, blank=sorted(lines.keys() - filled.keys()))
        if not rows:
            raise SuperdbError(f"{path}: names no classes. {_REMEDY}")
        return ClassList(str(path), _numbered(rows), states_values=rows[0].value is not None)
    except _BadLineError as error:
        number, fault = error.args
        raise SuperdbError(
            f"{path}, line {number} ({lines[number][:60]!r}): {fault}. {_REMEDY}"
        ) from None


def _cells(number: int, line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise _BadLineError(number, f"is not text in columns ({error})") from error
    return [cell.strip() for cell in cells]


def _columns(headings: list[str]) -> dict[str, int]:
    """Where each known column is. Beside `name`, a column `label` or `class` holds the value."""
    keys = ["".join(words_of(heading)) for heading in headings]
    clearest_first = sorted(keys, key=lambda key: not re.search("name|value", key))
    columns: dict[str, int] = {}
    for role, pattern in _HEADINGS.items():
        unused = (key for key in clearest_first if keys.index(key) not in columns.values())
        if found := [key for key in unused if re.fullmatch(pattern, key)]:
            columns[role] = keys.index(found[0])
    spare = [at for at, key in enumerate(keys) if key in ("label", "class")]
    if spare and columns.get("name") != spare[0]:
        columns.setdefault("value", spare[0])
    return columns


def _rows_under_headings(lines: dict[int, str]) -> list[_Row] | None:
    """None if there are no headings. Lines above them are a title."""
    candidates = [
        (number, delimiter, _columns(_cells(number, line, delimiter)))
        for number, line in list(lines.items())[:10]
        for delimiter in ",;\t| "
        if not re.search(r"(?<!\w)\d", line)
    ]
    first = min(lines, default=0)
    candidates = [
        (number, delimiter, columns)
        for number, delimiter, columns in candidates
        if "name" in columns
        # One known word may as well be a class, unless it opens the file.
        and (len(columns) > 1 or (number == first and delimiter != " "))
    ]
    if not candidates:
        return None
    start, delimiter, columns = max(candidates, key=lambda c: (c[1] != " ", len(c[2])))
    below = {number: line for number, line in lines.items() if number > start}
    if delimiter == " ":
        return _rows_without_headings(below)
    headings = _cells(start, lines[start], delimiter)
    unknown = [at for at, name in enumerate(headings) if name and at not in columns.values()]
    rows = []
    for number, line in below.items():
        cells = _cells(number, line, delimiter)
        if cells == headings:
            continue
        if columns.get("colour") == len(headings) - 1:  # an unquoted `r,g,b`
            cells[len(headings) - 1 :] = [" ".join(cells[len(headings) - 1 :])]
        if any(cells[len(headings) :]):
            raise _BadLineError(number, "has more cells than there are headings")
        unexplained = (cell for at in unknown for cell in cells[at : at + 1])
        if "value" not in columns and any(re.fullmatch(_CODE, cell) for cell in unexplained):
            raise _BadLineError(start, "has no heading `value` or `colour` over its numbers")
        cell = {role: "".join(cells[at : at + 1]) for role, at in columns.items()}
        colour = cell.get("colour") or " ".join(cell.get(c, "") for c in ("red", "green", "blue"))
        value = _value(number, cell["value"]) if "value" in cell else None
        rows.append(_Row(number, cell["name"], value, _colour(number, colour)))
    return rows


def _rows_without_headings(lines: dict[int, str]) -> list[_Row]:
    rows = [_free_row(number, line) for number, line in lines.items()]
    coded = [row for row in rows if row.value is not None or row.colour]
    # In `type 1`, `type 2` and in `sky`, `route 66`, the numbers belong to the names.
    if all(re.fullmatch(r"[^\d,;:=|\t][^,;:=|\t]* \d+|\d+ [^\t]+", lines[r.line]) for r in coded):
        repeats = len({row.name for row in coded}) < len(coded)
        if not any(row.colour for row in coded) and (repeats or 2 * len(coded) <= len(rows)):
            rows = [_Row(number, line.strip(_PADDING)) for number, line in lines.items()]
            coded = []
    if len(rows) == 1 and not coded:  # all the names on one line
        return [_Row(rows[0].line, name) for name in re.split("[,;\t]", rows[0].name)]
    if rows and not coded and all(re.search("[,;\t]", row.name) for row in rows):
        raise _BadLineError(rows[0].line, _NO_HEADINGS)
    for row in rows if coded else []:
        if (row.value is None, not row.colour) != (coded[0].value is None, not coded[0].colour):
            raise _BadLineError(row.line, f"has other columns than line {coded[0].line}")
    return rows


def _free_row(number: int, line: str) -> _Row:
    if cvat := _CVAT_LINE.fullmatch(line):
        return _Row(number, cvat[1], colour=_colour(number, cvat[2]))
    parts = _FREE_LINE.fullmatch(line[:500])
    assert parts  # every group may be empty
    before, after = re.findall(_CODE, parts[1]), re.findall(_CODE, parts[3])
    name = parts[2]
    # In `type 1,4` and `4,type 1` the 1 is part of the name; in `sky 0,0,255` nothing is.
    tail = re.match(r" \d+(?=[,;\t]|$)", parts[3])
    if tail and len(after) != 3 and (before or len(after) > 1):
        name += " " + after.pop(0)
    if not before and not after:
        return _Row(number, line.strip(_PADDING))
    if re.search("[,;\t]", parts[2]) and '"' not in line:
        raise _BadLineError(number, _NO_HEADINGS)
    codes = after + before if len(before) == 3 else before + after
    codes.sort(key=lambda code: code.startswith("#"))
    has_value = len(codes) in (1, 2, 4) and not codes[0].startswith("#")
    value = _value(number, codes.pop(0)) if has_value else None
    return _Row(number, name, value, _colour(number, " ".join(codes)))


def _value(number: int, text: str) -> int:
    if not re.fullmatch(_NUMBER, text) or float(text) not in range(-1, UNLABELLED + 1):
        raise _BadLineError(number, f"its value {text!r} is no whole number from 0 to {UNLABELLED}")
    return int(float(text))


def _colour(number: int, text: str) -> Colour | None:
    if not (text := text.strip()):
        return None
    if (code := from_hex("#" + text.removeprefix("#"))) is not None:
        return unpack(code)
    channels = [float(channel) for channel in re.findall(r"-?\d+(?:\.\d+)?", text)]
    if len(channels) != 3 or any(channel not in range(256) for channel in channels):
        raise _BadLineError(number, f"{text!r} is not a colour, as #rrggbb or three of 0 to 255")
    return int(channels[0]), int(channels[1]), int(channels[2])


def _check_no_gaps(rows: list[_Row], blank: list[int]) -> None:
    """Where lines are counted, an empty one may or may not stand for a value."""
    if rows and rows[0].value is None and not rows[0].colour:
        double_spaced = len(rows) > 2 and all(row.line + 1 in blank for row in rows[:-1])
        if blank and blank[0] < rows[-1].line and not double_spaced:
            raise _BadLineError(blank[0], "is empty, so the later classes' values are unclear")


def _numbered(rows: list[_Row]) -> dict[int, SourceClass]:
    *others, last = rows
    if last.name.casefold() == "total" and last.value == sum(row.value or 0 for row in others):
        rows = others or rows  # a spreadsheet's sum
    first = -1 if rows[0].name == "__ignore__" else 0  # as in labelme's labels.txt
    classes: dict[int, SourceClass] = {}
    for position, row in enumerate(rows, first):
        value = position if row.value is None else row.value
        listed = SourceClass(class_name(row.name), row.colour)
        if not listed.name or re.search(r"[\x00-\x1f]", listed.name):
            raise _BadLineError(row.line, "has no readable name")
        if classes.setdefault(value, listed) != listed:
            raise _BadLineError(row.line, f"repeats the value {value}")
    return {value: classes[value] for value in sorted(classes) if 0 <= value < UNLABELLED}
