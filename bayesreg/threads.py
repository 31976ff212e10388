"""Parallel work on our own threads, with BLAS held to one thread.

The split of the work never depends on the number of threads, so neither does any result.
"""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator
from itertools import repeat
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import OpenBLASController, ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")


class _SerialBlas(ContextDecorator):
    """Re-entrant and shared between threads: the last to leave restores the user's setting."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0
        self._libraries: list[Any] | None = None
        self.allowed: list[int] = []

    def _set(self, counts: Iterable[int]) -> None:
        for library, count in zip(self._libraries or [], counts, strict=False):
            library.set_num_threads(count)
        # Until it is released, threadpoolctl ignores every other thread, the user's and our own.
        OpenBLASController.clear_controlling_thread()

    def __enter__(self) -> None:
        with self._lock:
            if self._libraries is None:
                self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
            if self._depth == 0:
                self.allowed = [library.get_num_threads() for library in self._libraries]
                self._set(repeat(1))
            self._depth += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._depth -= 1
            if self._depth == 0:
                self._set(self.allowed)


serial_blas = _SerialBlas()


def worker_count() -> int:
    """As many threads as the user allows BLAS, so that OMP_NUM_THREADS and threadpoolctl govern us too."""
    with serial_blas:
        return min(serial_blas.allowed, default=os.cpu_count() or 1)


@serial_blas
def parallel_map(
    function: Callable[[T], R],
    items: Sequence[T],
    on_interrupt: Callable[[], None] | None = None,
    light: bool = False,
) -> list[R]:
    """`function` of each item, in order. An error or Ctrl-C cancels the items not yet started.

    `light` work is mostly Python, which threads only slow down, so it runs on this one.

    `on_interrupt` can tell the others to stop. Such work never runs on the main thread, even with one
    worker, because Numba crashes if Ctrl-C arrives while it unpacks a random generator.
    """
    workers = min(len(items), worker_count()) if len(items) > 1 and not light else 1
    if (workers == 1 and not on_interrupt) or threading.current_thread().name.startswith("bayesreg"):
        return [function(item) for item in items]
    with ThreadPoolExecutor(workers, thread_name_prefix="bayesreg") as pool:
        try:
            return list(pool.map(function, items))
        except BaseException:
            if on_interrupt:
                on_interrupt()
            raise


def slices(length: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
