"""The one way that this package compiles a function, and keeps its machine code on disk.

Numba's own cache watches only a function's own file, so it runs old code after a callee in another file has
changed. Ours is keyed on the whole package. Whatever goes wrong with it costs only a recompile.
"""

import hashlib
import pickle
import sys
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, serialize, types
from numba.core.caching import FunctionCache
from numba.core.compiler import Compiler
from numba.extending import intrinsic

from bayesreg._util.interrupts import interruptible

# Sums may be reordered, so that they vectorise. Infinities and NaN keep their meaning.
OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
}
_announced = threading.Lock()
_compiled_for: set[tuple[object, ...]] = set()


@cache
def package_digest() -> bytes:
    """Changes with any source file of the package, and with the compiler."""
    digest = hashlib.sha256(f"{numba.__version__} {np.__version__}".encode())
    for path in sorted(Path(str(files("bayesreg"))).rglob("*.py")):
        with suppress(OSError):
            digest.update(path.read_bytes())
    return digest.digest()


class _CodeFiles:
    """One file for each signature of a function: a checksum of the package and the code, then the code."""

    def __init__(self, folder: str, stem: str) -> None:
        self._folder = Path(folder)
        self._stem = stem

    def _path(self, key: object) -> Path:
        return self._folder / f"{self._stem}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.nbc"

    def _checksum(self, payload: bytes) -> bytes:
        return hashlib.sha256(package_digest() + payload).digest()

    def load(self, key: object) -> object:
        content = self._path(key).read_bytes()
        checksum, payload = content[:32], content[32:]
        if checksum != self._checksum(payload):
            return None
        saved_key, code = pickle.loads(payload)
        return code if saved_key == key else None

    def save(self, key: object, code: object) -> None:
        payload = serialize.dumps((key, code))
        draft = self._folder / f"{uuid.uuid4().hex}.tmp"
        try:
            draft.write_bytes(self._checksum(payload) + payload)
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)


class _PackageCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CodeFiles(self.cache_path, f"{function.__module__}.{function.__qualname__}")

    def _index_key(self, signature: Any, codegen: Any) -> object:
        return signature, codegen.magic_tuple(), self._impl.filename_base.rpartition(".")[2]

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError, ImportError, AttributeError):
            return super().load_overload(signature, context)

    def save_overload(self, signature: Any, code: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, code)


def announce_wait(reason: str) -> None:
    """Once in a process, on its own stderr. A notebook replaces that, and would keep the line as an error."""
    if sys.stderr is not None and sys.stderr is sys.__stderr__ and _announced.acquire(blocking=False):
        with suppress(OSError, ValueError):
            print(f"bayesreg: {reason}", file=sys.stderr, flush=True)


class _AnnouncedCompiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        announce_wait("compiling for this machine, which takes some seconds the first time")
        return super().compile_extra(function)


def jit[F: Callable[..., Any]](function: F, inline: bool = False) -> F:
    """Compile on first use, and keep the machine code on disk if there is anywhere to write it."""
    dispatcher = numba.njit(pipeline_class=_AnnouncedCompiler, forceinline=inline, **OPTIONS)(function)
    dispatcher.compile = interruptible()(dispatcher.compile)
    with suppress(RuntimeError):
        dispatcher._cache = _PackageCache(function)
    return dispatcher


def inlined[F: Callable[..., Any]](function: F) -> F:
    """`jit` for a small step of an inner loop, where a call, counting its references, would cost more."""
    return jit(function, inline=True)


def compile_for(function: Any, *arguments: object) -> None:
    """Compile here what worker threads are about to call, because Ctrl-C cannot stop them compiling."""
    # Working out Numba's types takes as long as a short chain. The classes all but settle them.
    if (key := (function, *map(type, arguments))) not in _compiled_for:
        function.compile(tuple(map(function.typeof_pyval, arguments)))
        _compiled_for.add(key)


def by_address(function: Any, arguments: tuple[types.Type, ...]) -> Callable[..., Any]:
    """For compiled code to call, with a tuple of arguments, the very machine code that Python calls.

    An ordinary call gets a copy, optimised afresh, whose sums may round differently.
    """
    function.compile(arguments)
    code = function.overloads[arguments]
    address = code.library.get_pointer_to_function(code.fndesc.llvm_func_name)
    result = code.signature.return_type

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.bitcast(
            context.add_dynamic_addr(builder, address, info=code.fndesc.qualname),
            context.call_conv.get_function_type(result, arguments).as_pointer(),
        )
        unpacked = cgutils.unpack_tuple(builder, values[0])
        status, value = context.call_conv.call_function(builder, pointer, result, arguments, unpacked)
        with builder.if_then(status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return value

    @intrinsic
    def call(typing_context: Any, given: Any) -> Any:
        # Whether an array is read-only makes no difference to the machine code, but its layout does.
        matches = (
            tuple(one.copy(readonly=False) if isinstance(one, types.Array) else one for one in given)
            == arguments
        )
        return (result(given), emit) if matches else None

    return call
