"""Starting the chains of the Gibbs sampler."""

import math
from itertools import cycle, islice

import numpy as np

from bayesreg._util.progress import Progress
from bayesreg.approximate.gaussian import NEGLIGIBLE_DROP
from bayesreg.approximate.modes import Mode, posterior_modes
from bayesreg.priors.base import Prior
from bayesreg.problem.beliefs import Beliefs
from bayesreg.problem.standard_form import Problem
from bayesreg.samplers.draws import Draws
from bayesreg.samplers.gibbs.routes import Task, choose_route
from bayesreg.samplers.gibbs.state import State
from bayesreg.samplers.runner import Runner, Step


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
        self._route = choose_route(Task(problem, prior, beliefs, modes))
        self.work = self._route.work
        rngs = rng.spawn(chains)
        # With chains in every peak that matters, R-hat shows it if they fail to leap between them.
        starts = islice(cycle(mode for mode in modes if mode.peak.drop < NEGLIGIBLE_DROP), chains)
        self._states = [_start(problem.p, beliefs, mode, own) for mode, own in zip(starts, rngs, strict=True)]
        self._runner = Runner(rngs, problem.p, self.work, self._route.plan.warmup, self._route.most_at_once)

    def _step_of(self, chain: int) -> Step:
        advance, state = self._route.chain(), self._states[chain]
        return lambda call, rng, done, coef, log_scales: advance(call, rng, state, done, coef, log_scales)

    def run(self, draws: int, progress: Progress) -> Draws:
        return self._runner.run(self._step_of, draws, progress)
