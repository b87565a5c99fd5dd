"""The embedded PostgreSQL server: one for each database folder, shared by its users."""

import errno
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

from psycopg import pq

from superdb.core.errors import SuperdbError
from superdb.core.waiting import QUIET_SECONDS, polling, waiting
from superdb.store.server import install
from superdb.store.server.folder import Folder, ServerState, holds_database, try_lock
from superdb.store.server.privileges import unprivileged

# A socket's path has about 100 bytes, too few to keep it beside the data.
_SOCKETS = "/tmp/superdb-"
_PATIENCE_SECONDS = 600  # recovery after a crash replays up to max_wal_size
_ORDERLY_STOP_SECONDS = 30
_SETTINGS = {
    "unix_socket_permissions": "0700",
    "shared_buffers": "1GB",  # taken from the system only as it fills
    "dynamic_shared_memory_type": "mmap",  # a container's /dev/shm is too small to build an index
    "client_connection_check_interval": "1s",  # a killed superdb's statement ends, with its locks
    "max_connections": 200,
    "max_wal_size": "2GB",
    "wal_level": "minimal",
    "max_wal_senders": 0,
    "log_checkpoints": "off",
    "log_min_error_statement": "panic",
}


class Server:
    def __init__(self, path: Path) -> None:
        self.folder = Folder(path)
        self._membership: IO[str] | None = None
        self._port: int | None = None
        self._sockets = ""

    def join(self, port: int | None = None) -> str:
        """Creates and starts the server as needed, counts as a user of it, and returns its URL."""
        with self._control():
            if not holds_database(self.folder.path):
                self._create()
            if port and self._running() and self._tcp_port() != port:
                if self.folder.is_locked("users"):
                    raise SuperdbError("Other superdb commands use this database. End them first.")
                self._stop()
            url = self._start(port)
            self._port = self._tcp_port()
            self._membership = self.folder.lock_file("users")
            fcntl.flock(self._membership, fcntl.LOCK_SH)
        return url

    def revive(self) -> str:
        """Starts the server again if it has died or lost its socket, and returns its URL."""
        if self._membership is None:
            raise SuperdbError("This collection is closed. Open it again with superdb.open.")
        if not holds_database(self.folder.path):
            raise SuperdbError(
                f"The database in {self.folder.path} was deleted, or moved to another disk, while "
                "it was in use. Open it where it is now."
            )
        with self._control():
            return self._start(self._port)

    def leave(self) -> None:
        """The last user out stops the server, unless `keep_running` was asked for."""
        if self._membership:
            self._membership.close()
            self._membership = None
        with suppress(FileNotFoundError), self._control():  # the user may have deleted the folder
            if not self.folder.keep_running.exists() and not self.folder.is_locked("users"):
                self._stop()

    def keep_running(self, keep: bool) -> None:
        if keep:
            self.folder.keep_running.touch()
        else:
            self.folder.keep_running.unlink(missing_ok=True)

    def tcp_url(self) -> str | None:
        if port := self._tcp_port():
            return f"postgresql://superdb:{self.folder.password()}@127.0.0.1:{port}/postgres"
        return None

    @contextmanager
    def _control(self) -> Iterator[None]:
        with self.folder.lock_file("control") as lock:
            for _ in polling("another superdb to start or stop this database's server"):
                if try_lock(lock):
                    break
            yield

    def _running(self) -> bool:
        return self.folder.is_locked("server")

    def _tcp_port(self) -> int | None:
        state = self.folder.state()
        return int(state.port) if state.tcp_address else None

    def _create(self) -> None:
        # Made aside and renamed, so that an interrupted start leaves no half of a database.
        for unfinished in self.folder.path.glob("new-*"):
            shutil.rmtree(unfinished, ignore_errors=True)
        initdb = install.program("initdb", verify=True)
        new = Path(tempfile.mkdtemp(prefix="new-", dir=self.folder.path))
        options = "-U superdb -E UTF8 --locale=C --auth-local=trust --auth-host=scram-sha-256"
        command = [*unprivileged(new), str(initdb), "-D", str(new), *options.split()]
        with waiting("PostgreSQL to create the database"):
            done = subprocess.run(command, capture_output=True, text=True, cwd="/")
        if done.returncode:
            raise SuperdbError(
                f"Can't create a database in {self.folder.path}: {done.stderr.strip()}"
            )
        new.rename(self.folder.data)

    def _start(self, port: int | None) -> str:
        launches = 0
        for waited in self._polling("start, or to recover from a crash"):
            if self._running():
                state = self.folder.state()
                if _listens(state):
                    break
                if state.status == "ready" and not state.socket.exists():
                    if _is_visible(state):
                        self._stop()  # only a start makes a socket
                    elif waited > QUIET_SECONDS:
                        raise SuperdbError(
                            f"The server of {self.folder.path} runs out of this process's reach, "
                            "such as in another container. Run `superdb db stop` there."
                        )
            elif launches < 2:
                # The programs are checked only after a failure, as that takes a while.
                self._launch(port, verify=launches > 0)
                launches += 1
            else:
                self._remove_sockets()
                lines = self.folder.log.read_text(errors="replace").splitlines()
                raise SuperdbError(
                    f"PostgreSQL didn't start in {self.folder.path}. It says: "
                    f"{' '.join(lines[-4:])} If files of the folder are missing or damaged, copy "
                    "it again while it is not in use, or restore a backup into a new one."
                )
        return f"postgresql://superdb@/postgres?host={quote(state.sockets)}&port={state.port}"

    def _launch(self, port: int | None, verify: bool) -> None:
        postgres = install.program("postgres", self.folder.major_version(), verify)
        self._remove_sockets()
        self.folder.repair()
        self._sockets = tempfile.mkdtemp(prefix=_SOCKETS)
        settings: dict[str, Any] = _SETTINGS | {
            "unix_socket_directories": self._sockets,
            "listen_addresses": "127.0.0.1" if port else "",
            "port": port or 5432,
            # A ceiling: an index claims what its table needs, and is slow to build with less.
            "maintenance_work_mem": f"{max(_memory_bytes() // 4 >> 20, 640)}MB",
        }
        if install.is_managed():  # damage to these then shows at the start, where it is mended
            settings["shared_preload_libraries"] = "vector,plpgsql"
        data = self.folder.data
        command = [*unprivileged(data), str(postgres), "-D", str(data)]
        with self.folder.lock_file("server") as lock, self.folder.log.open("w") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                process = subprocess.Popen(
                    command + [f"--{name}={value}" for name, value in settings.items()],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[lock.fileno()],
                    start_new_session=True,  # Ctrl-C is for superdb, which then stops it in order
                    cwd="/",
                )
            except OSError as error:
                print(error, file=log)
                return
        threading.Thread(target=process.wait, daemon=True).start()

    def _stop(self) -> None:
        """A server in crash recovery can miss an orderly stop. An abrupt one loses nothing."""
        state = self.folder.state()
        orderly = state.status == "ready" and (_listens(state) or not state.socket.exists())
        self._signal(state, signal.SIGINT if orderly else signal.SIGQUIT)
        for waited in self._polling("stop"):
            if not self._running():
                break
            if waited > _ORDERLY_STOP_SECONDS:
                self._signal(state, signal.SIGQUIT)
        self._remove_sockets(state.sockets)

    def _signal(self, state: ServerState, ending: signal.Signals) -> None:
        if state.process and self._running() and _is_visible(state):
            with suppress(ProcessLookupError):
                os.kill(int(state.process), ending)

    def _remove_sockets(self, *known: str) -> None:
        """Those of this folder's earlier servers. A copy names its original's, maybe live."""
        for folder in {self.folder.state().sockets, self._sockets, *known}:
            if folder.startswith(_SOCKETS):
                with suppress(OSError):
                    files = list(Path(folder).glob(".s.PGSQL.*"))
                    if not any(map(_accepts, files)):
                        for file in files:
                            file.unlink()
                        Path(folder).rmdir()

    def _polling(self, action: str) -> Iterator[float]:
        for waited in polling(f"PostgreSQL to {action} (its log is {self.folder.log})"):
            if waited > _PATIENCE_SECONDS:
                raise SuperdbError(f"PostgreSQL doesn't answer. See {self.folder.log}.")
            yield waited


def _listens(state: ServerState) -> bool:
    """A killed server leaves "ready" behind, and so does one that is recovering from a crash."""
    address = f"host={state.sockets} port={state.port} user=superdb dbname=postgres"
    return (
        state.status == "ready"
        and pq.PGconn.ping(f"{address} connect_timeout=1".encode()) == pq.Ping.OK
    )


def _accepts(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(1)
        return client.connect_ex(str(path)) not in (errno.ECONNREFUSED, errno.ENOTSOCK)


def _is_visible(state: ServerState) -> bool:
    """In another container, the server's process id is some other program's, or nobody's."""
    if sys.platform != "linux":
        return True
    try:
        return os.fsencode(state.data) in Path(f"/proc/{state.process}/cmdline").read_bytes()
    except OSError:
        return False


def _memory_bytes(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The machine's memory, or a container's allowance of it."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):  # v2, v1
        with suppress(OSError, ValueError):  # "max" means none
            limits.append(int((cgroup / name).read_text()))
    return min(limits)
