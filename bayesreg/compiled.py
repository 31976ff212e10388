"""The one way that this package compiles a function, and keeps its machine code on disk.

Numba's own cache watches only a function's own file, so it runs old code after a callee in another file has
changed. Ours is keyed on the whole package. Whatever goes wrong with it costs only a recompile.
"""

import hashlib
import pickle
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import FunctionCache

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. Infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
}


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


def jit(function: F) -> F:
    """Compile on first use, and keep the machine code on disk if there is anywhere to write it."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):
        dispatcher._cache = _PackageCache(function)
    return dispatcher
