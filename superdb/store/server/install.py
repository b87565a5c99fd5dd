"""Finds PostgreSQL's programs, and installs them into the user's cache on first use."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

from superdb.core.cache_folder import cache_folder
from superdb.core.errors import SuperdbError

log = logging.getLogger("superdb")

# A data folder opens only under the major version that made it.
MAJOR_VERSION = 18
_PACKAGES = (f"postgresql {MAJOR_VERSION}.*", "pgvector >=0.8,<1")


def program(name: str) -> Path:
    """The path of `postgres`, `initdb` or `psql`."""
    if named := os.environ.get("SUPERDB_POSTGRES_BIN"):
        path = Path(named).resolve() / name
        if not path.is_file():
            raise SuperdbError(
                f"SUPERDB_POSTGRES_BIN is {named}, which has no `{name}`. Set it to the bin "
                "folder of a PostgreSQL with pgvector (`pg_config --bindir` prints it)."
            )
        return path
    prefix = cache_folder() / f"postgresql-{MAJOR_VERSION}"
    finished = prefix / ".installed"
    if not finished.exists():
        with FileLock(prefix.with_suffix(".lock")):
            if not finished.exists():
                _install(prefix)
                finished.touch()
    return prefix / "bin" / name


def _install(prefix: Path) -> None:
    import asyncio

    import rattler

    async def solve_and_link() -> None:
        downloads = prefix.parent / "downloads"
        records = await rattler.solve(
            ["conda-forge"],
            _PACKAGES,
            gateway=rattler.Gateway(cache_dir=downloads),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)

    log.info("Installing PostgreSQL and pgvector into %s (once).", prefix)
    try:
        # On a thread of its own, because a notebook's thread already runs an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, solve_and_link()).result()
    except Exception as error:  # rattler's errors share no narrower base
        raise SuperdbError(
            f"Can't install PostgreSQL from conda-forge ({str(error).splitlines()[0]}). Connect to "
            f"the network, or install PostgreSQL {MAJOR_VERSION} with pgvector 0.8 and set "
            "SUPERDB_POSTGRES_BIN to its bin folder, or use your own server with --db postgresql://…"
        ) from error
