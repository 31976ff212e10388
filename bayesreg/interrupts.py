"""Ctrl-C while the compiler is at work."""

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_stack
from types import FrameType

_RETRY_SECONDS = 0.01


def _would_be_lost(frame: FrameType | None) -> bool:
    """Python discards an exception that is raised in a finaliser, or in a callback from LLVM."""
    return any(
        caller.f_code.co_name == "__del__"
        or caller.f_globals.get("__name__", "").startswith("llvmlite.binding")
        for caller, _ in walk_stack(frame)
    )


@contextmanager
def interruptible() -> Iterator[None]:
    """Put Ctrl-C off, a moment at a time, until it can be raised."""
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield
        return

    def handle(number: int, frame: FrameType | None) -> None:
        if _would_be_lost(frame):
            threading.Timer(_RETRY_SECONDS, _thread.interrupt_main).start()
        else:
            usual(number, frame)

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
