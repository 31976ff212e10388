from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import bayesreg as br
from bayesreg.data.inputs import read_features
from problems import named, regression

CONTAINERS = {
    "list": np.ndarray.tolist,
    "int8": lambda X: X.astype("i1"),
    "float16": lambda X: X.astype("f2"),
    "big-endian": lambda X: X.astype(">f8"),
    "long double": lambda X: X.astype(np.longdouble),
    "object": lambda X: X.astype(object),
    "by column": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "pandas": named,
    "unnamed pandas": pd.DataFrame,
    "nullable": lambda X: named(X).astype("Int64"),
    "mixed": lambda X: named(X).astype({"f0": "int32", "f1": "float64[pyarrow]"}),
    "decimals": lambda X: named(X).map(Decimal),
    "polars": lambda X: pl.from_pandas(named(X)),
    "arrow": lambda X: pa.Table.from_pandas(named(X)),
    "xarray": xr.DataArray,
    "csr": sparse.csr_matrix,
    "coo of ints": lambda X: sparse.coo_array(X.astype("i1")),
}


def ridge(X, y, **options):
    return br.Model(X, y, br.Gaussian(2), 3, **options)


@pytest.mark.parametrize("shape", [(30, 3), (5, 9)])
@pytest.mark.parametrize("kind", CONTAINERS)
def test_every_container_gives_the_same_answers(kind, shape):
    X, y = regression(*shape)
    X = np.round(12 * X) * (X > 0)
    data, plain = CONTAINERS[kind](X), ridge(X, y)
    model = ridge(data, y)
    assert_allclose(model.map().predict(data).astype(float), plain.map().predict(X))
    assert_allclose(model.exact().predict(data), plain.exact().predict(X))
    assert_allclose(
        model.sample(method="gibbs", seed=0).predict(data)["mean"], plain.map().predict(X), atol=0.05
    )


def test_booleans_and_single_columns():
    X, y = regression()
    flag = X[:, 0] > X[:, 0].mean()
    expected = ridge(1.0 * flag[:, None], y).map().coef
    for column in (flag, list(flag), pd.Series(flag, dtype="boolean"), pl.Series("on", flag)):
        assert_allclose(ridge(column, y[:, None]).map().coef, expected)
    assert ridge(pl.Series("on", flag), pl.Series(y)).names == ("on",)
    with pytest.raises(ValueError, match="lacks the column 'on'"):
        ridge(pd.Series(flag, name="on"), y).map().predict(pd.Series(flag, name="off"))


def test_the_users_arrays_are_untouched():
    for shape in [(30, 3), (5, 9)]:
        X, y = regression(*shape)
        arrays = [X, y, np.arange(len(y)) + 0.5, sparse.csc_array(X)]
        before = [array.copy() for array in arrays]
        for features in (X, arrays[3]):
            ridge(features, y, weights=arrays[2], standardize=True).replace(beta=None).fit_prior("cv").map()
        assert all((old != new).sum() == 0 for old, new in zip(before, arrays, strict=True))
        assert X.flags.writeable


@pytest.mark.parametrize("shape", [(300, 3), (12, 20)])
@pytest.mark.parametrize("edit", ["nudge", "swap"])
def test_editing_x_changes_nothing_or_is_noticed(edit, shape):
    X, y = regression(*shape)
    model = br.Model(X, y, br.Gaussian())
    posterior, expected = (
        model.sample(method="gibbs", seed=0),
        br.Model(X.copy(), y.copy(), br.Gaussian()).map(),
    )
    if edit == "nudge":
        X[7, 1] += 1e-5
    else:
        X[[0, 1]] = X[[1, 0]]
    y[:] = 0
    assert_array_equal(model.map().coef, expected.coef)
    for call in (posterior.loo, lambda: model.fit_prior("cv"), lambda: model.fit_prior("cv", folds=3)):
        with pytest.raises(ValueError, match="X has changed"):
            call()


def test_frames_are_matched_by_name_and_keep_their_index():
    X, y = regression()
    frame = named(X).set_axis(range(100, 140))
    jumbled = frame.iloc[:, ::-1].assign(note="text")
    updated = ridge(frame[:9], y[:9]).update(jumbled[9:], y[9:]).exact()
    assert_allclose(updated.predict(pl.from_pandas(jumbled)), ridge(X, y).exact().predict(X))
    assert updated.predict(jumbled).index.equals(frame.index)
    with pytest.raises(ValueError, match="lacks the column 'f2'"):
        updated.predict(frame.drop(columns="f2"))
    with pytest.raises(ValueError, match="'f1' of X has a missing value"):
        updated.predict(frame.assign(f1=np.nan))


class ArrowStream:
    """Another library's table, which offers only Arrow's stream protocol."""

    def __init__(self, table):
        self.__arrow_c_stream__ = table.__arrow_c_stream__


@pytest.mark.parametrize(
    "container",
    [
        lambda table: table.to_batches()[0],
        lambda table: table.to_batches()[0].to_struct_array(),
        lambda table: table.to_reader(max_chunksize=7),
        ArrowStream,
    ],
)
def test_arrow_containers_keep_their_names(container):
    X, y = regression()
    table = pa.Table.from_pandas(named(X))
    fit = ridge(container(table), container(pa.table({"y": y}))).map()
    assert fit.names == tuple(table.column_names)
    assert_allclose(fit.predict(container(table.select([2, 0, 3, 1]))), ridge(X, y).map().predict(X))
    assert_allclose(ridge(pa.array(X[:, 0]), pa.array(y)).map().coef, ridge(X[:, 0], y).map().coef)


def test_an_xarray_array_keeps_the_names_of_its_columns():
    X, y = regression()
    array = xr.DataArray(named(X))
    assert_allclose(
        ridge(array, xr.DataArray(pd.Series(y))).map().predict(array[:, ::-1]), ridge(X, y).map().predict(X)
    )


def test_each_column_remembers_the_rounding_of_its_own_type():
    X = np.ones((3, 4))
    for container in (np.asarray, sparse.csr_array, named, pl.DataFrame, lambda X: pd.Series(X[:, 0])):
        for dtype, bits in (("f4", 23), ("f8", 52), ("i2", 52)):
            assert np.all(read_features(container(X.astype(dtype))).rounding == 2.0**-bits)
    mixed = named(X).astype({"f0": "f2", "f1": "Float32", "f2": "int8"})
    for frame in (mixed, pa.Table.from_pandas(mixed)):
        assert_array_equal(np.log2(read_features(frame).rounding), [-10, -23, -52, -52])


def spoiled(X, value):
    X = X.astype(type(value) if isinstance(value, float) else object)
    X[2, 1] = value
    return X


@pytest.mark.parametrize("shape", [(30, 3), (4, 9)])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: {"X": spoiled(X, np.nan)}, "'x1' of X has a missing value .* row 2"),
        (
            lambda X, y: {"X": sparse.csr_array(spoiled(X, np.inf))},
            "'x1' of X has an infinite value .* row 2",
        ),
        (lambda X, y: {"X": spoiled(X, None)}, "'x1' of X has a missing"),
        (lambda X, y: {"X": spoiled(X, "3")}, "'3' in row 2 in column 1"),
        (lambda X, y: {"X": spoiled(X, 1e200)}, "'x1' of X has values of size 1e\\+200"),
        (lambda X, y: {"X": X * 1e-200}, "change its units"),
        (lambda X, y: {"X": np.ma.masked_equal(X, X[2, 1])}, "'x1' of X has a missing"),
        (lambda X, y: {"X": named(spoiled(X, np.nan)).convert_dtypes()}, "'f1' of X has a missing"),
        (lambda X, y: {"X": pl.from_pandas(named(spoiled(X, np.nan)))}, "'f1' of X has a missing"),
        (lambda X, y: {"X": named(X).assign(day=pd.Timestamp(0))}, "'day'"),
        (lambda X, y: {"X": named(X).assign(code="12")}, "'code'"),
        (lambda X, y: {"X": named(X).rename(columns={"f1": "f0"})}, "more than one column called 'f0'"),
        (lambda X, y: {"X": X + 1j}, "real"),
        (lambda X, y: {"X": X[None]}, "dimensions"),
        (lambda X, y: {"X": [[1, 2], [3]]}, "unequal"),
        (lambda X, y: {"X": X[:0], "y": y[:0]}, "no rows"),
        (lambda X, y: {"y": y[1:]}, "rows, but y has"),
        (lambda X, y: {"y": np.c_[y, y]}, "one number for each row"),
        (lambda X, y: {"y": np.where(y == y[3], np.nan, y)}, "y has a missing .* row 3"),
        (lambda X, y: {"X": named(X), "y": pd.Series(y)[::-1]}, "index of y"),
        (lambda X, y: {"X": named(X), "weights": pd.Series(y**2)[::-1]}, "index of weights"),
        (lambda X, y: {"weights": 1 - np.arange(len(y))}, "weights .* row 2"),
        (lambda X, y: {"weights": 0 * y}, "weight is above zero"),
    ],
)
def test_bad_input_is_named(change, message, shape):
    X, y = regression(*shape)
    with pytest.raises((TypeError, ValueError), match=message):
        ridge(**{"X": X, "y": y} | change(X, y))
