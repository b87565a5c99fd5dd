"""Runs one task for each item: on this machine's cores, or on a Dask cluster.

Local tasks are threads. The encoder, NumPy, Numba and PostgreSQL's client all release Python's
lock, and threads need no `__main__` guard in users' scripts and leave no orphans.
"""

import logging
import operator
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from superdb.core.errors import SuperdbError
from superdb.core.waiting import waiting

log = logging.getLogger("superdb")

_WORKERLESS_SECONDS = 120  # an adaptive cluster starts workers only once it has tasks


def core_count() -> int:
    return int(os.environ.get("SUPERDB_THREADS") or _usable_cores())


_usable_cores = cache(cpu_count)  # which keeps to a container's allowance


class _SerialBlas:
    """While any thread is inside, BLAS uses one core: its idle threads would spin on the rest.

    threadpoolctl's limit is the whole process's, so only the last thread out may lift it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._limits = ExitStack()
        self._modules_seen = 0

    def __enter__(self) -> None:
        with self._lock:
            # Finding the libraries is slow, and only an import can add one.
            imported = self._modules_seen != len(sys.modules)
            if imported:
                self._modules_seen = len(sys.modules)
                self._libraries = ThreadpoolController().select(user_api="blas")
            if imported or not self._inside:
                self._limits.enter_context(self._libraries.limit(limits=1))
            self._inside += 1

    def __exit__(self, *_error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limits.close()


serial_blas = _SerialBlas()


def side_by_side(parts: Sequence[Callable[[], Any]], threads: int) -> list[Any]:
    """The results of the parts of one job, in order."""
    if threads == 1 or len(parts) == 1:
        return [part() for part in parts]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(operator.call, parts))


@dataclass(frozen=True)
class Workers:
    scheduler: str | None = None
    progress: bool = False

    def local(self) -> Workers:
        """For tasks that read the user's files."""
        return Workers(None, self.progress)

    def threads_each(self, tasks: int) -> int:
        return 1 if self.scheduler else max(1, core_count() // max(tasks, 1))

    def map[Item, Result](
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
        executor = _cluster(self.scheduler) if self.scheduler else _threads()
        with bar, executor as (submit, result, slots):
            try:
                for number, item in enumerate(items, 1):
                    pending.append(submit(_run, task, load(item)))
                    while pending and (len(pending) > slots + 1 or number == len(items)):
                        yield result(pending.popleft())
                        bar.update()
            finally:
                for future in pending:
                    future.cancel()


class _Executor(NamedTuple):
    submit: Callable[..., Any]
    result: Callable[[Any], Any]
    slots: int


@contextmanager
def _threads() -> Iterator[_Executor]:
    with ThreadPoolExecutor(core_count()) as threads:
        yield _Executor(threads.submit, Future.result, core_count())


@contextmanager
def _cluster(scheduler: str) -> Iterator[_Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise SuperdbError("--scheduler needs Dask. Install superdb's extra `dask`.") from error
    try:
        with waiting(f"the Dask scheduler at {scheduler}"):
            client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SuperdbError(
            f"No Dask scheduler answers at {scheduler}. Start one with `dask scheduler`."
        ) from error

    def result(future: Any) -> Any:
        try:
            while True:
                with suppress(TimeoutError):
                    future.exception(timeout=1)
                    break
                if not client.nthreads():
                    _await_worker(client, scheduler)
            return future.result()
        except (KilledWorker, CancelledError) as error:
            raise SuperdbError(
                f"The Dask cluster at {scheduler} gave up a task: {error}. Check its logs and its "
                "workers' memory, and run the command again: what was stored is whole."
            ) from error

    with client:
        slots = max(sum(client.nthreads().values()), 4)
        yield _Executor(partial(client.submit, pure=False), result, slots)


def _await_worker(client: Any, scheduler: str) -> None:
    log.info("Waiting for a worker to join the Dask scheduler at %s.", scheduler)
    try:
        client.wait_for_workers(1, timeout=_WORKERLESS_SECONDS)
    except TimeoutError as error:
        raise SuperdbError(
            f"The Dask scheduler at {scheduler} has no workers. Start one with "
            f"`dask worker {scheduler}`, or leave out --scheduler."
        ) from error


def _run[Item, Result](task: Callable[[Item], Result], item: Item) -> Result:
    with serial_blas:
        return task(item)
