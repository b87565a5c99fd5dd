"""Runs one task for each item: on this machine's cores, or on a Dask cluster.

Local tasks are threads. The encoder, NumPy, Numba and PostgreSQL's client all release Python's
lock, and threads need no `__main__` guard in users' scripts and leave no orphans.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from superdb.core.errors import SuperdbError

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("SUPERDB_THREADS") or cores or 1)


@lru_cache(maxsize=1)
def _blas_libraries(_loaded_modules: int) -> ThreadpoolController:
    """Finding them is slow, and only an import can add one."""
    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """While any thread is inside, BLAS uses one core: its idle threads would spin on the rest."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._limits = ExitStack()
        self._limited: ThreadpoolController | None = None

    def __enter__(self) -> None:
        with self._lock:
            self._inside += 1
            libraries = _blas_libraries(len(sys.modules))
            if libraries is not self._limited:
                self._limits.enter_context(libraries.limit(limits=1))
                self._limited = libraries

    def __exit__(self, *_error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limits.close()
                self._limited = None


serial_blas = _SerialBlas()


def side_by_side(parts: Sequence[Callable[[], Any]], threads: int) -> list[Any]:
    """The results of the parts of one job, in order."""
    if threads == 1 or len(parts) == 1:
        return [part() for part in parts]
    with ThreadPoolExecutor(threads) as pool:
        return [future.result() for future in [pool.submit(part) for part in parts]]


@dataclass(frozen=True)
class Workers:
    scheduler: str | None = None
    progress: bool = False

    def local(self) -> "Workers":
        """For tasks that read the user's files."""
        return Workers(None, self.progress)

    def threads_each(self, tasks: int) -> int:
        return 1 if self.scheduler else max(1, core_count() // max(tasks, 1))

    def map(
        self,
        task: Callable[[Any], Result],
        items: Sequence[Item],
        title: str,
        load: Callable[[Item], Any] = lambda item: item,
    ) -> Iterator[Result]:
        """Results in order, with few in flight. `load` runs here, on each item before it leaves."""
        if not items:
            return
        from tqdm import tqdm

        # Standard error isn't always a terminal: a log gets a line now and then.
        interval = 0.1 if sys.stderr.isatty() else 15
        bar = tqdm(
            desc=title,
            total=len(items),
            unit="image",
            disable=not self.progress,
            delay=1,
            mininterval=interval,
        )
        pending: deque[Future[Result]] = deque()
        with bar, self._executor() as (executor, slots):
            try:
                for number, item in enumerate(items, 1):
                    pending.append(executor.submit(_run, task, load(item)))
                    while pending and (len(pending) > slots + 1 or number == len(items)):
                        yield pending.popleft().result()
                        bar.update()
            finally:
                for future in pending:
                    future.cancel()

    @contextmanager
    def _executor(self) -> Iterator[tuple[Executor, int]]:
        if self.scheduler is None:
            with ThreadPoolExecutor(core_count()) as threads:
                yield threads, core_count()
            return
        try:
            from distributed import Client
        except ImportError as error:
            raise SuperdbError("--scheduler needs Dask. Install superdb's extra `dask`.") from error
        try:
            client = Client(self.scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SuperdbError(
                f"No Dask scheduler answers at {self.scheduler}. Start one with `dask scheduler`."
            ) from error
        with client:
            yield client.get_executor(pure=False), max(sum(client.nthreads().values()), 4)


def _run(task: Callable[[Item], Result], item: Item) -> Result:
    with serial_blas:
        return task(item)
