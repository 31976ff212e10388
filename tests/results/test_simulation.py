"""Simulated data, R², contrasts and PIT, against closed forms."""

from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import bayesreg as br
from families import FAMILIES

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 3)) * [1, 3, 0.5] + [0, 5, -1]
Y = X @ [1, 0.3, 0] + RNG.normal(size=30) + 4
WEIGHTS = RNG.uniform(0.3, 3, 30)
COUNTS = RNG.integers(0, 3, 30)
FRAME = pd.DataFrame({"size": X[:, 0], "sex": list("fm") * 15, "town": list("abc") * 10})


def sampled(model, draws=500):
    return model.sample(draws, method="gibbs", seed=0)


def assert_follows(values, law):
    assert stats.kstest(values, law.cdf).pvalue > 1e-3


def test_the_prior_predictive_has_the_gaussian_mean_and_covariance():
    mean, factors = np.array([1.0, 0, 2]), np.array([1, 4, np.inf])
    model = br.Model(X, Y, br.Gaussian(0.5, mean=mean, factors=factors), 2, weights=WEIGHTS, standardize=True)
    centred = X - np.average(X, axis=0, weights=WEIGHTS)
    variances = 1 / (0.5 * factors * np.average(centred**2, axis=0, weights=WEIGHTS))
    covariance = centred * variances @ centred.T + np.diag(1 / (2 * WEIGHTS))
    errors = model.simulate(draws=20_000, seed=0) - np.average(Y, weights=WEIGHTS) - centred @ mean
    white = np.linalg.solve(np.linalg.cholesky(covariance), errors.T)
    assert_allclose(white @ white.T / 20_000, np.eye(30), atol=0.04)


def test_gamma_hyperpriors_give_student_t():
    def simulated(alpha, beta):
        return br.Model(X, Y, br.Gaussian(alpha), beta, intercept=False).simulate([[1, 0, 0]], 5000, seed=0)

    law = stats.t(3, scale=(6 / 1.5) ** 0.5)
    assert_follows(simulated(br.Gamma(1.5, 6), 1e12)[:, 0], law)
    assert_follows(simulated(1e12, br.Gamma(1.5, 6))[:, 0], law)


def test_the_default_hyperpriors_are_half_cauchy_and_beta():
    prior = sampled(br.Model(X, Y, br.SpikeSlab()), 3000).to_arviz(predictive=True)["prior"]
    assert_follows(prior["beta"].values[0] ** -0.5, stats.halfcauchy(scale=Y.std()))
    inclusion, nonzero = prior["inclusion"].values[0], prior["coef"].values[0] != 0
    assert_follows(inclusion, stats.beta(1, 3))
    # E π² = 2/(4·5), which is more than (E π)², as the coefficients share π.
    assert_allclose([nonzero.mean(), nonzero[:, :2].all(axis=1).mean()], [1 / 4, 1 / 10], atol=0.02)


def test_a_laplace_prior_gives_laplace_data():
    model = br.Model(X, Y, br.Laplace.from_scale(3), 1e12, intercept=False)
    assert_follows(model.simulate([[0, 1, 0]], 5000, seed=0)[:, 0], stats.laplace(scale=3))


def test_vague_hyperpriors_stay_finite():
    vague = br.Gamma(1e-3, 1e-3)
    assert np.isfinite(br.Model(X, Y, br.Laplace(vague), vague).simulate(seed=0)).all()


def test_the_posterior_predictive_has_the_exact_moments_at_each_weight():
    model = br.Model(X, Y, br.Gaussian(1), 2, weights=WEIGHTS)
    posterior = sampled(model, 2000)
    for simulated, weights in [
        (posterior.simulate(draws=12_000, seed=0), WEIGHTS),
        (posterior.simulate(X, 12_000, seed=0), None),
        (posterior.simulate(X, 12_000, weights=9, seed=0), 9),
    ]:
        exact = model.exact().predict(X, weights=weights)
        assert_allclose(simulated.mean(axis=0), exact["mean"], atol=0.05)
        assert_allclose(simulated.std(axis=0), exact["sd"], rtol=0.03)


@pytest.mark.parametrize("prior", FAMILIES, ids=repr)
def test_every_family_simulates_the_same_for_a_seed_and_for_sparse_input(prior):
    dense, compressed = (br.Model(table, Y, prior) for table in (X, sparse.csr_array(X)))
    assert dense.simulate(seed=1).shape == (200, 30)
    assert_allclose(dense.simulate(seed=1), compressed.simulate(seed=1), rtol=1e-6, equal_nan=False)


def test_rows_of_one_new_level_share_its_effect_and_gaps_are_blank():
    model = br.Model(FRAME, Y, br.Gaussian(1), 100, missing="drop")
    new = pd.DataFrame({"size": [0, 0, 0, np.nan], "sex": "f", "town": list("yyza")})
    for source in (model, sampled(model)):
        with pytest.warns(UserWarning, match="not seen"):
            y = source.simulate(new, 8000, seed=0)
        assert_allclose(np.var(y[:, :1] - y[:, 1:3], axis=0), [0.02, 2.02], rtol=0.06)
        assert np.isnan(y[:, 3]).all()


def test_a_model_with_no_features():
    model = br.Model.from_formula("y ~ 1", pd.DataFrame({"y": Y}), br.Gaussian(), 4)
    assert_follows(model.simulate(seed=0).ravel(), stats.norm(Y.mean(), 0.5))
    posterior = sampled(model)
    assert not posterior.r2.any()
    assert posterior.to_arviz(predictive=True)["prior_predictive"]["y"].shape == (1, 500, 30)


def test_a_flat_prior_has_no_draws():
    model = br.Model(FRAME, Y, br.Gaussian(factors={"size": 0}))
    with pytest.raises(ValueError, match="flat prior on 'size'"):
        model.simulate()
    with pytest.warns(UserWarning, match="left out, because the flat prior"):
        assert sampled(model).to_arviz(predictive=True)["posterior_predictive"]["y"].shape == (4, 500, 30)


def test_bad_sizes_and_missing_rows_are_refused():
    model = br.Model(X, Y, br.Gaussian()).without_rows()
    for source in (model, sampled(model)):
        with pytest.raises(ValueError, match="needs the rows"):
            source.simulate()
        with pytest.raises(MemoryError, match="fewer draws"):
            source.simulate(X, 10**12)
        with pytest.raises(ValueError, match="draws must be at least 1"):
            source.simulate(X, 0)
        assert source.simulate(X[:2], 3).shape == (3, 2)


@pytest.mark.parametrize("intercept", [True, False])
def test_r2_weighs_the_rows_and_needs_none(intercept, tmp_path):
    model = br.Model(X, Y, br.Laplace(), weights=WEIGHTS, counts=COUNTS, intercept=intercept)
    posterior = sampled(model.without_rows())
    fitted = posterior.coef @ X.T
    fitted -= np.average(fitted, axis=-1, weights=WEIGHTS * COUNTS)[..., None]
    explained = fitted**2 @ (WEIGHTS * COUNTS) / (COUNTS.sum() - 1)
    assert_allclose(posterior.r2, explained / (explained + 1 / posterior.beta), rtol=1e-9)
    posterior.save(tmp_path / "fit.nc")
    br.load(tmp_path / "fit.nc").save(tmp_path / "again.nc")
    assert_array_equal(br.load(tmp_path / "again.nc").r2, posterior.r2)


def test_r2_of_sparse_wide_data():
    wide = sparse.random_array((30, 200), density=0.1, rng=0).tocsr()
    posterior = sampled(br.Model(wide, Y, br.Gaussian(1), 1), 50)
    explained = (posterior.coef @ wide.toarray().T).var(axis=-1, ddof=1)
    assert_allclose(posterior.r2, explained / (explained + 1))


def test_a_file_without_r2_says_so():
    with pytest.raises(ValueError, match="saved without r2"):
        _ = br.load(Path(__file__).with_name("format-1-gamma.nc")).r2


@pytest.mark.parametrize("formula", [False, True])
def test_contrasts_of_levels(formula):
    if formula:
        model = br.Model.from_formula("y ~ size + sex + town", FRAME.assign(y=Y), br.Gaussian(1), 1)
    else:
        model = br.Model(FRAME, Y, br.Gaussian(1), 1)
    posterior = sampled(model, 4000)
    table = posterior.contrast({"sex[m]": 1, "sex[f]": -1, "town[a]": 2, "town[c]": -2}, level=0.8)
    assert list(table.index) == ["sex[m] - sex[f] + 2*town[a] - 2*town[c]"]
    design = np.column_stack([X[:, 0], FRAME.sex == "m", pd.get_dummies(FRAME.town)]).astype(float)
    design -= design.mean(axis=0)
    weights = np.array([0, 1, 2, 0, -2])
    along = np.linalg.solve(design.T @ design + np.eye(5), weights)
    law = stats.norm(along @ design.T @ Y, (along @ weights) ** 0.5)
    assert_allclose(table.iloc[0], [law.mean(), law.std(), *law.interval(0.8), law.sf(0)], atol=0.04)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"Size": 1}, "did you mean 'size'"),
        ({"town": 1}, r"choose among 'town\[a\]'"),
        ({"size": np.nan}, "must be finite"),
        ({"size": "1"}, "must be a number"),
        ({}, "at least one"),
        ([1, -1], "is a dict"),
    ],
)
def test_a_bad_contrast_names_its_fault(weights, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sampled(br.Model(FRAME, Y, br.Gaussian(1), 1), 50).contrast(weights)


def test_pit_is_that_of_refitting_without_the_row():
    pit = sampled(br.Model(X, Y, br.Gaussian(1), 1, weights=WEIGHTS), 4000).loo().pit
    for row in range(30):
        others = np.arange(30) != row
        exact = br.Model(X[others], Y[others], br.Gaussian(1), 1, weights=WEIGHTS[others]).exact()
        left_out = exact.predict(X[[row]], weights=WEIGHTS[row]).iloc[0]
        assert pit[row] == pytest.approx(stats.norm.cdf(Y[row], left_out["mean"], left_out["sd"]), abs=0.02)


def test_arviz_gets_one_predictive_draw_for_each_posterior_draw_and_observation():
    posterior = sampled(br.Model(X, Y, br.Gaussian(), weights=WEIGHTS, counts=COUNTS))
    checks = posterior.to_arviz(predictive=True)
    assert_array_equal(checks["observed_data"]["y"], Y.repeat(COUNTS))
    fitted = posterior.coef @ X.repeat(COUNTS, axis=0).T + posterior.intercept[..., None]
    precisions = posterior.beta[..., None] * WEIGHTS.repeat(COUNTS)
    z = (checks["posterior_predictive"]["y"].values - fitted) * precisions**0.5
    assert_follows(z.ravel(), stats.norm())


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_draws_its_checks():
    checks = sampled(br.Model(X, Y, br.Gaussian()), 100).to_arviz(predictive=True)
    az.plot_ppc_dist(checks, num_samples=5)
    az.plot_loo_pit(checks)
    az.plot_prior_posterior(checks, var_names=["coef"])
    assert len(plt.get_fignums()) >= 3
    plt.close("all")


@pytest.mark.parametrize(
    ("prior", "options"),
    [(br.Laplace(), {"by": "cv", "rule": "1se"}), (br.Gaussian(), {}), (br.SpikeSlab(), {})],
)
def test_refitting_chooses_the_prior_again_in_the_same_way(prior, options):
    part = br.Model(X[:20], Y[:20], prior)
    assert br.Model(X, Y, prior).fit_prior(**options).refit(part.source).lam == part.fit_prior(**options).lam


@pytest.mark.parametrize("options", [{"rule": "1se"}, {"by": "cv", "rule": "2se"}])
def test_a_rule_must_be_known_and_go_with_cross_validation(options):
    with pytest.raises(ValueError, match="rule"):
        br.Model(X, Y, br.Laplace()).fit_prior(**options)
