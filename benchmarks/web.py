"""Times a parse through the page's API against the Python call, then loads the server.

It works on a temporary copy of the collection, and prints JSON. It reads memory with `ps`.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import httpx
import numpy as np

import superdb
from superdb.collection import Collection

CLIENTS = 8
MEMORY_SAMPLES = 20


class Page:
    """Makes the requests that the page makes. Each upload has a new name, so none is cached."""

    def __init__(self, api: httpx.Client, photo: bytes) -> None:
        self._api, self._photo, self._numbers = api, photo, count()

    def _open(self) -> dict[str, Any]:
        name = {"name": f"benchmark{next(self._numbers)}"}
        about = self._api.post("photos", params=name, content=self._photo).raise_for_status().json()
        self._api.get(f"photos/{about['id']}/picture").raise_for_status()
        return about

    def parse(self) -> np.ndarray:
        reply = self._api.post(f"photos/{self._open()['id']}/parse").raise_for_status()
        return np.frombuffer(reply.content, "<u2")

    def save(self, labels: np.ndarray) -> None:
        edits = labels.astype("<i4").tobytes()
        self._api.post(f"photos/{self._open()['id']}/save", content=edits).raise_for_status()


@contextmanager
def served(db: Path) -> Iterator[tuple[httpx.Client, int]]:
    command = [sys.executable, "-m", "superdb", "serve", "--port", "0", "--db", str(db)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            link = server.stdout.readline().split()[-1]
            with httpx.Client(base_url=f"{link}api/", timeout=300, trust_env=False) as api:
                yield api, server.pid
        finally:
            server.terminate()


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def compare(collection: Collection, page: Page, photo: bytes, rounds: int) -> dict[str, float]:
    calls = partial(collection.parse, photo), page.parse
    _warm_up, *timings = [[seconds_of(call) for call in calls] for _ in range(rounds + 1)]
    python, http = map(statistics.median, zip(*timings))
    return {"rounds": rounds, "python_s": python, "http_s": http, "ratio": http / python}


def resident_megabytes(pid: int) -> int:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) // 1024


def load(page: Page, pid: int, seconds: float) -> dict[str, Any]:
    save = partial(page.save, page.parse())
    errors: list[str] = []
    start = time.monotonic()

    def repeat(call: Callable[[], object]) -> int:
        successes = 0
        while time.monotonic() - start < seconds:
            try:
                call()
                successes += 1
            except httpx.HTTPError as error:
                errors.append(repr(error))
        return successes

    with ThreadPoolExecutor(CLIENTS + 1) as clients:
        counts = clients.map(repeat, [save, *[page.parse] * CLIENTS])
        memory = {}
        for _ in range(MEMORY_SAMPLES):
            time.sleep(seconds / MEMORY_SAMPLES)
            memory[f"{time.monotonic() - start:.1f}"] = resident_megabytes(pid)
        saves, *parses = counts
    return {
        "clients": CLIENTS,
        "seconds": time.monotonic() - start,
        "parses": sum(parses),
        "saves": saves,
        "errors": len(errors),
        "first_errors": errors[:5],
        "server_megabytes_by_second": memory,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--db", help="the collection, which is only read")
    parser.add_argument("--rounds", type=int, default=20, help="timed parses of each kind")
    parser.add_argument("--seconds", type=float, default=60, help="length of the load test")
    options = parser.parse_args()
    photo = options.photo.read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        backup, db = Path(folder, "backup"), Path(folder, "db")
        with superdb.open(options.db, create=False) as original:
            original.backup(backup)
        with superdb.open(db) as copy:
            copy.restore(backup)
            with served(db) as (api, pid):
                page = Page(api, photo)
                report = {
                    "parse": compare(copy, page, photo, options.rounds),
                    "load": load(page, pid, options.seconds),
                }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
