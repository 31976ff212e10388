"""The log predictive density of rows that a fit has not seen.

    p(y | x, training rows) = ∫ Normal(y | b + θᵀx, 1/(β·w)) p(b, θ, β | training rows)

Both routes write this as a mixture of normals: one for each node of a quadrature, or one for each draw.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from bayesreg._util.arrays import Array, column_squares
from bayesreg._util.compiled import jit
from bayesreg._util.limits import max_numbers
from bayesreg._util.progress import Progress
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
_BLOCK_NUMBERS = 2**16
_FEWEST_BLOCK_ROWS = 16
# With this many rows held out, those that are left pin α and β down, and few nodes integrate over them.
_MANY_ROWS = 2000
_SMOOTHED_SHARE = 0.5
# The quartiles only say which draws are far out, so with many rows a few draws will do.
_QUARTILE_DRAWS = 250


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
    # Few enough to stay in cache, but on wide data enough to make the matrix product fast.
    size = max(_BLOCK_NUMBERS // (components + rows.X.shape[1]), _FEWEST_BLOCK_ROWS)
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
    draws = sampler.run(count, Progress())
    noise_sd = np.exp(draws.log_scales[..., 1]).ravel()
    coef, _ = coordinates.draws(draws.coef.reshape(len(noise_sd), -1), noise_sd, rng)

    by_column = np.ascontiguousarray(coef.T)
    noise_variances = noise_sd**2
    # The intercept is integrated out: the fit at the mean row has variance σ²/n.
    noise_factors = 1 / rows.precisions + 1 / coordinates.n
    thinning = max(len(noise_sd) // _QUARTILE_DRAWS, 1) if len(rows) >= _MANY_ROWS else 1

    def density(part: slice) -> Array:
        fits = (dense_rows(rows.X, part) - coordinates.x_mean) @ by_column
        y = rows.y[part] - coordinates.y_mean
        heights = np.empty_like(fits)
        _smoothed_normals(
            fits, _quartiles(fits[:, ::thinning]), y, noise_factors[part], noise_variances, heights
        )
        exponents = fits.reshape(-1, _CHAINS, count)
        highest = exponents.max(axis=2)
        exponents -= highest[..., None]
        bells = np.exp(exponents, out=exponents)
        return highest + np.log(np.vecdot(bells, heights.reshape(bells.shape)) / count)

    # The first row compiles here, where Ctrl-C can stop it.
    density(slice(0, 1))
    return _in_blocks(density, rows, len(noise_sd))


def _quartiles(fits: Array) -> Array:
    """Rows of lower quartile, median and upper quartile. One sort is far faster than `np.quantile`."""
    ordered = np.sort(fits, axis=1).T
    positions = np.array([0.25, 0.5, 0.75]) * (len(ordered) - 1)
    below = positions.astype(int)
    steps = ordered[below + 1] - ordered[below]
    return np.ascontiguousarray(ordered[below] + (positions - below)[:, None] * steps)


@jit
def _smoothed_normals(
    fits: Array, quartiles: Array, y: Array, noise_factors: Array, noise_variances: Array, heights: Array
) -> None:
    """Each draw's density at each y, as height·exp(exponent). The exponents overwrite `fits`.

    On wide data the fit can be far less certain than the noise, so that no draw lands near y. So each is
    pulled towards the mean, and given a normal kernel whose variance makes up for that (West, 1993). This
    fills the gaps, and changes nothing if the fit is normal. Far draws move little, which keeps a heavy tail.
    """
    shrinkage = 1 - math.sqrt(1 - _SMOOTHED_SHARE)
    draws = len(noise_variances)
    for row in range(len(y)):
        fit, height = fits[row], heights[row]
        median = quartiles[1, row]
        reach = 3 * (quartiles[2, row] - quartiles[0, row])
        total, squares = 0.0, 0.0
        for draw in range(draws):
            deviation = min(max(fit[draw] - median, -reach), reach)
            total += deviation
            squares += deviation**2
        mean = total / draws
        kernel_variance = _SMOOTHED_SHARE * (squares / draws - mean**2)
        observed, factor = y[row], noise_factors[row]
        for draw in range(draws):
            deviation = min(max(fit[draw] - median, -reach), reach)
            error = observed - fit[draw] + shrinkage * (deviation - mean)
            inverse_sd = 1 / math.sqrt(factor * noise_variances[draw] + kernel_variance)
            fit[draw] = -((error * inverse_sd) ** 2) / 2
            height[draw] = inverse_sd / math.sqrt(2 * math.pi)
