"""Parallel work on our own threads, with BLAS held to one thread.

The split of the work never depends on the number of threads, so neither does any result.
"""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, wraps

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController


def _is_per_thread(library: LibController) -> bool:
    """Whether a limit holds only for the thread that sets it. Windows' OpenMP shares its limit."""
    uses_openmp = library.internal_api == "openblas" and library.info()["threading_layer"] == "openmp"
    return library.internal_api == "mkl" or (uses_openmp and sys.platform != "win32")


class _Hold:
    """The limits that some libraries had before we held them to one thread, and how many calls now do."""

    def __init__(self) -> None:
        self.depth = 0
        self.allowed: dict[LibController, int] = {}

    def enter(self, libraries: list[LibController]) -> None:
        if self.depth == 0 and libraries:
            self.allowed = {library: library.get_num_threads() for library in libraries}
            _set_limits({library: 1 for library, count in self.allowed.items() if count != 1})
        self.depth += 1

    def leave(self) -> None:
        self.depth -= 1
        if self.depth == 0 and self.allowed:
            _set_limits({library: count for library, count in self.allowed.items() if count != 1})


class _ThreadHold(_Hold, threading.local):
    """A separate hold for each thread."""


def _set_limits(limits: dict[LibController, int]) -> None:
    for library, count in limits.items():
        library.set_num_threads(count)
    if limits:
        # Until it is released, threadpoolctl ignores every other thread, the user's and our own.
        OpenBLASController.clear_controlling_thread()


class SerialBlas:
    """Re-entrant. A thread restores its own limits as it leaves, and the last to leave the shared ones."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._shared = _Hold()
        self._own = _ThreadHold()

    @cached_property
    def _libraries(self) -> list[LibController]:
        return ThreadpoolController().select(user_api="blas").lib_controllers

    @cached_property
    def _per_thread(self) -> list[LibController]:
        return [library for library in self._libraries if _is_per_thread(library)]

    @cached_property
    def _process_wide(self) -> list[LibController]:
        return [library for library in self._libraries if not _is_per_thread(library)]

    @property
    def allowed(self) -> list[int]:
        """The user's limit on each library, while it is held."""
        return [*self._shared.allowed.values(), *self._own.allowed.values()]

    def __enter__(self) -> None:
        with self._lock:
            self._shared.enter(self._process_wide)
            self._own.enter(self._per_thread)

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._own.leave()
            self._shared.leave()

    def __call__[**P, R](self, function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def held(*arguments: P.args, **options: P.kwargs) -> R:
            # A small fit passes through many such functions, of which only the first need take the lock.
            if self._own.depth:
                return function(*arguments, **options)
            with self:
                return function(*arguments, **options)

        return held


serial_blas = SerialBlas()


def worker_count() -> int:
    """As many threads as the user allows BLAS, so that OMP_NUM_THREADS and threadpoolctl govern us too."""
    with serial_blas:
        return min(serial_blas.allowed or _limits_in_environment() or [os.cpu_count() or 1])


def _limits_in_environment() -> list[int]:
    """For a BLAS that cannot be asked, such as Apple's Accelerate. OpenMP lists a count for each level."""
    settings = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"))
    outermost = (setting.split(",")[0].strip() for setting in settings)
    return [int(count) for count in outermost if count.isdecimal() and int(count) > 0]


@serial_blas
def parallel_map[T, R](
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
            return list(pool.map(serial_blas(function), items))
        except BaseException:
            if on_interrupt:
                on_interrupt()
            raise


def slices(length: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
