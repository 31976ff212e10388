"""Choosing a sampler, and running it for long enough."""

from typing import Any, NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.errors import whole
from bayesreg._util.limits import max_numbers, require_fits
from bayesreg._util.progress import Progress
from bayesreg._util.threads import serial_blas
from bayesreg.approximate.modes import has_several_peaks, missed_a_mode, posterior_modes
from bayesreg.linalg.factors import stable_cholesky
from bayesreg.priors.base import Prior
from bayesreg.problem.beliefs import Beliefs, Strength
from bayesreg.problem.standard_form import Coordinates, Problem
from bayesreg.samplers.diagnostics import MIN_DRAWS, convergence_diagnostics, settled
from bayesreg.samplers.draws import MISSED_PEAK, Draws, Sampler

_FEWEST_DRAWS, _FIRST_DRAWS, _MOST_DRAWS = 250, 1000, 64_000
_MOST_FLOPS = 1e13
# About a minute on two cores. A sparse posterior that needs more has too many modes for more draws to help.
_MOST_SPARSE_FLOPS = 2.5e12
_NUTS_MAX_P = 200


class Run(NamedTuple):
    """Draws in the user's units, with α and β in `precisions`, and the rest as in `Draws`.

    `convergence` has a row of bulk ESS, tail ESS and R-hat for each coefficient, the intercept, α, β and each
    of the `scalars`.
    """

    coef: Array
    intercept: Array
    precisions: Array
    stats: dict[str, Array]
    scalars: dict[str, Array]
    estimates: dict[str, Array]
    convergence: Array


def fastest_method(prior: Prior) -> str:
    """For work whose draws the user does not see."""
    return "gibbs" if prior.is_scale_mixture else "pymc"


def choose_method(problem: Problem, prior: Prior, beliefs: Beliefs) -> str:
    """PyMC, unless NUTS would be slow or unreliable and Gibbs applies."""
    if not prior.has_density:
        return "gibbs"
    if problem.p == 0 or not prior.is_scale_mixture:
        return "pymc"
    if not prior.is_convex or problem.wide or problem.p > _NUTS_MAX_P:
        return "gibbs"
    collinear = problem.gram is None and stable_cholesky(problem.matrix.T @ problem.matrix) is None
    return (
        "gibbs"
        if collinear or has_several_peaks(posterior_modes(problem.for_inference, prior, beliefs))
        else "pymc"
    )


def make_sampler(
    method: str, problem: Problem, prior: Prior, beliefs: Beliefs, chains: int, rng: np.random.Generator
) -> Sampler:
    inclusion = prior.inclusion_among(problem.p)
    if method == "gibbs" and inclusion is not None:
        from bayesreg.samplers.subsets.chains import Subsets

        return Subsets(problem, inclusion, beliefs, chains, rng)
    if method == "gibbs":
        from bayesreg.samplers.gibbs.chains import Gibbs

        return Gibbs(problem, prior, beliefs, chains, rng)
    if method == "pymc":
        from bayesreg.samplers.nuts.sampler import Nuts

        return Nuts(problem, prior, beliefs, chains, rng)
    raise ValueError(f"method must be 'auto', 'pymc' or 'gibbs', not {method!r}")


def _complete(
    draws: Draws, prior: Prior, coordinates: Coordinates, rng: np.random.Generator, earlier: Run | None
) -> Run:
    coef, intercept = coordinates.draws(draws.coef, np.exp(draws.log_scales[..., 1]), rng)
    precisions = np.dstack(
        [prior.strength.alpha(draws.log_scales[..., 0]), Strength().alpha(draws.log_scales[..., 1])]
    )
    scalars = dict(draws.scalars)
    # A coefficient with a flat prior is in the model for certain, and one that is held is out of it.
    estimates = {name: np.ones(coef.shape[-1]) for name in draws.estimates}
    for name, values in draws.estimates.items():
        estimates[name][coordinates.penalised] = values
        estimates[name][coordinates.held] = 0
    if earlier is not None:
        share = coef.shape[1] / (coef.shape[1] + earlier.coef.shape[1])
        estimates = {
            name: share * new + (1 - share) * earlier.estimates[name] for name, new in estimates.items()
        }
        scalars = {name: np.hstack([earlier.scalars[name], new]) for name, new in scalars.items()}
        coef = np.hstack([earlier.coef, coef])
        intercept = np.hstack([earlier.intercept, intercept])
        precisions = np.hstack([earlier.precisions, precisions])
    convergence = convergence_diagnostics(coef, np.dstack([intercept, precisions, *scalars.values()]))
    return Run(coef, intercept, precisions, draws.stats, scalars, estimates, convergence)


@serial_blas
def run_sampler(
    method: str,
    problem: Problem,
    coordinates: Coordinates,
    prior: Prior,
    beliefs: Beliefs,
    draws: int | None,
    chains: int,
    seed: Any,
    progress: Progress,
) -> Run:
    """With `draws=None`, double the run until it has converged or reaches a cap."""
    chains, p = whole("chains", chains, 1), len(coordinates.x_mean)
    length = _FIRST_DRAWS if draws is None else whole("draws", draws, MIN_DRAWS)
    require_fits("The array of draws", (chains, length, p), "Ask for fewer draws or chains")
    rng = np.random.default_rng(whole("seed", seed, 0) if np.isscalar(seed) else seed)
    sampler = make_sampler(
        method, problem, prior, beliefs, chains, np.random.default_rng(rng.integers(2**63))
    )
    is_sparse = not (prior.has_density and prior.has_mode)
    affordable = (_MOST_SPARSE_FLOPS if is_sparse else _MOST_FLOPS) / (chains * sampler.work)
    if draws is None and is_sparse:
        length = int(np.clip(affordable, _FEWEST_DRAWS, length))
    latest = sampler.run(length, progress)
    progress.begin("Checking convergence")
    run = _complete(latest, prior, coordinates, rng, None)
    most = min(_MOST_DRAWS, max_numbers() / (chains * max(p, 1)), affordable)
    while draws is None and 2 * length <= most:
        if settled(run.convergence).all():
            break
        latest = sampler.run(length if sampler.extends else 2 * length, progress)
        progress.begin("Checking convergence")
        run, length = _complete(latest, prior, coordinates, rng, run if sampler.extends else None), 2 * length
    # The peaks are found by expectation propagation, which needs a density.
    if prior.has_density and missed_a_mode(
        posterior_modes(problem, prior, beliefs), latest.log_scales, can_leap=method == "gibbs"
    ):
        # As a statistic of the draws, the verdict is saved and loaded with them.
        return run._replace(stats=run.stats | {MISSED_PEAK: np.ones(run.intercept.shape, dtype=bool)})
    return run
