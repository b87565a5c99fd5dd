"""What a method's modules provide to a database."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from superdb.core.raster import Raster
from superdb.core.workers import Workers
from superdb.methods.base import Labelling, Learner, Query, Reasons
from superdb.methods.scale import Scale
from superdb.store.builds import Build
from superdb.store.database import Connection, Database
from superdb.store.images import StoredImage

Parameters = dict[str, Any]  # how a build's rows are made, as JSON
Excluded = tuple[int, ...]  # stored images that may not be evidence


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


class DefaultBuilder(Builder, Protocol):
    """What only the default method's can do."""

    def checked_options(self, **options: Any) -> Parameters: ...

    def renew(self, database: Database, build: Build, workers: Workers) -> None:
        """Fits again whatever is fitted to all of the images together."""

    def blank(self, raster: Raster | None) -> tuple[Learner, Scale]:
        """For an empty collection: a labeller that can learn from strokes on this image."""

    def doubts(
        self, database: Database, build: Build, image_id: int, excluded: Excluded
    ) -> dict[int, float]:
        """By region, numbered by size: how strongly other images contradict its label."""


@dataclass(frozen=True)
class StoredLabeller:
    """Of a method that keeps all in the database, and whose evidence decides by itself."""

    search: Callable[[Database, Build, Excluded, Query, Any], Any]
    database: Database
    build: Build
    excluded: Excluded

    @property
    def digest(self) -> str:
        return repr((self.build.stamp, self.build.contents, self.excluded))

    def adapted(self, raster: Raster, *_: Any) -> Raster:
        return raster

    def gather(self, query: Query, settings: Any) -> Any:
        return self.search(self.database, self.build, self.excluded, query, settings)

    def decide(self, evidence: Any, settings: Any, with_probabilities: bool) -> Labelling:
        return evidence.decide(settings)

    def explain(self, evidence: Any, settings: Any, x: int, y: int) -> Reasons:
        return evidence.explain(settings, x, y)
