"""`superdb sql`."""

import logging
from enum import StrEnum
from typing import Annotated

from superdb.cli.options import Db, existing
from superdb.cli.printing import print_csv, print_json, print_table
from typer import Option, Typer

log = logging.getLogger("superdb")
app = Typer()


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


@app.command()
def sql(
    query: str,
    format: Annotated[Format, Option(help="How to print the rows.")] = Format.table,
    write: Annotated[bool, Option("--write", help="Allow changes.")] = False,
    db: Db = None,
) -> None:
    """Run one SQL statement, read-only unless --write."""
    with existing(db) as collection:
        rows = collection.sql(query, write=write)
    if format is Format.json:
        print_json(rows)
    elif rows.columns:
        printer = print_csv if format is Format.csv else print_table
        printer(rows.columns, (row.values() for row in rows))
    else:
        log.info(rows.status)
