"""What every method provides, once it is fitted to a collection."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from superdb.core.calibration import Calibration
from superdb.core.errors import SuperdbError
from superdb.core.geometry import Box
from superdb.core.raster import Raster
from superdb.methods.scale import Scale


@dataclass(frozen=True)
class Query:
    raster: Raster  # one plane, in memory, calibrated and at its working scale
    scale: Scale = field(default_factory=Scale)
    threads: int = 1
    is_kept: bool = False  # it will be decided many times, so memory may be spent on that


@dataclass(frozen=True)
class Labelling:
    labels: np.ndarray  # (H, W) uint16
    confidence: np.ndarray  # float32 in 0..1, over the image at any size
    # Where they were asked for and the method has them: an (H, W) float32 plane by class id. The
    # planes sum to 1, and a class that is left out has 0.
    probabilities: dict[int, np.ndarray] = field(default_factory=dict)
    rims: np.ndarray | None = None  # as the confidence, where stored masks have objects
    strangeness: float = 0  # how far the query is from all that is labelled. Past 1, unfamiliar


@dataclass(frozen=True)
class Support:
    """A stored region's part in a decision."""

    image_id: int
    class_id: int
    weight: float
    box: Box  # in the stored image, at the collection's pixel size


@dataclass(frozen=True)
class Reasons:
    """Why one point got its label, in ids."""

    scores: dict[int, float]  # the highest is the label; empty where probabilities decide
    supports: list[Support]
    retrieval_set: list[int] = field(default_factory=list)
    votes: dict[str, dict[int, int]] = field(default_factory=dict)  # by feature, then class
    # What the retrieved regions alone scored, where a later step had the last word.
    retrieved_scores: dict[int, float] = field(default_factory=dict)
    pixels: list[Support] = field(default_factory=list)  # stored ones, weighted by their likeness


class Labeller(Protocol):
    """A fitted method. Its settings are of the class that the registry names."""

    @property
    def digest(self) -> str:
        """Changes with anything that it was fitted on."""

    def adapted(
        self, raster: Raster, calibration: Calibration, scale: Scale, threads: int
    ) -> Raster:
        """A calibrated image, with the levels and zoom that make it most like those labelled."""

    def gather(self, query: Query, settings: Any) -> Any:
        """Searches for evidence. Deciding again with other settings needs no new search."""

    def decide(self, evidence: Any, settings: Any, with_probabilities: bool) -> Labelling: ...

    def explain(self, evidence: Any, settings: Any, x: int, y: int) -> Reasons: ...


class Learner(Labeller, Protocol):
    """What only the default method's labeller can do."""

    def examples(self, evidence: Any, settings: Any, strokes: np.ndarray) -> Any:
        """What there is to learn from a mask of the query's shape, or None."""

    def taught(self, examples: Sequence[Any], replaced: Sequence[int]) -> Learner:
        """A copy that has seen those, in place of the strokes of the `replaced` stored images.

        It can decide by the same evidence.
        """

    def parts(self, evidence: Sequence[Any], count: int) -> np.ndarray:
        """Unit vectors that sum up what some queries show."""

    def strangeness(self, evidence: Any) -> float:
        """As a `Labelling` has it."""

    def likeness(self, parts: np.ndarray) -> np.ndarray:
        """Each one's cosine with the nearest thing that is labelled."""

    def exported(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """As JSON and arrays, with no image, name or path in them."""


class NoEvidenceError(SuperdbError):
    def __str__(self) -> str:
        return (
            f"The build {self.args[0]} has no labelled region to compare this image with. Ingest "
            "more training images, or run the ingest again if it was interrupted."
        )
