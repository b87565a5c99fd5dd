"""An open database, with the embedded server if it has one."""

import os
import weakref
from pathlib import Path

from psycopg import sql

from superdb.core.errors import SuperdbError
from superdb.store import locks, schema
from superdb.store.database import Connection, Database, scalar
from superdb.store.locks import Lock
from superdb.store.queries import READER
from superdb.store.server import location
from superdb.store.server.process import Server

_LACKS_READER = f"to_regrole('{READER}') IS NULL"
_OLDER_PGVECTOR = """EXISTS (
    SELECT FROM pg_extension JOIN pg_available_extensions ON name = extname WHERE name = 'vector'
    AND string_to_array(extversion, '.')::int[] < string_to_array(default_version, '.')::int[])"""


class Session:
    def __init__(self, db: str | os.PathLike[str] | None, create: bool, port: int | None) -> None:
        self._server: Server | None = None
        try:
            place = location.locate(db, create)
            if isinstance(place, Path):
                self._server = Server(place)
                self.database = Database(self._server.join(port), self._server.revive)
            else:
                self.database = Database(place)
        except OSError as error:
            raise SuperdbError(
                f"Can't open the database: {error}. Even to be read, its folder must be yours and "
                "writable, on a disk with room. If it is not, copy it to such a place."
            ) from error
        self.close = weakref.finalize(self, _release, self.database, self._server)
        try:
            schema.prepare(self.database, create or self._server is not None)
            if self._server:
                with self.database.transaction() as connection:
                    _administer(connection, self._server.folder.password() if port else None)
        except BaseException:
            self.close()
            raise

    def keep_running(self, keep: bool) -> str:
        if self._server is None:
            raise SuperdbError("This database is on your own server, which superdb doesn't manage.")
        self._server.keep_running(keep)
        return self._server.tcp_url() or self.database.url


def _administer(connection: Connection, password: str | None) -> None:
    """What the administrator of the user's own server would do."""
    if not (password or scalar(connection, f"SELECT {_LACKS_READER} OR {_OLDER_PGVECTOR}")):
        return
    locks.take(connection, Lock.MIGRATION)
    if scalar(connection, f"SELECT {_LACKS_READER}"):
        connection.execute(
            f"""CREATE ROLE {READER} LOGIN
                IN ROLE pg_read_all_data, pg_read_all_settings, pg_read_all_stats"""
        )
    if scalar(connection, f"SELECT {_OLDER_PGVECTOR}"):
        connection.execute("ALTER EXTENSION vector UPDATE")
    for role in ("superdb", READER) if password else ():
        statement = sql.SQL("ALTER ROLE {} PASSWORD {}")
        connection.execute(statement.format(sql.Identifier(role), password))


def _release(database: Database, server: Server | None) -> None:
    database.close()
    if server:
        server.leave()
