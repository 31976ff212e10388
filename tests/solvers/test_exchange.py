import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso

import bayesreg as br
from bayesreg.data.summary import Factor
from bayesreg.solvers import exchange
from bayesreg.solvers.descent import Setting, descend
from bayesreg.solvers.lasso import lasso
from bayesreg.solvers.nonconvex import entry_correlation
from problems import SEEDS, degenerate, regression


def setting_of(X, weight=1.0, with_gram=False):
    return Setting(X, X.T.copy(), (X**2).sum(0), X.T @ X if with_gram else np.empty((0, 0)), 0.5, weight)


@given(SEEDS, st.booleans(), st.integers(0, 4))
def test_the_tableau_holds_least_squares_after_any_moves(seed, with_gram, k):
    X, y = regression(30, 9, seed)
    setting, rng = setting_of(X, with_gram=with_gram), np.random.default_rng(seed)
    rows, support, free, base = tableau = exchange._Tableau(
        np.full((9, 19), np.nan), rng.permutation(9), np.empty(9), np.empty(10)
    )
    assert exchange._fill(setting, y, tableau, k)
    for _ in range(12):
        if k < 2 or (k < 9 and rng.random() < 0.6):
            exchange._add(setting, tableau, k, rng.choice(np.setdiff1d(range(9), support[:k])))
            k += 1
        else:
            exchange._drop(tableau, k, rng.integers(k))
            k -= 1
    used, table = X[:, support[:k]], np.column_stack([X, y])
    fitted = np.linalg.lstsq(used, table)[0]
    errors = table - used @ fitted
    assert_allclose(rows[:k, : 10 + k], np.hstack([fitted, np.linalg.inv(used.T @ used)]), atol=1e-8)
    assert_allclose(free, (errors[:, :9] ** 2).sum(0), atol=1e-8)
    assert_allclose(base, errors[:, 9] @ errors, atol=1e-8)


def test_a_stand_in_is_swapped_for_the_true_column():
    X = np.random.default_rng(0).standard_normal((50, 3))
    X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
    y, setting, coef = 2 * X[:, 0], setting_of(X, 5.0), np.array([0, 2.0, 0])
    descend(setting, y, entry_correlation(0.5, 5.0, setting.squares), coef, np.empty(50), 1e-12)
    assert list(np.flatnonzero(coef)) == [1]
    exchange.exchange(setting, y, np.zeros(3), coef)
    assert list(np.flatnonzero(coef)) == [0]


@given(SEEDS, st.sampled_from([0.2, 0.5, 0.9]), st.floats(0.001, 10))
def test_below_one_no_single_coefficient_can_do_better(seed, q, lam):
    X, y = degenerate(seed)
    model = br.Model(X, y, br.Lq(q, lam), 1)
    coef = model.map().coef
    values = np.append(0, np.outer([-1, 1], np.geomspace(1e-4, 1e3, 150)))[:, None, None]
    points = np.vstack([*np.where(np.eye(len(coef), dtype=bool), values, coef), coef])
    objective = model.rss(points) + lam * model.penalty(points)
    assert objective[-1] <= objective.min() * (1 + 1e-9) + 1e-12


@pytest.mark.parametrize("shape", [(40, 12), (15, 40), (10, 900)])
def test_the_starting_lasso_weighs_each_column(shape):
    X, y = regression(*shape)
    costs = np.random.default_rng(0).uniform(0.2, 5, shape[1])
    peer = Lasso(0.4 / len(y), fit_intercept=False, tol=1e-14, max_iter=10**6).fit(X / costs, y)
    assert_allclose(lasso(Factor(X, y), np.array([0.8]), costs)[0], peer.coef_ / costs, atol=1e-7)
