import tracemalloc

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import bayesreg as br
from bayesreg.data.rows import Rows
from bayesreg.data.summarise import summarise
from bayesreg.data.summary import merge
from problems import SEEDS, degenerate, regression


def assert_summarises(summary, X, y, weights):
    table = np.column_stack([X, y])
    mean = np.average(table, axis=0, weights=weights)
    gram = (table - mean).T * weights @ (table - mean)
    sizes = np.sqrt(weights @ table**2) + 1e-300
    assert summary.weight == pytest.approx(weights.sum())
    assert_allclose((np.append(summary.x_mean, summary.y_mean) - mean) / sizes, 0, atol=1e-12)
    assert_allclose((summary.centred.table_gram - gram) / sizes / sizes[:, None], 0, atol=1e-12)


@given(SEEDS, st.sampled_from([np.asarray, sparse.csr_array]))
def test_merging_in_any_grouping(seed, container):
    X, y = degenerate(seed)
    rng = np.random.default_rng(seed)
    weights, groups = rng.integers(0, 3, len(y)) + (np.arange(len(y)) == 0) / 2, rng.integers(0, 5, len(y))
    parts = [
        summarise(Rows.read(container(X[groups == g]), y[groups == g], weights[groups == g]))
        for g in range(5)
    ]
    while len(parts) > 1:
        rng.shuffle(parts)
        count = rng.integers(2, 4)
        parts = [merge(*parts[:count]), *parts[count:]]
    assert_summarises(parts[0], X, y, weights)


@pytest.mark.parametrize("dependent", [False, True])
@pytest.mark.parametrize("order", "CF")
def test_data_large_enough_for_threads(order, dependent):
    X, y = regression(60_001, 60)
    X[:, 1] = X[:, 2] if dependent else np.sort(X[:, 1])
    weights = np.arange(len(y)) % 3.0
    assert_summarises(summarise(Rows.read(np.asarray(X, order=order), y, weights)), X, y, weights)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("lam", [0, 1e-12])
def test_an_ill_conditioned_polynomial_matches_high_precision(lam, container):
    x, y = br.datasets.sine(40)
    X = (x[:, None] + 1) ** np.arange(1, 10)
    with mpmath.workdps(80):
        design = mpmath.matrix(np.column_stack([np.ones(40), X]).tolist())
        normal = design.T * design + mpmath.diag([0] + [lam] * 9)
        expected = np.array(
            mpmath.lu_solve(normal, design.T * mpmath.matrix(y.tolist())).tolist(), float
        ).ravel()
    fit = br.Model(container(X), y, br.Gaussian(lam), 1).map()
    assert_allclose(np.append(fit.intercept, fit.coef), expected, rtol=1e-5)


def peak_memory(call):
    call()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("shape", [(100_000, 200), (400, 50_000)])
@pytest.mark.parametrize("prior", [br.Laplace(2), br.Gaussian(2), br.Gaussian()])
def test_sparse_data_is_never_made_dense(prior, shape):
    X = sparse.random_array(shape, density=0.004, rng=0, format="csr")
    y = X[:, :50].sum(axis=1)
    assert peak_memory(lambda: br.Model(X, y, prior, 1).map()) < 8 * np.prod(shape) / 5


def test_wide_data_makes_no_square_matrix():
    X, y = regression(20, 20_000)
    assert peak_memory(lambda: br.Model(X, y, br.Gaussian()).exact().summary()) < 5 * X.nbytes


@pytest.mark.parametrize("shape", [(60, 12), (12, 60), (12, 900)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("q", [0.5, 1, 1.5, 2])
def test_sparse_equals_dense(q, intercept, shape):
    X, y = regression(*shape)
    X[:, 2:] *= X[:, 2:] > X[:, 2:].mean(0)
    X[:, 1] += 1e4 * intercept
    X[:, -3:] = np.eye(3)[np.arange(shape[0]) % 3]
    options = {"intercept": intercept, "standardize": True, "weights": 1 + np.arange(shape[0]) % 2}
    for prior in (br.Lq(q, 2, mean=0.01, factors=np.arange(shape[1]) > 0), br.Lq(q)):
        thin, full = (br.Model(data, y, prior, 3, **options).map() for data in (sparse.csr_array(X), X))
        assert_allclose(thin.predict(X), full.predict(X), atol=1e-6)


def test_wide_sparse_data_that_flat_coefficients_make_tall():
    X, y = regression(10, 12)
    prior = br.Gaussian(2, factors=np.arange(12) > 3)
    thin, full = (br.Model(data, y, prior, 3).exact() for data in (sparse.csr_array(X), X))
    assert_allclose(thin.summary(), full.summary())


@pytest.mark.parametrize("container", [np.array, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("copies", [1, 3000])
def test_least_squares_is_refined_where_the_gram_matrix_loses_digits(container, copies):
    X = np.arange(21.0)[:, None] ** np.arange(1, 6)
    # Sixth differences are orthogonal to every quintic, so these whole numbers are exactly the residuals.
    residuals = np.convolve(np.random.default_rng(0).integers(-60, 60, 15), [1, -6, 15, -20, 15, -6, 1])
    y = 1 + X.sum(1) + residuals
    fit = br.Model(container(np.tile(X, (copies, 1))), np.tile(y, copies), br.Gaussian(0), 1).map()
    assert_allclose([fit.intercept, *fit.coef], 1, rtol=2e-8)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("layout", ["C", "F", "strided", "float32", "read-only"])
def test_every_layout_gives_the_normal_equations_when_the_last_block_is_one_row(layout, weighted):
    rng = np.random.default_rng(0)
    n, p = 2 * (2**16 // 32) + 1, 30
    values = (5 + rng.standard_normal((n, p))).astype(np.float32).astype(float)
    y = values[:, 0] + rng.standard_normal(n)
    weights = rng.uniform(0.5, 2, n) if weighted else np.ones(n)
    X = {
        "C": values,
        "F": np.asfortranarray(values),
        "strided": np.asfortranarray(np.vstack([values, values]))[:n],
        "float32": np.asfortranarray(values, np.float32),
        "read-only": np.broadcast_to(values, (n, p)),
    }[layout]
    model = br.Model(X, y, br.Gaussian(1), 1, weights=weights if weighted else None)
    gram, products = model.normal_equations()
    centred = values - np.average(values, axis=0, weights=weights)
    np.testing.assert_allclose(gram, centred.T * weights @ centred, atol=1e-8)
    np.testing.assert_allclose(products, centred.T * weights @ y, atol=1e-8)
    assert X.flags.writeable == (layout != "read-only")
