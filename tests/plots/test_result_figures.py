"""Figures of coefficients, paths and predictions."""

import numpy as np
import pytest
from plots.drawn import artist, band, legend, points
from scipy import stats
from sklearn.linear_model import Lasso, Ridge

import bayesreg as br
from bayesreg import plots
from problems import by_quadrature, two_features

X, y = br.datasets.diabetes()
SDS = X.std(ddof=0).to_numpy()
LASSO = br.Model(X, y, br.Laplace(0.5), 1 / 54**2, standardize=True)


def sklearn_lasso(lam):
    return Lasso(lam / (2 * len(y)), tol=1e-13, max_iter=100_000).fit(X / SDS, y).coef_


@pytest.fixture(scope="module")
def result():
    return LASSO.compare(method="gibbs", seed=0, level=0.9)


@pytest.mark.parametrize("figure", [plots.comparison, plots.marginals])
def test_rows_show_the_lasso_and_the_mean_per_sd(figure, result):
    ax, expected = figure(result), sklearn_lasso(LASSO.lam)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(X.columns)
    assert "per sd" in ax.get_xlabel()
    for label, chosen in [("MAP", expected != 0), ("MAP exactly 0", expected == 0)]:
        values, rows = points(ax, label).T
        np.testing.assert_allclose(values, expected[chosen], atol=1e-6)
        np.testing.assert_array_equal(rows.round(), np.flatnonzero(chosen))
    np.testing.assert_allclose(points(ax, "Posterior mean")[:, 0], result.posterior.coef.mean((0, 1)) * SDS)


def test_intervals_are_quantiles_of_the_draws(result):
    ends = np.array(artist(result.plot(), "90% credible interval").get_segments())[..., 0]
    np.testing.assert_allclose(ends.T, np.quantile(result.posterior.coef * SDS, [0.05, 0.95], axis=(0, 1)))


def test_a_marginal_is_the_histogram_of_the_named_feature(result):
    ax = plots.marginals(result, ["s5", 0])
    heights, edges, baseline = artist(ax, "Posterior draws").get_data()
    centre = np.average((edges[1:] + edges[:-1]) / 2, weights=baseline - heights)
    assert centre == pytest.approx(result.posterior.coef[..., 8].mean() * SDS[8], abs=0.05)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["s5", "age"]


@pytest.mark.parametrize(
    ("features", "cause"), [(["BMI"], "no feature 'BMI'"), ([10], "among 10"), ([], "empty")]
)
def test_unknown_features_are_named(result, features, cause):
    with pytest.raises(ValueError, match=cause):
        plots.marginals(result, features)


def test_a_map_at_a_prior_mean_is_not_called_zero():
    model = br.Model(X[["bmi"]], y, br.Laplace(1e4, mean=3), 1 / 54**2)
    ax = model.compare(method="gibbs", seed=0).plot()
    assert points(ax, "MAP at the prior mean")[:, 0].tolist() == [3]
    assert ax.get_xlabel() == "Coefficient"


def test_the_path_matches_scikit_learn():
    ax = LASSO.path([100, 1000, 10_000]).plot()
    for name in ("bmi", "s3"):
        lams, heights = points(ax, name).T
        np.testing.assert_allclose(
            heights, [sklearn_lasso(lam)[X.columns.get_loc(name)] for lam in lams], atol=1e-6
        )
    assert len(artist(ax, "2 smaller").get_segments()) == 2


def test_the_gaussian_mean_path_is_the_ridge_path():
    lams, heights = points(plots.mean_path(LASSO.replace(prior=br.Gaussian(), beta=None)), "bmi").T
    np.testing.assert_allclose(heights, [Ridge(lam).fit(X / SDS, y).coef_[2] for lam in lams])


def test_the_mean_path_of_precise_data_is_right_to_within_the_line():
    # So far from zero, the posterior is a normal centred on the soft threshold.
    model = br.Model([[1.0]], [20.0], br.Laplace(), beta=3, intercept=False)
    lams, means = points(plots.mean_path(model, [1, 5, 20]), "x0").T
    np.testing.assert_allclose(means, 20 - lams / 2, atol=0.1)


def test_the_mean_path_above_q_two_matches_quadrature():
    X, y = two_features()
    ((_, mean),) = points(plots.mean_path(br.Model(X, y, br.Lq(4, 1), 2), [10]), "x0")
    truth = by_quadrature(X, y, 4, 20, 2)
    assert mean == pytest.approx(truth.mean[0], abs=0.1 * truth.sd[0])


def test_the_laplace_mean_path_matches_quadrature_and_keeps_the_colours():
    model = br.Model([[1.0]], [2.0], br.Laplace(), beta=3, intercept=False)
    ax = plots.mean_path(model, [1, 5])
    theta = np.linspace(-5, 8, 20_001)
    for lam, mean in points(ax, "x0"):
        weights = np.exp(-3 * ((theta - 2) ** 2 + lam * abs(theta)) / 2)
        assert mean == pytest.approx(np.average(theta, weights=weights), abs=0.03)
    modes, means = LASSO.path([50, 5000]).plot(), plots.mean_path(LASSO, [50, 5000])
    assert legend(modes) == legend(means)
    assert artist(modes, "s5").get_color() == artist(means, "s5").get_color()


@pytest.mark.parametrize(
    ("by", "label", "sign"), [("evidence", "Log evidence", 1), ("cv", "Validation error", -1)]
)
def test_the_chosen_lambda_is_at_the_best_score(by, label, sign):
    fitted = LASSO.replace(prior=br.Gaussian(), beta=None).fit_prior(by)
    ax = fitted.search.plot()
    lams, scores = points(ax, label).T
    best, chosen = (sign * scores).argmax(), points(ax, legend(ax)[-1])[0, 0]
    assert chosen == pytest.approx(fitted.lam)
    assert lams[best + 1] < chosen < lams[best - 1]
    assert ("± 1 standard error" in legend(ax)) == (by == "cv")


def test_predictive_bands_and_curves_match_the_textbook():
    x, targets = br.datasets.sine(12)
    frame, grid = br.datasets.polynomial(x, 3), np.linspace(1, 0, 9)
    new = br.datasets.polynomial(grid, 3)
    exact = br.Model(frame, targets, br.Gaussian(0.01), 9).exact()
    ax = plots.predictive(exact, grid, new[["x^3", "x", "x^2"]], curves=600, level=0.9)

    design, rows = (np.column_stack([np.ones(len(each)), each]) for each in (frame, new[::-1]))
    covariance = np.linalg.inv(9 * design.T @ design + np.diag([0, 0.01, 0.01, 0.01]))
    mean, variance = rows @ covariance @ design.T @ targets * 9, np.diag(rows @ covariance @ rows.T)
    inner, outer = (stats.norm.interval(0.9, mean, np.sqrt(variance + noise)) for noise in (0, 1 / 9))
    np.testing.assert_allclose(points(ax, "Posterior mean"), np.column_stack([grid[::-1], mean]))
    np.testing.assert_allclose(band(ax, "90%, weights only", grid[::-1]), inner)
    np.testing.assert_allclose(band(ax, "90%, with noise", grid[::-1]), [outer[0], inner[0]])
    np.testing.assert_allclose(ax.collections[-1].get_paths()[0].vertices[:, 1].max(), outer[1].max())
    curves = np.array([line.get_ydata() for line in ax.lines[:600]])
    np.testing.assert_allclose(curves.mean(axis=0), mean, atol=0.04)
    np.testing.assert_allclose(curves.std(axis=0), np.sqrt(variance), rtol=0.12)


def test_predictive_draws_a_map_alone_or_with_its_posterior():
    model = br.Model(X[["bmi"]].to_numpy(), y, br.Laplace(1e-9), 1 / 54**2)
    ax = plots.predictive(model.map(), [20, 40], data=(X["bmi"], y))
    np.testing.assert_allclose(points(ax, "MAP")[:, 1], np.polyval(np.polyfit(X["bmi"], y, 1), [20, 40]))
    assert (legend(ax), ax.get_ylabel()) == (["MAP", "Data"], "progression")
    both = plots.predictive(model.compare(method="gibbs", seed=0), [20, 40])
    np.testing.assert_allclose(points(both, "Posterior mean"), points(both, "MAP"), rtol=0.01)


def test_predictive_names_bad_input(result):
    with pytest.raises(TypeError, match="not be a Model"):
        plots.predictive(LASSO, [1, 2])
    with pytest.raises(ValueError, match="one number for each row"):
        plots.predictive(result, [1, 2], X)


def test_narrowing_follows_the_conjugate_update():
    values = np.random.default_rng(0).normal(2, 1, size=100)
    counts = np.array([1, 10, 100])
    models = [br.Model(np.ones((n, 1)), values[:n], br.Gaussian(3), 1, intercept=False) for n in counts[::-1]]
    ax = plots.narrowing(models)
    mean = values.cumsum()[counts - 1] / (3 + counts)
    np.testing.assert_allclose(points(ax, "MAP"), np.column_stack([counts, mean]))
    np.testing.assert_allclose(
        band(ax, "95% credible interval", counts), stats.norm.interval(0.95, mean, (3 + counts) ** -0.5)
    )
    with pytest.raises(ValueError, match="same features"):
        plots.narrowing([*models, LASSO])


@pytest.mark.parametrize("model", [LASSO, LASSO.replace(prior=br.Gaussian(0), beta=None)])
def test_a_search_that_never_moved_lambda_is_refused(model):
    with pytest.raises(ValueError, match="no search"):
        plots.search(model.fit_prior().search)
