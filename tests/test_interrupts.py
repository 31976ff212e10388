# ruff: noqa: PT012  (the interrupt may come from either statement)
import signal
import time

import pytest
from llvmlite.binding import ExecutionEngine

from bayesreg._util.compiled import jit
from bayesreg._util.interrupts import interruptible


def wait_for_it():
    for _ in range(1000):
        time.sleep(0.01)


def test_ctrl_c_in_a_finaliser_is_not_lost():
    class Doomed:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    usual = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt), interruptible():
        Doomed()
        wait_for_it()
    assert signal.getsignal(signal.SIGINT) is usual


def test_ctrl_c_in_a_callback_from_the_compiler_is_not_lost(monkeypatch):
    find = ExecutionEngine._find_module_ptr

    def interrupted(*arguments):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGINT)
        return find(*arguments)

    # From a string, so that there is no cache to load it from.
    double = jit(eval("lambda x: 2 * x"))
    monkeypatch.setattr(ExecutionEngine, "_find_module_ptr", interrupted)
    with pytest.raises(KeyboardInterrupt):
        double(1)
        wait_for_it()
    assert double(2) == 4
