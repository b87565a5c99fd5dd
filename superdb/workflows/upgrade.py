"""Finishes what a migration can't do in SQL, such as decoding or encoding images again.

A migration records each such step by name. A step is struck off only once it is complete, so after
an interruption it runs again, and must skip what it has done.
"""

import logging
from collections.abc import Callable
from pathlib import Path

from superdb.core.errors import SuperdbError
from superdb.core.workers import Workers
from superdb.store import builds, locks, upgrades
from superdb.store.database import Database
from superdb.workflows import build

log = logging.getLogger("superdb")


def finish(database: Database, workers: Workers) -> None:
    """Runs the pending steps. If one fails, the collection still opens, for backups and SQL."""
    if not _pending(database):
        return
    with locks.writing(database):
        for name in _pending(database):  # another process may have done them meanwhile
            log.info("Upgrading this collection (once): %s.", name)
            try:
                _STEPS[name](database, workers)
            except SuperdbError as error:
                log.warning("The upgrade stopped, and goes on with the next command. %s", error)
                return
            with database.connection() as connection:
                upgrades.mark_done(connection, name)


def restore(database: Database, workers: Workers, path: Path, replace: bool) -> None:
    """Loads a backup of this release or an earlier one."""
    from superdb.store.backup import restore_backup

    restore_backup(database, path, replace)
    finish(database, workers)


def _pending(database: Database) -> list[str]:
    with database.connection() as connection:
        recorded = upgrades.pending(connection)
    return [name for name in _STEPS if name in recorded]


def _complete_builds(database: Database, workers: Workers) -> None:
    """Makes again the rows and indexes that were dropped, and fits what the format adds."""
    with database.connection() as connection:
        has_builds = bool(builds.every(connection))
    if has_builds:
        build.update(database, workers)


# In order. Each runs under the writer's lock.
_STEPS: dict[str, Callable[[Database, Workers], None]] = {
    "image facts": upgrades.reread_images,
    "readings": upgrades.complete_readings,
    "names and shapes": upgrades.note_names_and_shapes,
    "sources": upgrades.find_sources,
    "object measurements": upgrades.measure_masks,
    "builds": _complete_builds,
}
