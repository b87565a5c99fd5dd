"""Finds PostgreSQL's programs, and installs them into the user's cache on first use."""

import hashlib
import json
import logging
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

from superdb.core.cache_folder import cache_folder
from superdb.core.errors import SuperdbError
from superdb.core.waiting import waiting

log = logging.getLogger("superdb")

# The tested versions. A data folder opens only under the major version that made it, so an entry
# stays here when a later one is added. A change of minor versions needs no more than this.
PINNED = {
    17: {"postgresql": "17.10", "pgvector": "0.8.0"},
    18: {"postgresql": "18.6", "pgvector": "0.8.1"},
}
NEWEST = max(PINNED)
_FINISHED = ".installed"
_NEVER_READ = r"include/|share/(doc|man|terminfo)/"
_NETWORK_PATIENCE_SECONDS = 600


def is_managed() -> bool:
    """Whether superdb installs the programs itself."""
    return not os.environ.get("SUPERDB_POSTGRES_BIN")


def program(name: str, major: int = NEWEST, verify: bool = False) -> Path:
    """The path of a program such as `postgres`. `verify` first replaces a damaged install."""
    if not is_managed():
        named = os.environ["SUPERDB_POSTGRES_BIN"]
        path = Path(named).resolve() / name
        if not path.is_file():
            raise SuperdbError(
                f"SUPERDB_POSTGRES_BIN is {named}, which has no `{name}`. Set it to the bin "
                "folder of a PostgreSQL with pgvector (`pg_config --bindir` prints it)."
            )
        return path
    if major not in PINNED:
        raise SuperdbError(
            f"This database was made by PostgreSQL {major}, and this superdb installs {NEWEST}. "
            f"Upgrade superdb, or set SUPERDB_POSTGRES_BIN to the bin folder of PostgreSQL {major}."
        )
    prefix = _pinned_install(major)
    if prefix is None or (verify and _is_damaged(prefix)):
        lock = FileLock(cache_folder() / f"postgresql-{NEWEST}.lock")
        with waiting("another superdb to install PostgreSQL"):
            lock.acquire()
        try:
            prefix = _renew(major)
        finally:
            lock.release()
    return prefix / "bin" / name


def _installs(major: int) -> list[Path]:
    return [marker.parent for marker in cache_folder().glob(f"postgresql-{major}*/{_FINISHED}")]


def _pinned_install(major: int) -> Path | None:
    records = [f"conda-meta/{name}-{version}-*.json" for name, version in PINNED[major].items()]
    pinned = (p for p in _installs(major) if all(any(p.glob(record)) for record in records))
    return next(pinned, None)


def _is_damaged(prefix: Path) -> bool:
    """Compares its files with the digests that were recorded as they were installed."""
    try:
        files = [
            file
            for record in prefix.glob("conda-meta/*.json")
            for file in json.loads(record.read_bytes())["paths_data"]["paths"]
            if not re.match(_NEVER_READ, file["_path"])
        ]
        intact = all(_is_intact(prefix / file["_path"], file) for file in files)
    except OSError, ValueError, KeyError:
        return True
    return not (intact and os.access(prefix / "bin" / "postgres", os.X_OK))


def _is_intact(path: Path, record: dict[str, str]) -> bool:
    if record["path_type"] != "hardlink":
        return os.path.lexists(path)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return digest == record.get("sha256_in_prefix", record["sha256"])


def _renew(major: int) -> Path:
    """Each set of versions has its own folder, since a server may be running from another."""
    found = _pinned_install(major)
    if found and not _is_damaged(found):
        return found
    if found:
        log.info("The PostgreSQL in %s is damaged.", found)
    prefix = found or cache_folder() / "-".join(["postgresql", *PINNED[major].values()])
    try:
        _install(prefix, PINNED[major])
    except SuperdbError as error:
        other = next((other for other in _installs(major) if not _is_damaged(other)), None)
        if other is None:
            raise
        log.warning("%s Until then, superdb uses the one in %s.", error, other)
        return other
    (prefix / _FINISHED).touch()
    return prefix


def _install(prefix: Path, versions: dict[str, str]) -> None:
    import asyncio

    import rattler

    from superdb.store.server.mirror import channel_url

    channel = channel_url()
    downloads = prefix.parent / "downloads"

    async def solve_and_link() -> None:
        settings = rattler.Config.load_from_default_locations("pixi")  # its mirrors and proxies
        client = rattler.Client.from_config(settings, timeout=_NETWORK_PATIENCE_SECONDS)
        records = await rattler.solve(
            [channel],
            [f"{name} =={version}" for name, version in versions.items()],
            gateway=rattler.Gateway(cache_dir=downloads, client=client),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        shutil.rmtree(prefix, ignore_errors=True)
        await rattler.install(records, prefix, downloads, show_progress=False, client=client)

    log.info("Installing PostgreSQL and pgvector into %s (once).", prefix)
    # Installed files are hard links to these, so damage to one is damage to both.
    shutil.rmtree(downloads, ignore_errors=True)
    try:
        # On a thread of its own, because a notebook's thread already runs an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, solve_and_link()).result()
    except Exception as error:  # rattler's errors share no narrower base
        cause = re.sub(r"(?<=://)[^/\s]*@|/t/[^/\s]+", "", f"{channel} ({error})")  # no secrets
        raise SuperdbError(
            f"Can't install PostgreSQL from {' '.join(cause.split())}. Check the network, "
            "HTTPS_PROXY, SSL_CERT_FILE and the mirror in .condarc. Or set SUPERDB_POSTGRES_BIN to "
            "the bin folder of a PostgreSQL with pgvector 0.8, or use your own server with --db."
        ) from None
