"""A prior's unknowns from a short Gibbs run, where the evidence cannot be maximised."""

from typing import NamedTuple

import numpy as np

from bayesreg._util.errors import warn_unconverged
from bayesreg._util.limits import max_numbers
from bayesreg._util.progress import Progress
from bayesreg.priors.base import Prior
from bayesreg.problem.beliefs import Beliefs
from bayesreg.problem.standard_form import Problem
from bayesreg.samplers.diagnostics import convergence_diagnostics
from bayesreg.samplers.run import make_sampler

_CHAINS = 4
_FLOPS = 1e11
_MAX_R_HAT = 1.2


class Medians(NamedTuple):
    """`scalars` are the prior's further unknowns."""

    log_scale: float
    log_noise_sd: float
    scalars: dict[str, float]
    effective_parameters: float


def posterior_medians(problem: Problem, prior: Prior, beliefs: Beliefs) -> Medians:
    """The seed is fixed, so that a model always has the same answer."""
    sampler = make_sampler("gibbs", problem, prior, beliefs, _CHAINS, np.random.default_rng(0))
    count = int(np.clip(_FLOPS / (_CHAINS * sampler.work), 200, 1000))
    draws = sampler.run(min(count, max_numbers() // (8 * _CHAINS * (problem.p + 1)) + 8), Progress())
    unknowns = np.dstack([draws.log_scales, *draws.scalars.values()])
    if (r_hat := convergence_diagnostics(draws.coef[..., :0], unknowns)[:, 2].max()) > _MAX_R_HAT:
        warn_unconverged(
            f"the chains that fitted the prior disagree, with R-hat {r_hat:.2f}, so other values may suit "
            "the data as well. Use sample(), which integrates over them."
        )
    log_scale, log_noise_sd, *others = map(float, np.median(unknowns, axis=(0, 1)))
    # The degrees of freedom of a posterior mean are Σ ∂(fitted)/∂y = Σ var(fitted)/σ².
    fitted = problem.design @ np.concatenate(draws.coef[:, ::4]).T
    used = float(fitted.var(axis=1).sum() * np.exp(-2 * log_noise_sd))
    return Medians(log_scale, log_noise_sd, dict(zip(draws.scalars, others, strict=True)), used)
