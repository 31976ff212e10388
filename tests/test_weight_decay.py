import numpy as np
import pytest
from scipy.optimize import lsq_linear
from sklearn.linear_model import Lasso, Ridge

import bayesreg as br
from bayesreg import weight_decay as wd

N = 30
rng = np.random.default_rng(0)
X = (rng.normal(size=(N, 3)) + 0.5 * rng.normal(size=(N, 1)) + 0.4) * [1, 1.5, 0.7]
y = X @ [1.5, -0.8, 0.05] + 2 + rng.normal(size=N)
RIDGE, LASSO = br.Model(X, y, br.Gaussian(12), 2), br.Model(X, y, br.Laplace(30), 2)
MEAN, FACTORS = np.array([0.5, -0.2, 0.1]), np.array([2.0, 0.0, 0.5])
OPTIMISERS = [wd.gradient_descent, wd.proximal_descent, wd.adam, wd.adamw, wd.langevin]


@pytest.mark.parametrize("optimiser", [wd.gradient_descent, wd.proximal_descent, wd.adam])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
def test_coupled_decay_reaches_the_gaussian_map(optimiser, standardize, intercept):
    prior = br.Gaussian(12, mean=MEAN, factors=FACTORS)
    run = optimiser(br.Model(X, y, prior, 2, standardize=standardize, intercept=intercept), start=[1, 2, 3])

    rows, targets = X - intercept * X.mean(axis=0), y - intercept * y.mean()
    ridge = 6 * FACTORS * (X.var(axis=0) if standardize else 1)
    mode = np.linalg.solve(rows.T @ rows + np.diag(ridge), rows.T @ targets + ridge * MEAN)
    np.testing.assert_allclose(run.coef[[0, -1]], [[1, 2, 3], mode], atol=1e-6)
    assert run.loss[-1] == pytest.approx(
        (np.sum((targets - rows @ mode) ** 2) + ridge @ (mode - MEAN) ** 2) / N
    )
    assert run.weight_decay == pytest.approx(2 * 6 / N)


@pytest.mark.parametrize("decay", [0.4, 2.0])
def test_adamw_reaches_least_squares_in_a_box_and_not_the_map(decay):
    end = wd.adamw(RIDGE, weight_decay=decay, steps=20_000).coef[-1]
    boxed = lsq_linear(X - X.mean(axis=0), y - y.mean(), bounds=(-1 / decay, 1 / decay)).x
    np.testing.assert_allclose(end, boxed, atol=0.01)
    assert np.linalg.norm(end - Ridge(N * decay / 2).fit(X, y).coef_) > 0.1


def test_proximal_steps_reach_exact_zeros_and_subgradient_steps_do_not():
    lasso = Lasso(15 / (2 * N), tol=1e-14).fit(X, y).coef_
    assert lasso[2] == 0
    proximal = wd.proximal_descent(LASSO, start=[1, 1, 1])
    np.testing.assert_allclose(proximal.coef[-1], lasso, rtol=1e-9)
    subgradient = wd.gradient_descent(LASSO, start=[1, 1, 1], learning_rate=np.geomspace(0.1, 1e-4, 1000))
    np.testing.assert_allclose(subgradient.coef[-1], lasso, atol=1e-3)
    assert subgradient.coef[:, 2].all()
    assert subgradient.name == "Subgradient descent"


@pytest.mark.parametrize(
    ("optimiser", "q"), [(wd.gradient_descent, 4), (wd.gradient_descent, 1.5), (wd.proximal_descent, 3)]
)
def test_other_powers_reach_their_map(optimiser, q):
    model = br.Model(X, y, br.Lq(q, 20, mean=MEAN, factors=FACTORS), 2, standardize=True)
    np.testing.assert_allclose(optimiser(model, steps=3000).coef[-1], model.map().coef, atol=1e-6)


def test_a_fixed_decay_is_a_prior_that_tightens_with_n():
    for copies in (1, 50):
        model = br.Model(X, y, br.Gaussian(), standardize=False, counts=np.full(N, copies))
        expected = Ridge(copies * N * 0.3 / 2).fit(np.tile(X, (copies, 1)), np.tile(y, copies)).coef_
        np.testing.assert_allclose(wd.gradient_descent(model, weight_decay=0.3).coef[-1], expected)


def test_unknown_precisions_are_fitted_first():
    model = br.Model(X, y, br.Gaussian())
    np.testing.assert_allclose(wd.gradient_descent(model).coef[-1], model.map().coef)


def test_langevin_draws_from_the_gaussian_posterior():
    model = br.Model(X, y, br.Gaussian(12, mean=MEAN, factors=FACTORS), 2, standardize=True)
    rows, strengths = X - X.mean(axis=0), 12 * FACTORS * X.var(axis=0)
    covariance = np.linalg.inv(2 * rows.T @ rows + np.diag(strengths))
    mean = covariance @ (2 * rows.T @ y + strengths * MEAN)
    whitened = (wd.langevin(model, steps=80_000, seed=0).coef[1000:] - mean) @ np.linalg.cholesky(
        np.linalg.inv(covariance)
    )
    np.testing.assert_allclose(whitened.mean(axis=0), 0, atol=0.12)
    np.testing.assert_allclose(np.cov(whitened.T), np.eye(3), atol=0.12)


def test_langevin_draws_from_the_laplace_posterior():
    model = br.Model([[1.0]], [1.0], br.Laplace(6), 2, intercept=False)
    theta = np.linspace(-6, 6, 20_001)
    weights = np.exp(-((theta - 1) ** 2) - 3 * abs(theta))
    mean = np.average(theta, weights=weights)
    draws = wd.langevin(model, steps=60_000, seed=0).coef[100:, 0]
    assert draws.mean() == pytest.approx(mean, abs=0.03)
    assert draws.var() == pytest.approx(np.average((theta - mean) ** 2, weights=weights), rel=0.1)
    np.testing.assert_array_equal(wd.langevin(model, steps=200, seed=0).coef[100:, 0], draws[:101])


@pytest.mark.parametrize(
    ("optimiser", "name", "q"),
    [
        (wd.gradient_descent, "SGD", 2),
        (wd.adam, "Adam", 2),
        (wd.adamw, "AdamW", 2),
        (wd.gradient_descent, "SGD", 1),
    ],
)
def test_every_step_matches_torch(optimiser, name, q):
    torch = pytest.importorskip("torch")
    rates, start = np.linspace(0.05, 0.01, 200), [0.0, 1.0, -1.0]
    model = br.Model(X, y, br.Lq(q, 12), 2, intercept=False)
    weight = torch.tensor(start, dtype=torch.float64, requires_grad=True)
    decay = model.equivalents()["torch.weight_decay"] if q == 2 else 0
    l1 = model.equivalents()["torch.l1"] if q == 1 else 0
    reference = getattr(torch.optim, name)([weight], weight_decay=decay)
    expected = [start]
    for rate in rates:
        reference.param_groups[0]["lr"] = rate
        reference.zero_grad()
        error = torch.nn.functional.mse_loss(torch.tensor(X) @ weight, torch.tensor(y))
        (error + l1 * weight.abs().sum()).backward()
        reference.step()
        expected.append(weight.tolist())
    run = optimiser(model, steps=200, learning_rate=rates, start=start)
    np.testing.assert_allclose(run.coef, expected, rtol=0, atol=1e-10)


def test_the_refused_rates_are_those_that_diverge():
    rows = X - X.mean(axis=0)
    limit = N / np.linalg.eigvalsh(rows.T @ rows + 6 * np.eye(3)).max()
    np.testing.assert_allclose(
        wd.gradient_descent(RIDGE, learning_rate=0.99 * limit).coef[-1], RIDGE.map().coef
    )
    with pytest.raises(ValueError, match=f"would diverge: keep it below {limit:.3g}"):
        wd.gradient_descent(RIDGE, learning_rate=1.01 * limit)


@pytest.mark.parametrize("optimiser", [wd.proximal_descent, wd.adamw, wd.langevin])
def test_other_optimisers_refuse_a_diverging_rate(optimiser):
    with pytest.raises(ValueError, match="learning_rate 10 would diverge"):
        optimiser(RIDGE, learning_rate=10)


def test_divergence_that_cannot_be_foreseen_is_caught():
    with pytest.raises(ValueError, match=r"diverged at step \d+: lower learning_rate"):
        wd.gradient_descent(RIDGE.replace(prior=br.Lq(4, 12)), learning_rate=0.1, start=[50, 0, 0])


@pytest.mark.parametrize("optimiser", OPTIMISERS)
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"steps": 0}, "steps must be at least 1"),
        ({"start": [1, 2]}, "start must be 3 finite"),
        ({"start": [1, 2, np.nan]}, "start must be 3 finite"),
        ({"learning_rate": -0.1}, "finite and positive"),
        ({"learning_rate": [0.1, 0.1], "steps": 3}, "one number or 3"),
    ],
)
def test_bad_arguments_are_named(optimiser, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        optimiser(RIDGE, **arguments)


def test_langevin_refuses_an_unbounded_slope():
    with pytest.raises(ValueError, match="q ≥ 1"):
        wd.langevin(RIDGE.replace(prior=br.Lq(0.5, 1)))


@pytest.mark.parametrize("q", [1, 1.2, 1.5])
@pytest.mark.parametrize("alpha", [3, 100])
def test_the_default_rate_allows_for_a_strong_penalty(q, alpha):
    model = br.Model(*br.datasets.diabetes(), br.Lq(q, alpha), 1 / 54**2, standardize=True)
    path, best = br.weight_decay.gradient_descent(model, steps=3000), model.map().coef * model.scales
    assert np.abs(path.coef[-1] * model.scales - best).max() < 0.03 * (np.abs(best).max() or 0.5)


def test_a_start_with_names_is_matched_by_them():
    X, y = br.datasets.diabetes()
    path = br.weight_decay.adam(br.Model(X, y, br.Gaussian(1), 1), steps=1, start=X.mean()[::-1])
    np.testing.assert_allclose(path.coef[0], X.mean())
