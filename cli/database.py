"""Commands that look into the database, or manage its server."""

import logging
import signal
import subprocess
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from superdb.cli.options import Db, Json, existing
from superdb.cli.printing import print_csv, print_json, print_table, say
from typer import Argument, Exit, Option, Typer

import superdb

log = logging.getLogger("superdb")
app = Typer()
db_app = Typer(help="Connect other programs, back up and restore.", no_args_is_help=True)


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


@app.command()
def info(as_json: Json = False, db: Db = None) -> None:
    """Show the collection's images, classes and builds."""
    with existing(db) as collection:
        facts = collection.info()
    if as_json:
        return print_json(facts)
    say(f"Images: {', '.join(f'{n} {split}' for split, n in facts['images'].items()) or 'none'}")
    say(f"Classes ({len(facts['classes'])}): {', '.join(facts['classes'])}\n")
    rows = [
        (name, build["images"], round(build["bytes"] / 1e6), ", ".join(build["tuned"]))
        for name, build in facts["builds"].items()
    ]
    print_table(["build", "images", "MB", "tuned"], rows)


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


@db_app.command()
def start(
    port: Annotated[
        int | None,
        Option(min=1024, max=65535, help="Also listen on loopback TCP, with a password."),
    ] = None,
    db: Db = None,
) -> None:
    """Keep the embedded server running until `db stop`, and print its URL."""
    with superdb.open(db, create=False, port=port) as collection:
        say(collection.keep_running())


@db_app.command()
def url(db: Db = None) -> None:
    """Print the URL for other programs, starting the embedded server as `db start` does."""
    start(None, db)


@db_app.command()
def stop(db: Db = None) -> None:
    """Stop the embedded server, once no other superdb command uses it."""
    with existing(db) as collection:
        collection.keep_running(False)


@db_app.command()
def shell(db: Db = None) -> None:
    """Open psql on the database."""
    with existing(db) as collection:
        command, environment = collection.psql_command()
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is psql's, to cancel a query
        raise Exit(subprocess.call(command, env=environment))


@db_app.command()
def backup(
    file: Path,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace FILE if it exists.")] = False,
    db: Db = None,
) -> None:
    """Write the whole collection to one file."""
    with existing(db) as collection:
        collection.backup(file, overwrite=overwrite)
    say(f"Wrote {file}.")


@db_app.command()
def restore(
    file: Annotated[Path, Argument(exists=True, dir_okay=False)],
    replace: Annotated[
        bool, Option("--replace", help="Delete the collection that is there.")
    ] = False,
    db: Db = None,
) -> None:
    """Load a backup, into an embedded server or your own."""
    with superdb.open(db) as collection:
        collection.restore(file, replace=replace)
    say(f"Restored {file}.")
