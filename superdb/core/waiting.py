"""Says what superdb is waiting for, once a wait is long enough to look like a hang."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("superdb")

QUIET_SECONDS = 3.0


@contextmanager
def waiting(what: str) -> Iterator[None]:
    """Around a call that may block."""
    timer = threading.Timer(QUIET_SECONDS, log.info, ["Waiting for %s.", what])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def polling(what: str) -> Iterator[float]:
    """The seconds waited, over and over. It needs no thread, so it works while Python exits."""
    start, said = time.monotonic(), False
    while True:
        waited = time.monotonic() - start
        if waited > QUIET_SECONDS and not said:
            log.info("Waiting for %s.", what)
            said = True
        yield waited
        time.sleep(0.05 if said else 0.004)
