"""The options with which each folder was ingested."""

from collections.abc import Sequence
from typing import Any

from psycopg.types.json import Jsonb

from superdb.store.database import Connection


def nearest(connection: Connection, paths: Sequence[str]) -> tuple[str, dict[str, Any]] | None:
    """The longest of the paths that has been ingested, with its options."""
    return connection.execute(
        """SELECT path, options FROM ingest_options WHERE path = ANY(%s)
           ORDER BY length(path) DESC LIMIT 1""",
        [list(paths)],
    ).fetchone()


def remember(connection: Connection, path: str, options: dict[str, Any]) -> None:
    connection.execute(
        """INSERT INTO ingest_options (path, options) VALUES (%s, %s)
           ON CONFLICT (path) DO UPDATE SET options = excluded.options""",
        [path, Jsonb(options)],
    )
