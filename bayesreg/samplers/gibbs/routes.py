"""The ways in which a chain can advance, and the choice among them, which depends on the problem alone."""

import math
from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from bayesreg._util.arrays import Array
from bayesreg.approximate.modes import Mode
from bayesreg.linalg.blas import cholesky_solve
from bayesreg.linalg.factors import stable_cholesky
from bayesreg.priors.base import Prior
from bayesreg.problem.beliefs import Beliefs
from bayesreg.problem.standard_form import Problem
from bayesreg.samplers.gibbs.collapsed import Collapsed
from bayesreg.samplers.gibbs.coordinate import Pace, Quadratic, advance_coordinates, sweeps_to_forget
from bayesreg.samplers.gibbs.diagonal import DiagonalBlock, advance_gaussian
from bayesreg.samplers.gibbs.leap import Targets, leap
from bayesreg.samplers.gibbs.state import MOVE_BOTH, MOVE_NOISE, MOVE_PRIOR, PRIOR, Plan, State
from bayesreg.samplers.gibbs.sweep import advance
from bayesreg.samplers.gibbs.tall import TallBlock
from bayesreg.samplers.gibbs.wide import WideBlock

_SWEEPS_PER_LEAP = 4
# Sweeps are counted until the slowest directions remember this share of a draw, and one more is added.
_MEMORY = 0.6
# With fewer sweeps than this between kept draws, α and β lag, and the diagnostics cost more than the sweeps.
_MIN_SWEEPS = 3
_OVERRELAXATION = -0.6

#: Calls a compiled function with its arguments, or only compiles it for them.
Caller = Callable[..., object]
#: Fills the rows of coefficients and of log scales, after so many draws came before.
Advance = Callable[[Caller, Generator, State, int, Array, Array], None]


class Task(NamedTuple):
    problem: Problem
    prior: Prior
    beliefs: Beliefs
    modes: list[Mode]

    @property
    def lam(self) -> float:
        return math.exp(2 * self.modes[0].peak.ratio)

    @property
    def kinds_of_move(self) -> list[int]:
        prior, noise = self.beliefs
        if prior.free and noise.free:
            return [MOVE_BOTH, MOVE_PRIOR, MOVE_NOISE] if prior.gamma or noise.gamma else [MOVE_BOTH]
        if prior.free or noise.free:
            return [MOVE_PRIOR if prior.free else MOVE_NOISE]
        return []

    def plan(self, moves: list[int], warmup: int | None = None, gaps: tuple[float, ...] = ()) -> Plan:
        prior = self.prior
        if warmup is None:
            warmup = 100 if prior.is_convex else int(100 * prior.heaviness)
        return Plan(
            beliefs=self.beliefs,
            dof=float(self.problem.dof),
            degree=prior.strength.power if prior.is_homogeneous else 0.0,
            rows_pin_noise=not self.problem.wide,
            moves=np.array(moves + moves[:1] * len(gaps), dtype=np.int64),
            leaps=np.array([0.0] * len(moves) + list(gaps)),
            warmup=warmup,
        )


class Route(Protocol):
    """`work` is the cost of a draw in flops, and `most_at_once` limits the draws of one call."""

    plan: Plan
    work: float
    most_at_once: float

    def chain(self) -> Advance:
        """For one chain, with its own workspace."""


class Diagonal:
    most_at_once = math.inf

    def __init__(self, task: Task) -> None:
        self._problem = task.problem
        gaps = tuple(first.peak.ratio - second.peak.ratio for first, second in combinations(task.modes, 2))
        self.plan = task.plan(task.kinds_of_move * 8, 100 if task.kinds_of_move else 0, gaps)
        self.work = 1e4 + 1e3 * task.problem.p

    def chain(self) -> Advance:
        block = DiagonalBlock.of(self._problem)

        def run(
            call: Caller, rng: Generator, state: State, done: int, coef: Array, log_scales: Array
        ) -> None:
            rotated = np.empty((len(coef), len(block.values)))
            call(advance_gaussian, rng, block, self.plan, state, done, rotated, log_scales)
            coef[:] = self._problem.spectrum.unrotated(rotated, np.exp(log_scales[:, [PRIOR]]), rng)

        return run


class Blocks:
    """All the coefficients at once. Unless the prior is log-concave, the variances also jump and swap."""

    def __init__(self, task: Task) -> None:
        problem, prior = task.problem, task.prior
        self._task = task
        # Near a perfect fit only the tall block keeps its digits, and the data leave the variances no choice.
        noise_variance = math.exp(2 * task.modes[0].peak.noise)
        nearly_perfect = not problem.wide and noise_variance * problem.dof < 1e-9 * problem.total
        self._columns = (
            None if prior.is_convex or nearly_perfect else np.ascontiguousarray(problem.dense().matrix.T)
        )
        self._by_rows = problem.wide or self._columns is not None
        self._targets = Targets.of(task.modes, prior) if len(task.modes) > 1 else None
        self.most_at_once = math.inf if self._targets is None else _SWEEPS_PER_LEAP
        kinds = task.kinds_of_move
        if self._columns is not None and kinds == [MOVE_BOTH]:
            # Many small coefficients can pass for noise, so σ must be free to move far at one s.
            kinds = [MOVE_BOTH, MOVE_NOISE, MOVE_PRIOR]
        self.plan = task.plan(kinds * self._rounds_of_moves())
        side = len(problem.target)
        products = side**2 * problem.p * (0 if not self._by_rows else 1 if self._columns is None else 7)
        factors = (side**3 / 3 + 15 * side**2) * (1 + len(self.plan.moves) * (1 if self._by_rows else 0.3))
        self.work = (
            1e4 + products + factors + problem.p * prior.update_flops * (1 if self._columns is None else 8)
        )

    def _rounds_of_moves(self) -> int:
        problem, _, beliefs, modes = self._task
        if self._by_rows:
            # Each step costs a Cholesky factor, against the n²p of the sweep.
            return int(np.clip(problem.p // max(len(problem.target), 1), 2, 4))
        if not self._task.kinds_of_move:
            return 0
        # A tall problem needs these costly steps only if the data leave a scale poorly determined.
        squares = problem.spectrum.values**2
        shares = squares / (squares + self._task.lam)
        slow_prior = beliefs.prior.free and shares @ shares < 0.5 * problem.p
        slow_noise = beliefs.noise.free and shares @ (2 - shares) > 0.5 * problem.dof
        return 1 if slow_prior or slow_noise or len(modes) > 1 else 0

    def chain(self) -> Advance:
        problem, prior = self._task.problem, self._task.prior
        block = WideBlock.of(problem) if self._by_rows else TallBlock.of(problem)
        collapsed = None if self._columns is None else Collapsed.of(problem, prior, self._columns)

        def run(
            call: Caller, rng: Generator, state: State, done: int, coef: Array, log_scales: Array
        ) -> None:
            call(advance, rng, prior.kernel, block, collapsed, self.plan, state, done, coef, log_scales)
            if self._targets is not None:
                call(leap, rng, prior.kernel, block, self.plan, state, self._targets)

        return run


class Coordinates:
    most_at_once = math.inf

    def __init__(self, task: Task, data: Quadratic, pace: Pace) -> None:
        self._prior = task.prior
        self._data = data
        self._pace = pace
        self.plan = task.plan([])
        self.work = pace.sweeps * _sweep_flops(task)

    def chain(self) -> Advance:
        kernel = self._prior.kernel
        log_normaliser = None if self._prior.is_convex else self._prior.log_normaliser

        def run(
            call: Caller, rng: Generator, state: State, done: int, coef: Array, log_scales: Array
        ) -> None:
            if done == 0:
                state.coef[:] = self._data.centre
            call(
                advance_coordinates,
                rng,
                kernel,
                self._data,
                self.plan,
                self._pace,
                log_normaliser,
                state,
                coef,
                log_scales,
            )

        return run


def _sweep_flops(task: Task) -> float:
    """The flops of a matrix product that take as long."""
    p = task.problem.p
    return (1.5e4 + 1.6 * p * p + 0.4 * p * task.prior.update_flops) * (1 if task.prior.is_convex else 3)


def _by_coordinates(task: Task, budget: float) -> Coordinates | None:
    """If, under the nearest Gaussian prior, it forgets a draw for fewer flops than `budget`."""
    problem, lam = task.problem, task.lam
    most = int(budget / _sweep_flops(task))
    if problem.wide or len(task.modes) > 1 or most < _MIN_SWEEPS:
        return None
    if (upper := stable_cholesky(problem.normal_matrix, lam)) is None:
        return None
    centre, error = problem.target @ problem.design, np.random.default_rng(0).standard_normal(problem.p)
    cholesky_solve(upper, centre)
    # This lies mostly along the directions in which the posterior is widest, which are the slowest.
    cholesky_solve(upper, error)
    data = Quadratic.about(problem, centre)
    sweeps = sweeps_to_forget(data, lam, _OVERRELAXATION, error, _MEMORY, most + 1)
    if sweeps > most:
        return None
    return Coordinates(task, data, Pace(max(sweeps + 1, _MIN_SWEEPS), _OVERRELAXATION))


def choose_route(task: Task) -> Route:
    if task.prior.is_gaussian or task.problem.p == 0:
        return Diagonal(task)
    blocks = Blocks(task)
    # A block that needs no steps in λ is over-relaxed too, and its draws are worth twice as much.
    worth = 0.6 if len(blocks.plan.moves) or not task.prior.is_convex else 0.3
    return _by_coordinates(task, worth * blocks.work) or blocks
