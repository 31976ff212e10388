"""Starting the chains of the sampler over subsets, and gathering what they find."""

import math
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg._util.arrays import Array
from bayesreg.approximate.gaussian import NEGLIGIBLE_DROP, gaussian_peaks
from bayesreg.problem.beliefs import Beliefs, log_density
from bayesreg.problem.inclusion import Inclusion
from bayesreg.problem.standard_form import Problem
from bayesreg.problem.subset import Candidates, Subset, log_evidence, refactorise, reset
from bayesreg.samplers.draws import Draws
from bayesreg.samplers.gibbs.chains import Gibbs
from bayesreg.samplers.gibbs.routes import Caller
from bayesreg.samplers.gibbs.state import Plan
from bayesreg.samplers.subsets.sweep import MOST_SWAPS, Rules, advance
from bayesreg.solvers.subsets import ridge_choice

_WARMUP = 100
_PILOT_SWEEPS = 20
# A kept draw costs about this much for each coefficient to store and diagnose, so cheap sweeps are repeated.
_FLOPS_PER_KEPT = 6e3
_MOST_SWEEPS = 4


class Chain(NamedTuple):
    """`chances` sums each coefficient's conditional probability of inclusion over the draws of a run."""

    subset: Subset
    log_scales: Array
    chances: Array


class _Start(NamedTuple):
    members: Array
    log_scales: Array
    height: float


def _lam(log_scales: Array) -> float:
    return math.exp(2 * (log_scales[1] - log_scales[0]))


class _Sweeps:
    most_at_once = math.inf

    def __init__(self, rules: Rules, p: int, size: float) -> None:
        swaps = min(size, MOST_SWAPS)
        sweep_flops = 1e5 + p * (500 + 10 * size**2 + 200 * swaps)
        self._rules = rules._replace(sweeps=int(np.clip(_FLOPS_PER_KEPT * p / sweep_flops, 1, _MOST_SWEEPS)))
        self.work = self._rules.sweeps * sweep_flops
        self.plan = Plan(rules.beliefs, rules.dof, 0.0, True, np.empty(0), np.empty(0), _WARMUP)

    def chain(self):  # type: ignore[no-untyped-def]
        def run(
            call: Caller, rng: Generator, state: Chain, done: int, coef: Array, log_scales: Array
        ) -> None:
            chances = np.zeros(len(state.chances))
            call(advance, rng, state.subset, self._rules, state.log_scales, chances, coef, log_scales)
            if done >= _WARMUP:
                state.chances[:] += chances / self._rules.sweeps

        return run


def _starts(
    problem: Problem, data: Candidates, rules: Rules, log_priors: Array, rng: Generator
) -> list[_Start]:
    """Where short pilot runs end, leaving out those that end far below the best.

    One sets out with no columns. Columns that only help together would never enter one by one, so others set
    out from the ridge fit at each peak of the evidence under a Gaussian prior.
    """
    subset, beliefs = Subset.empty(data), rules.beliefs
    origins = [(subset.chosen, np.array([belief.location for belief in beliefs]))]
    for peak in gaussian_peaks(problem, beliefs) if problem.p else []:
        log_scales = np.array(peak[:2])
        origins.append((ridge_choice(problem, _lam(log_scales)), log_scales))
    starts = []
    for members, log_scales in origins:
        reset(subset, members, _lam(log_scales))
        for _ in range(_PILOT_SWEEPS):
            advance(
                rng,
                subset,
                rules,
                log_scales,
                np.zeros(problem.p),
                np.empty((1, problem.p)),
                np.empty((1, 2)),
            )
        refactorise(subset, _lam(log_scales))
        height = log_evidence(subset, math.exp(2 * log_scales[1])) - rules.dof * log_scales[1]
        height += log_priors[subset.size[0]] + sum(map(log_density, beliefs, log_scales))
        starts.append(_Start(subset.chosen, log_scales, height))
    best = max(start.height for start in starts)
    # A large subset is one of many that are much alike, so it may lie lower and still hold the mass.
    return [start for start in starts if start.height + 2 * len(start.members) > best - NEGLIGIBLE_DROP]


class Subsets(Gibbs):
    def __init__(self, problem: Problem, inclusion: Inclusion, beliefs: Beliefs, chains: int, rng: Generator):
        data, log_priors = Candidates.of(problem), inclusion.log_priors
        rules = Rules(beliefs, float(problem.dof), np.exp(np.diff(log_priors)), 1)
        starts = _starts(problem, data, rules, log_priors, rng)
        self._inclusion = inclusion
        self._rng = rng
        self._p = problem.p
        self._route = _Sweeps(rules, problem.p, max(len(start.members) for start in starts))
        self.work = self._route.work
        self._rngs = rng.spawn(chains)
        self._states = []
        for start in islice(cycle(starts), chains):
            subset = Subset.empty(data)
            reset(subset, start.members, _lam(start.log_scales))
            self._states.append(Chain(subset, start.log_scales.copy(), np.zeros(problem.p)))
        self._done = 0

    def run(self, draws: int, progress: bool | None) -> Draws:
        for state in self._states:
            state.chances[:] = 0
        drawn = super().run(draws, progress)
        p_nonzero = np.mean([state.chances for state in self._states], axis=0) / draws
        scalars = {}
        if self._inclusion.given is None:
            sizes = np.count_nonzero(drawn.coef, axis=-1)
            scalars["inclusion"] = self._rng.beta(*self._inclusion.posterior(sizes))
        return drawn._replace(scalars=scalars, estimates={"p_nonzero": np.minimum(p_nonzero, 1)})
