import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.linear_model import Lasso, lars_path

import bayesreg as br
from bayesreg.solvers.certificate import duality_gaps
from problems import SEEDS, degenerate, regression, ridge_posterior


def pulls(X, y, coef, intercept=True):
    errors = y - X @ coef
    return X.T @ (errors - intercept * errors.mean())


@settings(max_examples=300)
@given(SEEDS, st.booleans())
def test_lasso_optimality_conditions_on_degenerate_designs(seed, intercept):
    X, y = degenerate(seed)
    path = br.Model(X, y, br.Laplace(), intercept=intercept, standardize=False).path()
    slack = 1e-10 * np.linalg.norm(X, axis=0) * np.linalg.norm(y)
    for lam, coef in zip(path.lams[::9], path.coef[::9], strict=True):
        pull = pulls(X, y, coef, intercept)
        assert (np.abs(pull) <= lam / 2 + slack).all()
        assert (np.abs(pull - np.sign(coef) * lam / 2) <= slack)[coef != 0].all()
    assert not path.coef[0].any()


@given(SEEDS, st.integers(-12, -3))
def test_lasso_on_nearly_identical_columns(seed, power):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((15, 2))[:, np.arange(12) % 2] + 10.0**power * rng.standard_normal((15, 12))
    y = X[:, 0] + rng.standard_normal(15)
    path = br.Model(X, y, br.Laplace(), standardize=False).path()
    assert (
        max(np.abs(pulls(X, y, coef)).max() / lam for coef, lam in zip(path.coef, path.lams, strict=True))
        < 0.5 + 1e-7
    )


def test_the_path_passes_through_the_knots_of_lars():
    X, y = br.datasets.diabetes()
    X, y = ((X - X.mean()) / X.std(ddof=0)).to_numpy(), (y - y.mean()).to_numpy()
    knots, _, expected = lars_path(X, y, method="lasso")
    path = br.Model(X, y, br.Laplace()).path(2 * len(y) * knots[-2::-1])
    assert_allclose(path.coef, expected.T[:-1], atol=1e-8)


@pytest.mark.parametrize("shape", [(40, 6), (15, 40), (20, 3000)])
def test_lasso_matches_scikit_learn(shape):
    X, y = regression(*shape)
    fit, peer = (
        br.Model(X, y, br.Laplace(6), 2).map(),
        Lasso(1.5 / len(y), tol=1e-13, max_iter=10**6).fit(X, y),
    )
    assert_allclose([fit.intercept, *fit.coef], [peer.intercept_, *peer.coef_], atol=1e-7)
    assert_array_equal(fit.coef == 0, peer.coef_ == 0)


@pytest.mark.parametrize("q", [1, 1.5, 2, 4])
def test_the_gap_bounds_the_true_shortfall(q):
    model = br.Model(*regression(), br.Lq(q, 5), 1)
    best = model.map().coef
    points = best + np.random.default_rng(0).normal(0, 0.05, (20, 4))
    objective = (
        model.rss(np.vstack([points, best])) + 5 * model.penalty(np.vstack([points, best]))
    ) / model.rss(0 * best)
    gaps = duality_gaps(model._standard[0], float(q), np.full(20, 5.0), points)
    assert (gaps >= objective[:-1] - objective[-1]).all()
    assert model.map().optimality < 1e-13 < 1e-5 < gaps.min()


@pytest.mark.parametrize("shape", [(40, 4), (6, 15)])
def test_ridge_with_a_mean_and_a_flat_coefficient(shape):
    X, y = regression(*shape)
    mean, factors = np.linspace(-1, 1, shape[1]), np.arange(shape[1]) / 2
    model = br.Model(X, y, br.Gaussian(3, mean=mean, factors=factors), 2, standardize=True)
    expected = ridge_posterior(X, y, 3, 2, mean, factors * X.var(0))[0]
    assert_allclose([model.map().intercept, *model.map().coef], expected)
    path = model.path([7, 1.5])
    assert_allclose([path.intercept[1], *path.coef[1]], expected)


@given(SEEDS, st.sampled_from([1.2, 1.5, 3, 8]), st.floats(0.01, 100))
def test_the_gradient_vanishes_for_q_above_one(seed, q, lam):
    X, y = degenerate(seed)
    coef = br.Model(X, y, br.Lq(q, lam), 1).map().coef
    gradient = lam / 2 * q * np.sign(coef) * np.abs(coef) ** (q - 1) - pulls(X, y, coef)
    assert (np.abs(gradient) <= 1e-7 * np.linalg.norm(X, axis=0) * np.linalg.norm(y)).all()


@given(SEEDS, st.floats(0.1, 0.9), st.floats(0.3, 60))
def test_below_one_no_point_of_a_grid_is_better(seed, q, lam):
    model = br.Model(*regression(10, 2, seed, noise=1), br.Lq(q, lam), 1)
    axis, fit = np.arange(-200, 201) / 40, model.map()
    points = np.vstack([np.dstack(np.meshgrid(axis, axis)).reshape(-1, 2), fit.coef])
    objective = model.rss(points) + lam * model.penalty(points)
    assert objective[-1] <= objective.min() + 1e-9
    assert not fit.is_global or not fit.coef.any()


def test_below_one_the_search_finds_the_best_of_all_supports():
    X, y = regression(20, 8, seed=3, noise=1.5)
    model = br.Model(X, y, br.Lq(0.5, 4), 1)

    def objective(coef):
        return model.rss(coef) + 4 * model.penalty(coef)

    best = np.inf
    for mask in (np.arange(256)[:, None] >> np.arange(8)) & 1:
        start = np.linalg.lstsq((X - X.mean(0)) * mask, y)[0] * mask
        best = min(best, minimize(lambda coef, mask=mask: objective(coef * mask), start).fun)
    assert objective(model.map().coef) <= best + 1e-8
    assert "not proven global" in repr(model.map())


def test_an_orthogonal_design_proves_the_optimum():
    assert br.Model(np.eye(5), np.arange(5), br.Lq(0.5, 2), 1, intercept=False).map().is_global


@pytest.mark.parametrize("q", [0.5, 1.5, 2, 4])
def test_default_paths_run_from_the_prior_to_least_squares(q):
    X, y = regression()
    model = br.Model(X, y, br.Lq(q, 1), 1)
    path, free = model.path(), model.replace(prior=br.Gaussian(0)).map().coef
    assert np.abs(path.coef[0]).max() < 0.03 * np.abs(free).max()
    assert_allclose(path.coef[-1], free, atol=0.02)
    assert_allclose(path.coef[50], model.replace(prior=br.Lq(q, path.lams[50])).map().coef, atol=1e-8)


@pytest.mark.parametrize(
    ("column", "names"),
    [(lambda X: X[:, 0] - 3 * X[:, 2] + 1e3, "'x0', 'x2', 'x4'"), (lambda X: 0 * X[:, 0] + 0.1, "of 'x4'")],
)
def test_undetermined_flat_coefficients_are_named(column, names):
    X, y = regression()
    with pytest.raises(ValueError, match=f"{names} undetermined"):
        br.Model(np.column_stack([X, column(X)]), y, br.Laplace(0), 1).map()


def test_a_column_that_differs_only_by_rounding_is_constant():
    X, y = regression()
    X[:, 1] = np.where(y > y.mean(), 0.1 + 0.2, 0.3)
    assert br.Model(X, y, br.Gaussian(1), 1, standardize=True).map().coef[1] == 0


def test_a_solver_that_stops_short_warns(monkeypatch):
    monkeypatch.setattr("bayesreg.solvers.smooth._MAX_STEPS", 1)
    with pytest.warns(br.ConvergenceWarning, match="the MAP at λ = 3 has optimality .* standardize=True"):
        assert br.Model(*regression(20, 30), br.Lq(1.2, 3), 1).map().optimality > 1e-8
