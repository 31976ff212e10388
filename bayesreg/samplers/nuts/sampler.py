"""NUTS by PyMC and nutpie, on the summary and in coordinates that suit it."""

from typing import Any

import numpy as np
import nutpie
import pyarrow

from bayesreg._util.arrays import Array
from bayesreg._util.limits import require_fits
from bayesreg._util.progress import Progress
from bayesreg._util.threads import serial_blas, worker_count
from bayesreg.priors.base import Prior
from bayesreg.priors.lq import Gaussian
from bayesreg.problem.beliefs import Beliefs
from bayesreg.problem.standard_form import Problem
from bayesreg.samplers.draws import Draws
from bayesreg.samplers.nuts import pymc_model
from bayesreg.samplers.nuts.local_scales import LocalScales
from bayesreg.samplers.nuts.target import Target
from bayesreg.samplers.nuts.whitening import Whitening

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
_WHITENED_STEPS_PER_DRAW, _LOCAL_STEPS_PER_DRAW = 5, 15


class Nuts:
    extends = False

    @serial_blas
    def __init__(
        self, problem: Problem, prior: Prior, beliefs: Beliefs, chains: int, rng: np.random.Generator
    ):
        if problem.p and not prior.has_density:
            raise ValueError(f"NUTS needs a density, and {prior} has none: use method='gibbs'")
        self._chains = chains
        self._rng = rng
        self._p = problem.p
        if problem.p == 0:
            # Everything is integrated out, and NUTS needs a variable: give it one that touches nothing.
            problem = Problem(np.zeros((1, 1)), np.zeros(1), problem.total, None, problem.dof)
            prior = Gaussian()
        self._target: Target
        self._rates = list(_ACCEPTANCE_RATES)
        if prior.has_mode:
            require_fits("The whitening matrix for NUTS", (problem.p, problem.p), "Use method='gibbs'")
            self._target = Whitening.of(problem, prior, beliefs)
            self._steps_per_draw = _WHITENED_STEPS_PER_DRAW
            self.work = 5e5 + 400.0 * problem.p**2
        else:
            require_fits("The design for NUTS", problem.design.shape, "Use fewer columns")
            self._target = LocalScales.of(problem, prior, beliefs)
            self._steps_per_draw = _LOCAL_STEPS_PER_DRAW
            self.work = self._steps_per_draw * (1e5 + 10.0 * self._target.step_flops)
        # The better the whitening fits, the less there is to tune.
        if problem.wide or not (prior.is_convex and prior.is_scale_mixture):
            self._tune = 500
        else:
            self._tune = 200 if self._target.size > problem.p else 100

    @serial_blas
    def run(self, draws: int, progress: Progress) -> Draws:
        steps = self._steps_per_draw * self._chains * (self._tune + draws)
        if pymc_model.repays_compiling(self._target.size, steps):
            model, cores = pymc_model.compiled(self._target), min(self._chains, worker_count())
        else:
            # Chains that run through Python would only queue for its lock.
            model, cores = pymc_model.uncompiled(self._target), 1

        def count_draws(chains: list[nutpie.ChainProgress]) -> None:
            progress.done = sum(chain.finished_draws for chain in chains)

        progress.begin("Sampling by PyMC", self._chains * (self._tune + draws))
        # Left to wait by itself, nutpie answers Ctrl-C with part of a trace.
        running = nutpie.sample(
            model,
            draws=draws,
            tune=self._tune,
            chains=self._chains,
            cores=cores,
            seed=int(self._rng.integers(1, 2**63)),
            target_accept=self._rates[0],
            maxdepth=10,
            progress_bar=False,
            return_raw_trace=True,
            blocking=False,
            progress_callback=count_draws,
        )
        try:
            values, stats = running.wait().get_arrow_trace()
        except KeyboardInterrupt:
            running.cancel()
            raise
        named = {ours: _last(stats, theirs, draws) for theirs, ours in _STATS.items()}
        if named["diverging"].any() and len(self._rates) > 1:
            del self._rates[0]
            return self.run(draws, progress)
        coef, log_scales = self._target.restore(
            _last(values, "z", draws).reshape(self._chains * draws, -1), self._rng
        )
        shape = self._chains, draws
        return Draws(coef[:, : self._p].reshape(*shape, self._p), log_scales.reshape(*shape, 2), named)


def _last(batches: list[Any], name: str, draws: int) -> Array:
    """The draws after tuning, from nutpie's Arrow table for each chain."""
    columns = [pyarrow.array(batch.column(name))[-draws:] for batch in batches]
    flat = [column.flatten() if hasattr(column, "flatten") else column for column in columns]
    return np.array([column.to_numpy(zero_copy_only=False) for column in flat])
