"""Ctrl-C while the compiler is at work, where it would often be lost."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_stack
from types import FrameType

_RETRY_SECONDS = 0.01


def _try_again() -> None:
    threading.Timer(_RETRY_SECONDS, _thread.interrupt_main).start()


def _inside_llvm(frame: FrameType | None) -> bool:
    modules = (caller.f_globals.get("__name__", "") for caller, _ in walk_stack(frame))
    return any(name.startswith("llvmlite.binding") for name in modules)


@contextmanager
def interruptible() -> Iterator[None]:
    """Put Ctrl-C off, a moment at a time, until it can be raised.

    Raised in a callback from LLVM, it would leave a function half compiled. Raised in a finaliser, it is
    discarded by Python.
    """
    usual_handler, usual_hook = signal.getsignal(signal.SIGINT), sys.unraisablehook
    if threading.current_thread() is not threading.main_thread() or not callable(usual_handler):
        yield
        return

    def handler(number: int, frame: FrameType | None) -> None:
        if _inside_llvm(frame):
            _try_again()
        else:
            usual_handler(number, frame)

    def hook(discarded: sys.UnraisableHookArgs) -> None:
        if discarded.exc_type is KeyboardInterrupt:
            _try_again()
        else:
            usual_hook(discarded)

    try:
        signal.signal(signal.SIGINT, handler)
        sys.unraisablehook = hook
        yield
    finally:
        sys.unraisablehook = usual_hook
        signal.signal(signal.SIGINT, usual_handler)
