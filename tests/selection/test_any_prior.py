"""The evidence and its maximum under every family, against quadrature of the family's density."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp, softmax

import bayesreg as br
from bayesreg.approximate.tilted import tilted_moments
from families import WITH_PENALTY
from problems import regression

each_family = pytest.mark.parametrize("prior", WITH_PENALTY, ids=repr)


def sinh_rule(reach, count):
    """Trapezoid nodes and log weights that resolve a cusp at zero, and every magnitude up to `reach`."""
    t, step = np.linspace(-np.arcsinh(1e4 * reach), np.arcsinh(1e4 * reach), count, retstep=True)
    return 1e-4 * np.sinh(t), np.log(1e-4 * np.cosh(t) * step)


@pytest.mark.parametrize("prior", [*WITH_PENALTY, br.Lq(0.2), br.Lq(0.4), br.Lq(1.5)], ids=repr)
@pytest.mark.parametrize("sd", [0.05, 1.0, 30.0, 1e4])
def test_tilted_moments_match_a_fine_grid(prior, sd):
    z, log_weights = sinh_rule(1e6, 40_001)
    log_prior = prior.standard_logpdf(z) - prior.log_normaliser
    for centre in sd * np.array([0, -1, 5, 12]):
        logs = log_weights + log_prior - ((z - centre) / sd) ** 2 / 2
        masses = softmax(logs)
        mean = masses @ z
        variance = masses @ (z - mean) ** 2
        # By parts, E[z·slope(z)] = 1 + E[z·(the gradient of the log cavity)].
        stretching = 1 - masses @ (z * (z - centre)) / sd**2
        found = tilted_moments(
            prior.kernel, prior.heaviness, np.array([centre]), np.array([sd**-2]), np.zeros(1)
        )[:, 0]
        assert found[0] == pytest.approx(logsumexp(logs), abs=5e-5)
        assert found[1] == pytest.approx(mean, abs=1e-4 * variance**0.5)
        # Under so wide a cavity, a power tail holds a little of the variance past the end of the integral.
        assert_allclose(found[2:], [variance, stretching], rtol=1e-3 if sd > 100 else 1e-4)


@each_family
def test_fit_prior_finds_the_maximum_for_orthogonal_columns(prior):
    seen = np.r_[8, -20, stats.norm.ppf(np.linspace(0.02, 0.98, 18)) * 1.5]
    noise = np.linspace(-1.7, 1.7, 40)
    X, y = np.eye(60, 20), np.r_[seen, noise]
    coef, log_weights = sinh_rule(40, 4001)

    def truth(alpha, beta):
        terms = log_weights + prior.replace(alpha=alpha).logpdf(coef)
        terms = terms + stats.norm.logpdf(seen[:, None], coef, beta**-0.5)
        return logsumexp(terms, axis=1).sum() + stats.norm.logpdf(noise, 0, beta**-0.5).sum()

    fitted = br.Model(X, y, prior, intercept=False, standardize=False).fit_prior()
    best = truth(fitted.alpha, fitted.beta)
    assert fitted.search.scores.max() == pytest.approx(best, abs=1e-3)
    for factors in ([1.1, 1], [0.9, 1], [1, 1.1], [1, 0.9]):
        assert truth(*np.multiply(factors, [fitted.alpha, fitted.beta])) < best


@each_family
def test_on_wide_data_the_evidence_is_the_mean_likelihood_under_the_prior(prior):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((3, 7)), np.array([2.0, -1.0, 0.5])
    prior = prior.replace(alpha=float(prior.strength.alpha(np.log(0.4))))
    fits = prior.sample((300_000, 7), seed=0) @ X.T
    truth = logsumexp(stats.norm.logpdf(y, fits).sum(axis=1)) - np.log(len(fits))
    value, error = br.Model(X, y, prior, 1, intercept=False).log_evidence()
    assert error < 0.02
    assert value == pytest.approx(truth, abs=0.05)


@each_family
@pytest.mark.parametrize("by", ["evidence", "cv"])
def test_on_wide_data_the_fit_predicts_new_rows(prior, by):
    X, y = regression(240, 50)
    y = y + 0.2 * X.sum(axis=1)
    fit = br.Model(X[:40], y[:40], prior).fit_prior(by).map()
    assert np.std(y[40:] - fit.predict(X[40:])) < 0.8 * np.std(y[40:])
    assert "no feature helps" not in repr(fit)
