"""The evidence for q ≠ 2, by bridges along a ladder of priors that ends at the Gaussian.

Every rung has the same prior sd, or the same belief about it, so neighbouring posteriors overlap. The
ratio of their evidences is mean(√ratio of priors) under one over mean(1/√ratio) under the other, and both
means have finite variance.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesreg.arrays import Array
from bayesreg.errors import warn_unconverged
from bayesreg.hyperpriors import Beliefs
from bayesreg.limits import max_numbers
from bayesreg.priors import log_normaliser, log_sd_per_scale
from bayesreg.problem import Problem
from bayesreg.samplers.diagnostics import ess_of_mean
from bayesreg.samplers.run import make_sampler
from bayesreg.selection.gaussian import gaussian_log_evidence
from bayesreg.threads import parallel_map, serial_blas

_CHAINS = 4
_FLOPS_PER_RUNG = 1e10
_MAX_SPREAD = 2.0
_MAX_RUNGS = 200


class Evidence(NamedTuple):
    """The log evidence and its standard error, which is 0 where no sampling was needed."""

    value: float
    error: float

    def __repr__(self) -> str:
        return f"Evidence(value={self.value:.3f}, error={self.error:.2g})"


class _Rung:
    """Draws under one q, kept as log|θ| in prior sds."""

    def __init__(self, problem: Problem, q: float, beliefs: Beliefs, rng: np.random.Generator) -> None:
        sampler = make_sampler("gibbs" if q <= 2 else "pymc", problem, q, beliefs, _CHAINS, rng)
        count = int(np.clip(_FLOPS_PER_RUNG / (_CHAINS * sampler.work), 250, 5000))
        draws = sampler.run(min(count, max_numbers() // (8 * _CHAINS * problem.p) + 8), False)
        self.q, self._log_sizes = q, np.log(np.abs(draws.coef) + 1e-300) - draws.log_sds[..., :1]
        self._own = self._log_prior(q)

    def _log_prior(self, q: float) -> Array:
        offset = log_sd_per_scale(q)
        penalty = np.array(
            parallel_map(lambda chain: np.exp(q * (chain + offset)).sum(-1), [*self._log_sizes])
        )
        return self._log_sizes.shape[-1] * (log_normaliser(q) + offset) - penalty

    def log_ratio(self, q: float) -> Array:
        """The log of the prior at `q` over this rung's own, for each draw."""
        return self._log_prior(q) - self._own


def _log_mean_root(log_ratio: Array) -> tuple[float, Array]:
    """log mean(√ratio), and each draw's first-order effect on it."""
    top = log_ratio.max() / 2
    roots = np.exp(log_ratio / 2 - top)
    return top + math.log(roots.mean()), roots / roots.mean()


@serial_blas
def log_evidence(problem: Problem, q: float, beliefs: Beliefs, rng: np.random.Generator) -> Evidence:
    value = gaussian_log_evidence(problem, beliefs)
    if q == 2 or not problem.squares.any():
        return Evidence(value, 0.0)
    # Climb from the Gaussian. `ahead` holds rungs that proved too far to reach in one step.
    current, ahead = _Rung(problem, 2.0, beliefs, rng), [_Rung(problem, q, beliefs, rng)]
    effects: list[Array] = [np.zeros(1)]
    while ahead:
        forward, backward = current.log_ratio(ahead[-1].q), ahead[-1].log_ratio(current.q)
        # The gap between the two means is the variance of the log ratio, if the rungs mix well.
        spread = max(forward.std(), backward.std(), max(-forward.mean() - backward.mean(), 0) ** 0.5)
        if spread > _MAX_SPREAD and len(effects) < _MAX_RUNGS and len(ahead) < 12:
            ahead.append(_Rung(problem, math.sqrt(current.q * ahead[-1].q), beliefs, rng))
            continue
        if spread > _MAX_SPREAD:
            warn_unconverged(
                f"the log evidence is unreliable: the posteriors near q = {current.q:.3g} hardly overlap "
                f"(spread {spread:.1f}). Let alpha be fitted, or compare the models by loo()."
            )
        (up, up_effect), (down, down_effect) = _log_mean_root(forward), _log_mean_root(backward)
        value += up - down
        effects[-1] = effects[-1] + up_effect
        effects.append(-down_effect)
        current = ahead.pop()
    return Evidence(value, math.sqrt(sum(effect.var() / ess_of_mean(effect) for effect in effects)))
