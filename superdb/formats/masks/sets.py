"""A Dataset from images paired with mask files, whichever layout paired them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.formats.assembly import assemble
from superdb.formats.classes.colours import pack
from superdb.formats.classes.ignoring import drop_ignored
from superdb.formats.classes.lists import ClassList
from superdb.formats.folder.files import some_of
from superdb.formats.masks import blurred
from superdb.formats.masks.files import Kind, MaskScan, distinct, read_mask, scan_mask
from superdb.formats.masks.legend import infer_legend
from superdb.formats.sample import Dataset, Entry, Sample


@dataclass(frozen=True)
class Pair:
    image: Path
    mask: Path
    split: str | None = None


def dataset_of_pairs(
    layout: str, pairs: Sequence[Pair], listed: ClassList | None, ignore: Sequence[str]
) -> Dataset:
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(partial(_scan_or_complain, listed=listed), pairs))
    problems = [result for result in results if isinstance(result, str)]
    scanned = [(pair, scan) for pair, scan in zip(pairs, results) if isinstance(scan, MaskScan)]
    legend = infer_legend([scan for _, scan in scanned], listed, ignore)
    classes, unlabelled = drop_ignored(legend.classes, ignore, legend.unlabelled)

    entries, unexplained = [], []
    for (pair, scan), meaning in zip(scanned, legend.meanings):
        if unknown := [code for code in meaning if isinstance(code, str)]:
            unexplained.append(_unexplained(pair.mask, unknown, listed))
        else:
            values = np.array([v if v in classes else UNLABELLED for v in meaning], np.uint16)
            entries.append(Entry(pair.mask, partial(_read, pair, scan, values)))
    # More than a stray file means a wrong list, which would misname the other masks too.
    if listed and unexplained and (not entries or len(unexplained) > max(1, len(pairs) // 10)):
        raise SuperdbError(f"{unexplained[0]} This is so of {len(unexplained)} of the masks.")
    if soft := [scan.path for _, scan in scanned if scan.soft]:
        legend.notes.append(
            f"Blurred by JPEG or anti-aliasing, and snapped to the nearest class: {some_of(soft)}."
        )
    return Dataset(layout, classes, entries, unlabelled, problems + unexplained, legend.notes)


def _scan_or_complain(pair: Pair, listed: ClassList | None) -> MaskScan | str:
    classes = listed.classes if listed else {}
    colours = frozenset(pack(source.colour) for source in classes.values() if source.colour)
    try:
        return scan_mask(pair.mask, frozenset({*classes, 0, 255}), colours)
    except SuperdbError as error:
        return str(error)


def _unexplained(mask: Path, unknown: list[str], listed: ClassList | None) -> str:
    if not listed:
        return (
            f"{mask}: is in colour, but the other masks hold class numbers. Save it like them, "
            "or pass --classes FILE with lines such as `road,1,#804080`."
        )
    code = unknown[0].split()[1]
    return (
        f"{mask}: holds {some_of(unknown)}, not in {listed.origin}. Pass --classes FILE with a "
        f"line such as `name,{code}` for every class, or --ignore '{code}'."
    )


def _read(pair: Pair, scan: MaskScan, values: np.ndarray) -> Sample:
    """`values` gives the class of each of the scan's codes."""
    codes = read_mask(pair.mask).codes
    if scan.soft:
        chosen, trusted = blurred.snap(codes, scan.codes, scan.kind is Kind.COLOUR)
        mask = np.where(trusted, values[chosen], np.uint16(UNLABELLED))
    elif distinct(codes) != scan.codes:
        raise SuperdbError(f"{pair.mask}: changed while it was being read. Ingest it again.")
    else:
        lookup = np.zeros(scan.codes[-1] + 1, np.uint16)
        lookup[list(scan.codes)] = values
        mask = lookup[codes]
    return assemble(pair.image, mask, pair.mask, pair.split)
