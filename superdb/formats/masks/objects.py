"""Masks that number single objects."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.formats.classes.colours import BLACK, GREY_STEP, TRANSPARENT, from_hex, to_hex, unpack
from superdb.formats.classes.numbering import number_classes
from superdb.formats.folder.names import BACKGROUND
from superdb.formats.masks.files import NO_DATA, Kind, MaskFile, RawMask, distinct
from superdb.formats.masks.pairs import Pair, entries_of
from superdb.formats.masks.scans import IF_OBJECTS, MaskScan
from superdb.formats.sample import Dataset, SourceClass

_FEWEST, _SOME, _MANY = (
    3,
    5,
    20,
)  # of values in a mask, for them to look like the numbers of objects
_ALIKE = 3  # levels, in every channel


def dataset_of_objects(pairs: Sequence[Pair], name: str, ignore: Sequence[str]) -> Dataset:
    """All the objects are of one class."""
    names = [each for each in ignore if _code_of(each) is None]
    named = number_classes({SourceClass(name): 1}, None, names)
    ignored = [NO_DATA, *(code for each in ignore if (code := _code_of(each)) is not None)]
    values = np.array([named.value_of(BACKGROUND), named.value_of(name)], np.uint16)

    def interpret(pair: Pair, mask: RawMask) -> Annotation:
        if mask.lossy:
            raise SuperdbError(f"{pair.mask}: compression has blurred its objects. Save it as PNG.")
        void = np.isin(mask.codes, ignored)
        objects = object_numbers(mask, void)
        labels = values[(objects > 0).astype(np.uint8)]
        labels[void] = UNLABELLED
        return Annotation(labels, objects=objects * (labels != UNLABELLED))

    entries, problems = [], []
    for pair in pairs:
        try:
            entries += entries_of(pair, partial(interpret, pair))
        except SuperdbError as error:
            problems.append(str(error))
    unlabelled = ", ".join(ignore) or "nothing"
    return Dataset(
        "images and numbered objects",
        named.classes,
        entries,
        unlabelled,
        problems,
        has_only_numbers=True,
    )


def object_numbers(mask: RawMask, void: np.ndarray) -> np.ndarray:
    """(H, W) int32. Where colours or one value serve many objects, each region is one."""
    from skimage.measure import label as connect  # slow to import

    numbers = np.where(
        void | (mask.codes == TRANSPARENT) & (mask.kind is Kind.COLOUR), 0, mask.codes
    )
    numbers = numbers.astype(np.int32)
    is_binary = set(distinct(numbers)) in ({0, 1}, {0, 255}) and mask.kind is not Kind.WIDE
    return connect(numbers).astype(np.int32) if is_binary or mask.kind is Kind.COLOUR else numbers


def refuse_object_numbers(scans: Sequence[MaskScan]) -> None:
    """Objects are single patches, and their numbers count up or never recur. Classes differ."""
    from skimage.measure import label as connect

    crisp = [scan for scan in scans if not scan.soft and len(scan.codes) > 1]
    fullest = sorted(crisp, key=lambda scan: -len(scan.codes))[:3]
    _refuse_numbers_in_colours(crisp)
    counts_differ = len({len(scan.codes) for scan in crisp}) > 1
    if not fullest or len(fullest[0].codes) <= (_FEWEST if counts_differ else _SOME):
        return
    total = sum(len(scan.codes) - 1 for scan in crisp)
    counting = sum(scan.codes == tuple(range(len(scan.codes))) for scan in crisp)
    never_recur = len(crisp) > 1 and len({c for s in crisp for c in s.codes}) > 0.9 * total
    if not (counting >= 0.8 * len(crisp) or never_recur or len(fullest[0].codes) > _MANY):
        return
    values = patches = 0
    for scan in fullest:
        codes = max(MaskFile(scan.path).parts(), key=lambda part: len(distinct(part.codes))).codes
        ground = np.isin(codes, (0, NO_DATA, TRANSPARENT, 255 * GREY_STEP))
        regions, first = np.unique(connect(np.where(ground, 0, codes)), return_index=True)
        counts = np.unique(codes.flat[first[regions > 0]], return_counts=True)[1]
        values, patches = values + len(counts), patches + (counts == 1).sum()
    if patches >= 0.85 * values:
        raise SuperdbError(
            f"{fullest[0].path}: has {len(fullest[0].codes) - 1} values that are each a single "
            "patch, as the numbers of objects are. If so, pass --objects CLASS. "
            "If they are classes, name them with --classes FILE."
        )


def _refuse_numbers_in_colours(scans: Sequence[MaskScan]) -> None:
    for scan in (each for each in scans if each.kind is Kind.COLOUR):
        colours = [code for code in scan.codes if code not in (BLACK, TRANSPARENT)]
        for one, other in pairwise(colours):
            if max(abs(a - b) for a, b in zip(unpack(one), unpack(other))) <= _ALIKE:
                raise SuperdbError(
                    f"{scan.path}: has the colours {to_hex(one)} and {to_hex(other)}, too alike "
                    f"to have been painted. {IF_OBJECTS} Otherwise name each colour's class in "
                    f"--classes FILE, with lines such as `road,{to_hex(one)}`."
                )


def _code_of(option: str) -> int | None:
    return int(option) if option.strip().removeprefix("-").isdecimal() else from_hex(option)
