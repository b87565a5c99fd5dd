"""Keeps builds in step with the sources.

But for `change`, `rebuild` and `drop`, callers hold the writer's lock.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from superdb.core.build_names import kind_of
from superdb.core.errors import SuperdbError
from superdb.core.workers import Workers
from superdb.methods.registry import DEFAULT, METHODS, builder, default_builder
from superdb.methods.stored import Parameters
from superdb.store import builds, calibration, changes, images, loading, locks
from superdb.store.builds import Build
from superdb.store.changes import Change
from superdb.store.database import Database

_DEFAULT = METHODS[DEFAULT].build
DEFAULT_BUILDS = (_DEFAULT, "slico100")


def plan(names: Sequence[str], **options: Any) -> dict[str, Parameters]:
    """The options of each wanted build, checked before any work starts."""
    wanted: dict[str, Parameters] = {name: {} for name in names or DEFAULT_BUILDS}
    for name in wanted:
        kind_of(name)
    if given := {name: value for name, value in options.items() if value is not None}:
        if _DEFAULT not in wanted:
            raise SuperdbError(f"--{next(iter(given))} goes with the build {_DEFAULT}.")
        wanted[_DEFAULT] = default_builder().checked_options(**given)
    return wanted


@contextmanager
def change(database: Database, workers: Workers) -> Iterator[Change]:
    """`changing` under the writer's lock, and then `update`."""
    with locks.writing(database):
        with changing(database, workers) as opened:
            yield opened
        update(database, workers)


@contextmanager
def changing(database: Database, workers: Workers) -> Iterator[Change]:
    """One transaction for a change to the sources and all that is derived from them.

    Until it commits, readers see the old state, whole. Follow it with `update`.
    """
    with changes.begin(database) as change:
        connection = change.open_connection
        before = {build.id: build for build in builds.every(connection) if build.active}
        yield change
        most_touched = 0
        for build in before.values():
            # What an interrupted or large ingest left out is added later, image by image.
            with database.connection() as outside:
                left_out = set(builds.missing_images(outside, build))
            stale = [id for id in builds.missing_images(connection, build) if id not in left_out]
            task = partial(_write_image, change, build, workers.local().threads_each(len(stale)))
            for _ in workers.local().map(task, stale, build.name):
                pass
            after = builds.refreshed(connection, build)
            if after.contents != build.contents or change.retires_a_class:
                _renew(change, workers.local(), after)
            most_touched = max(most_touched, len(stale), build.size - after.size)
        # A reader makes many searches, so it could straddle the commit. That is harmless for one
        # image, whose correction shouldn't have to wait for an evaluation.
        if most_touched > 1 or change.retires_a_class:
            change.shut_out_readers([build.name for build in before.values()])


def update(
    database: Database, workers: Workers, wanted: dict[str, Parameters] | None = None
) -> None:
    """Makes the wanted builds, fills every build, and refits those whose collection has doubled.

    The default one is fitted every time, so that it never depends on what came before.
    """
    with database.connection() as connection:
        existing = builds.every(connection)
        training = images.count_labelled(connection, images.TRAIN)
        if not training:
            return
        calibrated = calibration.renew(connection)
    wanted = wanted or ({} if existing else plan(()))
    for name in dict.fromkeys([*wanted, *(build.name for build in existing)]):
        options = wanted.get(name, {}) | calibrated
        versions = {build.active: build for build in existing if build.name == name}
        build = versions.get(False) or versions.get(True)  # an unfinished refit is carried on
        if (
            build
            and name != _DEFAULT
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
        calibrated = calibration.renew(connection)
        old, unfinished = builds.find(connection, name), builds.find(connection, name, active=False)
    if not training:
        raise SuperdbError("The collection has no training images. Run `superdb ingest FOLDER`.")
    latest = unfinished or old
    options = (latest.parameters if latest else {}) | options
    parameters, arrays = module.fit(database, name, options, training, workers)
    parameters |= calibrated
    with database.transaction() as connection:
        reusable = filter(None, (old, unfinished) if keep_if_same and not arrays else ())
        build = next((each for each in reusable if each.parameters == parameters), None)
        if unfinished and build != unfinished:
            builds.drop(connection, unfinished)
        build = build or builds.create(connection, name, parameters, arrays, len(training))
        builds.mark_fitted(connection, build, len(training))
    _fill(database, workers, build)


def rebuild(database: Database, workers: Workers, name: str, **options: Any) -> None:
    options = plan([name], **options)[name]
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
        build = builds.refreshed(connection, build)
    _renew(database, workers, build)
    if not build.active:
        with database.transaction() as connection:
            builds.swap_in(connection, build)


def _renew(database: Database, workers: Workers, build: Build) -> None:
    """Fits again whatever the builder fits to all of the images together."""
    if build.name == _DEFAULT:
        default_builder().renew(database, build, workers)


def _add_image(database: Database, build: Build, threads: int, image_id: int) -> None:
    with changes.begin(database) as change:
        builds.commit_lazily(change.open_connection)
        _write_image(change, build, threads, image_id)


def _write_image(change: Change, build: Build, threads: int, image_id: int) -> None:
    connection = change.open_connection
    if builds.claim_image(connection, build, image_id):
        evidence = images.load_evidence(connection, image_id)
        builder(build.name).write_image(change, connection, build, evidence, threads)
