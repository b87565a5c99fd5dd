"""What every method and every kind of build provides."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.core.raster import Raster
from superdb.core.workers import Workers
from superdb.store.builds import Build
from superdb.store.database import Connection, Database
from superdb.store.images import StoredImage

Parameters = dict[str, Any]  # how a build's rows are made, as JSON


@dataclass(frozen=True)
class Query:
    raster: Raster
    excluded: tuple[int, ...] = ()  # stored images that may not be evidence
    threads: int = 1
    # A part of a larger image, so its size says nothing of the size of the things in it.
    is_window: bool = False
    wants_probabilities: bool = False


@dataclass(frozen=True)
class Labelling:
    labels: np.ndarray  # (H, W) uint16, the image's own size
    confidence: np.ndarray  # float32 in 0..1, over the image at its own size or a smaller one
    # If the query wants them and the method has them: an (H, W) float32 plane by class id. The
    # planes sum to 1, and a class that is left out has 0.
    probabilities: dict[int, np.ndarray] | None = None
    rims: np.ndarray | None = None  # (H, W) float32 in 0..1, where stored masks have objects


@dataclass(frozen=True)
class Support:
    """A stored region's part in a decision."""

    image_id: int
    class_id: int
    weight: float
    box: tuple[int, int, int, int]  # x, y, width, height in the stored image


@dataclass(frozen=True)
class Reasons:
    """Why one point got its label, in ids."""

    scores: dict[int, float]  # the highest is the label
    supports: list[Support]
    retrieval_set: list[int] = field(default_factory=list)
    votes: dict[str, dict[int, int]] = field(default_factory=dict)  # by feature, then class
    # What the retrieved regions alone scored, where a later step had the last word.
    retrieved_scores: dict[int, float] = field(default_factory=dict)
    pixels: list[Support] = field(default_factory=list)  # stored ones, weighted by their likeness


class Evidence(Protocol):
    """What the searches found for one image. Deciding again with other settings needs no search."""

    def decide(self, settings: Any) -> Labelling: ...

    def explain(self, settings: Any, x: int, y: int) -> Reasons: ...


class Searcher(Protocol):
    """A method's module `steps`. Its settings are of the class that the registry names."""

    def gather(self, database: Database, build: Build, query: Query, settings: Any) -> Evidence: ...


class Builder(Protocol):
    """A method's module `build`."""

    def fit(
        self,
        database: Database,
        name: str,
        options: Parameters,
        images: Sequence[int],
        workers: Workers,
    ) -> tuple[Parameters, dict[str, np.ndarray]]:
        """Parameters and arrays, from the user's options and the training images in random order.

        The parameters include the options, so that a refit can be given them again.
        """

    def write_image(
        self,
        database: Database,
        connection: Connection,
        build: Build,
        image: StoredImage,
        threads: int,
    ) -> None: ...


class NoEvidenceError(SuperdbError):
    def __str__(self) -> str:
        return (
            f"The build {self.args[0]} has no labelled region to compare this image with. Ingest "
            "more training images, or run the ingest again if it was interrupted."
        )
