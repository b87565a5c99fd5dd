"""What the default method knows of an encoder. `weights.load_encoder` gives one."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass(frozen=True)
class Checkpoint:
    """What a build records of its encoder. The digest alone decides whether two are the same."""

    source: str  # a name on the model hub, or a folder
    revision: str | None
    sha256: str
    width: int  # numbers in a token


class Encoder(Protocol):
    """A frozen network. Several threads may use it at once."""

    patch: int  # side of the square that one token stands for, in pixels of the network's input

    def layers(self, image: np.ndarray, rows: int, columns: int) -> np.ndarray:
        """Unit-length float32 tokens (2, rows, columns, width) that cover an (H, W, 3) uint8 image.

        The image is resized to fit that grid. First come the last block's tokens, which tell what
        a thing is, and then the middle block's, which tell more of its texture.
        """

    def middle(self, image: np.ndarray, rows: int, columns: int) -> np.ndarray:
        """The middle block's tokens alone, for half of the work. The grid must be small."""
