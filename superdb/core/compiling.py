"""Numba's compiler, for the few loops that arrays can't express."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable], Any]:
    """It releases Python's lock, and keeps its machine code on disk where it may write."""

    def decorate(function: Callable) -> Any:
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # a read-only install, and no home folder
            return njit(nogil=True, **options)(function)

    return decorate
