"""Setting up the chains of the Gibbs sampler, and running them side by side."""

import math
import threading
from itertools import combinations, cycle, islice

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import compile_for
from bayesreg._util.threads import parallel_map, slices
from bayesreg.approximate.gaussian import NEGLIGIBLE_DROP
from bayesreg.approximate.modes import Mode, posterior_modes
from bayesreg.priors.base import Prior
from bayesreg.problem.beliefs import Beliefs
from bayesreg.problem.standard_form import Problem
from bayesreg.samplers.draws import Draws
from bayesreg.samplers.gibbs.diagonal import DiagonalBlock, advance_gaussian
from bayesreg.samplers.gibbs.leap import Targets, leap
from bayesreg.samplers.gibbs.state import MOVE_BOTH, MOVE_NOISE, MOVE_PRIOR, PRIOR, Plan, State
from bayesreg.samplers.gibbs.sweep import advance
from bayesreg.samplers.gibbs.tall import TallBlock
from bayesreg.samplers.gibbs.wide import WideBlock

# Compiled code cannot be interrupted, so it returns after about a tenth of a second's work.
_FLOPS_PER_CALL = 2e9
_SWEEPS_PER_LEAP = 4


def _kinds_of_move(beliefs: Beliefs) -> list[int]:
    prior, noise = beliefs
    if prior.free and noise.free:
        return [MOVE_BOTH, MOVE_PRIOR, MOVE_NOISE] if prior.gamma or noise.gamma else [MOVE_BOTH]
    if prior.free or noise.free:
        return [MOVE_PRIOR if prior.free else MOVE_NOISE]
    return []


def _rounds_of_moves(problem: Problem, beliefs: Beliefs, modes: list[Mode]) -> int:
    if problem.wide:
        # Each step costs a Cholesky factor, against the n²p of the sweep.
        return int(np.clip(problem.p // max(len(problem.target), 1), 2, 4))
    if not (beliefs.prior.free or beliefs.noise.free):
        return 0
    # A tall problem needs these costly steps only if the data leave a scale poorly determined.
    squares = problem.spectrum.values**2
    shares = squares / (squares + np.exp(2 * modes[0].peak.ratio))
    slow_prior = beliefs.prior.free and shares @ shares < 0.5 * problem.p
    slow_noise = beliefs.noise.free and shares @ (2 - shares) > 0.5 * problem.dof
    return 1 if slow_prior or slow_noise or len(modes) > 1 else 0


def _plan(problem: Problem, prior: Prior, beliefs: Beliefs, modes: list[Mode], diagonal: bool) -> Plan:
    kinds = _kinds_of_move(beliefs)
    if diagonal:
        gaps = [first.peak.ratio - second.peak.ratio for first, second in combinations(modes, 2)]
        moves = kinds * 8 + kinds[:1] * len(gaps)
        leaps = [0.0] * (8 * len(kinds)) + gaps
        warmup = 100 if moves else 0
    else:
        moves = kinds * _rounds_of_moves(problem, beliefs, modes)
        leaps = [0.0] * len(moves)
        warmup = 100 if prior.is_convex else int(200 * prior.heaviness)
    return Plan(
        beliefs=beliefs,
        dof=float(problem.dof),
        degree=prior.strength.power if prior.is_homogeneous else 0.0,
        rows_pin_noise=not problem.wide,
        moves=np.array(moves, dtype=np.int64),
        leaps=np.array(leaps),
        warmup=warmup,
    )


def _start(p: int, beliefs: Beliefs, mode: Mode, rng: np.random.Generator) -> State:
    near_peak = mode.peak[:2] + 0.5 * rng.standard_normal(2)
    log_scales = np.where(
        [belief.free for belief in beliefs], near_peak, [belief.location for belief in beliefs]
    )
    variances = np.ones(p)
    if mode.anchors is not None:
        # With equal variances, the first sweep would slide towards the peak of a Gaussian prior.
        variances = np.maximum((mode.anchors / math.exp(mode.peak.prior)) ** 2, 1)
    return State(coef=np.zeros(p), variances=variances, log_scales=log_scales, step_lengths=np.full(3, 0.3))


class Gibbs:
    extends = True

    def __init__(
        self, problem: Problem, prior: Prior, beliefs: Beliefs, chains: int, rng: np.random.Generator
    ):
        if problem.p and not prior.is_scale_mixture:
            raise ValueError(
                f"the Gibbs sampler needs a scale mixture of normals, such as L_q with q ≤ 2, not {prior}: "
                "use method='pymc'"
            )
        modes = posterior_modes(problem, prior, beliefs)
        self._problem = problem
        self._kernel = prior.kernel
        self._diagonal = prior.is_gaussian or problem.p == 0
        self._plan = _plan(problem, prior, beliefs, modes, self._diagonal)
        self._targets = Targets.of(modes, prior) if len(modes) > 1 and not self._diagonal else None
        self._rngs = rng.spawn(chains)
        # With chains in every peak that matters, R-hat shows it if they fail to leap between them.
        starts = islice(cycle(mode for mode in modes if mode.peak.drop < NEGLIGIBLE_DROP), chains)
        self._states = [
            _start(problem.p, beliefs, mode, own) for mode, own in zip(starts, self._rngs, strict=True)
        ]
        self._done = 0
        side = 0 if self._diagonal else len(problem.target)
        products = side**2 * problem.p if problem.wide else 0
        factors = side**3 / 3 * (1 + len(self._plan.moves))
        self.work = 1e4 + products + factors + problem.p * prior.update_flops

    def _block(self) -> DiagonalBlock | TallBlock | WideBlock:
        if self._diagonal:
            return DiagonalBlock.of(self._problem)
        return WideBlock.of(self._problem) if self._problem.wide else TallBlock.of(self._problem)

    def _advance(
        self,
        chain: int,
        block: DiagonalBlock | TallBlock | WideBlock,
        done: int,
        coef: Array,
        log_scales: Array,
    ) -> None:
        rng, state = self._rngs[chain], self._states[chain]
        if isinstance(block, DiagonalBlock):
            rotated = np.empty((len(coef), len(block.values)))
            advance_gaussian(rng, block, self._plan, state, done, rotated, log_scales)
            coef[:] = self._problem.spectrum.unrotated(rotated, np.exp(log_scales[:, [PRIOR]]), rng)
            return
        advance(rng, self._kernel, block, self._plan, state, done, coef, log_scales)
        if self._targets is not None:
            leap(rng, self._kernel, block, self._plan, state, self._targets)

    def _compile(self, coef: Array, log_scales: Array) -> None:
        """On this thread, since a worker that is compiling cannot be interrupted."""
        rng, chain = self._rngs[0], (self._block(), self._plan, self._states[0])
        if self._diagonal:
            compile_for(advance_gaussian, rng, *chain, 0, coef, log_scales)
        else:
            compile_for(advance, rng, self._kernel, *chain, 0, coef, log_scales)
        if self._targets is not None:
            compile_for(leap, rng, self._kernel, *chain, self._targets)

    def run(self, draws: int, progress: bool | None) -> Draws:
        from tqdm import tqdm

        chains, p = len(self._states), self._problem.p
        warmup = 0 if self._done else self._plan.warmup
        coef, log_scales = np.empty((chains, draws, p)), np.empty((chains, draws, 2))
        size = int(min(_FLOPS_PER_CALL / self.work + 1, 2**22 // (p + 1) + 1))
        if self._targets is not None:
            size = min(size, _SWEEPS_PER_LEAP)
        stop, counting = threading.Event(), threading.Lock()
        quiet = progress is False or (progress is None and self.work * chains * draws < _FLOPS_PER_CALL)
        bar = None
        if not quiet:
            bar = tqdm(
                total=chains * (warmup + draws),
                desc="Gibbs",
                leave=bool(progress),
                delay=0 if progress else 1,
            )

        def run_chain(chain: int) -> None:
            block, done = self._block(), self._done
            # The draws of the warm-up are overwritten.
            for part in [
                *(slice(0, part.stop - part.start) for part in slices(warmup, min(size, draws))),
                *slices(draws, size),
            ]:
                if stop.is_set():
                    return
                self._advance(chain, block, done, coef[chain, part], log_scales[chain, part])
                done += part.stop - part.start
                if bar is not None:
                    with counting:
                        bar.update(part.stop - part.start)

        self._compile(coef[0], log_scales[0])
        try:
            parallel_map(run_chain, range(chains), on_interrupt=stop.set)
        finally:
            if bar is not None:
                bar.close()
        self._done += warmup + draws
        return Draws(coef, log_scales, {})
