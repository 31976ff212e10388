"""The block Gibbs sampler for 0 < q ≤ 2: setting up its chains and running them side by side."""

import threading
from itertools import combinations, cycle, islice

import numpy as np

from bayesreg.compiled import compile_for
from bayesreg.hyperpriors import Beliefs
from bayesreg.priors import log_sd_per_scale
from bayesreg.problem import Problem
from bayesreg.samplers.conditional import DIAGONAL, WIDE, Block
from bayesreg.samplers.draws import Draws
from bayesreg.samplers.leap import Targets, leap
from bayesreg.samplers.sweep import MOVE_BOTH, MOVE_NOISE, MOVE_PRIOR, Plan, State, advance
from bayesreg.selection.gaussian import NEGLIGIBLE_DROP, Peak
from bayesreg.selection.modes import posterior_modes
from bayesreg.threads import parallel_map, slices

# Compiled code cannot be interrupted, so it returns after about a tenth of a second's work.
_FLOPS_PER_CALL = 2e9
_SWEEPS_PER_LEAP = 4


def _collapsed_moves(problem: Problem, form: int, beliefs: Beliefs, peaks: list[Peak]) -> list[int]:
    prior, noise = beliefs
    if prior.free and noise.free:
        kinds = [MOVE_BOTH, MOVE_PRIOR, MOVE_NOISE] if prior.gamma or noise.gamma else [MOVE_BOTH]
    else:
        kinds = [MOVE_PRIOR] * prior.free + [MOVE_NOISE] * noise.free
    if form == DIAGONAL:
        return kinds * 8
    if form == WIDE:
        # Each step costs a Cholesky factor, against the n²p of the sweep.
        return kinds * int(np.clip(problem.p // max(len(problem.target), 1), 2, 4))
    # A tall problem needs these costly steps only if the data leave an sd poorly determined.
    squares = problem.spectrum.values**2 if kinds else np.zeros(0)
    shares = squares / (squares + np.exp(2 * peaks[0].ratio))
    slow_prior = prior.free and shares @ shares < 0.5 * problem.p
    slow_noise = noise.free and shares @ (2 - shares) > 0.5 * problem.dof
    return kinds if slow_prior or slow_noise or len(peaks) > 1 else []


class Gibbs:
    extends = True

    def __init__(self, problem: Problem, q: float, beliefs: Beliefs, chains: int, rng: np.random.Generator):
        if q > 2 and problem.p:
            raise ValueError(f"the Gibbs sampler needs q ≤ 2, not q = {q:g}: use method='pymc'")
        self._problem, self._block = problem, Block.of(problem, q)
        modes, form = posterior_modes(problem, q, beliefs), self._block.form
        peaks = [mode.peak for mode in modes]
        self._targets = Targets.of(modes, q) if len(modes) > 1 and form != DIAGONAL else None
        moves = _collapsed_moves(problem, form, beliefs, peaks)
        gaps = [first.ratio - second.ratio for first, second in combinations(peaks, 2) if form == DIAGONAL]
        leaps, moves = np.array([0.0] * len(moves) + gaps), moves + moves[:1] * len(gaps)
        warmup = 0 if form == DIAGONAL and not moves else 100 if q >= 1 else int(200 / q)
        self._plan = Plan(q, log_sd_per_scale(q), beliefs, np.array(moves, dtype=np.int64), leaps, warmup)
        self._rngs, free = rng.spawn(chains), np.array([belief.free for belief in beliefs])
        given = [belief.location for belief in beliefs]
        # With chains in every peak that matters, R-hat shows it if they fail to leap between them.
        self._starts = list(islice(cycle(mode for mode in modes if mode.peak.drop < NEGLIGIBLE_DROP), chains))
        self._states = [
            State(
                np.zeros(self._block.size),
                np.where(free, start.peak[:2] + 0.5 * own.standard_normal(2), given),
                np.full(3, 0.3),
            )
            for own, start in zip(self._rngs, self._starts, strict=True)
        ]
        self._done = 0
        side = len(self._block.design)
        products = side**2 * problem.p * (form == WIDE) + side**3 / 3 * (1 + len(moves))
        self.work = 1e4 + products + problem.p * (1e3 if q in (1, 2) else 1e4)

    def run(self, draws: int, progress: bool | None) -> Draws:
        from tqdm import tqdm

        chains, warmup = len(self._states), 0 if self._done else self._plan.warmup
        coef, log_sds = np.empty((chains, draws, self._problem.p)), np.empty((chains, draws, 2))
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
            rng, state, work = self._rngs[chain], self._states[chain], self._block.workspace()
            size = int(min(_FLOPS_PER_CALL / self.work + 1, 2**22 // (self._problem.p + 1) + 1))
            if self._targets is not None:
                size = min(size, _SWEEPS_PER_LEAP)
            if (start := self._starts[chain]).anchors is not None:
                # With equal variances, the first sweep would slide towards the peak of a Gaussian prior.
                work.tau[:] = np.maximum((start.anchors / np.exp(start.peak.prior)) ** 2, 1)
            for offset, length in ((0, warmup), (warmup, draws)):
                for part in slices(length, size):
                    if stop.is_set():
                        return
                    count, done = part.stop - part.start, self._done + offset + part.start
                    new_coef, new_sds = np.empty((count, self._block.size)), np.empty((count, 2))
                    advance(rng, self._block, self._plan, state, work, done, new_coef, new_sds)
                    if self._targets is not None:
                        leap(rng, self._block, self._plan, state, work, self._targets)
                    if offset == warmup:
                        if self._block.form == DIAGONAL:
                            new_coef = self._problem.spectrum.unrotated(new_coef, np.exp(new_sds[:, :1]), rng)
                        coef[chain, part], log_sds[chain, part] = new_coef, new_sds
                    if bar is not None:
                        with counting:
                            bar.update(count)

        # Here, since a worker thread that is compiling cannot be interrupted.
        chain = self._rngs[0], self._block, self._plan, self._states[0], self._block.workspace()
        compile_for(advance, *chain, 0, coef[0], log_sds[0])
        if self._targets is not None:
            compile_for(leap, *chain, self._targets)
        try:
            parallel_map(run_chain, range(chains), on_interrupt=stop.set)
        finally:
            if bar is not None:
                bar.close()
        self._done += warmup + draws
        return Draws(coef, log_sds, {})
