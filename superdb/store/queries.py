"""Runs the user's own SQL."""

from collections.abc import Mapping, Sequence
from typing import Any

import psycopg
from psycopg.types.numeric import FloatLoader

from superdb.core.errors import SuperdbError
from superdb.store.database import Database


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
    connection = database.connect()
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


class _NumberLoader(FloatLoader):
    """Sums and ratios as plain numbers, which JSON and pandas take as they are."""

    def load(self, data: Any) -> float:
        text = bytes(data)
        return int(text) if text.lstrip(b"-").isdigit() else float(text)
