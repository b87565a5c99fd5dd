"""Colours as single integers, 0xRRGGBB, so that colour masks are 2-D like any other."""

import re

import numpy as np

Colour = tuple[int, int, int]

BLACK = 0
TRANSPARENT = 1 << 24
GREY_STEP = 0x010101


def pack(colour: Colour) -> int:
    return colour[0] << 16 | colour[1] << 8 | colour[2]


def unpack(code: int) -> Colour:
    return code >> 16 & 255, code >> 8 & 255, code & 255


def pack_pixels(pixels: np.ndarray) -> np.ndarray:
    """(..., 3 or more) uint8 to (...) int32."""
    codes = pixels[..., 0].astype(np.int32)
    for channel in (1, 2):
        codes <<= 8
        codes |= pixels[..., channel]
    return codes


def to_hex(code: int) -> str:
    return f"#{code:06x}"


def from_hex(text: str) -> int | None:
    return int(text[1:], 16) if re.fullmatch(r"#[0-9a-fA-F]{6}", text) else None


def parse_colour(written: object) -> Colour | None:
    """From `#rrggbb` or a list of three numbers. None for anything else."""
    match written:
        case [int(red), int(green), int(blue)] if {red, green, blue} <= set(range(256)):
            return red, green, blue
        case str() if (code := from_hex(written)) is not None:
            return unpack(code)
    return None


def voc_colour(value: int) -> Colour:
    """PASCAL VOC's colour map deals a value's bits to the channels in turn, highest bit first."""
    red, green, blue = (
        sum((value >> (3 * turn + channel) & 1) << (7 - turn) for turn in range(3))
        for channel in range(3)
    )
    return red, green, blue
