"""The PyMC model that NUTS samples, and two ways of handing it to nutpie.

Compiling the model takes seconds and cannot be cached. So it runs through Python until the process has
done enough sampling to repay that. Both ways end in the same machine code, and give the same draws.
"""

import ctypes
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numba
import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.unsafe.ndarray import to_fixed_tuple
from nutpie.compiled_pyfunc import from_pyfunc
from nutpie.sample import CompiledModel
from pytensor.gradient import grad_undefined
from pytensor.graph import Apply, FunctionGraph, Op, Variable, clone_replace, rewrite_graph
from pytensor.link.numba.dispatch import numba_funcify
from pytensor.link.utils import fgraph_to_python

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import announce_wait, by_address
from bayesreg._util.interrupts import interruptible
from bayesreg.samplers.nuts.target import Target

# Some seventeen small default runs, which lose a fraction of the time that compiling takes.
_STEPS_BEFORE_COMPILING = 500_000
# With this many variables a step takes twice as long, and the compiled model's parallel chains save more.
_SIZE_OF_DOUBLE_STEP = 50
_steps_by_size: Counter[int] = Counter()
_building = threading.Lock()


class _Form(NamedTuple):
    """All else is data, so any problem of one form has the same model.

    `family` is the class of the kernel, whose fields come as the first of the named arrays in `shapes`.
    """

    size: int
    density: Callable[..., tuple[float, Array]]
    family: type
    shapes: tuple[tuple[str, tuple[int, ...]], ...]

    @classmethod
    def of(cls, target: Target) -> _Form:
        shapes = tuple((name, np.shape(value)) for name, value in target._asdict().items())
        return cls(target.size, target.density, type(target.kernel), shapes)


class _Density(Op):
    """The log posterior and its gradient in one compiled step.

    As a graph of tensor operations, the same density takes several times as long to compile and to run.
    """

    __props__ = ("form",)

    def __init__(self, form: _Form) -> None:
        self.form = form

    def make_node(self, *inputs: Variable) -> Apply:
        return Apply(self, list(inputs), [pt.dscalar(), inputs[0].type()])

    def perform(self, node: Apply, inputs: list[Array], outputs: list[list[Any]]) -> None:
        z, fields, *arrays = inputs
        values = self.form.density(z, self.form.family(*fields), *arrays)
        for output, value in zip(outputs, values, strict=True):
            output[0] = np.asarray(value)

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        return [
            cotangents[0] * outputs[1],
            *(grad_undefined(self, i, inputs[i]) for i in range(1, len(inputs))),
        ]


@numba_funcify.register(_Density)
def _density_for_numba(op: _Density, **_: object) -> Callable[..., tuple[Array, Array]]:
    (count,), *shapes = (shape for _, shape in op.form.shapes)
    kernel_type = numba.typeof(op.form.family(*np.ones(count)))
    array_types = [numba.types.Array(numba.float64, len(shape), "C") for shape in shapes]
    same_code = by_address(op.form.density, (numba.float64[::1], kernel_type, *array_types))

    # Calling the class in compiled code would give a plain tuple, without the kernel's methods.
    @intrinsic
    def as_kernel(typing_context: Any, fields: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return context.make_tuple(builder, kernel_type, cgutils.unpack_tuple(builder, values[0]))

        return kernel_type(fields), emit

    @numba.njit
    def density(
        z: Array, fields: Array, first: Array, second: Array, scales: Array, totals: Array
    ) -> tuple[Array, Array]:
        kernel = as_kernel(to_fixed_tuple(fields, count))
        value, gradient = same_code((z, kernel, first, second, scales, totals))
        return np.array(value), gradient

    return density


def _model(form: _Form) -> pm.Model:
    with pm.Model(model=None) as model:
        data = [pm.Data(name, np.ones(shape)) for name, shape in form.shapes]
        pm.Potential("posterior", _Density(form)(pm.Flat("z", shape=form.size), *data)[0])
    return model


def _starting_point(size: int, seed: int) -> Array:
    return np.random.default_rng(seed).uniform(-1, 1, size)


@lru_cache(maxsize=32)
def _compiled(form: _Form) -> CompiledModel:
    announce_wait("compiling the PyMC model, which repays a few seconds in this much sampling")
    with interruptible(), pytensor.config.change_flags(floatX="float64"):
        compiled = nutpie.compile_pymc_model(_model(form), backend="numba")
    return replace(compiled, initial_point_func=partial(_starting_point, form.size))


@lru_cache(maxsize=32)
def _logp_and_gradient(form: _Form) -> Callable[..., tuple[float, Array]]:
    """The model's graph as a Python function of z and a `Target`'s fields.

    Simplified, it has only `_Density` left.
    """
    with pytensor.config.change_flags(floatX="float64"):
        model = _model(form)
        logp = model.logp()
        variables = [*model.value_vars, *(model[name] for name, _ in form.shapes)]
        inputs = [variable.type() for variable in variables]
        outputs = clone_replace(
            [logp, pt.grad(logp, variables[0])], dict(zip(variables, inputs, strict=True))
        )
        graph = FunctionGraph(inputs, outputs)
        rewrite_graph(graph, include=["ShapeOpt", "canonicalize", "specialize"])

    return fgraph_to_python(graph, lambda op, **_: {_Density(form): form.density}[op])


def uncompiled(target: Target) -> CompiledModel:
    with _building:
        logp_and_gradient = _logp_and_gradient(_Form.of(target))

    def start_chain() -> Callable[[Array], tuple[float, Array]]:
        # Python would make and destroy a state for nutpie's thread at every step, which costs far more than
        # the step. This reference keeps the state, of a few kilobytes, until the process ends.
        ctypes.pythonapi.PyGILState_Ensure()
        return lambda z: logp_and_gradient(z, *target)

    return from_pyfunc(
        target.size,
        make_logp_fn=start_chain,
        make_expand_fn=lambda *_: lambda z: {"z": z},
        expanded_dtypes=[np.dtype(float)],
        expanded_shapes=[(target.size,)],
        expanded_names=["z"],
        make_initial_point_fn=partial(_starting_point, target.size),
    )


def compiled(target: Target) -> CompiledModel:
    with _building:
        return _compiled(_Form.of(target)).with_data(
            **{name: np.asarray(value) for name, value in target._asdict().items()}
        )


def repays_compiling(size: int, steps: int) -> bool:
    """Count the leapfrog steps of a run that is about to start, with those that came before it."""
    _steps_by_size[size] += steps
    return _steps_by_size[size] * (1 + size / _SIZE_OF_DOUBLE_STEP) > _STEPS_BEFORE_COMPILING
