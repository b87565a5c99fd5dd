"""Runs the user's own SQL."""

from collections.abc import Mapping, Sequence
from typing import Any

import psycopg
from psycopg import sql
from psycopg.types.numeric import FloatLoader

from superdb.core.errors import SuperdbError
from superdb.store.database import Connection, Database, explained

READER = "superdb_embedded_reader"


class Rows(list[dict[str, Any]]):
    """One dict for each row. `columns` is there even when no row is."""

    def __init__(self, columns: Sequence[str], rows: Sequence[Sequence[Any]], status: str) -> None:
        self.columns: list[str] = []
        for name in columns:
            while name in self.columns:  # or a dict would drop one of the two
                name += "_"
            self.columns.append(name)
        self.status = status
        super().__init__(dict(zip(self.columns, row)) for row in rows)


def run(
    database: Database,
    query: str,
    parameters: Sequence[Any] | Mapping[str, Any] | None,
    write: bool,
) -> Rows:
    with explained():
        connection = database.connect() if write else _connect_to_read(database)
    try:
        connection.adapters.register_loader("numeric", _NumberLoader)
        connection.execute("SET jit = off")
        if not write:
            connection.execute("BEGIN READ ONLY")
        # A prepared query is one statement, so no COMMIT inside it can end the read-only state.
        cursor = connection.execute(query, parameters, prepare=not write)
        while cursor.nextset():
            pass
        columns = [column.name for column in cursor.description or ()]
        return Rows(columns, cursor.fetchall() if columns else [], cursor.statusmessage or "")
    except psycopg.errors.ReadOnlySqlTransaction as error:
        raise SuperdbError(f"{error}. To change the database, add --write.") from error
    except psycopg.errors.InsufficientPrivilege as error:
        remedy = "" if write else " Without --write, a query may only read the database."
        raise SuperdbError(f"{error.diag.message_primary}.{remedy}") from error
    except psycopg.errors.UndefinedTable as error:
        connection.rollback()
        views = connection.execute(
            "SELECT viewname FROM pg_views WHERE schemaname = current_schema"
        )
        listed = ", ".join(sorted(row[0] for row in views))
        raise SuperdbError(f"{error}\nThe views are: {listed}.") from error
    except psycopg.Error as error:
        several = "multiple commands" in str(error)
        raise SuperdbError("Give one statement at a time." if several else str(error)) from error
    finally:
        connection.close()


def _connect_to_read(database: Database) -> Connection:
    """A read-only transaction alone would let a superuser write files and run programs."""
    with database.connection() as connection:
        superuser, has_reader, schemas = connection.execute(
            """SELECT current_setting('is_superuser')::bool,
                      to_regrole(%s) IS NOT NULL, current_schemas(false)::text[]""",
            [READER],
        ).fetchall()[0]
    if not superuser:
        return database.connect()
    # A query can undo SET ROLE, but not a login. superdb adds no role to the user's own server.
    if has_reader:
        connection = database.connect(user=READER)
    else:
        connection = database.connect()
        connection.execute("SET ROLE pg_read_all_data")
    path = sql.SQL(", ").join(map(sql.Identifier, schemas))  # "$user" has changed its meaning
    connection.execute(sql.SQL("SET search_path = {}").format(path))
    return connection


class _NumberLoader(FloatLoader):
    """Sums and ratios as plain numbers, which JSON and pandas take as they are."""

    def load(self, data: Any) -> float:
        text = bytes(data)
        return int(text) if text.lstrip(b"-").isdigit() else float(text)
