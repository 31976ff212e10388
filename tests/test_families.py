"""What must hold for every family of priors."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import bayesreg as br
from bayesreg.command import main
from families import FAMILIES, WITH_PENALTY
from problems import assert_mean, by_density, named, regression, two_features


def each(holds=lambda prior: True):
    return pytest.mark.parametrize("family", [prior for prior in FAMILIES if holds(prior)], ids=repr)


WITH_DENSITY = each(lambda prior: prior.has_density)
WITH_MODE = each(lambda prior: prior in WITH_PENALTY)


@WITH_DENSITY
def test_the_density_integrates_to_one_and_the_draws_follow_it(family):
    prior = family.replace(alpha=3.0, mean=0.4, factors=2)

    def mass(low, high):
        return integrate.quad(lambda theta: np.exp(prior.logpdf(theta)), low, high, limit=200)[0]

    edges = 0.4 + np.array([-np.inf, -1, -0.3, -0.05, 0, 0.1, 0.5, np.inf])
    masses = np.array([mass(low, high) for low, high in pairwise(edges)])
    assert masses.sum() == pytest.approx(1, abs=1e-7)
    counts = np.histogram(prior.sample(20_000, seed=0), edges)[0]
    assert stats.chisquare(counts, 20_000 * masses / masses.sum()).pvalue > 1e-3


@WITH_MODE
def test_the_penalty_is_the_log_density_and_its_slope_matches_differences(family):
    prior, theta = family.replace(alpha=3.0, mean=0.4, factors=2), np.linspace(-2, 3, 12)
    assert_allclose(1.5 * prior.penalty(theta), prior.logpdf(0.4) - prior.logpdf(theta))
    differences = (prior.penalty(theta + 1e-6) - prior.penalty(theta - 1e-6)) / 2e-6
    assert_allclose(prior.slope(theta), differences, rtol=1e-6)
    kernel = prior.kernel
    assert kernel.slope(0.7) == pytest.approx((kernel.penalty(0.700001) - kernel.penalty(0.699999)) / 2e-6)


@WITH_MODE
def test_the_proximal_step_beats_every_point_of_a_grid(family):
    prior, rng = family.replace(alpha=30.0, mean=0.4), np.random.default_rng(0)
    for value, step in zip(rng.uniform(-5, 5, 200), 10 ** rng.uniform(-2, 2, 200), strict=True):
        grid = np.append(np.linspace(-5, 5, 5001), prior.prox(value, step))
        objective = (grid - value) ** 2 / 2 + step * prior.penalty(grid)
        assert objective[-1] <= objective.min() + 1e-12


@WITH_MODE
def test_the_map_and_the_path_beat_every_point_of_a_grid(family):
    X, y = two_features()
    model = br.Model(X, y, family.replace(alpha=20.0), 2.5)
    axis = np.linspace(-2, 2, 401)
    points = np.vstack([np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2), model.map().coef])
    objective = model.rss(points) + model.lam * model.penalty(points)
    assert objective[-1] <= objective.min() + 1e-12
    assert_allclose(model.path([50, 8, 1]).coef[1], model.map().coef, atol=1e-7)


@WITH_DENSITY
@pytest.mark.parametrize("method", ["gibbs", "pymc"])
def test_both_samplers_match_quadrature(family, method):
    X, y = two_features()
    model = br.Model(X, y, family.replace(alpha=br.Gamma(4, 1)), 2.5)
    if method == "gibbs" and not family.is_scale_mixture:
        with pytest.raises(ValueError, match="scale mixture"):
            model.sample(method="gibbs")
        return
    posterior = model.sample(5000, method=method, seed=0, progress=False)
    truth = by_density(X, y, model.prior, 2.5)
    assert_mean(posterior.coef, truth.mean)
    assert_mean((posterior.coef - truth.mean) ** 2, truth.sd**2)
    assert_mean(np.log(posterior.alpha), truth.log_alpha)


@WITH_MODE
def test_the_evidence_and_its_maximum_match_quadrature(family):
    X, y = two_features()
    fitted = br.Model(X, y, family, 2.5, standardize=False).fit_prior()
    below, here, above = (
        by_density(X, y, family.replace(alpha=fitted.alpha * factor), 2.5).log_evidence
        for factor in (0.85, 1, 1.18)
    )
    assert here > max(below, above)
    value, error = fitted.log_evidence()
    assert error < 0.03
    assert value == pytest.approx(here, abs=4 * error + 1e-3)
    assert 0 < br.Model(X, y, family).fit_prior("cv").lam < np.inf


@each()
def test_it_survives_saving(family, tmp_path):
    X, y = regression()
    prior = family.replace(mean=0.1, factors=[0, 1, 2, 3])
    posterior = br.Model(named(X), y, prior).sample(seed=0, progress=False)
    posterior.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert type(loaded.prior) is type(prior)
    assert loaded.prior == prior
    pd.testing.assert_frame_equal(loaded.summary(), posterior.summary())
    pd.testing.assert_frame_equal(loaded.predict(named(X)), posterior.predict(named(X)))


@each()
def test_the_estimator_and_the_command_recover_a_plain_truth(family, tmp_path, capsys):
    X, y = regression(200)
    estimator = br.BayesRegressor(family).fit(X, y)
    assert_allclose(estimator.coef_, [1.8, 0, 0, -0.9], atol=0.08)
    assert_allclose(estimator.predict(X, return_std=True)[1], 0.4, rtol=0.15)
    named(X).assign(y=y).to_csv(tmp_path / "data.csv", index=False)
    name = family.family + "".join(f":{value}" for value in family.shape.values() if value is not None)
    assert main([str(tmp_path / "data.csv"), "--target", "y", "--prior", name]) == 0
    assert f"under {family}" in capsys.readouterr().out


def test_a_subclass_cannot_pass_another_density_off_as_lq():
    with pytest.raises(TypeError, match="subclass of Prior"):
        type("Cauchy", (br.Lq,), {"logpdf": lambda self, theta: stats.cauchy.logpdf(theta)})
