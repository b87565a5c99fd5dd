"""What each mask file holds, and in which channel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.core.limits import MAX_CLASSES, UNLABELLED
from superdb.formats.classes.colours import GREY_STEP, TRANSPARENT, pack, unpack, voc_colour
from superdb.formats.classes.lists import ClassList
from superdb.formats.masks import blurred
from superdb.formats.masks.files import ALPHA, NO_DATA, Kind, MaskFile, RawMask, distinct

IF_OBJECTS = "If it numbers single objects, pass --objects CLASS."
_DARK = 64  # no one paints in shades below this, so they are numbers


@dataclass(frozen=True)
class MaskScan:
    """What one file holds."""

    path: Path
    kind: Kind
    codes: tuple[int, ...]
    palette: list[int]
    soft: bool = False  # JPEG or anti-aliased: `codes` are the ones that the rest blur
    channel: int | None = None  # the only one that was read
    alphas: tuple[int, ...] = (255,)
    zero_is_no_data: bool = False


def scan_mask(path: Path, listed: ClassList | None, channel: int | None = None) -> MaskScan:
    """A lossless mask that holds only what a class list names is never taken for a blurred one."""
    file = MaskFile(path)
    if file.is_in_parts:
        return _scan_parts(file, channel)
    mask = file.read().channel(channel)
    codes = distinct(class_codes(mask, path))
    alphas = (255,) if mask.rgba is None else distinct(mask.rgba[..., ALPHA])
    if len(codes) > MAX_CLASSES + 1 and len(alphas) > 1:  # a photo that is cut out
        return scan_mask(path, listed, ALPHA)
    scan = MaskScan(path, mask.kind, codes, mask.palette, False, channel, alphas)
    is_colour = mask.kind is Kind.COLOUR
    classes = listed.classes if listed else {}
    known = (
        {pack(c.colour) for c in classes.values() if c.colour} if is_colour else {*classes, 0, 255}
    )
    may_be_soft = mask.kind in (Kind.GREY, Kind.COLOUR) and (mask.lossy or not known >= set(codes))
    if may_be_soft and (
        cores := blurred.find_cores(mask.codes, codes, is_colour, mask.lossy, path)
    ):
        return replace(scan, codes=cores, soft=True)
    _check_count(codes, path)
    padding = [0] * (codes[-1] + 1 - len(mask.palette)) if mask.kind is Kind.PALETTE else []
    return replace(scan, palette=mask.palette + padding, zero_is_no_data=_hides_zero(file))


def class_codes(mask: RawMask, path: Path) -> np.ndarray:
    """With UNLABELLED at no-data."""
    if mask.kind is not Kind.WIDE:
        return mask.codes
    if mask.codes.max() > UNLABELLED:
        raise SuperdbError(
            f"{path}: holds values over {UNLABELLED}, the highest class. {IF_OBJECTS}"
        )
    return np.where(mask.codes == NO_DATA, UNLABELLED, mask.codes).astype(np.uint16)


def channel_of_numbers(scans: Sequence[MaskScan], listed: ClassList | None) -> int | None:
    """The one channel that holds class numbers, where the others say nothing."""
    if (listed and listed.states_colours) or any(
        s.kind not in (Kind.GREY, Kind.COLOUR) for s in scans
    ):
        return None
    inks = {
        code * (GREY_STEP if scan.kind is Kind.GREY else 1)
        for scan in scans
        for code in scan.codes
        if code != TRANSPARENT
    }
    alphas = {alpha for scan in scans for alpha in scan.alphas}
    if len(inks) <= 1 and len(alphas) > 1:
        return ALPHA if listed or alphas != {0, 255} else None
    used = np.flatnonzero(np.any([unpack(ink) for ink in inks | {0}], axis=0))
    if len(used) != 1 or alphas != {255}:
        return None
    channel = int(used[0])
    are_voc = listed and inks <= {pack(voc_colour(value)) for value in (0, *listed.classes)}
    are_dark = max(unpack(ink)[channel] for ink in inks) < _DARK
    return channel if are_dark or (listed and not are_voc) else None


def _scan_parts(file: MaskFile, channel: int | None) -> MaskScan:
    found: dict[Kind, set[int]] = {}
    for part in file.parts():
        mask = part.channel(channel)
        codes = found.setdefault(mask.kind, set())
        codes.update(distinct(class_codes(mask, file.path)))
        _check_count(codes, file.path)
    if Kind.COLOUR in found:  # in which some parts have only greys
        found = {
            Kind.COLOUR: found[Kind.COLOUR] | {c * GREY_STEP for c in found.get(Kind.GREY, ())}
        }
    kind, codes = next(iter(found)), set().union(*found.values())
    scan = MaskScan(file.path, kind, tuple(sorted(codes)), [], channel=channel)
    return replace(scan, zero_is_no_data=_hides_zero(file))


def _hides_zero(file: MaskFile) -> bool:
    return file.raster is not None and file.raster.no_data == 0


def _check_count(codes: Sequence[int] | set[int], path: Path) -> None:
    if len(codes) > MAX_CLASSES + 1:
        raise SuperdbError(
            f"{path}: holds {len(codes)} different values, over the limit of {MAX_CLASSES} "
            f"classes. Check that it is a mask. {IF_OBJECTS}"
        )
