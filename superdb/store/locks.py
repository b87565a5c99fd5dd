"""Every advisory lock that superdb takes.

A process takes them in the order of `Lock`, and never an earlier one while it holds a later one,
so no two can wait for each other.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from superdb.store.database import Connection, Database, scalar


class Lock(IntEnum):
    """The first half of a lock's key. The second is a hash of its subject."""

    WRITER = 0x5DB0  # any change to sources or builds
    MIGRATION = 0x5DB1  # a change of the database's format
    BUILD = 0x5DB2  # by name: shared by its readers, and taken alone to replace it
    HSN_CLASSIFIER = 0x5DB3  # by classifier, while it is fitted
    SAVED_PARSE = 0x5DB4  # by image, while its result is replaced


def _call(connection: Connection, function: str, lock: Lock, subject: str) -> bool:
    return scalar(connection, f"SELECT {function}(%s::int, hashtext(%s))", lock.value, subject)


def take(connection: Connection, lock: Lock, subject: str = "") -> None:
    """Holds the lock alone until the connection's transaction ends."""
    _call(connection, "pg_advisory_xact_lock", lock, subject)


@contextmanager
def holding(
    connection: Connection, lock: Lock, subject: str = "", shared: bool = False
) -> Iterator[None]:
    """Holds the lock across transactions. After a failure, closing the connection frees it."""
    mode = "_shared" if shared else ""
    _call(connection, f"pg_advisory_lock{mode}", lock, subject)
    yield
    _call(connection, f"pg_advisory_unlock{mode}", lock, subject)


@contextmanager
def writing(database: Database) -> Iterator[None]:
    """Changes to sources and builds take turns. Reading never waits for them."""
    with database.connection() as connection, holding(connection, Lock.WRITER):
        yield
