"""Ordinary calls on which a confident wrong answer comes easily: units, weights, copies and constants."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, sparse, stats

import bayesreg as br
from problems import SEEDS, regression

UNITS = np.array([1e-4, 1, 30, 1e5])
PRIORS = [br.Gaussian(), br.Laplace()]


@pytest.mark.parametrize("prior", PRIORS)
def test_a_learnt_alpha_ignores_units_and_a_fitted_prior_remembers_that(prior):
    X, y = regression()
    model = br.Model(X * UNITS, y, prior)
    assert_allclose(model.map().coef * UNITS, br.Model(X, y, prior).map().coef, atol=1e-6)
    for fitted in (model.fit_prior(), model.fit_prior("cv"), model.replace(standardize=False).fit_prior()):
        assert_allclose(br.Model(X * UNITS, y, fitted.prior, fitted.beta).map().coef, fitted.map().coef)


@pytest.mark.parametrize("given_as", [None, True, False])
@pytest.mark.parametrize("prior", [br.Laplace(), br.Laplace(2), br.Laplace(br.Gamma(2, 1))])
def test_replace_standardises_as_the_constructor_would(prior, given_as):
    X, y = regression()
    replaced = br.Model(X, y, br.Gaussian(), standardize=given_as).fit_prior().replace(prior=prior)
    expected = prior.alpha is None if given_as is None else given_as
    assert_allclose(replaced.scales, X.std(0) if expected else 1)


def with_error_bars(n=30):
    X, y = regression(n, 3, noise=0)
    rng = np.random.default_rng(1)
    sigma = 0.2 * np.exp(rng.standard_normal(n))
    return X, y + sigma * rng.standard_normal(n), sigma


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_weights_give_the_posterior_of_weighted_least_squares(container):
    X, y, sigma = with_error_bars()
    design = np.column_stack([np.ones(30), X]) / sigma[:, None]
    coef, rss = np.linalg.lstsq(design, y / sigma)[:2]
    model = br.Model(container(X[:9]), y[:9], br.Gaussian(0), br.Gamma(2, 1), weights=sigma[:9] ** -2)
    model = model.update(container(X[9:]), y[9:], weights=sigma[9:] ** -2)
    posterior = model.sample(10_000, method="gibbs", seed=0)
    variance = (1 + rss[0] / 2) / (2 + 26 / 2 - 1)
    cov = variance * np.linalg.inv(design.T @ design)
    assert model.n == 30
    assert_allclose(model.map().coef, coef[1:])
    assert_allclose(posterior.summary()["sd"] ** 2, cov.diagonal()[1:], rtol=0.04)
    assert_allclose(
        posterior.predict(np.zeros((1, 3)))["sd"] ** 2, cov[0, 0] + variance * np.mean(sigma**2), 0.04
    )
    new = posterior.predict(np.zeros((2, 3)), weights=[0.01, 100])
    assert_allclose(new["sd"] ** 2, cov[0, 0] + variance / np.array([0.01, 100]), rtol=0.04)
    assert_allclose((new["upper"] - new["lower"]) / new["sd"], 3.95, rtol=0.03)


@given(SEEDS, st.sampled_from(PRIORS), st.integers(-8, 8), st.sampled_from([(25, 4), (8, 20)]))
def test_scaling_the_weights_changes_only_beta(seed, prior, power, shape):
    X, y = regression(*shape, seed)
    weights = np.random.default_rng(seed).lognormal(size=len(y))
    plain, scaled = (br.Model(X, y, prior, weights=k * weights).map() for k in (1, 10.0**power))
    assert_allclose(scaled.coef, plain.coef, atol=1e-4)
    assert scaled.beta * 10.0**power == pytest.approx(plain.beta, rel=1e-3)


def test_the_evidence_and_loo_with_weights_are_densities_of_y():
    X, y, sigma = with_error_bars(60)
    model = br.Model(X, y, br.Gaussian(2), 1, weights=sigma**-2)
    contrasts, cov = linalg.helmert(60), X @ X.T / 2 + np.diag(sigma**2)
    density = stats.multivariate_normal(cov=contrasts @ cov @ contrasts.T)
    assert model.log_evidence().value == pytest.approx(density.logpdf(contrasts @ y))
    precision = contrasts.T @ np.linalg.solve(density.cov, contrasts)
    held_out = stats.norm(0, precision.diagonal() ** -0.5).logpdf(precision @ y / precision.diagonal())
    easy = sigma > 0.06
    with pytest.warns(br.ConvergenceWarning, match="Pareto"):
        loo = model.sample(5000, method="gibbs", seed=0).loo()
    assert_allclose(loo.pointwise[easy], held_out[easy], atol=0.05)


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("shape", [(50, 50), (50, 49), (100, 58)])
def test_copies_of_rows_are_no_evidence_about_the_noise(prior, shape):
    ratios = []
    for seed in range(5):
        X, y = regression(*shape, seed, noise=1)
        counts = np.random.default_rng(seed).multinomial(len(y), np.ones(len(y)) / len(y))
        counts = counts if seed else 1 + (np.arange(len(y)) == 0)
        copied_X, copied_y = X.repeat(counts, 0), y.repeat(counts)
        fits = [
            br.Model(X, y, prior, counts=counts).map(),
            br.Model(copied_X, copied_y, prior).map(),
            br.Model(sparse.csr_array(copied_X[::2]), copied_y[::2], prior)
            .update(copied_X[1::2], copied_y[1::2])
            .map(),
        ]
        assert_allclose([fit.beta for fit in fits], fits[0].beta, rtol=1e-3)
        ratios.append((br.Model(X[counts > 0], y[counts > 0], prior).map().beta / fits[0].beta) ** 0.5)
    assert 0.7 < np.median(ratios) < 1.5
    assert min(ratios) > 0.2
    assert "exact copies" in fits[0].notes[0]


@pytest.mark.parametrize("prior", PRIORS)
def test_cross_validation_keeps_copies_together(prior):
    X, y = regression(30, 40, noise=1)
    counted = br.Model(X, y, prior, counts=np.full(30, 3)).fit_prior("cv")
    assert br.Model(X.repeat(3, 0), y.repeat(3), prior).fit_prior("cv").lam == pytest.approx(counted.lam)


def test_counts_in_a_frequency_table_are_observations():
    x, y, counts = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), np.array([300, 100, 50, 250])
    rss = np.polyfit(x.repeat(counts), y.repeat(counts), 1, full=True)[1][0]
    assert br.Model(x, y, br.Gaussian(0), counts=counts).map().beta == pytest.approx(698 / rss)


@pytest.mark.parametrize("kind", ["f8", "f4"])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_column_that_is_constant_but_for_rounding(kind, intercept):
    X, y = regression()
    totals = np.random.default_rng(0).dirichlet(np.ones(6), (40, 10)).astype(kind).sum(-1)
    noisy, clean = (
        br.Model(np.hstack([X.astype(kind), extra]), y, br.Laplace(), intercept=intercept).map()
        for extra in (totals, np.ones_like(totals))
    )
    assert_allclose(noisy.coef[:4], clean.coef[:4], atol=1e-5)
    assert noisy.beta == pytest.approx(clean.beta, rel=1e-5)
    assert ("duplicate of the intercept and left to the prior: 'x4'" in noisy.notes[0]) == intercept
