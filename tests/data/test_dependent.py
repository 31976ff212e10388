"""Exactly dependent columns take short cuts, which must agree with an SVD of the rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from bayesreg.data.rows import Rows
from bayesreg.data.summarise import summarise
from bayesreg.data.summary import Factor, merge
from bayesreg.problem.spectrum import decompose

N = 1500


def indicators(noise, near_copy=None):
    rng = np.random.default_rng(0)
    town = rng.integers(80, size=N)
    frame = pd.DataFrame({"town": town, "county": town // 10, "kind": rng.integers(3, size=N)}).astype(
        "category"
    )
    frame["size"] = rng.normal(size=N)
    if near_copy:
        frame["again"] = frame["size"] + near_copy * rng.normal(size=N)
    X = Rows.read(frame, np.zeros(N)).X
    return frame, X, X @ rng.normal(size=X.shape[1]) + noise * rng.normal(size=N)


@pytest.mark.parametrize("route", ["frame", "sparse", "merged"])
@pytest.mark.parametrize(("noise", "near_copy"), [(1, None), (1e-7, None), (1, 1e-2), (1, 1e-8)])
def test_the_spectrum_is_that_of_the_rows(route, noise, near_copy):
    frame, X, y = indicators(noise, near_copy)
    weights = np.random.default_rng(1).uniform(0.5, 2, N)
    rows = Rows.read(sparse.csr_array(X) if route == "sparse" else frame, y, weights)
    parts = [rows[:200], rows[200:900], rows[900:]] if route == "merged" else [rows]
    spectrum = decompose(merge(*map(summarise, parts)).centred)

    table = np.c_[X, y]
    table = (table - np.average(table, axis=0, weights=weights)) * np.sqrt(weights)[:, None]
    left, values, right = np.linalg.svd(table[:, :-1], full_matrices=False)
    rank = 79 + 2 + (2 if near_copy else 1)
    projections = table[:, -1] @ left[:, :rank]
    assert_allclose(np.sort(spectrum.values)[::-1], values[:rank], rtol=1e-11, atol=1e-12)
    assert_allclose(spectrum.residual, np.sum((table[:, -1] - left[:, :rank] @ projections) ** 2), rtol=1e-7)
    ridge = (projections * values[:rank] / (values[:rank] ** 2 + 0.1)) @ right[:rank]
    assert_allclose(spectrum.ridge(np.array([0.1]))[0], ridge, atol=1e-11)


@pytest.mark.parametrize("container", [lambda frame, X: frame, lambda frame, X: sparse.csr_array(X)])
def test_indicators_need_no_qr_of_the_rows_and_no_svd(container, monkeypatch):
    frame, X, y = indicators(1)
    monkeypatch.delattr("bayesreg.data.summarise._triangle")
    monkeypatch.delattr("bayesreg.problem.spectrum._svd")
    rows = Rows.read(container(frame, X), y)
    for summary in summarise(rows), merge(summarise(rows[:200]), summarise(rows[200:])):
        assert len(decompose(summary.centred).values) == 82


def test_repeated_and_unsorted_entries_of_a_sparse_row_add_up():
    rng = np.random.default_rng(0)
    indices = np.c_[rng.integers(1, 12, size=(60, 3)), np.zeros((60, 2), int)].ravel()
    X = sparse.csr_array((rng.normal(size=300), indices, np.arange(0, 301, 5)))
    centred = X.toarray() - X.toarray().mean(axis=0)
    summary = summarise(Rows.read(X, rng.normal(size=60)))
    assert_allclose(summary.centred.normal_matrix, centred.T @ centred, atol=1e-12)


@pytest.mark.parametrize("noise", [1, 0])
def test_repeated_rows_of_wide_data_need_no_svd(noise, monkeypatch):
    rng = np.random.default_rng(0)
    distinct = rng.normal(size=(60, 200)) / 100 + np.outer(rng.normal(size=60), np.arange(200) < 100)
    design = distinct[rng.integers(60, size=120)]
    target = design @ rng.normal(size=200) + noise * rng.normal(size=120)
    monkeypatch.delattr("bayesreg.problem.spectrum._svd")
    spectrum = decompose(Factor(design, target))

    left, values, right = np.linalg.svd(design, full_matrices=False)
    rank = len(np.unique(design, axis=0))
    projections = target @ left[:, :rank]
    assert_allclose(spectrum.values[::-1], values[:rank], rtol=1e-9)
    residual = np.sum((target - left[:, :rank] @ projections) ** 2)
    assert_allclose(spectrum.residual, residual, rtol=1e-10, atol=1e-27 * (target @ target))
    ridge = (projections * values[:rank] / (values[:rank] ** 2 + 0.1)) @ right[:rank]
    assert_allclose(spectrum.ridge(np.array([0.1]))[0], ridge, atol=1e-9)
