"""A database folder: its files and locks, and what copying, zipping or syncing does to them.

Three file locks keep order, and the kernel frees each when its holder dies:
`control.lock` while starting or stopping, `users.lock` shared by the superdb processes that use
the server, and `server.lock` inherited by all of the server's own processes.
"""

import fcntl
import os
import secrets
import sys
import weakref
from pathlib import Path
from typing import IO, NamedTuple

from superdb.core.errors import SuperdbError

# PostgreSQL needs these even when they are empty, and some zips and syncs leave those out.
_OFTEN_EMPTY = """pg_commit_ts pg_dynshmem pg_logical/mappings pg_logical/snapshots pg_notify
    pg_replslot pg_serial pg_snapshots pg_stat pg_stat_tmp pg_tblspc pg_twophase
    pg_wal/archive_status pg_wal/summaries"""


class ServerState(NamedTuple):
    """The lines of postmaster.pid, which a killed server leaves behind, and a copy takes along."""

    process: str = ""
    data: str = ""
    started: str = ""
    port: str = ""
    sockets: str = ""
    tcp_address: str = ""
    memory: str = ""
    status: str = ""

    @property
    def socket(self) -> Path:
        return Path(self.sockets, f".s.PGSQL.{self.port}")


def holds_database(path: Path) -> bool:
    return (path / "data" / "PG_VERSION").exists()


class Folder:
    """It is held open, and so is found again if it is renamed."""

    def __init__(self, path: Path) -> None:
        if not holds_database(path):
            _claim(path)
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)

    @property
    def path(self) -> Path:
        if sys.platform == "darwin":
            name = fcntl.fcntl(self._descriptor, fcntl.F_GETPATH, bytes(1024))
            return Path(os.fsdecode(name.rstrip(b"\0")))
        return Path(f"/proc/self/fd/{self._descriptor}").readlink()

    @property
    def data(self) -> Path:
        return self.path / "data"

    @property
    def log(self) -> Path:
        return self.path / "server.log"

    @property
    def keep_running(self) -> Path:
        return self.path / "keep-running"

    def major_version(self) -> int:
        path = self.data / "PG_VERSION"
        try:
            return int(path.read_bytes())
        except ValueError:
            raise SuperdbError(f"{path} is damaged. Restore a backup into a new folder.") from None

    def state(self) -> ServerState:
        try:
            lines = os.fsdecode((self.data / "postmaster.pid").read_bytes()).splitlines()
        except FileNotFoundError:
            lines = []
        return ServerState(*(line.strip() for line in lines[: len(ServerState._fields)]))

    def lock_file(self, name: str) -> IO[str]:
        return (self.path / f"{name}.lock").open("a")

    def is_locked(self, name: str) -> bool:
        with self.lock_file(name) as lock:
            return not try_lock(lock)

    def password(self) -> str:
        """For loopback TCP. Made once, so that clients' saved connections keep working."""
        path = self.path / "password"
        if not path.exists():
            path.touch(0o600)
            path.write_text(secrets.token_urlsafe(24))
        return path.read_text()

    def repair(self) -> None:
        """Before a start: makes it private again, and clears away what an earlier server left."""
        for folder in (self.path, self.data):
            if folder.stat().st_mode & 0o077:
                folder.chmod(0o700)
        for name in _OFTEN_EMPTY.split():
            (self.data / name).mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.state().data not in ("", str(self.data)):  # only the original was to keep running
            self.keep_running.unlink(missing_ok=True)
        (self.data / "postmaster.pid").unlink(missing_ok=True)
        if (link := self.path / "sockets").is_symlink():  # left by 0.2.0's server
            link.unlink()


def try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _claim(path: Path) -> None:
    ours = (path / "control.lock").exists
    if path.is_file() or (path.exists() and any(path.iterdir()) and not ours()):
        raise SuperdbError(
            f"{path} holds other files and no database. Give --db a new or empty folder."
        )
    if (path / "data").exists() and not holds_database(path):
        raise SuperdbError(
            f"{path} holds only part of a database: data/PG_VERSION is missing. "
            "Copy the whole folder again, or restore a backup into a new one."
        )
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    (path / "control.lock").touch()
    path.chmod(0o700)
    (path / ".gitignore").write_text("*\n")
