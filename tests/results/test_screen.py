import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesreg as br
from bayesreg.results.screen import Screen
from problems import regression

KINDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "heavy": lambda rng, shape: rng.standard_cauchy(shape),
    "spiked": lambda rng, shape: rng.normal(size=shape) * (rng.random(shape) < 0.01),
    "collinear": lambda rng, shape: rng.normal(size=shape[1]) + 1e-4 * rng.normal(size=shape),
    "nearly tied": lambda rng, shape: rng.integers(2, size=shape) + 1e-8 * rng.normal(size=shape),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("tail", [1e-9, 0.025, 0.4999])
@pytest.mark.parametrize("draws", [21, 1000])
@pytest.mark.parametrize("noise", [0, 1, 30])
def test_screening_loses_no_digits(kind, tail, draws, noise):
    rng = np.random.default_rng(0)
    deviations = KINDS[kind](rng, (5, draws))
    x = np.vstack([rng.normal(size=(300, 4)), np.eye(4), np.zeros(4), [1, -1, 0, 0]])
    x[:10] *= 100
    deviations[-1] *= noise
    roots = rng.uniform(0.5, 2, len(x))
    screen = Screen(deviations)
    expected = np.quantile(np.column_stack([x, roots]) @ deviations, [tail, 1 - tail], axis=1)
    assert_allclose(screen.interval(screen.loadings(x), roots, tail), expected, rtol=1e-11, atol=1e-10)


@pytest.mark.parametrize("noise", [True, False])
def test_a_row_is_predicted_alike_among_few_rows_and_many(noise):
    X, y = regression(60, 3)
    posterior = br.Model(X + 1e4, y, br.Laplace()).sample(method="gibbs", seed=0)
    rng = np.random.default_rng(0)
    new, weights = 1e4 + rng.normal(size=(6000, 3)), rng.uniform(0.5, 2, 6000)
    many = posterior.predict(new, noise=noise, weights=weights)
    assert_allclose(many[:500], posterior.predict(new[:500], noise=noise, weights=weights[:500]), atol=1e-9)
