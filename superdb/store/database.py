"""Connections to one database, and its failures in the user's terms."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import psycopg
from pgvector.psycopg import register_vector
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from superdb.core.errors import SuperdbError
from superdb.store.server.install import program

Connection = psycopg.Connection[tuple[Any, ...]]

_SESSION = """
SET jit = off;
SET work_mem = '64MB';
SET max_parallel_workers_per_gather = 0;
SET hnsw.iterative_scan = relaxed_order
"""
_SERVER_LOST = ("08", "57P")  # SQLSTATE classes
# A notebook that has read a view and never committed would block a change of tables for ever.
LIMITED_WAIT = "SET LOCAL lock_timeout = '30s'"


class Database:
    """Thread-safe. It pickles as its URL, so that tasks can carry it to other machines."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._idle: list[Connection] = []
        try:
            parts = conninfo_to_dict(url)
        except psycopg.Error:
            parts = None
        # With a raw @ or / in a password, libpq takes its tail for the host, and would print it.
        if parts is None or "@" in f"{parts.get('host')}{parts.get('port')}{parts.get('dbname')}":
            raise SuperdbError(
                "The database URL is malformed. Write postgresql://USER:PASSWORD@HOST:PORT/NAME, "
                "with %40 for an @, %2F for a / and %25 for a % in the password."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared, (self.url,)

    def connect(self) -> Connection:
        """A new connection that assumes nothing of the schema."""
        try:
            return psycopg.connect(self.url, autocommit=True, connect_timeout=15)
        except psycopg.Error as error:
            cause = " ".join(str(error).split("\nMultiple connection")[0].split())
            remedy = (
                "Check the user and password in the URL, or set PGPASSWORD."
                if "password" in cause
                else "Check that the server runs, and the host, port and database name in the URL."
            )
            raise SuperdbError(f"Can't connect to PostgreSQL: {cause}. {remedy}") from None

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """A connection in autocommit mode, kept for reuse unless its work failed."""
        with explained():
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self.connect()
                register_vector(connection)
                connection.execute(_SESSION)
            try:
                yield connection
            except BaseException:
                if connection.broken:
                    self.close()  # the idle ones went down with the same server
                connection.close()
                raise
            self._idle.append(connection)

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self.connection() as connection, connection.transaction():
            yield connection

    def psql_command(self) -> tuple[list[str], dict[str, str]]:
        parts: dict[str, Any] = conninfo_to_dict(self.url)
        secret = {"PGPASSWORD": parts.pop("password")} if "password" in parts else {}
        return [str(program("psql")), make_conninfo(**parts)], os.environ | secret

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


@cache
def _shared(url: str) -> Database:
    return Database(url)


def scalar(connection: Connection, query: Any, *values: Any) -> Any:
    """The first column of the first row, or None."""
    row = connection.execute(query, values or None).fetchone()
    return row[0] if row else None


def integers(values: Sequence[int] | np.ndarray) -> str:
    """An array literal. psycopg's own lists are too slow for the thousands that a search sends."""
    return "{" + str(np.asarray(values, np.int64).tolist())[1:-1] + "}"


@contextmanager
def explained() -> Iterator[None]:
    """Turns the failures that a user can mend into messages."""
    try:
        yield
    except errors.DiskFull as error:
        raise SuperdbError(
            "The database's disk is full. Free some space and run the command again: "
            "what was stored is whole."
        ) from error
    except (errors.InsufficientPrivilege, errors.ReadOnlySqlTransaction) as error:
        raise SuperdbError(
            f"PostgreSQL refused: {error.diag.message_primary}. Connect as the database's owner, "
            "or have the owner GRANT you that right."
        ) from error
    except errors.LockNotAvailable as error:
        raise SuperdbError(
            "Another program holds a transaction open on this database, as notebooks and SQL "
            "clients do. Commit or close it there, and run the command again."
        ) from error
    except psycopg.OperationalError as error:
        if error.sqlstate and not error.sqlstate.startswith(_SERVER_LOST):
            raise SuperdbError(
                f"PostgreSQL gave up: {error.diag.message_primary}. Check the server's limits and "
                "its log, and run the command again: what was stored is whole."
            ) from error
        raise SuperdbError(
            f"The database stopped answering ({str(error).splitlines()[0]}). Check that its disk "
            "has room and run the command again: what was stored is whole."
        ) from error


def storable(text: str) -> str:
    """File names may hold bytes that are not text, which PostgreSQL refuses."""
    return text.encode(errors="backslashreplace").decode()
