"""A model with no features: the baseline for others."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesreg as br

Y = np.random.default_rng(0).normal(3, 2, 30)
X = np.empty((30, 0))
BETA = 0.25
PREDICTIVE_SD = (1 / BETA * (1 + 1 / 30)) ** 0.5


@pytest.mark.parametrize("prior", [br.Gaussian(), br.Laplace(2), br.StudentT(3), br.SpikeSlab()])
def test_the_map_is_the_mean(prior):
    fit = br.Model(X, Y, prior).map()
    assert_allclose(fit.predict(X), Y.mean())
    assert "nan" not in repr(fit).lower()


def test_the_exact_posterior_and_the_evidence():
    model = br.Model(X, Y, br.Gaussian(), BETA)
    assert_allclose(model.exact().predict(X[:1])[["mean", "sd"]], [[Y.mean(), PREDICTIVE_SD]])
    assert f"{Y.mean():.4g}" in repr(model.exact())
    contrasts = 29 / 2 * np.log(BETA / (2 * np.pi)) - BETA * 30 * Y.var() / 2
    assert model.log_evidence().value == pytest.approx(contrasts)


@pytest.mark.parametrize(
    ("prior", "method"),
    [(br.Laplace(), "auto"), (br.Laplace(), "gibbs"), (br.Horseshoe(), "pymc"), (br.SpikeSlab(), "gibbs")],
)
def test_every_sampler(prior, method):
    comparison = br.Model(X, Y, prior, BETA).compare(method=method, seed=0, progress=False)
    found = comparison.posterior.predict(X[:1])
    assert_allclose(found[["mean", "sd"]], [[Y.mean(), PREDICTIVE_SD]], rtol=0.02)
    assert "nan" not in repr(comparison).lower()


def test_loo_and_saving(tmp_path):
    posterior = br.Model(X, Y, br.Gaussian(), BETA).sample(method="gibbs", seed=0)
    others = (Y.sum() - Y) / 29
    expected = stats.norm.logpdf(Y, others, (1 / BETA * (1 + 1 / 29)) ** 0.5).sum()
    loo = posterior.loo()
    assert (loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo) == pytest.approx(expected, abs=0.2)
    posterior.save(tmp_path / "fit.nc")
    assert_allclose(br.load(tmp_path / "fit.nc").predict(X), posterior.predict(X))
