"""NUTS by PyMC and nutpie, on the summary and in whitened coordinates."""

import threading
from functools import lru_cache
from typing import Any

import numba
import numpy as np
import nutpie
import pyarrow
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import grad_undefined
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch import numba_funcify

from bayesreg.arrays import Array
from bayesreg.hyperpriors import Beliefs
from bayesreg.limits import require_fits
from bayesreg.problem import Problem
from bayesreg.samplers.draws import Draws
from bayesreg.samplers.whitening import Whitening, density_and_gradient
from bayesreg.threads import serial_blas, worker_count

_STATS = {
    "diverging": "diverging",
    "energy": "energy",
    "depth": "tree_depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "mean_tree_accept": "acceptance_rate",
}
# A run that diverges is repeated with shorter steps.
_ACCEPTANCE_RATES = (0.8, 0.95, 0.99)
_compiling = threading.Lock()


class _Density(Op):
    """The log posterior and its gradient in one compiled step.

    As a graph of tensor operations, the same density takes several times as long to compile and to run.
    """

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(inputs), [pt.dscalar(), inputs[0].type()])

    def perform(self, node: Apply, inputs: list[Array], outputs: list[list[Any]]) -> None:
        for output, value in zip(outputs, density_and_gradient(*inputs), strict=True):
            output[0] = np.asarray(value)

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        return [
            cotangents[0] * outputs[1],
            *(grad_undefined(self, i, inputs[i]) for i in range(1, len(inputs))),
        ]

    L_op = pullback  # Its name in PyTensor 2.


@numba_funcify.register(_Density)
def _density_for_numba(op: Op, **_: Any) -> Any:
    @numba.njit
    def density(z: Array, vectors: Array, basis: Array, sds: Array, totals: Array) -> tuple[Array, Array]:
        value, gradient = density_and_gradient(z, vectors, basis, sds, totals)
        return np.array(value), gradient

    return density


@lru_cache(maxsize=32)
def _compiled(size: int) -> Any:
    """All else is data, so any model with as many variables reuses this."""
    shapes = dict(zip(Whitening._fields, [(3, size), (size, size), (2, 8), (3,)], strict=True))
    with pm.Model(model=None) as model:
        data = [pm.Data(name, np.ones(shape)) for name, shape in shapes.items()]
        pm.Potential("posterior", _Density()(pm.Flat("z", shape=size), *data)[0])
    return nutpie.compile_pymc_model(model, backend="numba")


class Nuts:
    extends = False

    @serial_blas
    def __init__(self, problem: Problem, q: float, beliefs: Beliefs, chains: int, rng: np.random.Generator):
        require_fits("The whitening matrix for NUTS", (problem.p, problem.p), "Use method='gibbs'")
        self._chains, self._rng, self._p = chains, rng, problem.p
        if problem.p == 0:
            # Everything is integrated out, and NUTS needs a variable: give it one that touches nothing.
            problem, q = Problem(np.zeros((1, 1)), np.zeros(1), problem.total, None, problem.dof), 2.0
        self._whitening = Whitening.of(problem, q, beliefs)
        with _compiling:
            self._model = _compiled(self._whitening.size).with_data(**self._whitening._asdict())
        self._tune = (
            500 if not 1 <= q <= 2 or problem.wide else 200 if self._whitening.size > problem.p else 100
        )
        self._rates = list(_ACCEPTANCE_RATES)
        self.work = 5e5 + 400.0 * problem.p**2

    @serial_blas
    def run(self, draws: int, progress: bool | None) -> Draws:
        values, stats = nutpie.sample(
            self._model,
            draws=draws,
            tune=self._tune,
            chains=self._chains,
            cores=min(self._chains, worker_count()),
            seed=int(self._rng.integers(1, 2**63)),
            target_accept=self._rates[0],
            maxdepth=10,
            progress_bar=progress is not False,
            return_raw_trace=True,
        ).get_arrow_trace()
        named = {ours: _last(stats, theirs, draws) for theirs, ours in _STATS.items()}
        if named["diverging"].any() and len(self._rates) > 1:
            del self._rates[0]
            return self.run(draws, progress)
        coef, log_sds = self._whitening.restore(_last(values, "z", draws).reshape(self._chains * draws, -1))
        shape = self._chains, draws
        return Draws(coef[:, : self._p].reshape(*shape, self._p), log_sds.reshape(*shape, 2), named)


def _last(batches: list[Any], name: str, draws: int) -> Array:
    """The draws after tuning, from nutpie's Arrow table for each chain."""
    columns = [pyarrow.array(batch.column(name))[-draws:] for batch in batches]
    flat = [column.flatten() if hasattr(column, "flatten") else column for column in columns]
    return np.array([column.to_numpy(zero_copy_only=False) for column in flat])
