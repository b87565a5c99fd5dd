"""A collection's segmenter, as it stands."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from superdb.core.calibration import Calibration, ImageFacts
from superdb.core.errors import SuperdbError
from superdb.core.raster import Raster
from superdb.core.whole_files import whole_file
from superdb.methods.registry import Method, default_builder
from superdb.methods.scale import Scale
from superdb.objects.splitting import Norms
from superdb.segmenter import exported
from superdb.segmenter.segmenter import Segmenter
from superdb.store import builds, calibration, images, locks, mask_objects, sources
from superdb.store.builds import Build
from superdb.store.database import Connection, Database
from superdb.workflows.labels import guesses
from superdb.workflows.labels.classes import legend


@contextmanager
def current(database: Database, method: Method, scored: int | None = None) -> Iterator[Segmenter]:
    """Its build stays in place meanwhile."""
    with builds.reading(database, method.build_name) as build:
        yield of_build(database, build, method, scored)


def of_build(
    database: Database, build: Build, method: Method, scored: int | None = None
) -> Segmenter:
    """To score a stored image, it has seen nothing of that image's source."""
    with database.connection() as connection:
        excluded = sources.left_out_with(connection, scored) if scored else ()
        fitted = calibration.of_build(connection, build.name) or Calibration()
        norms = mask_objects.norms(connection, excluded, fitted.pixel_metres)
        scale = scale_of(connection)
    labeller = method.labeller(database, build, excluded)
    parts = method.settings(build.tuned), labeller, fitted, scale, norms, *legend(database)
    return Segmenter(method.name, *parts, partial(guesses.record, database))


def export(database: Database, path: Path, overwrite: bool) -> str:
    if is_blank(database):
        raise SuperdbError(
            "There is no segmenter to export. Ingest labelled images, with the build exemplars."
        )
    with (
        whole_file(path, overwrite) as unfinished,
        locks.writing(database),
        current(database, Method()) as segmenter,
        unfinished.open("wb") as file,
    ):
        return exported.write(segmenter, file)


def scale_of(connection: Connection) -> Scale:
    """The default build finds it. Without that, only a stated pixel size shows it to be fixed."""
    if found := builds.stored_scale(connection):
        return Scale(**found)
    fitted = calibration.current(connection)
    return Scale(is_fixed=bool(fitted and fitted.pixel_metres))


def is_blank(database: Database) -> bool:
    """Whether the default method has nothing to go by."""
    with database.connection() as connection:
        has_build = builds.find(connection, Method().build_name)
        return not (has_build and images.count_labelled(connection, images.TRAIN))


def blank(database: Database, raster: Raster, can_learn: bool) -> Segmenter:
    """For such a collection, and one image."""
    fitted = Calibration.of([ImageFacts.of(raster)])
    seen = fitted.fit(raster, "The image") if can_learn else None
    labeller, scale = default_builder().blank(seen)
    parts = Method().settings({}), labeller, fitted, scale, dict[int, Norms](), *legend(database)
    return Segmenter(Method().name, *parts, partial(guesses.record, database))
