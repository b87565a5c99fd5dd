"""Brings a database's schema to this release's, through the Alembic migrations."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg import errors

from superdb.core.errors import SuperdbError
from superdb.store import locks
from superdb.store.database import Connection, Database, explained, scalar
from superdb.store.locks import Lock

if TYPE_CHECKING:
    import sqlalchemy

log = logging.getLogger("superdb")

# Named here so that opening a current database needn't import Alembic. Revisions sort as text.
HEAD = "0003"
VERSION_TABLE = "superdb_version"
IN_THE_WAY = (
    errors.DependentObjectsStillExist,
    errors.DuplicateColumn,
    errors.DuplicateFunction,
    errors.DuplicateObject,
    errors.DuplicateTable,
)


@cache
def own_tables() -> dict[str, list[str]]:
    """What the migrations make: each table, after those that it refers to, and its parts."""
    return json.loads(Path(__file__).with_name("tables.json").read_bytes())


def revision(connection: Connection) -> str | None:
    if scalar(connection, "SELECT to_regclass(%s)", VERSION_TABLE) is None:
        return None
    return scalar(connection, f"SELECT version_num FROM {VERSION_TABLE}")


def refuse_newer(found: str | None, what: str) -> None:
    if found is not None and found > HEAD:
        raise SuperdbError(
            f"{what} has format {found}, and this superdb knows formats up to {HEAD}. "
            "Upgrade superdb to open it."
        )


def prepare(database: Database, create: bool) -> None:
    with explained(), database.connect() as connection:
        found = revision(connection)
        refuse_newer(found, "This database")
        if found == HEAD:
            return
        if found is None and not create:
            raise SuperdbError("This database holds no collection. Run `superdb ingest FOLDER`.")
        with locks.holding(connection, Lock.MIGRATION):
            _require_pgvector(connection)
            with ddl_transaction(database) as transaction:
                if found is None:
                    migrate(transaction, HEAD)
                else:
                    log.info("Upgrading this database from format %s to %s (once).", found, HEAD)
                    upgrade(transaction)


def upgrade(transaction: sqlalchemy.Connection) -> None:
    """Migrates a collection, in which a user may have taken a name that a later format needs."""
    connection: Any = transaction.connection.driver_connection
    while True:
        try:
            with transaction.begin_nested():
                return migrate(transaction, HEAD)
        except SuperdbError as error:
            if not isinstance(error.__cause__, errors.DuplicateTable | errors.DuplicateColumn):
                raise
            name, *table = re.findall(r'"(\w+)"', str(error.__cause__.diag.message_primary))
        if table:
            connection.execute(f'ALTER TABLE {table[0]} RENAME "{name}" TO "my_{name}"')
        else:
            connection.execute(f'ALTER TABLE "{name}" RENAME TO "my_{name}"')
        log.warning("superdb now uses the name %s, so yours is my_%s from here on.", name, name)


@contextmanager
def ddl_transaction(database: Database) -> Iterator[sqlalchemy.Connection]:
    import sqlalchemy

    def connect() -> Connection:
        connection = database.connect()
        connection.autocommit = False
        return connection

    pool = sqlalchemy.NullPool
    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=connect, poolclass=pool)
    try:
        with engine.begin() as transaction:
            yield transaction
    except sqlalchemy.exc.DBAPIError as error:
        raise error.orig or error from None  # psycopg's own, which `explained` knows


def migrate(transaction: sqlalchemy.Connection, target: str, down: bool = False) -> None:
    from alembic import command, config
    from sqlalchemy.exc import DBAPIError

    settings = config.Config(attributes={"connection": transaction})
    settings.set_main_option("script_location", "superdb.migrations:")
    try:
        (command.downgrade if down else command.upgrade)(settings, target)
    except DBAPIError as error:
        if isinstance(error.orig, IN_THE_WAY):
            raise in_the_way(error.orig) from error.orig
        raise


def in_the_way(error: psycopg.Error) -> SuperdbError:
    cause = f"{error.diag.message_primary}. {error.diag.message_detail or ''}".strip(". ")
    return SuperdbError(
        f"This database has other things in superdb's way: {' '.join(cause.split())}. "
        "Drop or rename them, or give superdb a database of its own with --db."
    )


def _require_pgvector(connection: Connection) -> None:
    try:
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
    except (errors.FeatureNotSupported, errors.UndefinedFile) as error:
        raise SuperdbError(
            "This PostgreSQL has no pgvector. Install pgvector 0.8 or later on the server, "
            "or leave out --db to use superdb's own server."
        ) from error
    except errors.InsufficientPrivilege as error:
        raise SuperdbError(
            "This user may not enable pgvector. Have a superuser run "
            "`CREATE EXTENSION vector` in this database."
        ) from error
    if scalar(connection, "SELECT to_regtype('vector')") is None:
        raise SuperdbError(
            "pgvector is in a schema that this user doesn't search. Add that schema with "
            "`ALTER ROLE … SET search_path`."
        )
    version = scalar(connection, "SELECT extversion FROM pg_extension WHERE extname = 'vector'")
    if [int(part) for part in version.split(".")[:2]] < [0, 8]:
        raise SuperdbError(
            f"This database has pgvector {version}. Install 0.8 or later on the server, "
            "then run `ALTER EXTENSION vector UPDATE`."
        )
