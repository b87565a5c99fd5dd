"""`superdb db`."""

import signal
import subprocess
from pathlib import Path
from typing import Annotated

from superdb.cli.options import Db, existing
from superdb.cli.printing import say
from typer import Argument, Exit, Option, Typer

import superdb

app = Typer(help="Connect other programs, back up and restore.", no_args_is_help=True)


@app.command()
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


@app.command()
def url(db: Db = None) -> None:
    """Print the URL for other programs, starting the embedded server as `db start` does."""
    start(None, db)


@app.command()
def stop(db: Db = None) -> None:
    """Stop the embedded server, once no other superdb command uses it."""
    with existing(db) as collection:
        collection.keep_running(False)


@app.command()
def shell(db: Db = None) -> None:
    """Open psql on the database."""
    with existing(db) as collection:
        command, environment = collection.psql_command()
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is psql's, to cancel a query
        raise Exit(subprocess.call(command, env=environment))


@app.command()
def backup(
    file: Path,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace FILE if it exists.")] = False,
    db: Db = None,
) -> None:
    """Write the whole collection to one file."""
    with existing(db) as collection:
        collection.backup(file, overwrite=overwrite)
    say(f"Wrote {file}.")


@app.command()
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
