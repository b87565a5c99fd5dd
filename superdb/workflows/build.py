"""Keeps builds in step with the sources.

But for `rebuild` and `drop`, callers hold the writer's lock.
"""

from collections.abc import Sequence
from functools import partial

from superdb.core.errors import SuperdbError
from superdb.core.workers import Workers
from superdb.methods.base import Parameters
from superdb.methods.registry import builder
from superdb.store import builds, images, loading, locks
from superdb.store.builds import Build
from superdb.store.database import Database

DEFAULT_BUILDS = ("exemplars", "slico100")


def plan(names: Sequence[str], encoder: str | None, detail: int | None) -> dict[str, Parameters]:
    """The options of each wanted build, checked before any work starts."""
    wanted: dict[str, Parameters] = {name: {} for name in names or DEFAULT_BUILDS}
    for name in wanted:
        builds.kind_of(name)
    if encoder is not None or detail is not None:
        from superdb.methods.exemplar.build import checked_options

        if "exemplars" not in wanted:
            raise SuperdbError("--encoder and --detail go with the build exemplars.")
        wanted["exemplars"] = checked_options(encoder, detail)
    return wanted


def update(
    database: Database, workers: Workers, wanted: dict[str, Parameters] | None = None
) -> None:
    """Makes the wanted builds, fills every build, and refits those whose collection has doubled."""
    with database.connection() as connection:
        existing = builds.every(connection)
        training = len(images.labelled(connection, images.TRAIN))
    if not training:
        return
    wanted = wanted or ({} if existing else plan((), None, None))
    for name in dict.fromkeys([*wanted, *(build.name for build in existing)]):
        options = wanted.get(name, {})
        versions = {build.active: build for build in existing if build.name == name}
        build = versions.get(False) or versions.get(True)  # an unfinished refit is carried on
        if (
            build
            and build.parameters | options == build.parameters
            and training < 2 * build.fitted_images
        ):
            _fill(database, workers, build)
        else:
            make(database, workers, name, options, keep_if_same=True)


def make(
    database: Database,
    workers: Workers,
    name: str,
    options: Parameters,
    keep_if_same: bool = False,
) -> None:
    """Fits and fills a build. One of that name keeps answering until the new one is complete."""
    module = builder(name)
    with database.connection() as connection:
        training = images.labelled(connection, images.TRAIN)
        old, unfinished = builds.find(connection, name), builds.find(connection, name, active=False)
    if not training:
        raise SuperdbError("The collection has no training images. Run `superdb ingest FOLDER`.")
    latest = unfinished or old
    options = (latest.parameters if latest else {}) | options
    parameters, arrays = module.fit(database, name, options, training, workers)
    with database.transaction() as connection:
        if unfinished:
            builds.drop(connection, unfinished)
        if keep_if_same and old and not arrays and parameters == old.parameters:
            builds.mark_fitted(connection, old, len(training))
            build = old
        else:
            build = builds.create(connection, name, parameters, arrays, len(training))
    _fill(database, workers, build)


def rebuild(
    database: Database, workers: Workers, name: str, encoder: str | None, detail: int | None
) -> None:
    options = plan([name], encoder, detail)[name]
    with locks.writing(database):
        make(database, workers, name, options)


def drop(database: Database, name: str) -> None:
    with locks.writing(database), database.transaction() as connection:
        found = [build for build in builds.every(connection) if build.name == name]
        if not found:
            raise SuperdbError(f"The collection has no build {name}. `superdb info` lists them.")
        for build in found:
            builds.drop(connection, build)


def tidy(database: Database) -> None:
    """After a removal: frees the space, once there is much to free."""
    with database.connection() as connection:
        for build in builds.every(connection):
            loading.prepare_for(connection, build, incoming=0)
            loading.finish_loading(connection, build)


def _fill(database: Database, workers: Workers, build: Build) -> None:
    with database.connection() as connection:
        missing = builds.missing_images(connection, build)
        loading.prepare_for(connection, build, len(missing))
    task = partial(_add_image, database, build, workers.threads_each(len(missing)))
    for _ in workers.map(task, missing, build.name):
        pass
    with database.connection() as connection:
        loading.finish_loading(connection, build)
    if not build.active:
        with database.transaction() as connection:
            builds.swap_in(connection, build)


def _add_image(database: Database, build: Build, threads: int, image_id: int) -> None:
    with database.transaction() as connection:
        if builds.claim_image(connection, build, image_id):
            image = images.load(connection, image_id)
            builder(build.name).write_image(database, connection, build, image, threads)
