"""Both samplers against quadrature, the closed form and each other."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

import bayesreg as br
from bayesreg.samplers.run import choose_method
from problems import assert_mean, assert_posterior, by_quadrature, regression, ridge_posterior, two_features

UNKNOWNS = {
    "given": (5.0, 2.5),
    "gamma": (br.Gamma(4, 1), br.Gamma(3, 1.5)),
    "default": (None, None),
    "alpha": (None, 2.5),
    "beta": (5.0, None),
    "sharp": (br.Gamma(400, 50), None),
}


@pytest.mark.parametrize("case", UNKNOWNS)
@pytest.mark.parametrize("q", [0.4, 1, 1.6, 2])
def test_gibbs_matches_quadrature(q, case):
    X, y = two_features()
    alpha, beta = UNKNOWNS[case]
    posterior = br.Model(X, y, br.Lq(q, alpha), beta, standardize=False).sample(
        20_000, method="gibbs", seed=0
    )
    assert_posterior(posterior, by_quadrature(X, y, q, alpha, beta))


@pytest.mark.parametrize("case", ["given", "gamma"])
@pytest.mark.parametrize("q", [0.6, 1, 2])
def test_gibbs_on_wide_data_matches_quadrature(q, case):
    X, y = two_features(2)
    alpha, beta = UNKNOWNS[case]
    posterior = br.Model(X, y, br.Lq(q, alpha), beta, standardize=False).sample(
        20_000, method="gibbs", seed=0
    )
    truth = by_quadrature(X, y, q, alpha, beta)
    assert_mean(posterior.coef, truth.mean)
    assert_mean(np.log(posterior.alpha), truth.log_alpha)
    assert_mean(np.log(posterior.beta), truth.log_beta)


@pytest.mark.parametrize(
    ("q", "case"), [(1, "given"), (1, "default"), (1, "gamma"), (2, "beta"), (3, "alpha")]
)
def test_pymc_matches_quadrature(q, case):
    X, y = two_features()
    alpha, beta = UNKNOWNS[case]
    posterior = br.Model(X, y, br.Lq(q, alpha), beta, standardize=False).sample(
        10_000, method="pymc", seed=0, progress=False
    )
    assert_posterior(posterior, by_quadrature(X, y, q, alpha, beta))


@pytest.mark.parametrize("shape", [(30, 8), (7, 8)])
def test_the_samplers_agree(shape):
    model = br.Model(*regression(*shape), br.Laplace(br.Gamma(3, 1)), br.Gamma(5, 1), standardize=True)
    nuts, gibbs = (
        model.sample(5000, method="pymc", seed=0, progress=False),
        model.sample(50_000, method="gibbs", seed=0),
    )
    for name in ("coef", "intercept", "alpha", "beta"):
        assert_mean(getattr(nuts, name), getattr(gibbs, name).mean((0, 1)), sds=5)


@pytest.mark.parametrize("method", ["gibbs", "pymc"])
@pytest.mark.parametrize(
    ("shape", "factors"), [((9, 3), [0, 1, 4]), ((3, 3), [2, 0, 1]), ((9, 3), [0, 0, 0])]
)
def test_flat_coefficients_and_the_intercept(shape, factors, method):
    X, y = regression(*shape)
    mean, cov = ridge_posterior(X, y, 3, 2, 0.5, np.array(factors))
    model = br.Model(X, y, br.Gaussian(3, mean=0.5, factors=factors), 2)
    posterior = model.sample(5000, method=method, seed=0, progress=False)
    draws = np.dstack([posterior.intercept, posterior.coef]) - mean
    assert_mean(draws, 0)
    assert_mean(draws[..., None] * draws[..., None, :], cov)


def test_a_flat_prior_gives_the_classical_noise_posterior():
    X, y = regression(12, 3)
    model = br.Model(X, y, br.Laplace(0), br.Gamma(2, 1))
    rss = np.linalg.lstsq(np.column_stack([np.ones(12), X]), y)[1][0]
    assert_mean(model.sample(5000, method="gibbs", seed=0).beta, (2 + 8 / 2) / (1 + rss / 2))


def test_gibbs_is_right_where_the_normal_equations_are_not():
    x, y = br.datasets.sine(30)
    model = br.Model(br.datasets.polynomial(x, 11), y, br.Laplace(1e-14), 10)
    exact, draws = model.replace(prior=br.Gaussian(0)).exact(), model.sample(5000, method="gibbs", seed=0)
    X = br.datasets.polynomial(x[::6], 11).to_numpy()
    expected, fits = exact.predict(X, noise=False), draws.coef @ X.T + draws.intercept[..., None]
    assert_mean(fits, expected["mean"])
    assert_mean((fits - expected["mean"].to_numpy()) ** 2, expected["sd"] ** 2)


@pytest.mark.parametrize("method", ["gibbs", "pymc"])
def test_seeds(method):
    model = br.Model(*two_features(), br.Laplace(5), 2.5)
    first, again, other = (model.sample(method=method, seed=seed, progress=False).coef for seed in (0, 0, 1))
    assert_array_equal(first, again)
    assert not np.isin(first, other).any()
    assert not np.isin(first[0], first[1]).any()


def test_auto_chooses_by_the_problem():
    def choice(X, y, q=1):
        model = br.Model(X, y, br.Lq(q))
        return choose_method(model._standard[0], model.prior, model._beliefs())

    X, y = regression()
    assert choice(X, y) == choice(*regression(10, 30), q=3) == "pymc"
    assert choice(X, y, q=0.5) == choice(*regression(10, 30)) == choice(*regression(900, 300)) == "gibbs"
    assert choice(X[:, [0, 0, 1]], y) == "gibbs"


def test_a_short_run_warns_and_the_default_runs_until_converged():
    model = br.Model(*regression(20, 100), br.Lq(0.5))
    with pytest.warns(
        br.ConvergenceWarning, match=r"ESS of .* is \d+, below 400. Ask for more draws"
    ) as caught:
        assert not model.sample(50, seed=0).diagnostics.converged
    assert caught[0].filename == __file__
    posterior = model.sample(chains=1, seed=0, progress=False)
    assert posterior.diagnostics.converged
    assert posterior.coef.shape[1] > 1000


def in_mixed_units():
    """Either only the column in small units matters, or both do, with about equal probability."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 2))
    return X * [1e5, 1], X @ [1, 0.73] + rng.standard_normal(100)


def mixed_truth(q, beta):
    """The posterior mean of the second coefficient, and the log evidence, by quadrature."""
    X, y = in_mixed_units()
    X, y, unit = X - X.mean(0), y - y.mean(), stats.gennorm(q)
    t = (np.arange(-500, 500) + 0.5) * 0.04
    first, second = np.linspace(0.3e-5, 1.7e-5, 60)[:, None], 1e-8 * np.sinh(t)
    errors = y - first[..., None] * X[:, 0] - second[:, None] * X[:, 1]
    likelihood = np.exp(-beta * (errors**2).sum(-1) / 2) * (beta / (2 * np.pi)) ** (99 / 2)
    sds = np.exp(np.arange(-17, 6, 0.1))
    belief = stats.halfcauchy(scale=(y @ y / np.sum(X**2)) ** 0.5).pdf(sds) * sds * 0.1
    priors = stats.gennorm(q, scale=sds / unit.std())
    mass = likelihood * ((priors.pdf(first) * belief) @ priors.pdf(second[:, None]).T)
    mass *= np.ptp(first) / 59 * 1e-8 * np.cosh(t) * 0.04
    return mass.sum(0) @ second / mass.sum(), np.log(mass.sum())


@pytest.mark.parametrize("q", [1, 2])
def test_both_peaks_in_alpha_get_their_share(q):
    model = br.Model(*in_mixed_units(), br.Lq(q), 0.65, standardize=False)
    mean, log_evidence = mixed_truth(q, 0.65)
    assert 0.1 < mean < 0.75
    result = model.compare(seed=0)
    assert result.posterior.method == "gibbs"
    assert_mean(result.posterior.coef[..., 1], mean)
    assert "several peaks" in repr(result)
    value, error = model.log_evidence()
    assert value == pytest.approx(log_evidence, abs=4 * error + 1e-3)


def test_nuts_says_that_it_cannot_cross_between_peaks():
    with pytest.warns(br.ConvergenceWarning, match="several peaks"):
        br.Model(*in_mixed_units(), br.Laplace(), standardize=False).sample(
            method="pymc", seed=0, progress=False
        )
