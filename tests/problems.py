"""Test data, and answers worked out without the package."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from scipy import linalg, special, stats

SEEDS = st.integers(0, 2**32 - 1)
SHAPES = st.sampled_from([(25, 4), (9, 8), (8, 8), (6, 20)])


def regression(n=40, p=4, seed=0, noise=0.4):
    """Correlated columns away from zero, of which the first and last matter."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + 0.6 * rng.standard_normal((n, 1)) + rng.uniform(-3, 3, p)
    return X, 1.5 + 1.8 * X[:, 0] - 0.9 * X[:, -1] + noise * rng.standard_normal(n)


def named(X):
    return pd.DataFrame(X, columns=[f"f{j}" for j in range(X.shape[1])])


def degenerate(seed):
    """Ties, copies, constant columns, low rank or wild units."""
    rng = np.random.default_rng(seed)
    n, p = rng.integers(2, 25), rng.integers(1, 30)
    base = rng.standard_normal((n, p))
    X = [
        np.sign(base),
        1.0 * (base > 1),
        base[:, rng.integers(0, p // 2 + 1, p) % p] * rng.choice([-1, 1], p),
        base[:, :2] @ rng.standard_normal((min(p, 2), p)),
        base * 10.0 ** rng.integers(-2, 3, p),
    ][rng.integers(5)]
    return X, rng.integers(0, 4, n) + np.arange(n) % 2.0 if rng.random() < 0.7 else X.sum(1)


def ridge_posterior(X, y, alpha, beta, mean=0.0, factors=1.0):
    """Mean and covariance of (intercept, coef), from the textbook formula."""
    design = np.column_stack([np.ones(len(y)), X])
    precisions = np.append(0, alpha * factors * np.ones(X.shape[1]))
    cov = np.linalg.inv(beta * design.T @ design + np.diag(precisions))
    return cov @ (beta * design.T @ y + precisions * np.append(0, mean * np.ones(X.shape[1]))), cov


def gaussian_evidence(X, y, alpha, beta):
    contrasts = linalg.helmert(len(y))
    cov = contrasts @ X @ X.T @ contrasts.T / alpha + np.eye(len(y) - 1) / beta
    return stats.multivariate_normal(cov=cov).logpdf(contrasts @ y)


class Truth(NamedTuple):
    mean: np.ndarray
    sd: np.ndarray
    log_alpha: float
    log_beta: float
    log_evidence: float


def _mixed(log_term, statistic, precision, default_sd, sd_of):
    """A term of the joint density, summed over a grid of its precision, and the mean log precision."""
    if isinstance(precision, int | float):
        return log_term(precision, statistic), np.log(precision)
    logs = np.arange(-45, 30, 0.05)
    if precision is None:
        sds = sd_of(np.exp(logs))
        weights = stats.halfcauchy(scale=default_sd).logpdf(sds) + np.log(sds * np.log(sds[0] / sds[1]))
    else:
        weights = (
            stats.gamma(precision.shape, scale=1 / precision.rate).logpdf(np.exp(logs)) + logs + np.log(0.05)
        )
    knots = np.linspace(np.log(statistic.min()), np.log(statistic.max()), 3000)
    table = log_term(np.exp(logs), np.exp(knots)[:, None]) + weights
    curves = special.logsumexp(table, axis=1), special.softmax(table, axis=1) @ logs
    return [np.interp(np.log(statistic), knots, curve) for curve in curves]


def by_quadrature(X, y, q, alpha, beta):
    """The posterior of two coefficients. α and β are numbers, Gamma hyperpriors or None."""
    X, y, dof = X - X.mean(0), y - y.mean(), len(y) - 1
    t = (np.arange(-300, 300) + 0.5) * 0.04
    nodes, widths = 2e-4 * np.sinh(t), 2e-4 * np.cosh(t) * 0.04
    grid = np.column_stack([np.repeat(nodes, len(nodes)), np.tile(nodes, len(nodes))])
    unit = stats.gennorm(q)

    def prior(alpha, total):
        return 2 * (unit.logpdf(0) + np.log(alpha / 2) / q) - alpha * total / 2

    def likelihood(beta, rss):
        return dof / 2 * np.log(beta / (2 * np.pi)) - beta * rss / 2

    prior_scale, noise_scale = (y @ y / np.sum(X**2)) ** 0.5, (y @ y / dof) ** 0.5
    rss = np.sum((y - grid @ X.T) ** 2, axis=1)
    left, log_alpha = _mixed(
        prior, np.sum(abs(grid) ** q, 1), alpha, prior_scale, lambda a: unit.std() * (a / 2) ** (-1 / q)
    )
    right, log_beta = _mixed(likelihood, rss, beta, noise_scale, lambda b: b**-0.5)
    joint = left + right + np.log(np.kron(widths, widths))
    mass = special.softmax(joint)
    mean = mass @ grid
    moments = mean, np.sqrt(mass @ (grid - mean) ** 2), np.sum(mass * log_alpha), np.sum(mass * log_beta)
    return Truth(*moments, special.logsumexp(joint))


def by_density(X, y, prior, beta):
    """As `by_quadrature`, from the `logpdf` of any prior whose α is a number or a Gamma. β is a number."""
    X, y, dof = X - X.mean(0), y - y.mean(), len(y) - 1
    t = (np.arange(-200, 200) + 0.5) * 0.08
    nodes, widths = 2e-6 * np.sinh(t), 2e-6 * np.cosh(t) * 0.08
    alphas, shares = np.array([prior.alpha]), np.ones(1)
    if not isinstance(prior.alpha, float):
        alphas = np.exp(np.arange(-6, 6, 0.1)) / prior.alpha.rate
        shares = stats.gamma(prior.alpha.shape, scale=1 / prior.alpha.rate).pdf(alphas) * alphas * 0.1
    cells = np.array([np.exp(prior.replace(alpha=alpha).logpdf(nodes)) * widths for alpha in alphas])
    grid = np.stack(np.meshgrid(nodes, nodes, indexing="ij"), -1)
    likelihood = np.exp(-beta / 2 * np.sum((y - grid @ X.T) ** 2, -1)) * (beta / (2 * np.pi)) ** (dof / 2)
    mass = likelihood * (cells.T * shares @ cells)
    total = mass.sum()
    mean = np.tensordot(mass, grid) / total
    sd = np.sqrt(np.tensordot(mass, (grid - mean) ** 2) / total)
    log_alpha = np.sum(likelihood * (cells.T * shares * np.log(alphas) @ cells)) / total
    return Truth(mean, sd, log_alpha, np.log(beta), np.log(total))


def two_features(n=11):
    rng = np.random.default_rng(12)
    X = rng.standard_normal((n, 2)) @ [[1, 0.7], [0, 0.7]] + 2
    return X, X @ [0.9, -0.1] + 0.6 * rng.standard_normal(n)


def assert_mean(draws, expected, sds=4.5):
    """Within `sds` Monte Carlo standard errors, taken from the spread of batch means.

    They count for no more than those of 400 independent draws, so a chain that is stuck cannot pass.
    """
    batches = draws.reshape(40, -1, *draws.shape[2:]).mean(1)
    error = np.minimum(batches.std(0, ddof=1) / 40**0.5, draws.std((0, 1)) / 400**0.5)
    np.testing.assert_array_less(np.abs(batches.mean(0) - expected), sds * error + 1e-9)


def assert_posterior(posterior, truth):
    assert_mean(posterior.coef, truth.mean)
    assert_mean((posterior.coef - truth.mean) ** 2, truth.sd**2)
    assert_mean(np.log(posterior.alpha), truth.log_alpha)
    assert_mean(np.log(posterior.beta), truth.log_beta)
