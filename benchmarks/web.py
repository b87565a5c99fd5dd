"""A parse through the page's API beside the Python call, then the server under load."""

import subprocess
import sys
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
import psutil

from benchmarks.bench import Bench
from benchmarks.measuring import alternate

_CLIENTS = 8
_LOAD_SECONDS = 60
_MEMORY_SAMPLES = 4


class Page:
    """Makes the requests that the page makes. Each upload has a new name, so none is cached."""

    def __init__(self, api: httpx.Client) -> None:
        self._api, self._numbers = api, count()

    def _open(self, photo: bytes) -> str:
        name = {"name": f"benchmark{next(self._numbers)}"}
        about = self._api.post("photos", params=name, content=photo).raise_for_status().json()
        self._api.get(f"photos/{about['id']}/thumbnail").raise_for_status()
        return f"photos/{about['id']}"

    def parse(self, photo: bytes) -> np.ndarray:
        reply = self._api.get(f"{self._open(photo)}/guess").raise_for_status()
        return np.frombuffer(reply.content, "<u2", len(reply.content) // 3)

    def save(self, photo: bytes, labels: np.ndarray) -> None:
        path, stroke = self._open(photo), {"id": "one", "kind": "stroke", "points": [[9, 9]]}
        edit = stroke | {"label": int(labels[0]), "size": 9}
        self._api.post(f"{path}/edits", json=edit).raise_for_status()
        self._api.post(f"{path}/commit").raise_for_status()


@contextmanager
def served(url: str, *folder: Path) -> Iterator[tuple[str, psutil.Process]]:
    """The link of a server in a process of its own."""
    command = [sys.executable, "-m", "superdb", "serve", "--port", "0", "--db", url, *folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1], psutil.Process(server.pid)
        finally:
            server.terminate()


def _load(page: Page, server: psutil.Process, photo: bytes) -> dict[str, Any]:
    save, parse = partial(page.save, photo, page.parse(photo)), partial(page.parse, photo)
    errors, megabytes, end = [], [], time.monotonic() + _LOAD_SECONDS

    def repeat(call: Callable[[], object]) -> int:
        successes = 0
        while time.monotonic() < end:
            try:
                call()
                successes += 1
            except httpx.HTTPError as error:
                errors.append(repr(error))
        return successes

    with ThreadPoolExecutor(_CLIENTS + 1) as clients:
        counts = clients.map(repeat, [save, *[parse] * _CLIENTS])
        for _ in range(_MEMORY_SAMPLES):
            time.sleep(_LOAD_SECONDS / _MEMORY_SAMPLES)
            megabytes.append(round(server.memory_info().rss / 1e6))
        saves, *parses = counts
    return {
        "clients": _CLIENTS,
        "parses": sum(parses),
        "saves": saves,
        "errors": errors,
        "megabytes": megabytes,
    }


def web(bench: Bench) -> dict[str, Any]:
    photos = [photo.read_bytes() for photo in bench.test_photos("voc2007")[:20]]
    with (
        bench.scratch("voc2007") as collection,
        served(collection.url) as (link, server),
        httpx.Client(base_url=f"{link}api/", timeout=300, trust_env=False) as api,
    ):
        page = Page(api)
        times = alternate({"python": collection.parse, "http": page.parse}, photos)
        return times | _load(page, server, photos[0])
