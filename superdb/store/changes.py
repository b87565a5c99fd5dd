"""A change to the collection as one transaction, which readers see wholly or not at all."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count

from psycopg.errors import LockNotAvailable

from superdb.store import locks
from superdb.store.database import Connection, Database
from superdb.store.locks import Lock

log = logging.getLogger("superdb")

# New readers queue behind a waiting change, so it waits in spells and lets them pass between.
_SPELL = "SET LOCAL lock_timeout = '2s'"
_PAUSE = 0.5


class Change(Database):
    """The database as one open transaction sees it. Threads take turns on its connection."""

    def __init__(self, database: Database, connection: Connection) -> None:
        self.url = database.url
        self.open_connection = connection
        self.retires_a_class = False
        self._turn = threading.RLock()

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        with self._turn:
            yield self.open_connection

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self._turn, self.open_connection.transaction():
            yield self.open_connection

    def shut_out_readers(self, build_names: Sequence[str]) -> None:
        """Waits for those at work, and holds new ones back until the commit."""
        for spell in count():
            try:
                with self.transaction() as connection:
                    connection.execute(_SPELL)
                    for name in build_names:
                        locks.take(connection, Lock.BUILD, name)
                    connection.execute("SET LOCAL lock_timeout = DEFAULT")
                return
            except LockNotAvailable:
                if not spell:
                    log.info("Waiting for a parse or an evaluation elsewhere to finish.")
                time.sleep(_PAUSE)


@contextmanager
def begin(database: Database) -> Iterator[Change]:
    with database.transaction() as connection:
        yield Change(database, connection)
