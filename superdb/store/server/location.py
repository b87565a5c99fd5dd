"""Which database a command means."""

import os
from pathlib import Path

from superdb.core.errors import SuperdbError

FOLDER_NAME = ".superdb"
_URL_SCHEMES = ("postgresql", "postgres", "postgresql+psycopg", "postgresql+psycopg2")


def locate(db: str | os.PathLike[str] | None, create: bool) -> str | Path:
    """The URL of the user's own server, or the folder of an embedded one."""
    named = os.fspath(db or os.environ.get("SUPERDB_DB", ""))
    scheme, is_url, rest = named.partition("://")
    if is_url and scheme in _URL_SCHEMES:
        return f"postgresql://{rest}"
    # Not echoed: a mistyped address may hold a password.
    if is_url or named.startswith(tuple(f"{s}:" for s in _URL_SCHEMES)) or "password=" in named:
        raise SuperdbError("--db is a folder, or a URL that starts with postgresql://")
    folder = _folder(named)
    if not (create or (folder / "data" / "global").is_dir()):
        where = f"in {named}" if named else "of yours in this folder or above it"
        raise SuperdbError(
            f"There is no database {where}. Make one with `superdb ingest FOLDER`, "
            "or name yours with --db."
        )
    return folder


def _folder(named: str) -> Path:
    if named:
        folder = Path(named).expanduser()
        return folder / FOLDER_NAME if (folder / FOLDER_NAME).is_dir() else folder
    here = Path.cwd()
    candidates = (folder / FOLDER_NAME for folder in (here, *here.parents))
    nearest = next(filter(_is_own_folder, candidates), here / FOLDER_NAME)
    if os.path.lexists(nearest) and not _is_own_folder(nearest):
        raise SuperdbError(
            f"{nearest} is not a folder of yours. To use it all the same, name it with --db."
        )
    return nearest


def _is_own_folder(path: Path) -> bool:
    """Anyone can leave a folder, or a link to one, in a shared place such as /tmp."""
    try:
        return path.is_dir() and path.lstat().st_uid == path.stat().st_uid == os.geteuid()
    except PermissionError:
        return False
