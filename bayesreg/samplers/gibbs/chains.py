"""Starting the chains of the Gibbs sampler, and running them side by side."""

import math
import threading
from itertools import cycle, islice
from operator import call

import numpy as np

from bayesreg._util.compiled import compile_for
from bayesreg._util.threads import parallel_map, slices
from bayesreg.approximate.gaussian import NEGLIGIBLE_DROP
from bayesreg.approximate.modes import Mode, posterior_modes
from bayesreg.priors.base import Prior
from bayesreg.problem.beliefs import Beliefs
from bayesreg.problem.standard_form import Problem
from bayesreg.samplers.draws import Draws
from bayesreg.samplers.gibbs.routes import Task, choose_route
from bayesreg.samplers.gibbs.state import State

# Compiled code cannot be interrupted, so it returns after about a tenth of a second's work.
_FLOPS_PER_CALL = 2e9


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
        self._p = problem.p
        self._route = choose_route(Task(problem, prior, beliefs, modes))
        self.work = self._route.work
        self._rngs = rng.spawn(chains)
        # With chains in every peak that matters, R-hat shows it if they fail to leap between them.
        starts = islice(cycle(mode for mode in modes if mode.peak.drop < NEGLIGIBLE_DROP), chains)
        self._states = [
            _start(problem.p, beliefs, mode, own) for mode, own in zip(starts, self._rngs, strict=True)
        ]
        self._done = 0

    def run(self, draws: int, progress: bool | None) -> Draws:
        from tqdm import tqdm

        chains, p = len(self._states), self._p
        warmup = 0 if self._done else self._route.plan.warmup
        coef, log_scales = np.empty((chains, draws, p)), np.empty((chains, draws, 2))
        size = int(min(_FLOPS_PER_CALL / self.work + 1, 2**22 // (p + 1) + 1, self._route.most_at_once))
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
            advance, done = self._route.chain(), self._done
            # The draws of the warm-up are overwritten.
            for part in [
                *(slice(0, part.stop - part.start) for part in slices(warmup, min(size, draws))),
                *slices(draws, size),
            ]:
                if stop.is_set():
                    return
                advance(
                    call,
                    self._rngs[chain],
                    self._states[chain],
                    done,
                    coef[chain, part],
                    log_scales[chain, part],
                )
                done += part.stop - part.start
                if bar is not None:
                    with counting:
                        bar.update(part.stop - part.start)

        # On this thread, since a worker that is compiling cannot be interrupted.
        self._route.chain()(
            compile_for, self._rngs[0], self._states[0], self._done, coef[0, :0], log_scales[0, :0]
        )
        try:
            parallel_map(run_chain, range(chains), on_interrupt=stop.set)
        finally:
            if bar is not None:
                bar.close()
        self._done += warmup + draws
        return Draws(coef, log_scales, {})
