"""`exact()` with α or β unknown, against sums of textbook posteriors over a plain grid."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse, special, stats

import bayesreg as br
from bayesreg.results.normal_mixture import lower_quantiles
from problems import assert_mean, by_quadrature, degenerate, regression, two_features


def log_grid(precision, logs):
    if not isinstance(precision, br.Gamma):
        return np.array([float(precision)]), np.zeros(1)
    return np.exp(logs), precision.shape * logs - precision.rate * np.exp(logs)


class BruteForce:
    """The posterior of (intercept, coef) as one normal for each pair of α and β."""

    def __init__(self, X, y, alpha, beta, factors=1.0, step=0.25):
        (alphas, log_a), (betas, log_b) = (log_grid(p, np.arange(-14, 30, step)) for p in (alpha, beta))
        log_prior = np.add.outer(log_a, log_b).ravel()
        kept = log_prior > log_prior.max() - 100
        alphas, betas = (grid.ravel()[kept] for grid in np.meshgrid(alphas, betas, indexing="ij"))
        design = np.column_stack([np.ones(len(y)), X])
        factors = np.append(0, factors * np.ones(X.shape[1]))
        precisions = betas[:, None, None] * (design.T @ design) + alphas[:, None, None] * np.diag(factors)
        self.covs = np.linalg.inv(precisions)
        self.means = betas[:, None] * (self.covs @ (design.T @ y))
        misfit = betas * ((y - self.means @ design.T) ** 2).sum(1) + alphas * (self.means**2 @ factors)
        volume = len(y) * np.log(betas) + np.count_nonzero(factors) * np.log(alphas)
        self.masses = special.softmax(
            log_prior[kept] + (volume - np.linalg.slogdet(precisions)[1] - misfit) / 2
        )
        self.alphas, self.betas = alphas, betas
        self.mean = self.masses @ self.means
        self.cov = np.tensordot(self.masses, self.covs, 1) + np.cov(
            self.means.T, aweights=self.masses, ddof=0
        )

    def check(self, table, rows, level, noise=0.0):
        means = self.means @ rows.T
        variances = np.einsum("ri,kij,rj->kr", rows, self.covs, rows) + noise / self.betas[:, None]
        sd = np.sqrt(self.masses @ (variances + (means - rows @ self.mean) ** 2))
        assert_allclose(table["mean"] / sd, rows @ self.mean / sd, atol=1e-5)
        assert_allclose(table["sd"], sd, rtol=1e-4)
        for end, side in (("lower", 1), ("upper", -1)):
            beyond = self.masses @ special.ndtr(side * (table[end].to_numpy() - means) / np.sqrt(variances))
            assert_allclose(beyond, (1 - level) / 2, rtol=5e-3)


@pytest.mark.parametrize("shape", [(30, 3), (5, 2), (6, 9)])
@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize(
    ("alpha", "beta"), [(br.Gamma(2, 1), br.Gamma(1.5, 0.2)), (br.Gamma(1, 1), 3), (2, br.Gamma(2, 1))]
)
def test_moments_and_intervals_are_those_of_the_mixture(shape, flat, alpha, beta):
    X, y = regression(*shape)
    factors = np.arange(shape[1]) + 1 - flat
    exact = br.Model(X, y, br.Gaussian(alpha, factors=factors), beta).exact()
    truth = BruteForce(X, y, alpha, beta, factors)
    assert_allclose(exact.cov, truth.cov[1:, 1:], rtol=1e-4, atol=1e-6)
    assert_allclose(
        np.log([exact.alpha, exact.beta]), np.log([truth.alphas, truth.betas]) @ truth.masses, atol=1e-5
    )
    new = np.column_stack([np.ones(4), regression(4, shape[1], seed=1)[0]])
    weights = np.array([0.1, 1, 3, 50])
    for level in (0.2, 0.95, 0.999):
        truth.check(exact.summary(level), np.eye(shape[1] + 1)[1:], level)
        truth.check(exact.predict(new[:, 1:], level, noise=False), new, level)
        truth.check(exact.predict(new[:, 1:], level, weights=weights), new, level, 1 / weights)
    coef, intercept = exact.sample(20_000, seed=0)
    assert_mean((np.column_stack([intercept, coef]) - truth.mean)[None] ** 2, np.diag(truth.cov))


def test_default_hyperpriors_match_quadrature_over_the_coefficients():
    X, y = two_features()
    exact, truth = (
        br.Model(X, y, br.Gaussian(), standardize=False).exact(),
        by_quadrature(X, y, 2, None, None),
    )
    assert_allclose([exact.mean, exact.summary()["sd"]], [truth.mean, truth.sd], rtol=1e-3)
    assert_allclose(np.log([exact.alpha, exact.beta]), [truth.log_alpha, truth.log_beta], atol=2e-3)


def test_both_peaks_count():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 2))
    X, y = X * [1e5, 1], X @ [1, 0.35] + rng.standard_normal(100)
    alpha = br.Gamma(0.01, 1e-10)
    truth = BruteForce(X, y, alpha, 1, step=0.1)
    assert 0.05 < truth.masses @ (truth.alphas > 1e5) < 0.95
    truth.check(br.Model(X, y, br.Gaussian(alpha), 1).exact().summary(), np.eye(3)[1:], 0.95)


@pytest.mark.parametrize("n", [4, 12, 20_000])
def test_a_flat_prior_gives_students_t(n):
    X, y = regression(n, 2)
    design = np.column_stack([np.ones(n), X])
    fit, rss = linalg.lstsq(design, y)[:2]
    df = n - 3 + 2 * 0.2
    scales = np.sqrt((rss + 2 * 0.1) / df * np.diag(linalg.inv(design.T @ design)))
    table = br.Model(X, y, br.Gaussian(0), br.Gamma(0.2, 0.1)).exact().summary()
    truth = stats.t(df, fit[1:], scales[1:])
    assert_allclose(
        (table[["lower", "upper"]].T - fit[1:]) / scales[1:],
        np.outer(stats.t(df).interval(0.95), [1, 1]),
        rtol=3e-4,
    )
    assert_allclose(table["sd"], truth.std(), rtol=1e-5)


def test_only_the_sds_that_diverge_are_infinite():
    X, y = regression(10, 1)
    exact = br.Model(np.column_stack([X, np.ones(10)]), y, br.Gaussian()).exact()
    table = exact.summary()
    assert list(np.isinf(table["sd"])) == [False, True]
    assert_allclose(np.diag(exact.cov), table["sd"] ** 2)
    assert np.isfinite(table[["lower", "upper"]]).all(axis=None)
    assert np.isfinite(exact.predict([[0.5, 1.0]])).all(axis=None)


@pytest.mark.parametrize("seed", range(25))
def test_intervals_hold_their_share_of_the_draws_on_degenerate_data(seed):
    X, y = degenerate(seed)
    exact = br.Model(X, y, br.Gaussian()).exact()
    table, coef = exact.summary(0.8), exact.sample(10_000, seed=0)[0]
    resolved = (table["upper"] - table["lower"] > 1e-11).to_numpy()
    assert_allclose((coef < table["lower"].to_numpy()).mean(0)[resolved], 0.1, atol=0.015)
    assert_allclose((coef > table["upper"].to_numpy()).mean(0)[resolved], 0.1, atol=0.015)
    assert not exact.predict(X).isna().any(axis=None)


def test_sparse_wide_data_agree_with_dense():
    X, y = regression(12, 40)
    X[np.abs(X) < 2] = 0
    thin, full = (br.Model(data, y, br.Gaussian()).exact() for data in (sparse.csr_array(X), X))
    assert_allclose(thin.summary(), full.summary(), atol=1e-4)


def test_a_fitted_prior_gives_the_plug_in_answer():
    model = br.Model(*regression(10), br.Gaussian())
    plug_in = model.fit_prior().exact().summary()
    assert_allclose(plug_in["mean"], model.map().coef)
    assert_allclose(plug_in["upper"] - plug_in["mean"], stats.norm.isf(0.025) * plug_in["sd"])


@pytest.mark.parametrize("tail", [1e-9, 0.025, 0.49])
def test_quantiles_of_components_far_apart_in_place_and_scale(tail):
    rng = np.random.default_rng(0)
    means, spreads = rng.standard_cauchy((300, 4)), np.exp(3 * rng.standard_normal((300, 4)))
    scales, masses = np.exp(rng.standard_normal((4, 2))), rng.dirichlet(np.ones(8)).reshape(4, 2)
    x = lower_quantiles(means, spreads, scales, masses, tail, special.ndtri(tail))
    below = masses * special.ndtr(((x[:, None] - means) / spreads)[..., None] / scales)
    assert_allclose(below.sum((1, 2)), tail, rtol=1e-2)
