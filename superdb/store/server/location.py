"""Which database a command means, and opening it."""

import os
from pathlib import Path

from superdb.core.errors import SuperdbError
from superdb.store.server.process import Server

FOLDER_NAME = ".superdb"
_URL_SCHEMES = ("postgresql", "postgres", "postgresql+psycopg", "postgresql+psycopg2")


def locate(db: str | os.PathLike[str] | None, create: bool) -> str | Server:
    """The URL of the user's own server, or the embedded one of a folder."""
    named = os.fspath(db or os.environ.get("SUPERDB_DB", ""))
    scheme, is_url, rest = named.partition("://")
    if is_url and scheme in _URL_SCHEMES:
        return f"postgresql://{rest}"
    # Not echoed: a mistyped address may hold a password.
    if is_url or named.startswith(tuple(f"{s}:" for s in _URL_SCHEMES)) or "password=" in named:
        raise SuperdbError("--db is a folder, or a URL that starts with postgresql://")
    server = Server(_folder(named))
    if not (create or server.exists()):
        where = f"in {named}" if named else "in this folder or above it"
        raise SuperdbError(
            f"There is no database {where}. Make one with `superdb ingest FOLDER`, "
            "or name yours with --db."
        )
    return server


def _folder(named: str) -> Path:
    if named:
        folder = Path(named).expanduser()
        return folder / FOLDER_NAME if (folder / FOLDER_NAME).is_dir() else folder
    here = Path.cwd()
    candidates = (folder / FOLDER_NAME for folder in (here, *here.parents))
    return next((folder for folder in candidates if folder.is_dir()), here / FOLDER_NAME)
