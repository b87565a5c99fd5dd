"""Clocks and meters that the benchmarks share."""

import platform
import statistics
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from superdb.collection import Collection
from superdb.core.workers import core_count


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines() if platform.system() == "Linux" else []
    facts = {name.strip(): value.strip() for name, _, value in (x.partition(":") for x in lines)}
    vectors = ", AVX-512 VNNI" * ("avx512_vnni" in facts.get("flags", ""))
    return f"{core_count()} cores of {facts.get('model name', platform.machine())}{vectors}"


def seconds(task: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    task(*arguments, **options)
    return time.perf_counter() - start


def alternate(tasks: Mapping[str, Callable[[Any], Any]], items: Sequence[Any]) -> dict[str, float]:
    """Median seconds of each task. They take turns on each item, so drift hits all alike.

    The first item only warms them up.
    """
    times: dict[str, list[float]] = {name: [] for name in tasks}
    for item in items:
        for name, task in tasks.items():
            time.sleep(0.05)  # lets the last task's idle threads stop spinning
            times[name].append(seconds(task, item))
    return {name: statistics.median(each[1:]) for name, each in times.items()}


@contextmanager
def metered(collection: Collection) -> Iterator[dict[str, float]]:
    """Wall and CPU seconds of this process and its embedded server, and any one's peak memory."""
    folder = collection.sql("SHOW data_directory")[0]["data_directory"]
    server = psutil.Process(int((Path(folder) / "postmaster.pid").read_text().split()[0]))

    def of_each(measure: Callable[[psutil.Process], float]) -> list[float]:
        values = []
        for process in (psutil.Process(), server, *server.children()):
            with suppress(psutil.NoSuchProcess):
                values.append(measure(process))
        return values

    def cpu() -> float:
        return sum(of_each(lambda process: sum(process.cpu_times()[:4])))

    def watch() -> None:
        while not done.wait(0.25):
            peak = max(of_each(lambda process: process.memory_info().rss)) / 1e9
            result["peak_gb"] = max(result["peak_gb"], peak)

    result, done = {"peak_gb": 0.0}, threading.Event()
    start, start_cpu = time.perf_counter(), cpu()
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield result
    finally:
        done.set()
    result |= {"seconds": time.perf_counter() - start, "cpu_seconds": cpu() - start_cpu}
