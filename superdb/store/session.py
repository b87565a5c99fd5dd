"""An open database, with the embedded server if it has one."""

import os
import weakref

from psycopg import sql

from superdb.core.errors import SuperdbError
from superdb.store import schema
from superdb.store.database import Database
from superdb.store.server import location
from superdb.store.server.process import Server


class Session:
    def __init__(self, db: str | os.PathLike[str] | None, create: bool, port: int | None) -> None:
        place = location.locate(db, create)
        self._server = place if isinstance(place, Server) else None
        self.database = Database(place.join(port) if isinstance(place, Server) else place)
        self.close = weakref.finalize(self, _release, self.database, self._server)
        try:
            schema.prepare(self.database, create or self._server is not None)
            if port and self._server:
                statement = sql.SQL("ALTER ROLE superdb PASSWORD {}")
                with self.database.connection() as connection:
                    connection.execute(statement.format(self._server.password()))
        except BaseException:
            self.close()
            raise

    def keep_running(self, keep: bool) -> str:
        if self._server is None:
            raise SuperdbError("This database is on your own server, which superdb doesn't manage.")
        self._server.keep_running(keep)
        return self._server.tcp_url() or self.database.url


def _release(database: Database, server: Server | None) -> None:
    database.close()
    if server:
        server.leave()
