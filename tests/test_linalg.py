import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from numba.core.errors import TypingError
from numpy.testing import assert_allclose

from bayesreg.linalg.blas import cholesky, cholesky_solve, mirror, products, routine
from bayesreg.linalg.eigen import eigen
from bayesreg.linalg.factors import least_eigenvalue
from bayesreg.linalg.vectors import add_rows
from problems import SEEDS, regression


@given(SEEDS, st.integers(1, 9))
def test_solving_with_the_leading_block_of_a_factor(seed, size):
    X, y = regression(30, 9, seed)
    gram, x = X.T @ X, y[:size].copy()
    cholesky_solve(np.ascontiguousarray(np.linalg.cholesky(gram).T[:size]), x)
    assert_allclose(gram[:size, :size] @ x, y[:size], atol=1e-9)


@given(SEEDS, st.integers(2, 5))
def test_a_near_dependence_is_measured_in_any_units(seed, digits):
    X, _ = regression(30, 6, seed)
    X[:, 5] = X[:, 0] - X[:, 3] + 10.0**-digits * X[:, 5]
    X *= np.logspace(-6, 6, 6)
    squares = (X**2).sum(0)
    exact = np.linalg.svd(X / squares**0.5, compute_uv=False)[-1] ** 2
    estimate = least_eigenvalue(np.ascontiguousarray(np.linalg.qr(X, mode="r")), squares)
    assert 0.999 < estimate / exact < 2


@given(SEEDS, st.integers(0, 11), st.integers(0, 3))
def test_adding_rows(seed, count, start):
    rows, weights = regression(11, 8, seed)
    x = np.ones(5)
    add_rows(x, weights[:count], rows, start)
    assert_allclose(x, 1 + weights[:count] @ rows[:count, start : start + 5], atol=1e-12)


@pytest.mark.parametrize("size", [1, 2, 31, 32, 150])
def test_eigenvectors_and_projections_onto_them(size):
    X, y = regression(200, size)
    gram = X.T @ X
    values, basis = eigen(gram)
    assert_allclose(gram, X.T @ X, rtol=0)
    assert_allclose(values, np.linalg.svd(X, compute_uv=False)[::-1] ** 2)
    assert_allclose(basis.matrix * values @ basis.matrix.T, gram, atol=1e-8)
    assert_allclose(basis.project(y[:size]), y[:size] @ basis.matrix, atol=1e-10)


@pytest.mark.parametrize("of_rows", [True, False])
@pytest.mark.parametrize("shape", [(20, 3), (3, 20), (0, 3), (3, 0)])
def test_products_are_added_to_what_is_kept(shape, of_rows):
    matrix = np.random.default_rng(0).normal(size=shape)
    expected = matrix @ matrix.T if of_rows else matrix.T @ matrix
    out = np.ones_like(expected)
    products(matrix, of_rows, 0.5, out)
    mirror(out, of_rows)
    assert_allclose(out, expected + 0.5, atol=1e-12)


def test_cholesky_says_whether_the_matrix_is_positive_definite():
    matrix = np.array([[4.0, 2], [2, 10]])
    assert cholesky(matrix, 0.0)
    assert_allclose(np.triu(matrix), [[2, 1], [0, 3]])
    assert not cholesky(np.array([[1.0, 2], [2, 1]]), 0.0)


def test_wrong_shapes_never_reach_blas():
    with pytest.raises(ValueError, match="not square"):
        cholesky(np.ones((3, 2)), 0.0)
    with pytest.raises(ValueError, match="smaller than the vector"):
        cholesky_solve(np.eye(2), np.ones(3))
    with pytest.raises(ValueError, match="do not fit"):
        products(np.ones((3, 2)), True, 0.0, np.eye(2))


def test_a_new_routine_takes_only_contiguous_doubles():
    dscal = routine("blas", "dscal")
    double = njit(lambda x: dscal((len(x), 2.0, x, 1)))
    x = np.arange(4.0)
    double(x)
    assert_allclose(x, [0, 2, 4, 6])
    for wrong in (x[::2], x.astype(np.float32)):
        with pytest.raises(TypingError, match="C-contiguous float64"):
            double(wrong)
