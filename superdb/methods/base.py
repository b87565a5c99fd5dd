"""What every method and every kind of build provides, and where each lives.

Modules are imported on first use, which keeps Numba and scikit-learn off a default parse's path.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Protocol, cast

import numpy as np

from superdb.errors import SuperdbError
from superdb.store.builds import Build, kind_of
from superdb.store.database import Connection, Database
from superdb.store.images import StoredImage
from superdb.workers import Workers

Settings = dict[str, Any]


@dataclass(frozen=True)
class Query:
    image: np.ndarray  # (H, W, 3) uint8
    excluded: tuple[int, ...] = ()  # stored images that may not be evidence
    threads: int = 1


@dataclass(frozen=True)
class Labelling:
    labels: np.ndarray  # (H, W) uint16, the image's own size
    confidence: np.ndarray  # float32 in 0..1, over the image at a bounded size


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

    scores: dict[int, float]
    supports: list[Support]
    retrieval_set: list[int] = field(default_factory=list)
    votes: dict[str, dict[int, int]] = field(default_factory=dict)  # by feature, then class


@dataclass(frozen=True)
class Suspect:
    """A stored region whose label the rest of the collection contradicts."""

    image: str
    label: str
    suggested: str
    score: float  # from 0 to 1
    area: float  # share of the image
    box: tuple[int, ...]


class Evidence(Protocol):
    """What the searches found for one image. Deciding again with other settings needs no search."""

    def decide(self, settings: Settings) -> Labelling: ...

    def explain(self, settings: Settings, x: int, y: int) -> Reasons: ...


class Searcher(Protocol):
    """A method's module."""

    DEFAULTS: Mapping[str, Settings]  # by method
    GRID: Mapping[str, Sequence[float]]  # the values that `tune` tries

    def gather(
        self, database: Database, build: Build, query: Query, settings: Settings
    ) -> Evidence: ...


class Builder(Protocol):
    """A build's module."""

    def fit(
        self,
        database: Database,
        name: str,
        options: Settings,
        images: Sequence[int],
        workers: Workers,
    ) -> tuple[Settings, dict[str, np.ndarray]]:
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


_SEARCHERS = {
    "exemplar": "exemplar",
    "local": "superparsing",
    "mrf": "superparsing",
    "crf": "superparsing",
    "hsn": "hsn",
}
_BUILDERS = {"exemplars": "exemplar_build", "superpixels": "superpixel_build", "hsn": "hsn_build"}


def builder(build_name: str) -> Builder:
    return cast(Builder, import_module(f"superdb.methods.{_BUILDERS[kind_of(build_name)]}"))


@dataclass(frozen=True)
class Method:
    """A method as the user asked for it."""

    name: str = "exemplar"
    superpixels: str | None = None
    overrides: Settings = field(default_factory=dict)
    tuned: bool = True

    @classmethod
    def of(cls, name: str, options: Settings) -> "Method":
        """From keyword arguments, where None means not given."""
        given = {key: value for key, value in options.items() if value is not None}
        superpixels, tuned = given.pop("superpixels", None), given.pop("tuned", True)
        return cls(name, superpixels, given, tuned)

    def __post_init__(self) -> None:
        if self.name not in _SEARCHERS:
            raise SuperdbError(f"There is no method {self.name}. Choose {', '.join(_SEARCHERS)}.")
        if self.superpixels and kind_of(self.superpixels) != "superpixels":
            raise SuperdbError("--superpixels is graph or slicoN, such as slico100.")
        if self.superpixels and _SEARCHERS[self.name] != "superparsing":
            raise SuperdbError("--superpixels goes with --method local, mrf or crf.")
        if unknown := self.overrides.keys() - self._defaults.keys():
            raise SuperdbError(
                f"{self.name} has no setting {', '.join(sorted(unknown))}. "
                f"Its settings are {', '.join(self._defaults)}."
            )
        for name, value in self.overrides.items():
            _check_setting(name, value, self._defaults[name])

    @property
    def build_name(self) -> str:
        return {"exemplar": "exemplars", "hsn": "hsn"}.get(
            self.name, self.superpixels or "slico100"
        )

    @property
    def _searcher(self) -> Searcher:
        return cast(Searcher, import_module(f"superdb.methods.{_SEARCHERS[self.name]}"))

    @property
    def _defaults(self) -> Settings:
        return self._searcher.DEFAULTS[self.name]

    @property
    def grid(self) -> Mapping[str, Sequence[float]]:
        return self._searcher.GRID

    def settings(self, build: Build) -> Settings:
        tuned = build.tuned.get(self.name, {}) if self.tuned else {}
        return self._defaults | tuned | self.overrides

    def gather(self, database: Database, build: Build, query: Query) -> Evidence:
        return self._searcher.gather(database, build, query, self.settings(build))


def _check_setting(name: str, value: Any, default: Any) -> None:
    if isinstance(default, str):
        if not isinstance(value, str):
            raise SuperdbError(f"The setting {name} is text, such as {default}.")
        return
    given = np.asarray(value)
    is_number = given.dtype.kind in "iuf" and given.shape == np.shape(default)
    if not (is_number and np.isfinite(given).all() and (given >= 0).all()):
        raise SuperdbError(f"The setting {name} takes values of 0 or more, such as {default}.")


class NoEvidenceError(SuperdbError):
    def __str__(self) -> str:
        return (
            f"The build {self.args[0]} has no labelled region to compare this image with. Ingest "
            "more training images, or run the ingest again if it was interrupted."
        )
