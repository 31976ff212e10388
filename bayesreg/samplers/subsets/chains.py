"""The Gibbs sampler for a prior with a spike: its two routes, and gathering what its chains find."""

import math
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg._util.arrays import Array
from bayesreg._util.progress import Progress
from bayesreg.approximate.gaussian import gaussian_peaks
from bayesreg.problem.beliefs import Beliefs
from bayesreg.problem.inclusion import Inclusion
from bayesreg.problem.standard_form import Problem
from bayesreg.problem.subset import Candidates, Subset, reset
from bayesreg.samplers.draws import Draws
from bayesreg.samplers.gibbs.routes import Caller
from bayesreg.samplers.gibbs.state import MOVE_BOTH, MOVE_NOISE, MOVE_PRIOR, PRIOR, Plan, State
from bayesreg.samplers.gibbs.wide import WideBlock
from bayesreg.samplers.runner import Runner
from bayesreg.samplers.subsets.crowded import advance_crowded
from bayesreg.samplers.subsets.starts import good_starts
from bayesreg.samplers.subsets.sweep import MOST_SWAPS, Rules, advance

_WARMUP = 100
# A kept draw costs about this much for each coefficient to store and diagnose, so cheap sweeps are repeated.
_FLOPS_PER_KEPT = 6e3
_MOST_SWEEPS = 4


class _SparseChain(NamedTuple):
    """`chances` sums each coefficient's conditional probability of inclusion over the draws of a run."""

    subset: Subset
    rules: Rules
    log_scales: Array
    chances: Array

    def advance(self, call: Caller, rng: Generator, done: int, coef: Array, log_scales: Array) -> None:
        chances = np.zeros(len(self.chances))
        call(advance, rng, self.subset, self.rules, self.log_scales, chances, coef, log_scales)
        if done >= _WARMUP:
            self.chances[:] += chances / self.rules.sweeps


class _CrowdedChain(NamedTuple):
    block: WideBlock
    columns: Array
    odds: float
    plan: Plan
    state: State
    chances: Array

    def advance(self, call: Caller, rng: Generator, done: int, coef: Array, log_scales: Array) -> None:
        chances = self.chances if done >= _WARMUP else np.zeros(len(self.chances))
        fixed = self.block, self.columns, self.odds, self.plan
        call(advance_crowded, rng, *fixed, self.state, done, chances, coef, log_scales)


class _Route(NamedTuple):
    chains: list[_SparseChain] | list[_CrowdedChain]
    work: float


def _sparse(problem: Problem, inclusion: Inclusion, beliefs: Beliefs, count: int, rng: Generator) -> _Route:
    data, p = Candidates.of(problem), problem.p
    rules = Rules(beliefs, float(problem.dof), inclusion.odds, sweeps=1)
    starts = good_starts(problem, data, rules, inclusion.log_priors, rng)
    size = max(len(start.members) for start in starts)
    sweep_flops = 1e5 + p * (400 + 7 * size**2 + 150 * min(size, MOST_SWAPS))
    rules = rules._replace(sweeps=int(np.clip(_FLOPS_PER_KEPT * p / sweep_flops, 1, _MOST_SWEEPS)))
    chains = []
    for start in islice(cycle(starts), count):
        subset = Subset.empty(data)
        reset(subset, start.members, start.lam)
        chains.append(_SparseChain(subset, rules, start.log_scales.copy(), np.zeros(p)))
    return _Route(chains, rules.sweeps * sweep_flops)


def _crowded(problem: Problem, inclusion: Inclusion, beliefs: Beliefs, count: int, share: float) -> _Route:
    rows, p = problem.design.shape
    moves = [move for move, belief in zip((MOVE_PRIOR, MOVE_NOISE), beliefs, strict=True) if belief.free]
    if len(moves) == 2:
        moves.append(MOVE_BOTH)
    plan = Plan(
        beliefs=beliefs,
        dof=float(problem.dof),
        degree=0.0,
        rows_pin_noise=False,
        moves=np.array(moves * 3, dtype=np.int64),
        leaps=np.zeros(3 * len(moves)),
        warmup=_WARMUP,
    )
    dense = problem.dense()
    columns = np.array(dense.matrix.T, order="C")
    chains = []
    for peak in islice(cycle(gaussian_peaks(problem, beliefs)), count):
        log_scales = np.array(peak[:2])
        if beliefs.prior.free:
            # A share of the columns must explain what all of them did.
            log_scales[PRIOR] -= math.log(share) / 2
        state = State(np.zeros(p), np.ones(p), log_scales, step_lengths=np.full(3, 0.3))
        chains.append(
            _CrowdedChain(WideBlock.of(dense), columns, inclusion.odds[0], plan, state, np.zeros(p))
        )
    return _Route(chains, 1e5 + p * (2e3 + 15 * rows**2))


class Subsets:
    extends = True

    def __init__(self, problem: Problem, inclusion: Inclusion, beliefs: Beliefs, chains: int, rng: Generator):
        if inclusion.given is not None and inclusion.given * problem.p > len(problem.target) > 0:
            route = _crowded(problem, inclusion, beliefs, chains, inclusion.given)
        else:
            route = _sparse(problem, inclusion, beliefs, chains, rng)
        self.work = route.work
        self._chains = route.chains
        self._inclusion = inclusion
        self._rng = rng
        self._runner = Runner(rng.spawn(chains), problem.p, route.work, _WARMUP)

    def run(self, draws: int, progress: Progress) -> Draws:
        for chain in self._chains:
            chain.chances[:] = 0
        drawn = self._runner.run(lambda index: self._chains[index].advance, draws, progress)
        p_nonzero = np.mean([chain.chances for chain in self._chains], axis=0) / draws
        scalars = {}
        if self._inclusion.given is None:
            # It was integrated out of the flips, and depends only on the size of the subset.
            sizes = np.count_nonzero(drawn.coef, axis=-1)
            scalars["inclusion"] = self._rng.beta(*self._inclusion.posterior(sizes))
        return drawn._replace(scalars=scalars, estimates={"p_nonzero": np.minimum(p_nonzero, 1)})
