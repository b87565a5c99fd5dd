"""Says why a statement takes long, whichever statement it is: one thread watches them all."""

import logging
import threading
import time
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import psycopg
from psycopg.pq import TransactionStatus

from superdb.core.waiting import QUIET_SECONDS

log = logging.getLogger("superdb")

_TICK_SECONDS = 0.5
_SLOW_STATEMENTS = """
    SELECT wait_event = 'advisory', (pg_blocking_pids(pid))[1], query FROM pg_stat_activity
    WHERE pid = ANY(%s) AND state = 'active' AND query_start < now() - make_interval(secs => %s)"""

_lock = threading.Lock()
_urls: WeakKeyDictionary[psycopg.Connection[Any], str] = WeakKeyDictionary()
_thread: threading.Thread | None = None


def watch(connection: psycopg.Connection[Any], url: str) -> None:
    global _thread
    with _lock:
        _urls[connection] = url
        if _thread is None:
            _thread = threading.Thread(target=_report_slow_statements, daemon=True)
            _thread.start()


def _report_slow_statements() -> None:
    since: dict[tuple[str, int], float] = {}
    said: set[str] = set()
    while True:
        time.sleep(_TICK_SECONDS)
        now = time.monotonic()
        since = {backend: since.get(backend, now) for backend in _busy_backends()}
        # Asking the server may take 2 more seconds, so it starts early.
        slow = [backend for backend, start in since.items() if now - start > QUIET_SECONDS / 2]
        causes = {
            cause
            for url in {url for url, _ in slow}
            for cause in _causes(url, [pid for other, pid in slow if other == url])
        }
        for cause in causes - said:
            log.info("Waiting for %s.", cause)
        said = causes


def _busy_backends() -> list[tuple[str, int]]:
    with _lock:
        watched = list(_urls.items())
    busy = []
    for connection, url in watched:
        with suppress(psycopg.Error):  # closed meanwhile
            if connection.info.transaction_status == TransactionStatus.ACTIVE:
                busy.append((url, connection.info.backend_pid))
    return busy


def _causes(url: str, backends: list[int]) -> list[str]:
    try:
        with psycopg.connect(url, autocommit=True, connect_timeout=2) as connection:
            rows = connection.execute(_SLOW_STATEMENTS, [backends, QUIET_SECONDS]).fetchall()
    except psycopg.Error:
        return ["PostgreSQL, which doesn't answer"]
    return [_cause(*row) for row in rows]


def _cause(advisory: bool, blocker: int | None, query: str) -> str:
    if advisory:
        return "another superdb command that uses this collection"
    if blocker:
        return f"another program to end its transaction (PostgreSQL's process {blocker})"
    return f"PostgreSQL to finish `{' '.join(query.split()[:3])} …`"
