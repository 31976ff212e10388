import pickle

import arviz as az
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import bayesreg as br
from problems import assert_mean, named, regression, ridge_posterior


@pytest.mark.parametrize("shape", [(20, 4), (5, 12)])
@pytest.mark.parametrize("flat", [False, True])
def test_exact_matches_the_textbook(shape, flat):
    X, y = regression(*shape)
    factors = np.arange(shape[1]) + 1 - flat
    mean, cov = ridge_posterior(X, y, 2, 3, 0.3, factors * X.var(0))
    exact = br.Model(X, y, br.Gaussian(2, mean=0.3, factors=factors), 3, standardize=True).exact()
    assert_allclose(exact.cov, cov[1:, 1:], atol=1e-11)
    sd = np.sqrt(np.diag(cov)[1:])
    assert_allclose(exact.summary(0.9).T, [mean[1:], sd, *stats.norm(mean[1:], sd).interval(0.9)])
    new = np.column_stack([np.ones(6), regression(6, shape[1], seed=1)[0]])
    sd = np.sqrt(np.diag(new @ cov @ new.T) + 1 / 3)
    assert_allclose(exact.predict(new[:, 1:]).T, [new @ mean, sd, *stats.norm(new @ mean, sd).interval(0.95)])
    coef, intercept = exact.sample(20_000, seed=0)
    assert_mean((np.column_stack([intercept, coef]) - mean)[None] ** 2, np.diag(cov))


def test_exact_sds_keep_their_digits_under_a_very_weak_prior():
    exact = br.Model(np.eye(2, 3), [1, 2], br.Gaussian(1e-20), 4, intercept=False).exact()
    assert_allclose(exact.summary()["sd"], [0.5, 0.5, 1e10])


@pytest.fixture(scope="module")
def fitted():
    X, y = regression(25)
    return X, y, br.Model(named(X), y, br.Laplace()).compare(method="gibbs", seed=0, level=0.8)


def test_the_table_describes_the_draws(fitted):
    result = fitted[2]
    draws = result.posterior.coef.reshape(-1, 4)
    expected = [
        result.map.coef,
        draws.mean(0),
        draws.std(0, ddof=1),
        *np.quantile(draws, [0.1, 0.9], 0),
        (draws > 0).mean(0),
    ]
    assert list(result.table) == ["map", "mean", "sd", "lower", "upper", "p_positive", "ess", "r_hat"]
    assert_allclose(result.table.T[:6], expected, atol=1e-12)
    assert_allclose(result.table["ess"], az.ess(result.posterior.to_arviz(), method="bulk")["coef"])


def test_predictive_intervals_hold_their_share_of_the_mixture(fitted):
    X, _, result = fitted
    posterior, new = result.posterior, np.vstack([X[:5], 5 * X[:5]])
    fits = (posterior.coef @ new.T + posterior.intercept[..., None]).reshape(-1, 10)
    assert_allclose(posterior.predict(new, noise=False).T[2:], np.quantile(fits, [0.025, 0.975], 0))
    table, mixture = posterior.predict(new), stats.norm(fits, posterior.beta.reshape(-1, 1) ** -0.5)
    assert_allclose(table["sd"] ** 2, fits.var(0, ddof=1) + np.mean(1 / posterior.beta))
    assert_allclose(mixture.cdf(table["lower"]).mean(0), 0.025, atol=0.005)
    assert_allclose(mixture.cdf(table["upper"]).mean(0), 0.975, atol=0.005)


def test_loo_matches_refitting_and_arviz():
    X, y = regression(60, 3)
    weights = 1 + np.arange(60) % 2
    posterior = br.Model(X, y, br.Gaussian(2), 5, counts=weights).sample(5000, method="gibbs", seed=0)
    expected = []
    for i in range(60):
        fewer = weights - (np.arange(60) == i)
        mean, cov = ridge_posterior(X.repeat(fewer, 0), y.repeat(fewer), 2, 5)
        row = np.append(1, X[i])
        expected.append(stats.norm(row @ mean, (row @ cov @ row + 1 / 5) ** 0.5).logpdf(y[i]))
    loo = posterior.loo()
    assert_allclose(loo.pointwise, expected, atol=0.02)
    peer = az.loo(posterior.to_arviz(log_likelihood=True), pointwise=True)
    assert_allclose([loo.elpd, loo.p_loo], [peer.elpd, peer.p], atol=1e-3)
    # ArviZ divides the variance by n − 1, and we by n.
    assert loo.se == pytest.approx(peer.se, rel=0.51 / 89)


def test_loo_of_a_row_that_no_coefficient_touches():
    X, y = regression()
    X[5] = 0
    loo = br.Model(X, y, br.Gaussian(2), 1, intercept=False).sample(method="gibbs", seed=0).loo()
    assert loo.pointwise[5] == pytest.approx(stats.norm.logpdf(y[5]))


def test_loo_names_a_row_that_it_cannot_judge():
    X, y = regression()
    X[3], y[3] = 50, -200
    with pytest.warns(br.ConvergenceWarning, match="row 3 has Pareto k"):
        br.Model(X, y, br.Gaussian()).sample(method="gibbs", seed=0).loo()


def test_arviz_gets_named_copies_and_nothing_per_row(fitted):
    posterior = fitted[2].posterior
    data = posterior.to_arviz()
    assert list(data.posterior["coef"]["feature"]) == ["f0", "f1", "f2", "f3"]
    assert_array_equal(data.posterior["beta"], posterior.beta)
    assert not np.shares_memory(data.posterior["coef"].values, posterior.coef)
    assert not hasattr(data, "log_likelihood")


def test_arrays_are_read_only_after_a_pickle_and_in_a_search():
    fitted = br.Model(*regression(), br.Laplace()).fit_prior("cv")
    arrays = pickle.loads(pickle.dumps(fitted.map())).coef, fitted.search.lams, fitted.search.errors
    assert not any(array.flags.writeable for array in arrays)


@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
def test_loo_says_how_many_draws_it_needs():
    model = br.Model(*regression(), br.Laplace())
    assert np.isfinite(model.sample(25, 1, method="gibbs", seed=0).loo().elpd)
    with pytest.raises(ValueError, match="at least 25 draws"):
        model.sample(12, 2, method="gibbs", seed=0).loo()
