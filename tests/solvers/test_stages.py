"""The lasso on very wide data, which follows its path in stages."""

import numpy as np
import pytest

from bayesreg.data.summary import Factor
from bayesreg.problem.standard_form import Problem
from bayesreg.solvers.certificate import duality_gaps
from bayesreg.solvers.lasso import lasso
from bayesreg.solvers.lq import solve


def columns(kind, rng):
    X = rng.standard_normal((25, 900))
    if kind == "ties":
        return np.sign(X)
    if kind == "copies":
        return X[:, rng.integers(60, size=900)]
    if kind == "mostly zero":
        return X * (rng.random(900) < 0.02)
    return np.cumsum(X, axis=1) if kind == "correlated" else X


@pytest.mark.parametrize("kind", ["plain", "ties", "copies", "mostly zero", "correlated"])
@pytest.mark.parametrize("shares", [np.geomspace(2, 1e-5, 40), [0.01], [0.3, 0.3, 0.15, 0.15], [3.0]])
@pytest.mark.parametrize("least", [2, 150])
def test_every_column_meets_the_optimality_conditions(kind, shares, least, monkeypatch):
    monkeypatch.setattr("bayesreg.solvers.lasso._LEAST_WORKING_SET", least)
    rng = np.random.default_rng(0)
    X, y = columns(kind, rng), rng.integers(-3, 4, 25).astype(float)
    costs = rng.integers(1, 3, 900).astype(float)
    lams = 2 * np.abs(y @ X / costs).max() * np.array(shares)
    coef = lasso(Factor(X, y), lams, costs)
    relative = 2 * (y - coef @ X.T) @ X / costs / lams[:, None]
    assert np.abs(relative).max() < 1 + 1e-7
    np.testing.assert_allclose(relative[coef != 0], np.sign(coef[coef != 0]), atol=1e-7)


def test_the_gap_sees_a_column_that_the_homotopy_left_out(monkeypatch):
    def stuck(design, target, gram, squares, costs, thresholds, since, out):
        return since._replace(threshold=thresholds[-1])

    monkeypatch.setattr("bayesreg.solvers.lasso.homotopy", stuck)
    rng = np.random.default_rng(1)
    problem = Problem(rng.standard_normal((10, 900)), rng.standard_normal(10))
    lams = np.array([8.0, 1.0])
    with pytest.warns(match="optimality"):
        solutions = solve(problem, 1.0, lams)
    np.testing.assert_allclose(solutions.optimality, duality_gaps(problem, 1.0, lams, solutions.coef))
