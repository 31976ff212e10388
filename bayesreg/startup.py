"""A quick start for the command. These change the whole process, so the library itself uses none of them.

Run as a module, this fills the cache with the machine code that the command needs last.
"""

import gc
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from types import ModuleType

import numpy as np
from numba.core import event

from bayesreg._util.threads import worker_count
from bayesreg.data.summary import Factor
from bayesreg.samplers.diagnostics import convergence_diagnostics
from bayesreg.solvers.certificate import duality_gaps
from bayesreg.solvers.lasso import lasso

# Imports and the compiler make millions of lasting objects, which the collector would go over and over.
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


class DeferredModule(ModuleType):
    """Stands in `sys.modules` for a module until something of it is used."""

    def __getattr__(self, name: str) -> object:
        # `inspect` asks every loaded module for this.
        if name == "__file__":
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


class _SecondCompiler(event.Listener):
    """Numba compiles on one core. When it first has to, start another process on the later functions."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._wanted = worker_count() > 1

    def on_start(self, _: event.Event) -> None:
        if self._wanted:
            self._wanted = False
            with suppress(OSError):
                command = [sys.executable, "-P", "-m", __name__]
                process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                self._cleanup.enter_context(process)
                self._cleanup.callback(process.terminate)

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def quick_start() -> Iterator[None]:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # nutpie imports ArviZ for a trace that we never ask for, and that can take longer than importing PyMC.
    sys.modules.setdefault("arviz", DeferredModule("arviz"))
    with ExitStack() as cleanup, event.install_listener("numba:compile", _SecondCompiler(cleanup)):
        yield
    # Spares the last collection, as Python exits.
    gc.freeze()


def compile_last_steps() -> None:
    convergence_diagnostics(np.zeros((4, 8, 1)))
    factor = Factor(np.eye(2), np.ones(2))
    lams = np.ones(1)
    duality_gaps(factor, 1.0, lams, lasso(factor, lams))


if __name__ == "__main__":
    gc.disable()
    compile_last_steps()
