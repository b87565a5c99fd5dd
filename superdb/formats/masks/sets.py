"""A Dataset from images paired with mask files, whichever layout paired them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.formats.classes.colours import GREY_STEP
from superdb.formats.classes.ignoring import drop_ignored, is_ignored
from superdb.formats.classes.lists import ClassList
from superdb.formats.folder.files import some_of
from superdb.formats.folder.names import BACKGROUND, class_name
from superdb.formats.masks import blurred
from superdb.formats.masks.embedded_names import names_in
from superdb.formats.masks.files import NO_DATA, Kind, RawMask, distinct
from superdb.formats.masks.legend import VOID, infer_legend
from superdb.formats.masks.objects import object_numbers, refuse_object_numbers
from superdb.formats.masks.pairs import Pair, entries_of
from superdb.formats.masks.scans import (
    IF_OBJECTS,
    MaskScan,
    channel_of_numbers,
    class_codes,
    scan_mask,
)
from superdb.formats.sample import Dataset, SourceClass

_CHANNELS = ("red", "green", "blue", "alpha")


def dataset_of_pairs(
    layout: str, pairs: Sequence[Pair], listed: ClassList | None, ignore: Sequence[str]
) -> Dataset:
    listed = listed or _embedded_list(pairs)
    scanned, problems = _scan(pairs, listed, None)
    if (channel := channel_of_numbers(list(scanned.values()), listed)) is not None:
        scanned, problems = _scan(pairs, listed, channel)
    scans = list(scanned.values())
    if not listed:
        refuse_object_numbers(scans)
    legend = infer_legend(scans, listed, ignore)
    classes, unlabelled = drop_ignored(legend.classes, ignore, legend.unlabelled)
    background = next((v for v, each in classes.items() if each.name == BACKGROUND), UNLABELLED)

    entries, unexplained = [], []
    for (pair, scan), meaning in zip(scanned.items(), legend.meanings):
        if unknown := [code for code in meaning if isinstance(code, str)]:
            unexplained.append(_unexplained(pair.mask, unknown, listed))
            continue
        values = np.array([v if v in classes else UNLABELLED for v in meaning], np.uint16)
        try:
            entries += entries_of(pair, partial(_interpret, scan, values, background))
        except SuperdbError as error:
            problems.append(str(error))
    # More than a stray file means a wrong list, which would misname the other masks too.
    if listed and unexplained and (not entries or len(unexplained) > max(1, len(pairs) // 10)):
        raise SuperdbError(f"{unexplained[0]} This is so of {len(unexplained)} of the masks.")
    if soft := [scan.path for scan in scans if scan.soft]:
        legend.notes.append(
            f"Blurred by JPEG or anti-aliasing, and snapped to the nearest class: {some_of(soft)}."
        )
    for number in {scan.channel for scan in scans if scan.channel is not None}:
        legend.notes.append(f"The masks were read from their {_CHANNELS[number]} channel.")
    blanks = (
        value
        for value, each in classes.items()
        if is_ignored(value, each, [BACKGROUND])
        and not (listed and each in listed.classes.values())
    )
    ground = next(blanks, UNLABELLED)
    return Dataset(
        layout, classes, entries, unlabelled, problems + unexplained, legend.notes, ground
    )


def _embedded_list(pairs: Sequence[Pair]) -> ClassList | None:
    """The names that the masks carry, if superdb wrote them."""
    first: dict[int, tuple[str, Path]] = {}
    for pair in pairs:
        for value, name in names_in(pair.mask).items():
            if (other := first.setdefault(value, (name, pair.mask)))[0] != name:
                raise SuperdbError(
                    f"{pair.mask}: calls value {value} {name!r}, but {other[1]} calls it "
                    f"{other[0]!r}. Ingest them apart, or pass --classes FILE."
                )
    classes = {value: SourceClass(class_name(name)) for value, (name, _) in sorted(first.items())}
    if not classes:
        return None
    return ClassList("the masks' own names", {VOID: SourceClass("unlabelled")} | classes, True)


def _scan(
    pairs: Sequence[Pair], listed: ClassList | None, channel: int | None
) -> tuple[dict[Pair, MaskScan], list[str]]:
    def scan_or_complain(pair: Pair) -> MaskScan | str:
        try:
            return scan_mask(pair.mask, listed, channel)
        except SuperdbError as error:
            return str(error)

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(scan_or_complain, pairs))
    scans = {pair: scan for pair, scan in zip(pairs, results) if isinstance(scan, MaskScan)}
    return scans, [result for result in results if isinstance(result, str)]


def _unexplained(mask: Path, unknown: list[str], listed: ClassList | None) -> str:
    if not listed:
        return (
            f"{mask}: is in colour, but the other masks hold class numbers. Save it like them, "
            "or pass --classes FILE with lines such as `road,1,#804080`."
        )
    code = unknown[0].split()[1]
    return (
        f"{mask}: holds {some_of(unknown)}, not in {listed.origin}. Pass --classes FILE with a "
        f"line such as `name,{code}` for every class, or --ignore '{code}'. {IF_OBJECTS}"
    )


def _interpret(
    scan: MaskScan,
    values: np.ndarray,
    background: int,
    mask: RawMask,
    numbered: RawMask | None = None,
) -> Annotation:
    """`values` gives the class of each of the scan's codes."""
    labels = _labels(scan, values, mask.channel(scan.channel))
    if numbered is None:
        return Annotation(labels)
    if numbered.codes.shape != labels.shape:
        raise SuperdbError(f"{scan.path}: has another size than its mask of objects. Resize one.")
    void = np.isin(labels, (background, UNLABELLED)) | (numbered.codes == NO_DATA)
    return Annotation(labels, objects=object_numbers(numbered, void))


def _labels(scan: MaskScan, values: np.ndarray, mask: RawMask) -> np.ndarray:
    codes = class_codes(mask, scan.path)
    if scan.kind is Kind.COLOUR and mask.kind is Kind.GREY:  # a part of it that has only greys
        codes = codes.astype(np.int32) * GREY_STEP
    if scan.soft:
        chosen, trusted = blurred.snap(codes, scan.codes, scan.kind is Kind.COLOUR)
        return np.where(trusted, values[chosen], np.uint16(UNLABELLED))
    if not {*scan.codes, UNLABELLED}.issuperset(distinct(codes)):
        raise SuperdbError(f"{scan.path}: changed while it was being read. Ingest it again.")
    lookup = np.zeros(max(scan.codes[-1], UNLABELLED) + 1, np.uint16)
    lookup[UNLABELLED] = UNLABELLED
    lookup[list(scan.codes)] = values
    return lookup[codes]
