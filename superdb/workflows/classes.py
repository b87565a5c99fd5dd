"""Lists and changes the classes."""

from superdb.core.limits import UNLABELLED
from superdb.core.workers import Workers
from superdb.outputs.colours import default_colour
from superdb.store import classes, locks
from superdb.store.database import Database
from superdb.workflows import build


def legend(database: Database) -> tuple[dict[int, str], dict[int, classes.Colour]]:
    with database.connection() as connection:
        listing = classes.listing(connection)
    names = {id: name for id, name, _ in listing}
    return names, {id: colour or default_colour(id) for id, _, colour in listing}


def add(database: Database, name: str) -> int:
    with locks.writing(database), database.transaction() as connection:
        return classes.register(connection, {UNLABELLED: (classes.checked(name), None)})[UNLABELLED]


def rename(database: Database, old: str, new: str) -> None:
    with locks.writing(database), database.transaction() as connection:
        classes.rename(connection, old, classes.checked(new))


def merge(database: Database, workers: Workers, source: str, target: str) -> None:
    with locks.writing(database):
        with database.transaction() as connection:
            classes.merge(connection, source, target)
        build.update(database, workers)
