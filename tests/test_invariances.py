"""What must not change an answer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayesreg as br
from problems import SEEDS, SHAPES, regression

PRIORS = st.sampled_from(
    [br.Gaussian(2), br.Laplace(2), br.Lq(1.4, 2), br.Lq(3, 2), br.Gaussian(), br.Laplace()]
)


def fit(X, y, prior, **options):
    return br.Model(X, y, prior, 3, **options).map()


@given(SEEDS, SHAPES, PRIORS)
def test_order_of_rows_and_columns(seed, shape, prior):
    X, y = regression(*shape, seed)
    rng = np.random.default_rng(seed)
    rows, columns = rng.permutation(shape[0]), rng.permutation(shape[1])
    assert_allclose(fit(X[rows][:, columns], y[rows], prior).coef, fit(X, y, prior).coef[columns], atol=1e-7)


@given(SEEDS, SHAPES, PRIORS, st.floats(-1e6, 1e6), st.floats(-1e6, 1e6))
def test_shifts(seed, shape, prior, x_shift, y_shift):
    X, y = regression(*shape, seed)
    moved = fit(X + x_shift, y + y_shift, prior)
    assert_allclose(moved.predict(X + x_shift) - y_shift, fit(X, y, prior).predict(X), atol=1e-6)


@given(SEEDS, SHAPES, st.sampled_from([0.5, 1, 2]), st.integers(-20, 20))
def test_units(seed, shape, q, y_power):
    X, y = regression(*shape, seed)
    units, y_unit = 10.0 ** np.random.default_rng(seed).integers(-20, 20, shape[1]), 10.0**y_power
    plain, scaled = (
        br.Model(*data, br.Lq(q), standardize=True).map() for data in [(X, y), (X * units, y * y_unit)]
    )
    assert_allclose(scaled.coef * units / y_unit, plain.coef, atol=1e-5)


@given(SEEDS, SHAPES, PRIORS, st.booleans())
def test_counts_are_copies(seed, shape, prior, intercept):
    X, y = regression(*shape, seed)
    copies = np.random.default_rng(seed).permutation(shape[0]) % 4
    options = {"intercept": intercept, "standardize": True}
    repeated = fit(X.repeat(copies, 0), y.repeat(copies), prior, **options)
    assert_allclose(fit(X, y, prior, counts=copies, **options).predict(X), repeated.predict(X), atol=1e-6)


@given(SEEDS, SHAPES, PRIORS, st.lists(st.integers(1, 25), max_size=5))
def test_updates_in_any_batches(seed, shape, prior, cuts):
    X, y = regression(*shape, seed)
    first, *rest = np.split(np.arange(shape[0]), sorted(cuts))
    model = br.Model(X[first], y[first], prior, 3, standardize=True)
    for batch in rest:
        model = model.update(X[batch], y[batch])
    assert model.n == shape[0]
    assert_allclose(model.map().coef, fit(X, y, prior, standardize=True).coef, atol=1e-7)


@pytest.mark.parametrize("q", [0.5, 1, 1.5, 2, 4])
def test_only_the_ratio_of_alpha_and_beta_moves_the_map(q):
    X, y = regression()
    first, second = (br.Model(X, y, br.Lq(q, 5 * scale), scale).map().coef for scale in (1e-4, 1e4))
    assert_allclose(first, second, rtol=1e-10)
