"""Categories that arrive in parts: by update, or in the partitions of a Dask frame."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import bayesreg as br


def table(*batches):
    rng = np.random.default_rng(0)
    kind = list("".join(batches))
    X = pd.DataFrame({"size": rng.normal(size=len(kind)), "kind": kind})
    X["side"] = np.resize(["left", "right"], len(X))
    return X, X["size"] + X.kind.map(ord) % 3 + rng.normal(size=len(X))


def assert_same_model(model, whole):
    assert model.names == whole.names
    assert model.n == whole.n
    for found, wanted in zip(model.normal_equations(), whole.normal_equations(), strict=True):
        assert_allclose(found, wanted, atol=1e-10)
    assert_allclose(model.map().coef, whole.map().coef, atol=1e-6)
    assert_allclose(model.map().intercept, whole.map().intercept, atol=1e-6)
    assert_allclose(model.log_evidence().value, whole.log_evidence().value, atol=1e-6)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    "batches",
    [
        ("bdf" * 9, "aebb" * 5),
        ("bdd" * 9, "c"),
        ("b" * 20, "a" * 9, "cab" * 5),
        ("b" * 20, "c" * 9),
        ("bd", "ace", "abcdef" * 5),
        ("bd" * 20, "xyz"),
    ],
)
def test_update_with_new_levels_is_the_model_of_all_the_rows(batches, intercept):
    X, y = table(*batches)
    ends = np.cumsum([len(batch) for batch in batches])
    model = br.Model(
        X[: ends[0]].astype({"kind": "category"}), y[: ends[0]], br.Gaussian(), intercept=intercept
    )
    for part in map(slice, ends[:-1], ends[1:], strict=True):
        model = model.update(X[part], y[part])
    assert_same_model(model, br.Model(X, y, br.Gaussian(), intercept=intercept))


def test_new_levels_keep_their_declared_order():
    X, y = table("zb" * 9, "m" * 5)
    X = X.astype({"kind": pd.CategoricalDtype(list("zmqb"))})
    model = br.Model(X[:18], y[:18], br.Gaussian()).update(X[18:], y[18:])
    assert model.names[1:4] == ("kind[z]", "kind[m]", "kind[b]")


def test_new_levels_in_a_series_or_a_polars_frame():
    X, y = table("bd" * 9, "ab" * 5)
    for data in X.kind, pl.from_pandas(X):
        model = br.Model(data[:18], y[:18], br.Gaussian()).update(data[18:], y[18:])
        assert_same_model(model, br.Model(data, y, br.Gaussian()))


def test_a_level_only_in_dropped_rows_is_not_added():
    X, y = table("bd" * 9, "abc")
    y[18] = np.nan
    model = br.Model(X[:18], y[:18], br.Gaussian(), missing="drop").update(X[18:], y[18:])
    assert_same_model(model, br.Model(X, y, br.Gaussian(), missing="drop"))


def test_copies_are_recognised_across_a_change_of_levels():
    X, y = table("bdb", "a")
    again = [0, 1, 2, 3, 3]
    model = br.Model(X[:3], y[:3], br.Gaussian()).update(X.iloc[again], y.iloc[again])
    whole = br.Model(X.iloc[[0, 1, 2, *again]], y.iloc[[0, 1, 2, *again]], br.Gaussian())
    assert model._summary.copies == whole._summary.copies == 4


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("levels", ["db", "dbf"])
def test_dask_drops_unused_levels_and_incomplete_rows_in_one_pass(levels, intercept):
    X, y = table("d" * 10, levels * 15, "a")
    rows = X.astype({"kind": pd.CategoricalDtype(list("fdcba")), "side": "category"}).assign(y=y)
    rows.loc[[*range(10), len(rows) - 1], "y"] = np.nan
    rows.loc[12, "kind"] = None
    reads = []

    def read(start, case):
        reads.append(start)
        return rows[start : start + 10]

    # Dask would reuse the plan of an earlier case that looks the same, and with it that case's list.
    frame = dd.from_map(read, range(0, 70, 10), args=[intercept], meta=rows[:0])
    options = {"intercept": intercept, "missing": "drop"}
    model = br.Model(frame[list(X)], frame.y, br.Gaussian(), **options)
    assert sorted(reads) == list(range(0, 70, 10))
    assert model._source.dropped == 12
    assert_same_model(model, br.Model(rows[list(X)], rows.y, br.Gaussian(), **options))


def test_dask_text_needs_categorize():
    X, y = table("bd" * 9, "abe" * 5)
    frame = dd.from_pandas(X.assign(y=y), npartitions=3)
    with pytest.raises(ValueError, match=r"kind.*side.*\.categorize\(\)"):
        br.Model(frame[list(X)], frame.y, br.Gaussian())
    first = br.Model(X[:18], y[:18], br.Gaussian())
    rest = frame.loc[18:]
    with pytest.raises(ValueError, match=r"new level.*\.categorize\(\)"):
        first.update(rest, rest.y)
    rest = rest.categorize(["kind"])
    assert_same_model(first.update(rest, rest.y), br.Model(X, y, br.Gaussian()))


def test_dask_refuses_a_column_of_identifiers():
    X, y = table("abcdefghijklmnop")
    frame = dd.from_pandas(X.assign(y=y), npartitions=2).categorize()
    with pytest.raises(ValueError, match="'kind' of X is different in nearly every row"):
        br.Model(frame[list(X)], frame.y, br.Gaussian())
