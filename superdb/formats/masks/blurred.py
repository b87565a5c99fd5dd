"""Masks blurred by JPEG or anti-aliasing: the few values that were drawn, and where."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from superdb.core.errors import SuperdbError
from superdb.formats.classes.colours import GREY_STEP, TRANSPARENT, pack, unpack

TOLERANCE = 24  # how far, in any channel, compression may move a flat colour
_SQUARE = np.ones((3, 3), np.uint8)


def find_cores(
    codes: np.ndarray, present: Sequence[int], is_colour: bool, lossy: bool, path: Path
) -> tuple[int, ...]:
    """The codes that fill areas, if the others are their blends; empty for a crisp mask."""
    if not lossy and len(present) < 5:
        return ()
    values = codes.astype(np.float32)  # exact up to 2**24
    low, high = cv2.erode(values, _SQUARE), cv2.dilate(values, _SQUARE)
    solid, areas = np.unique(codes[low == high], return_counts=True)
    by_area = [(int(solid[at]), int(areas[at])) for at in np.argsort(-areas, kind="stable")]
    large = [code for code, area in by_area if area >= 0.02 * codes.size]
    scale = 1 if is_colour else GREY_STEP
    crowded = len(_spread_out(code * scale for code in large)) < len(large)
    if lossy:
        _check_recoverable(present, large, is_colour, areas.sum() / codes.size, path)
    else:
        thin = ~np.isin(codes, solid)
        blends = len(present) - len(solid)
        on_slopes = blends >= 3 and ((low < values) & (values < high))[thin].mean() > 0.9
        numbered = crowded or (not is_colour and _holds_small_numbers(present, solid))
        if numbered or thin.mean() > 0.5 or not (on_slopes or blends > max(8, 2 * len(solid))):
            return ()
    least = max(4, codes.size // 20_000)
    cores = [_purest(code * scale) for code, area in by_area if area >= least]
    if not is_colour:  # lines too thin to hold a flat patch
        cores += [end * scale for end in (0, 255) if _has_near(present, end, within=64)]
    return tuple(sorted(code // scale for code in _spread_out(cores)))


def nearest(code: int, candidates: Iterable[int]) -> int | None:
    """The packed colour that `code` may be a compressed copy of."""
    best = min(candidates, key=lambda candidate: _distance(code, candidate), default=None)
    return best if best is not None and _distance(code, best) <= TOLERANCE else None


def snap(codes: np.ndarray, cores: Sequence[int], is_colour: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, the position in `cores` of the nearest, and whether that can be trusted."""
    present, where = np.unique(codes, return_inverse=True)
    scale = 1 if is_colour else GREY_STEP
    seen = _channels(present.astype(np.int64) * scale)
    gaps = [np.square(seen - core).sum(axis=1) for core in _channels(np.array(cores) * scale)]
    chosen = np.argmin(gaps, axis=0).astype(np.uint16)[where].reshape(codes.shape)
    # A patch unlike every core is a class too small to have left one.
    unlike = (np.min(gaps, axis=0) > (2 * TOLERANCE) ** 2).astype(np.uint8)[where]
    trusted = cv2.morphologyEx(unlike.reshape(codes.shape), cv2.MORPH_OPEN, _SQUARE) == 0
    if len(cores) <= 2:
        return chosen, trusted
    # The blend of two classes may look like a third, but only along a thin strip.
    flat = cv2.erode(chosen, _SQUARE) == cv2.dilate(chosen, _SQUARE)
    return chosen, trusted & cv2.dilate(flat.astype(np.uint8), _SQUARE).astype(bool)


def _check_recoverable(
    present: Sequence[int], large: list[int], is_colour: bool, flat_share: float, path: Path
) -> None:
    dark = [code for code in large if code <= TOLERANCE]
    if not is_colour and (0 < present[-1] <= 2 * TOLERANCE or len(dark) > 1):
        raise SuperdbError(
            f"{path}: lossy compression has mixed up its class numbers. Export it again as PNG."
        )
    two_toned = not is_colour and set(large) <= {0, 1, 254, 255} and flat_share > 0.02
    if flat_share < 0.2 and not two_toned:
        raise SuperdbError(
            f"{path}: has too few flat areas for a mask; it is a photo or heavily compressed. "
            "Export the mask as PNG."
        )


def _holds_small_numbers(present: Sequence[int], solid: np.ndarray) -> bool:
    return present[-1] < 100 or bool(((solid > 2) & (solid < TOLERANCE)).any())


def _has_near(present: Sequence[int], value: int, within: int) -> bool:
    return any(abs(code - value) <= within for code in present)


def _spread_out(colours: Iterable[int]) -> list[int]:
    kept: list[int] = []
    for colour in colours:
        if nearest(colour, kept) is None:
            kept.append(colour)
    return kept


def _purest(code: int) -> int:
    """Undo JPEG's rounding at the ends of the range, as from #ff0000 to #fe0000."""
    red, green, blue = (0 if c <= 3 else 255 if c >= 252 else c for c in unpack(code))
    return code if code == TRANSPARENT else pack((red, green, blue))


def _distance(first: int, second: int) -> int:
    if TRANSPARENT in (first, second):
        return 0 if first == second else 255
    return max(abs(a - b) for a, b in zip(unpack(first), unpack(second)))


def _channels(codes: np.ndarray) -> np.ndarray:
    """(N, 4): red, green, blue, and a transparency that outweighs them."""
    return np.stack([codes >> 16 & 255, codes >> 8 & 255, codes & 255, (codes >> 24) * 999], 1)
