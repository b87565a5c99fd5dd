"""What the values and colours of a set of masks mean. Only the whole set can tell."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.formats.classes.colours import (
    BLACK,
    GREY_STEP,
    TRANSPARENT,
    pack,
    to_hex,
    unpack,
    voc_colour,
)
from superdb.formats.classes.ignoring import is_ignored
from superdb.formats.classes.lists import ClassList
from superdb.formats.folder.files import some_of
from superdb.formats.folder.names import BACKGROUND, means_unlabelled
from superdb.formats.masks.blurred import nearest
from superdb.formats.masks.files import Kind
from superdb.formats.masks.scans import IF_OBJECTS, MaskScan
from superdb.formats.sample import SourceClass

VOID = 255
_VOID_COLOUR = pack(voc_colour(VOID))
_VOID_NAMES = ("void", "ignore", "ignored")


@dataclass
class Legend:
    """Its `classes` still hold those that the user ignores."""

    classes: dict[int, SourceClass] = field(default_factory=dict)
    unlabelled: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # For each scan, the class of each of its codes, or a description of a code that has none.
    meanings: list[list[int | str]] = field(default_factory=list)


def infer_legend(
    scans: Sequence[MaskScan], listed: ClassList | None, ignore: Sequence[str]
) -> Legend:
    return _Reader(scans, listed, ignore).read()


class _Reader:
    """Fills two tables, from mask values and from packed colours, to classes or UNLABELLED."""

    def __init__(
        self, scans: Sequence[MaskScan], listed: ClassList | None, ignore: Sequence[str]
    ) -> None:
        self.scans = scans
        self.listed = listed
        self.ignore = ignore
        self.legend = Legend(classes=dict(listed.classes) if listed else {})
        self.by_value: dict[int, int] = {}
        self.by_colour = _colour_table(listed)

    def read(self) -> Legend:
        coloured = self._kinds_read_by_colour()
        numbered = [scan for scan in self.scans if scan.kind not in coloured]
        painted = [scan for scan in self.scans if scan.kind in coloured]
        self._drop_listed_void()
        values = dict(zip((scan.path for scan in numbered), _values(numbered, self.listed)))
        self._learn_values(numbered, list(values.values()))
        colours = dict(zip((scan.path for scan in painted), self._colours(painted)))
        # One colour mask among numbered ones is a stray, not a set of new classes.
        self._learn_colours(set().union(*colours.values()), len(painted) >= len(numbered))
        for scan in self.scans:
            if scan.path in values:
                meaning = [self.by_value.get(v, f"value {v}") for v in values[scan.path]]
            else:
                meaning = [self.by_colour.get(c, f"colour {to_hex(c)}") for c in colours[scan.path]]
            self.legend.meanings.append(meaning)
        return self.legend

    def _kinds_read_by_colour(self) -> set[Kind]:
        """Greys and palettes hold class numbers, unless the other masks or the list say not."""
        palettes = [scan for scan in self.scans if scan.kind is Kind.PALETTE]
        # All-black masks fit either reading, so they follow the others.
        greys = [s for s in self.scans if s.kind in (Kind.GREY, Kind.BITS) and s.codes != (0,)]
        colours = sum(scan.kind is Kind.COLOUR for scan in self.scans)
        if self.listed and self.listed.states_colours:
            # Where indices and colours agree, the indices also tell a void from a black class.
            classes = self.listed.classes
            agree = self.listed.states_values and all(
                index == VOID
                or (index in classes and classes[index].colour == unpack(scan.palette[index]))
                for scan in palettes
                for index in scan.codes
            )
            by_palette = not agree and _most_fit(palettes, self.by_colour)
            by_grey = _most_fit(greys, self.by_colour)
        else:
            by_palette = self._palettes_are_colours(palettes, colours > 0)
            by_grey = not self.listed and colours >= len(greys)
        if not greys:
            by_grey = colours > 0 or by_palette
        return {Kind.COLOUR, *[Kind.PALETTE] * by_palette, *[Kind.GREY, Kind.BITS] * by_grey}

    def _palettes_are_colours(self, scans: list[MaskScan], has_colour: bool) -> bool:
        """Editors and optimisers number colours anew in each file, which then mean more."""
        colours: dict[int, int] = {}
        places: dict[int, tuple[int, Path]] = {}
        clash = None
        for scan in scans:
            for index in (each for each in scan.codes if scan.palette[each] != TRANSPARENT):
                colour = scan.palette[index]
                other, other_file = places.setdefault(colour, (index, scan.path))
                has_moved = other_file != scan.path and scan.palette[other : other + 1] != [colour]
                if colours.setdefault(index, colour) != colour or has_moved:
                    clash = clash or (scan.path, index)
        trimmed = all(
            scan.codes[-1] + 1 == len(scan.codes) and not any(scan.palette[len(scan.codes) :])
            for scan in scans
        )
        if trimmed and has_colour and not self.listed:
            return True
        if clash and not (self.listed and self.listed.states_values):
            raise SuperdbError(
                f"{clash[0]}: its palette differs from other masks' at index {clash[1]}, so either "
                "the indices or the colours may be the classes. Pass --classes FILE with lines "
                "such as `road,1` for indices, or `road,#804080` for colours."
            )
        if clash:
            self.legend.notes.append(
                "The masks' palettes differ; their indices were read, not their colours. "
                "To read colours, pass --classes FILE with lines such as `road,#804080`."
            )
        return False

    def _settle_first_value(self, present: set[int], masks: int) -> None:
        """A list of bare names counts from 0, but ilastik and others count classes from 1."""
        if not self.listed or self.listed.states_values:
            return
        classes, size = self.legend.classes, len(self.listed.classes)
        ignored = {value for value in present if is_ignored(value, SourceClass(None), self.ignore)}
        values = present - {VOID, UNLABELLED} - ignored
        first = self.listed.classes.get(0, SourceClass(None)).name or ""
        if not values or max(values) > size or means_unlabelled(first) or first in _VOID_NAMES:
            return
        is_foreground = size == 1 and first != BACKGROUND
        if size in values and (0 in ignored or is_foreground or (1 in values and 0 not in present)):
            self.legend.classes = {value + 1: source for value, source in classes.items()}
            self.by_colour = {colour: value + 1 for colour, value in self.by_colour.items()}
            self.legend.notes.append(f"The names count from 1, as the masks do: {first} is 1.")
        elif size in values:
            raise SuperdbError(
                f"{self.listed.origin}: names the values 0 to {size - 1}, but the masks hold "
                f"{size} too. If the names count from 1 and 0 is unlabelled, as in ilastik, pass "
                f"--ignore 0. If {size} is unlabelled, pass --ignore {size}. Otherwise give each "
                f"name its value in --classes FILE, as `{first},1`. {IF_OBJECTS}"
            )
        elif 1 in values and 0 not in present and masks >= (2 if first == BACKGROUND else 3):
            raise SuperdbError(
                f"{self.listed.origin}: counts from 0, but no mask holds 0, so the masks may count "
                f"from 1, as ilastik's do. Give each name its value in --classes FILE, "
                f"as `{first},0` or `{first},1`."
            )

    def _drop_listed_void(self) -> None:
        for value, source in list(self.legend.classes.items()):
            in_place = value == VOID or source.colour == unpack(_VOID_COLOUR)
            if in_place and (source.name or "").casefold() in _VOID_NAMES:
                del self.legend.classes[value]
                self._leave_unlabelled(self.by_value, value, source.name or "")

    def _learn_values(self, scans: list[MaskScan], values: list[list[int]]) -> None:
        present = sorted(set().union(*values))
        # GIS tools also mark the ground of a mask of one class as no-data.
        hides_zero = scans and all(scan.zero_is_no_data for scan in scans)
        if hides_zero and len(present) > 2 and present[0] == 0:
            self.ignore = [*self.ignore, "0"]
        self._settle_first_value(set(present), len(scans))
        classes = self.legend.classes
        if hides_zero and "0" in self.ignore and 0 not in classes:
            self._leave_unlabelled(self.by_value, 0, "value 0 (no-data)")
        if VOID in present and VOID not in classes and VOID not in self.by_value:
            self._settle_255(present, values)
        for value in present:
            if value in self.by_value or value in classes:
                continue
            if value == UNLABELLED or (
                self.listed and is_ignored(value, SourceClass(None), self.ignore)
            ):
                in_words = "no-data" if value == UNLABELLED else f"value {value}"
                self._leave_unlabelled(self.by_value, value, in_words)
            elif not self.listed or value == 0:
                classes[value] = SourceClass(BACKGROUND if self.listed else None)
        self.by_value |= {value: value for value in classes}
        for scan in scans:
            for index in scan.codes if scan.palette else ():
                colour = scan.palette[index]
                if index in self.by_value:
                    self.by_colour.setdefault(colour, self.by_value[index])
                # A palette of greys only repeats the indices, and would make a dark overlay.
                telling = colour != index * GREY_STEP or index == 0
                if index in classes and telling and not classes[index].colour:
                    classes[index] = replace(classes[index], colour=unpack(colour))

    def _settle_255(self, present: list[int], values: list[list[int]]) -> None:
        """255 is void among class numbers, and a class among evenly spaced shades."""
        classes = self.legend.classes
        shades = sorted({0, *present})
        even = len(shades) <= 16 and np.allclose(shades, np.linspace(0, 255, len(shades)), atol=2)
        asked = is_ignored(VOID, SourceClass(None), self.ignore)
        names = list(classes.values())
        if len(names) == 1 and names[0].name != BACKGROUND:  # the foreground alone is listed
            names.insert(0, SourceClass(BACKGROUND))
        if even and not asked and len(names) in (0, len(shades)):
            classes.clear()
            classes.update(zip(shades, names))
            self.legend.notes.append(
                f"The masks hold only {some_of(shades, 16)}, so 255 is a class. "
                "If it means unlabelled, pass --ignore 255."
            )
        elif shades == [0, 1, VOID] and not asked and not any({1, VOID} <= set(v) for v in values):
            raise SuperdbError(
                "Some masks hold 0 and 1, and others 0 and 255. If 255 means unlabelled, pass "
                "--ignore 255. If it is a class, name both 1 and 255 in --classes FILE, "
                "with lines such as `crack,1` and `crack,255`."
            )
        elif self.listed or asked or not any(VOID < value < UNLABELLED for value in present):
            self._leave_unlabelled(self.by_value, VOID, "value 255")

    def _colours(self, scans: list[MaskScan]) -> list[list[int]]:
        crisp = {colour for scan in scans if not scan.soft for colour in _colours_of(scan)}
        known = list(self.by_colour) if self.listed else sorted(crisp)
        return [
            _match_up(_colours_of(scan), known) if scan.soft else _colours_of(scan)
            for scan in scans
        ]

    def _learn_colours(self, present: set[int], may_add: bool) -> None:
        classes = self.legend.classes
        for colour in sorted(present & _colour_table(self.listed).keys()):
            sharing = [each.name for each in classes.values() if each.colour == unpack(colour)]
            if len(set(sharing)) > 1:
                self.legend.notes.append(
                    f"{some_of(sharing)} share the colour {to_hex(colour)}, so all of it was read "
                    "as the first. Give each class a colour of its own."
                )
        for colour, value in self.by_colour.items():
            if value not in classes:
                self.by_colour[colour] = UNLABELLED
        if self.listed and not self.listed.states_colours:
            # A list of bare names explains colours only if they are VOC's, as labelme's are.
            usual = {pack(voc_colour(value)): value for value in classes if value < VOID}
            self.by_colour = usual | self.by_colour
        for colour in sorted(present - self.by_colour.keys(), key=lambda c: c % TRANSPARENT):
            source = SourceClass(to_hex(colour), unpack(colour))
            if colour == TRANSPARENT or (colour == BLACK and self.listed):
                self.by_colour[colour] = self._background()
            elif colour == _VOID_COLOUR and self.listed:
                self._leave_unlabelled(self.by_colour, colour, "VOC's void colour")
            elif may_add and not self.listed:
                self.by_colour[colour] = self._add(source)
            elif is_ignored(None, source, self.ignore):
                self._leave_unlabelled(self.by_colour, colour, to_hex(colour))

    def _background(self) -> int:
        named = (v for v, source in self.legend.classes.items() if source.name == BACKGROUND)
        value = next(named, None)
        return self._add(SourceClass(BACKGROUND)) if value is None else value

    def _add(self, source: SourceClass) -> int:
        value = next(value for value in count() if value not in self.legend.classes)
        self.legend.classes[value] = source
        return value

    def _leave_unlabelled(self, table: dict[int, int], code: int, in_words: str) -> None:
        table[code] = UNLABELLED
        self.legend.unlabelled.append(in_words)


def _colour_table(listed: ClassList | None) -> dict[int, int]:
    table: dict[int, int] = {}
    for value, source in listed.classes.items() if listed else ():
        if source.colour:
            table.setdefault(pack(source.colour), value)
    return table


def _colours_of(scan: MaskScan) -> list[int]:
    if scan.kind is Kind.PALETTE:
        return [scan.palette[index] for index in scan.codes]
    scale = {Kind.COLOUR: 1, Kind.BITS: 255 * GREY_STEP}.get(scan.kind, GREY_STEP)
    return [code * scale for code in scan.codes]


def _most_fit(scans: list[MaskScan], table: dict[int, int]) -> bool:
    """Whether most masks show only the table's colours."""

    def fits(scan: MaskScan) -> bool:
        colours = set(_colours_of(scan)) - {BLACK, TRANSPARENT, _VOID_COLOUR}
        return all(nearest(c, table) is not None if scan.soft else c in table for c in colours)

    telling = [scan for scan in scans if set(_colours_of(scan)) - {BLACK, TRANSPARENT}]
    return 2 * sum(map(fits, telling)) > len(telling)


def _match_up(colours: list[int], known: list[int]) -> list[int]:
    """Replace each compressed colour by the known one that it copies; new ones become known."""
    matches = [nearest(colour, known) for colour in colours]
    known += [colour for colour, match in zip(colours, matches) if match is None]
    return [colour if match is None else match for colour, match in zip(colours, matches)]


def _values(scans: list[MaskScan], listed: ClassList | None) -> list[list[int]]:
    """Each scan's codes as class numbers, which they are already unless blurred or of one bit."""
    crisp = {code for s in scans if not s.soft and s.kind is not Kind.BITS for code in s.codes}
    stated = set(listed.classes) if listed and listed.states_values else set()
    known = [value * GREY_STEP for value in sorted(crisp | stated) if value <= 255]
    values = [
        [grey // GREY_STEP for grey in _match_up(_colours_of(scan), known)]
        if scan.soft
        else list(scan.codes)
        for scan in scans
    ]
    white = 255 if set(known) - {BLACK} == {255 * GREY_STEP} else 1
    return [
        [value * white for value in held] if scan.kind is Kind.BITS else held
        for scan, held in zip(scans, values)
    ]
