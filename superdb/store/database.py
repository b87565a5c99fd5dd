"""Connections to one database, and its failures in the user's terms."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
import psycopg
from pgvector.psycopg import register_vector
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from superdb.core.errors import SuperdbError
from superdb.core.waiting import waiting
from superdb.store import watchdog
from superdb.store.server.install import program

Connection = psycopg.Connection[tuple[Any, ...]]

_SESSION = """
SET jit = off;
SET work_mem = '64MB';
SET max_parallel_workers_per_gather = 0;
SET hnsw.iterative_scan = relaxed_order
"""
# Unless the URL says otherwise. Probes keep a firewall from forgetting an idle connection, and
# find one that it has forgotten.
_DEFAULTS: dict[str, Any] = {
    "connect_timeout": 15,
    "keepalives_idle": 30,
    "tcp_user_timeout": 60_000,
    "fallback_application_name": "superdb",
}
# Work holds one connection while it takes another, so a pool that ran out would deadlock. The
# server's own limit comes first, with a clear error.
_MAX_CONNECTIONS = 10_000
_SERVER_LOST = ("08", "57P")  # SQLSTATE classes
# A notebook that has read a view and never committed would block a change of tables for ever.
LIMITED_WAIT = "SET LOCAL lock_timeout = '30s'"

# Or Python prints each connection that the pool replaces, and each rollback on a lost one.
logging.getLogger("psycopg").addHandler(logging.NullHandler())


class Database:
    """Thread-safe. It pickles as its URL less any password, so that tasks can carry it elsewhere.

    `revive` is called when the server can't be reached. It starts it again, and returns its URL.
    """

    def __init__(self, url: str, revive: Callable[[], str] | None = None) -> None:
        self.url = url
        self._revive = revive
        self._pool: ConnectionPool[Connection] | None = None
        self._pool_lock = threading.Lock()
        self._process = os.getpid()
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
        self._options: dict[str, Any] = {"autocommit": True} | {
            name: value for name, value in _DEFAULTS.items() if name not in parts
        }

    def __reduce__(self) -> tuple[Any, ...]:
        parts: dict[str, Any] = conninfo_to_dict(self.url)
        return _shared, (make_conninfo(**{k: v for k, v in parts.items() if "password" not in k}),)

    def connect(self, **overrides: Any) -> Connection:
        """A new connection that assumes nothing of the schema."""
        try:
            return self._connect(overrides)
        except SuperdbError:
            if self._revive is None:
                raise
        url, self.url = self.url, self._revive()
        if url != self.url:
            self.close()
        return self._connect(overrides)

    def _connect(self, overrides: dict[str, Any]) -> Connection:
        try:
            with waiting("PostgreSQL to accept a connection"):
                connection = psycopg.connect(self.url, **self._options | overrides)
        except psycopg.Error as error:
            cause = " ".join(str(error).split("\nMultiple connection")[0].split())
            remedy = (
                "Check the user and password in the URL, or set PGPASSWORD, as Dask workers must."
                if "password" in cause
                else "Check that the server runs, and the host, port and database name in the URL."
            )
            raise SuperdbError(f"Can't connect to PostgreSQL: {cause}. {remedy}") from None
        watchdog.watch(connection, self.url)
        return connection

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """A connection in autocommit mode, kept for reuse unless its work failed."""
        with explained():
            pool, connection = self._borrow()
            try:
                yield connection
            except BaseException:
                connection.close()  # which frees its advisory locks
                raise
            finally:
                pool.putconn(connection)

    def _borrow(self) -> tuple[ConnectionPool[Connection], Connection]:
        while True:
            pool = self._open_pool()
            try:
                return pool, pool.getconn()
            except PoolTimeout, PoolClosed:
                # The pool connects out of sight. Doing so here revives the server, or says why not.
                with self.connect() as connection:
                    _configure(self.url, connection)

    def _open_pool(self) -> ConnectionPool[Connection]:
        with self._pool_lock:
            if self._pool is None or self._process != os.getpid():  # a fork loses its threads
                self._process = os.getpid()
                self._pool = ConnectionPool(
                    self.url,
                    kwargs=self._options,
                    configure=partial(_configure, self.url),
                    check=self._check,
                    min_size=0,
                    max_size=_MAX_CONNECTIONS,
                    timeout=1,
                    reconnect_timeout=0,
                    num_workers=1,
                    open=True,
                )
            return self._pool

    def _check(self, connection: Connection) -> None:
        try:
            ConnectionPool.check_connection(connection)
        except psycopg.Error:
            self.close()  # the other idle ones most likely went the same way
            raise

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self.connection() as connection, connection.transaction():
            yield connection

    def client_command(self, name: str) -> tuple[list[str], dict[str, str]]:
        """Arguments and environment that run one of PostgreSQL's programs on this database."""
        parts: dict[str, Any] = conninfo_to_dict(self.url)
        secret = {"PGPASSWORD": parts.pop("password")} if "password" in parts else {}
        return [str(program(name, verify=True)), make_conninfo(**parts)], os.environ | secret

    def psql_command(self) -> tuple[list[str], dict[str, str]]:
        return self.client_command("psql")

    def close(self) -> None:
        """Closes the idle connections. The next use opens new ones."""
        with self._pool_lock:
            pool, self._pool = self._pool, None
        if pool:
            pool.close(timeout=1)


def _configure(url: str, connection: Connection) -> None:
    watchdog.watch(connection, url)
    register_vector(connection)
    connection.execute(_SESSION)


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
