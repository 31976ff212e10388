"""Newton's method on the dual, for 1 < q < 2."""

import numpy as np
import pytest

import bayesreg as br
from bayesreg.data.summary import Factor
from bayesreg.solvers.dual import dual_path


@pytest.mark.parametrize("q", [1.1, 1.5, 1.9])
@pytest.mark.parametrize("shape", [(20, 150), (12, 12)])
@pytest.mark.parametrize("lams", [np.geomspace(100, 0.01, 30), [5, 5, 5, 5 - 1e-12, 0.1, 0.1], [0.5]])
def test_the_dual_alone_makes_the_gradient_vanish(q, shape, lams):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal(shape), rng.standard_normal(shape[0])
    X[:, 0] = 0
    lams = np.array(lams)
    coef = dual_path(Factor(X, y), q, lams, 60)
    slopes = lams[:, None] * q * np.sign(coef) * np.abs(coef) ** (q - 1)
    np.testing.assert_allclose(2 * (y - coef @ X.T) @ X, slopes, rtol=0, atol=1e-10, equal_nan=False)


def test_the_primal_solver_takes_over_where_the_dual_gives_up(monkeypatch):
    rng = np.random.default_rng(1)
    model = br.Model(rng.standard_normal((15, 40)), rng.standard_normal(15), br.Lq(1.5))
    expected = model.path([10, 1, 0.1]).coef
    monkeypatch.setattr("bayesreg.solvers.smooth._DUAL_STEPS", 1)
    np.testing.assert_allclose(model.path([10, 1, 0.1]).coef, expected, atol=1e-9)
