"""The `superdb` command. Heavy imports wait until a command runs, so `--help` answers at once."""

import logging
import os
import signal
import sys
from typing import Annotated

from superdb.cli import (
    audit,
    build,
    classes,
    db,
    demo,
    evaluate,
    explain,
    export,
    images,
    info,
    ingest,
    parse,
    serve,
    sql,
)
from superdb.cli.printing import printable
from typer import Exit, Option, Typer

from superdb.core.errors import SuperdbError
from superdb.core.version import VERSION

app = Typer(
    name="superdb",
    help="Label every pixel of an image by looking up similar regions in PostgreSQL.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they print local variables, and one may hold a password
)
for commands in (
    demo,
    parse,
    explain,
    serve,
    ingest,
    build,
    images,
    evaluate,
    audit,
    export,
    info,
    sql,
):
    app.add_typer(commands.app)
app.add_typer(classes.app, name="classes")
app.add_typer(db.app, name="db")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"superdb {VERSION}")
        raise Exit


@app.callback()
def _common(
    _: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None: ...


class _PlainText(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage())


def run() -> None:
    if sys.getfilesystemencoding() == "ascii":  # names of files and classes are in any script
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    log, handler = logging.getLogger("superdb"), logging.StreamHandler()
    handler.setFormatter(_PlainText())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):  # Windows has none
        # Unwind, so that the server is stopped.
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except SuperdbError as error:
        log.error("Error: %s", error)
        sys.exit(1)
    except OSError as error:
        log.error("Error: %s. Check the path, its permissions and the disk's free space.", error)
        sys.exit(1)
