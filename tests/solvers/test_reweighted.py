"""The solver for any scale mixture, tried on L_q, whose tuned solvers give an independent answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesreg as br
from bayesreg.problem.standard_form import Problem
from bayesreg.solvers import lq, reweighted
from problems import regression


def solve(problem, q, lams):
    prior = br.Lq(q)
    return reweighted.solve(problem, prior.kernel, np.exp(prior.strength.log_scale(lams)), beta=1.0)


def correlated(shape, seed=0, shared=3.0):
    X, y = regression(*shape, seed)
    return Problem(X + shared * X[:, :1], y)


@pytest.mark.parametrize("shape", [(40, 6), (40, 12), (10, 30)])
@pytest.mark.parametrize("shared", [0.0, 30.0])
def test_a_convex_path_matches_the_tuned_solver(shape, shared):
    problem, lams = correlated(shape, shared=shared), np.array([30, 3, 0.3])
    assert_allclose(solve(problem, 1.5, lams).coef, lq.solve(problem, 1.5, lams).coef, atol=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_the_best_of_many_minima_is_found(seed):
    problem, lams = correlated((12, 5), seed), np.array([3.0])
    found, best = (
        problem.rss(solution.coef) + lams * np.sqrt(np.abs(solution.coef)).sum()
        for solution in (solve(problem, 0.5, lams), lq.solve(problem, 0.5, lams))
    )
    assert_allclose(found, best, rtol=1e-8)


def test_stopping_short_warns(monkeypatch):
    monkeypatch.setattr(reweighted, "_MAX_ROUNDS", 1)
    with pytest.warns(br.ConvergenceWarning, match="the MAP at prior scale = .* has optimality"):
        solve(correlated((20, 30)), 1.1, np.array([3.0]))
