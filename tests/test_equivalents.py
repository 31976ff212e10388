import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.linear_model import Lasso, Ridge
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
