"""The log predictive density of rows that a fit has not seen.

    p(y | x, training rows) = ∫ Normal(y | b + θᵀx, 1/(β·w)) p(b, θ, β | training rows)

Both routes write this as a mixture of normals: one for each node of a quadrature, or one for each draw.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from bayesreg._util.arrays import Array, column_squares
from bayesreg._util.limits import max_numbers
from bayesreg._util.threads import parallel_map, serial_blas, slices
from bayesreg.approximate.quadrature import hyperposterior
from bayesreg.data.features import dense_rows
from bayesreg.data.rows import Rows
from bayesreg.priors.base import Prior
from bayesreg.problem.beliefs import Beliefs, Precision
from bayesreg.problem.standard_form import Coordinates, Problem
from bayesreg.samplers.run import fastest_method, make_sampler

_CHAINS = 2
_FEWEST_DRAWS, _MOST_DRAWS = 200, 1000
_FLOPS_PER_FIT = 2e10
# Of one normal density, at one row.
_DENSITY_FLOPS = 300
_BLOCK_NUMBERS = 2**18
# With this many rows held out, those that are left pin α and β down, and few nodes integrate over them.
_MANY_ROWS = 2000
_SMOOTHED_SHARE = 0.5


class HeldOut(NamedTuple):
    """The log density of one observation of each row, and the Monte Carlo variance of their total."""

    pointwise: Array
    sampling_variance: float = 0.0


@serial_blas
def held_out_density(
    problem: Problem, coordinates: Coordinates, prior: Prior, beta: Precision, rows: Rows, seed: int
) -> HeldOut:
    """Of `rows`, under the posterior of `problem`. Any default hyperprior takes its scale from `problem`."""
    problem = problem.for_inference
    beliefs = prior.beliefs(problem, beta)
    if prior.is_gaussian or problem.p == 0:
        return HeldOut(_by_quadrature(problem, coordinates, beliefs, rows))
    by_chain = _by_sampling(problem, coordinates, prior, beliefs, rows, np.random.default_rng(seed))
    totals = rows.observations @ by_chain
    return HeldOut(logsumexp(by_chain, axis=1) - np.log(_CHAINS), float(totals.var(ddof=1)) / _CHAINS)


def _log_normal(errors: Array, variances: Array) -> Array:
    return -(errors**2 / variances + np.log(2 * np.pi * variances)) / 2


def _in_blocks(density: Callable[[slice], Array], rows: Rows, components: int) -> Array:
    size = _BLOCK_NUMBERS // (components + rows.X.shape[1])
    return np.concatenate(parallel_map(density, slices(len(rows), size)))


def _by_quadrature(problem: Problem, coordinates: Coordinates, beliefs: Beliefs, rows: Rows) -> Array:
    """At given λ and σ, along a singular vector, u ~ Normal(s·c/(s² + λ), σ²/(s² + λ)). Across all, σ²/λ."""
    posterior = hyperposterior(problem, beliefs)
    grid = posterior.grid
    if len(rows) >= _MANY_ROWS and posterior.stretch is not None:
        grid = posterior.with_ratio_nodes(min(9, len(grid.ratios))).with_noise_nodes(4)
    spectrum = problem.spectrum
    basis = spectrum.right
    lams = np.exp(2 * grid.ratios)
    spreads = 1 / (spectrum.values**2 + lams[:, None])
    centres = spectrum.values * spectrum.projections * spreads
    coef_at_zero = coordinates.coefficients(np.zeros(problem.p))
    with np.errstate(divide="ignore"):
        log_masses = np.log(grid.masses)

    def density(part: slice) -> Array:
        centred = dense_rows(rows.X, part) - coordinates.x_mean
        on_coef, on_flat = coordinates.loadings(centred)
        seen = on_coef @ basis
        errors = (rows.y[part] - coordinates.y_mean - centred @ coef_at_zero)[:, None] - seen @ centres.T
        # In units of σ²: the row's own noise, the intercept, the flat coefficients, and the rest.
        unpenalised = 1 / rows.precisions[part] + 1 / coordinates.n + column_squares(on_flat.T)
        variances = unpenalised[:, None] + seen**2 @ spreads.T
        if basis.shape[1] < basis.shape[0]:
            variances += np.outer(column_squares((on_coef - seen @ basis.T).T), 1 / lams)
        terms = _log_normal(errors[..., None], variances[..., None] * np.exp(2 * grid.noises))
        return logsumexp(terms + log_masses, axis=(1, 2))

    return _in_blocks(density, rows, grid.masses.size)


def _by_sampling(
    problem: Problem,
    coordinates: Coordinates,
    prior: Prior,
    beliefs: Beliefs,
    rows: Rows,
    rng: np.random.Generator,
) -> Array:
    """Each chain's estimate, of shape (row, chain)."""
    sampler = make_sampler(fastest_method(prior), problem, prior, beliefs, _CHAINS, rng.spawn(1)[0])
    affordable = _FLOPS_PER_FIT / (_CHAINS * (sampler.work + _DENSITY_FLOPS * len(rows)))
    room = max_numbers() // (2 * _CHAINS * rows.X.shape[1]) + 8
    count = int(min(np.clip(affordable, _FEWEST_DRAWS, _MOST_DRAWS), room))
    draws = sampler.run(count, False)
    noise_sd = np.exp(draws.log_scales[..., 1]).ravel()
    coef, _ = coordinates.draws(draws.coef.reshape(len(noise_sd), -1), noise_sd, rng)

    def density(part: slice) -> Array:
        centred = dense_rows(rows.X, part) - coordinates.x_mean
        fits, kernel_variance = _smoothed(centred @ coef.T)
        errors = (rows.y[part] - coordinates.y_mean)[:, None] - fits
        # The intercept is integrated out: the fit at the mean row has variance σ²/n.
        variances = np.outer(1 / rows.precisions[part] + 1 / coordinates.n, noise_sd**2) + kernel_variance
        terms = _log_normal(errors, variances).reshape(-1, _CHAINS, count)
        return logsumexp(terms, axis=2) - np.log(count)

    return _in_blocks(density, rows, len(noise_sd))


def _smoothed(fits: Array) -> tuple[Array, Array]:
    """Draws of each row's fit pulled towards their mean, and the variance that makes up for it (West, 1993).

    On wide data the fit can be far less certain than the noise, so that no draw lands near y. Normal kernels
    fill the gaps, and change nothing if the fit is normal. Far draws move little, which keeps a heavy tail.
    """
    lower, median, upper = np.quantile(fits, [0.25, 0.5, 0.75], axis=1, keepdims=True)
    reach = 3 * (upper - lower)
    deviations = np.clip(fits - median, -reach, reach)
    deviations -= deviations.mean(axis=1, keepdims=True)
    pull = 1 - (1 - _SMOOTHED_SHARE) ** 0.5
    return fits - pull * deviations, _SMOOTHED_SHARE * deviations.var(axis=1, keepdims=True)
