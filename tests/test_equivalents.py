import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.linear_model import Lasso, Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler

import bayesreg as br
from families import FAMILIES
from problems import regression

X, y = regression()


def test_scikit_learn_gives_the_same_map():
    weights = np.arange(len(y)) % 3
    for prior, key, peer in [(br.Gaussian, "sklearn.Ridge", Ridge), (br.Laplace, "sklearn.Lasso", Lasso)]:
        model = br.Model(X, y, prior(9, factors=2), 4, weights=weights)
        fitted = peer(model.equivalents()[key], tol=1e-13).fit(X, y, sample_weight=weights)
        assert_allclose(model.map().coef, fitted.coef_, atol=1e-9)


def test_a_network_with_no_hidden_layer_gives_the_same_map():
    weights = np.arange(len(y)) % 3
    model = br.Model(X, y, br.Gaussian(30, factors=2), 4, weights=weights)
    alpha = model.equivalents()["sklearn.MLPRegressor"]
    network = MLPRegressor(hidden_layer_sizes=(), alpha=alpha, solver="lbfgs", tol=1e-10, random_state=0)
    network.fit(X, y, sample_weight=weights)
    assert_allclose(network.coefs_[0].ravel(), model.map().coef, atol=1e-3)


def test_the_last_layer_of_a_network_is_the_map_on_its_hidden_features():
    network = MLPRegressor(
        hidden_layer_sizes=(3,), activation="tanh", alpha=2, solver="lbfgs", tol=1e-10, max_iter=5000
    )
    network.set_params(random_state=0).fit(X, y)
    hidden = np.tanh(X @ network.coefs_[0] + network.intercepts_[0])
    prior = br.from_equivalent("sklearn.MLPRegressor", 2, n=len(y), beta=4)
    mode = br.Model(hidden, y, prior, 4).map()
    assert np.abs(mode.coef).max() > 1
    assert_allclose(network.coefs_[1].ravel(), mode.coef, atol=5e-3)
    assert_allclose(network.predict(X), mode.predict(hidden), atol=5e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("sizes", [[40], [10, 10, 10, 10], [32, 8]], ids=str)
def test_minibatches_strengthen_a_networks_penalty_as_documented(sizes):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(40, 2))
    targets = rows @ [2, -1] + 0.1 * rng.normal(size=40)
    network = MLPRegressor(hidden_layer_sizes=(), alpha=10, solver="sgd", momentum=0, random_state=0)
    network.set_params(batch_size=sizes[0], learning_rate_init=0.01, max_iter=600, n_iter_no_change=600)
    network.fit(rows, targets)
    lam = 10 * 40 * np.mean(1 / np.array(sizes))
    prior = br.from_equivalent("sklearn.MLPRegressor", lam, n=40, beta=1)
    assert_allclose(network.coefs_[0].ravel(), br.Model(rows, targets, prior, 1).map().coef, atol=0.04)


@pytest.mark.parametrize(
    ("key", "q", "loss_share", "penalty_share"),
    [
        ("torch.weight_decay", 2, 1, 0.5),
        ("keras.L2", 2, 1, 1),
        ("keras.L1", 1, 1, 1),
        ("torch.l1", 1, 1, 1),
        ("glmnet.lasso", 1, 0.5, 1),
        ("glmnet.ridge", 2, 0.5, 0.5 / y.std()),
    ],
)
def test_each_librarys_objective_has_the_same_minimum(key, q, loss_share, penalty_share):
    model = br.Model(X[:, [0, 3]], y, br.Lq(q, 30), 2)
    setting = model.equivalents()[key]

    def objective(coef):
        return loss_share * np.var(y - X[:, [0, 3]] @ coef) + penalty_share * setting * np.sum(
            np.abs(coef) ** q
        )

    assert_allclose(minimize(objective, [1, -1], tol=1e-12).x, model.map().coef, atol=1e-6)
    back = br.from_equivalent(key, setting, n=len(y), beta=2, y_sd=y.std())
    assert (back.q, back.alpha) == pytest.approx((q, 30))


@pytest.mark.parametrize(
    ("prior", "key", "cause"),
    [
        (br.Laplace(1), "torch.weight_decay", "q = 2"),
        (br.Laplace(1), "sklearn.MLPRegressor", "q = 2"),
        (br.Gaussian(1), "torch.AdamW", "AdamW"),
        (br.Lq(0.5, 1), "sklearn.Lasso", "q = 0.5"),
        (br.Gaussian(1, mean=1), "sklearn.Ridge", "mean"),
        (br.Gaussian(1, factors=[1, 2, 1, 1]), "sklearn.Ridge", "factors"),
    ],
)
def test_conversions_that_do_not_exist_are_refused(prior, key, cause):
    with pytest.raises(ValueError, match=cause):
        br.Model(X, y, prior, 1).equivalents()[key]


def test_the_advice_for_scaling_without_an_intercept_gives_the_same_map():
    model = br.Model(X, y, br.Laplace(9), 4, intercept=False, standardize=True)
    assert "StandardScaler(with_mean=False)" in repr(model.equivalents())
    assert "fit_intercept=False" in repr(model.equivalents())
    scaled = StandardScaler(with_mean=False).fit_transform(X)
    peer = Lasso(model.equivalents()["sklearn.Lasso"], fit_intercept=False, tol=1e-13).fit(scaled, y)
    assert_allclose(model.map().predict(X), peer.predict(scaled), atol=1e-8)


@pytest.mark.parametrize("prior", [p for p in FAMILIES if p not in (br.Gaussian(), br.Laplace())], ids=repr)
def test_no_other_family_gets_the_settings_of_ridge_or_the_lasso(prior):
    with pytest.raises(ValueError, match="only for Gaussian and Laplace"):
        br.Model(X, y, prior).equivalents()
