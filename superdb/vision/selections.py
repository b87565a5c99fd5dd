"""Some pixels of an image, packed small."""

import zlib
from base64 import b64decode, b64encode
from dataclasses import dataclass, field

import cv2
import numpy as np


@dataclass(frozen=True)
class Selection:
    box: tuple[int, ...]  # x, y, width, height
    packed: str = field(repr=False)

    @classmethod
    def of(cls, chosen: np.ndarray) -> Selection:
        """From (H, W) bool."""
        x, y, width, height = box = cv2.boundingRect(chosen.astype(np.uint8))
        bits = np.packbits(chosen[y : y + height, x : x + width])
        return cls(tuple(box), b64encode(zlib.compress(bits.tobytes())).decode())

    @property
    def slices(self) -> tuple[slice, slice]:
        x, y, width, height = self.box
        return slice(y, y + height), slice(x, x + width)

    @property
    def inside(self) -> np.ndarray:
        """(height, width) bool, over the box."""
        width, height = self.box[2:]
        bits = np.frombuffer(zlib.decompress(b64decode(self.packed)), np.uint8)
        return np.unpackbits(bits, count=width * height).reshape(height, width).astype(bool)

    def read(self, plane: np.ndarray) -> np.ndarray:
        return plane[self.slices][self.inside]

    def paint(self, plane: np.ndarray, value: int) -> None:
        plane[self.slices][self.inside] = value
