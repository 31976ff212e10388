"""NamedTuples whose methods compiled code can call."""

import inspect
from collections.abc import Callable
from typing import Any

from numba import typeof, types
from numba.core.datamodel.models import TupleModel
from numba.extending import overload_method, register_model, typeof_impl

from bayesreg._util.compiled import OPTIONS


class _TupleWithMethods(types.NamedTuple):
    """A type of our own, so that other programs' tuples keep the meaning of their names."""


register_model(_TupleWithMethods)(TupleModel)


_exposed: set[str] = set()


def _expose(name: str, method: Callable[..., Any]) -> None:
    def find(self: Any, *arguments: Any) -> Callable[..., Any] | None:
        return getattr(self.instance_class, name, None)

    # Numba binds the arguments of a call by this.
    find.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    overload_method(_TupleWithMethods, name, jit_options=OPTIONS | {"forceinline": True}, strict=False)(find)
    _exposed.add(name)


def compiled_methods[C: type](cls: C) -> C:
    """Compile each method of this NamedTuple into its callers.

    Among all such tuples, methods of one name must take as many arguments, and no field may have that name.
    """
    typeof_impl.register(cls, lambda value, _: _TupleWithMethods([typeof(field) for field in value], cls))
    for name, member in vars(cls).items():
        if callable(member) and not name.startswith("_") and name not in _exposed:
            _expose(name, member)
    return cls
