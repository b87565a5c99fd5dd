"""The embedded PostgreSQL server: one for each database folder, shared by its users.

Three file locks keep order, and the kernel frees each when its holder dies:
`control.lock` while starting or stopping, `users.lock` shared by the superdb processes that use
the server, and `server.lock` inherited by all of the server's own processes.
"""

import fcntl
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

from psycopg import pq

from superdb.core.errors import SuperdbError
from superdb.store.server.install import program
from superdb.store.server.privileges import unprivileged

_PATIENCE_SECONDS = 600  # recovery after a crash replays up to max_wal_size
_ORDERLY_STOP_SECONDS = 30
_SETTINGS = {
    "unix_socket_permissions": "0700",
    "shared_buffers": "1GB",  # taken from the system only as it fills
    "maintenance_work_mem": "640MB",
    "dynamic_shared_memory_type": "mmap",  # a container's /dev/shm is too small to build an index
    # Before pgvector 0.8.4, a vacuum during inserts can corrupt an HNSW index. These two put
    # autovacuum off until after `loading.py`, which vacuums only with that index dropped.
    "autovacuum_vacuum_scale_factor": 1,
    "autovacuum_vacuum_insert_threshold": -1,
    "max_connections": 200,
    "max_wal_size": "2GB",
    "wal_level": "minimal",
    "max_wal_senders": 0,
    "log_checkpoints": "off",
    "log_min_error_statement": "panic",
}


class Server:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._data = self.folder / "data"
        self._pid_file = self._data / "postmaster.pid"
        self._kept = self.folder / "keep-running"
        self._log = self.folder / "server.log"
        self._membership: IO[str] | None = None

    def exists(self) -> bool:
        return (self._data / "PG_VERSION").exists()

    def join(self, port: int | None = None) -> str:
        """Creates and starts the server as needed, counts as a user of it, and returns its URL."""
        if not self.exists():
            self._claim_folder()
        with self._control():
            if not self.exists():
                self._create()
            if port and self._running() and self._port() != port:
                if self._in_use():
                    raise SuperdbError("Other superdb commands use this database. End them first.")
                self._stop()
            self._start(port)
            self._membership = self._lock_file("users")
            fcntl.flock(self._membership, fcntl.LOCK_SH)
            _, _, _, port_number, sockets, *_ = self._state()
        return f"postgresql://superdb@/postgres?host={quote(sockets)}&port={port_number}"

    def leave(self) -> None:
        """The last user out stops the server, unless `keep_running` was asked for."""
        if self._membership:
            self._membership.close()
            self._membership = None
        with suppress(FileNotFoundError), self._control():  # the user may have deleted the folder
            if not self._kept.exists() and not self._in_use():
                self._stop()

    def keep_running(self, keep: bool) -> None:
        if keep:
            self._kept.touch()
        else:
            self._kept.unlink(missing_ok=True)

    def password(self) -> str:
        """For loopback TCP. Made once, so that clients' saved connections keep working."""
        path = self.folder / "password"
        if not path.exists():
            path.touch(0o600)
            path.write_text(secrets.token_urlsafe(24))
        return path.read_text()

    def tcp_url(self) -> str | None:
        port = self._port()
        return f"postgresql://superdb:{self.password()}@127.0.0.1:{port}/postgres" if port else None

    def _claim_folder(self) -> None:
        ours = (self.folder / "control.lock").exists
        if self.folder.is_file() or (
            self.folder.exists() and any(self.folder.iterdir()) and not ours()
        ):
            raise SuperdbError(
                f"{self.folder} holds other files and no database. Give --db a new or empty folder."
            )
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock_file("control").close()
        self.folder.chmod(0o700)
        (self.folder / ".gitignore").write_text("*\n")

    def _lock_file(self, name: str) -> IO[str]:
        return (self.folder / f"{name}.lock").open("a")

    @contextmanager
    def _control(self) -> Iterator[None]:
        with self._lock_file("control") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _held(self, name: str) -> bool:
        with self._lock_file(name) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
            return False

    def _running(self) -> bool:
        return self._held("server")

    def _in_use(self) -> bool:
        return self._held("users")

    def _state(self) -> list[str]:
        """postmaster.pid: process, folder, time, port, socket folder, address, memory, status."""
        try:
            lines = self._pid_file.read_text().splitlines()
        except FileNotFoundError:
            lines = []
        return [line.strip() for line in lines] + [""] * (8 - len(lines))

    def _port(self) -> int | None:
        state = self._state()
        return int(state[3]) if state[5] else None

    def _create(self) -> None:
        # Made aside and renamed, so that an interrupted start leaves no half of a database.
        for unfinished in self.folder.glob("new-*"):
            shutil.rmtree(unfinished, ignore_errors=True)
        initdb = program("initdb")
        new = Path(tempfile.mkdtemp(prefix="new-", dir=self.folder))
        options = "-U superdb -E UTF8 --locale=C --auth-local=trust --auth-host=scram-sha-256"
        command = [*unprivileged(new), str(initdb), "-D", str(new), *options.split()]
        done = subprocess.run(command, capture_output=True, text=True, cwd="/")
        if done.returncode:
            raise SuperdbError(f"Can't create a database in {self.folder}: {done.stderr.strip()}")
        new.rename(self._data)

    def _start(self, port: int | None) -> None:
        launched = False
        for _ in _polling(self._log):
            if self._running():
                if _listens(self._state()):
                    return
            elif launched:
                self._remove_sockets()
                cause = " ".join(self._log.read_text(errors="replace").splitlines()[-4:])
                raise SuperdbError(f"PostgreSQL didn't start in {self.folder}. It says: {cause}")
            else:
                self._launch(port)
                launched = True

    def _launch(self, port: int | None) -> None:
        postgres = program("postgres")
        self._remove_sockets()
        self._pid_file.unlink(missing_ok=True)  # no process holds server.lock, so it is stale
        # A socket's path has about 100 bytes, too few to keep it beside the data.
        sockets = tempfile.mkdtemp(prefix="superdb-", dir="/tmp")
        (self.folder / "sockets").symlink_to(sockets)
        settings: dict[str, Any] = _SETTINGS | {
            "unix_socket_directories": sockets,
            "listen_addresses": "127.0.0.1" if port else "",
            "port": port or 5432,
        }
        command = [*unprivileged(self._data), str(postgres), "-D", str(self._data)]
        with self._lock_file("server") as lock, self._log.open("w") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            process = subprocess.Popen(
                command + [f"--{name}={value}" for name, value in settings.items()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,  # Ctrl-C is for superdb, which then stops it in order
                cwd="/",
            )
        threading.Thread(target=process.wait, daemon=True).start()

    def _stop(self) -> None:
        """A server in crash recovery can miss an orderly stop. An abrupt one loses nothing."""
        state, deadline = self._state(), time.monotonic() + _ORDERLY_STOP_SECONDS

        def send(ending: signal.Signals) -> None:
            if state[0] and self._running():
                with suppress(ProcessLookupError):
                    os.kill(int(state[0]), ending)

        send(signal.SIGINT if _listens(state) else signal.SIGQUIT)
        for _ in _polling(self._log):
            if not self._running():
                break
            if time.monotonic() > deadline:
                send(signal.SIGQUIT)
        self._remove_sockets()

    def _remove_sockets(self) -> None:
        link = self.folder / "sockets"
        if link.is_symlink():
            with suppress(OSError):
                for socket_file in link.glob(".s.PGSQL.*"):
                    socket_file.unlink()
                link.readlink().rmdir()
            link.unlink()


def _polling(log: Path) -> Iterator[None]:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        yield
        time.sleep(0.004)
    raise SuperdbError(f"PostgreSQL doesn't answer. See {log}.")


def _listens(state: list[str]) -> bool:
    """A killed server leaves "ready" behind, and so does one that is recovering from a crash."""
    address = f"host={state[4]} port={state[3]} user=superdb dbname=postgres"
    return state[7] == "ready" and pq.PGconn.ping(address.encode()) == pq.Ping.OK
