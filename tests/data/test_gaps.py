"""Gaps that would cost most of the rows, and columns that only label the rows."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import bayesreg as br
from bayesreg.data import categories
from problems import ridge_posterior


def homes(n=80):
    """Most have no pool, a few have an unknown fence, and two an unknown area."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "area": rng.standard_normal(n),
            "pool": np.resize(["large", None, None, "small", None, None, None], n),
            "fence": rng.choice(["wire", "wood"], n),
            "street": rng.choice(["gravel", "paved"], n),
        }
    )
    y = table["area"] + table["pool"].notna() + rng.standard_normal(n)
    table.loc[[7, 14], "fence"] = None
    table.loc[[0, 1], "area"] = np.nan
    return table, y


TABLE, Y = homes()
NAMES = (
    *("area", "pool[(missing)]", "pool[large]", "pool[small]"),
    *("fence[(missing)]", "fence[wire]", "fence[wood]", "street[paved]"),
)
INDICATORS = pd.get_dummies(TABLE[2:].fillna("(missing)"), dtype=float).drop(columns="street_gravel")
EXPECTED = ridge_posterior(INDICATORS.to_numpy(float), Y[2:].to_numpy(), 2, 3)[0]
RIDGE = br.Gaussian(2), 3


def from_dask(table, **options):
    frame = dd.from_pandas(table.assign(y=Y), npartitions=3)
    texts = [name for name in ("pool", "fence", "street") if name in table]
    frame = frame.astype({name: pd.CategoricalDtype(sorted(table[name].dropna().unique())) for name in texts})
    return br.Model(frame.drop(columns="y"), frame["y"], *RIDGE, **options)


BUILDERS = {
    "pandas": lambda table, **options: br.Model(table, Y, *RIDGE, **options),
    "category": lambda table, **options: br.Model(table.astype({"pool": "category"}), Y, *RIDGE, **options),
    "polars": lambda table, **options: br.Model(pl.from_pandas(table), Y.to_numpy(), *RIDGE, **options),
    "arrow": lambda table, **options: br.Model(pa.Table.from_pandas(table), Y.to_numpy(), *RIDGE, **options),
    "dask": from_dask,
    "formula": lambda table, **options: br.Model.from_formula("y ~ .", table.assign(y=Y), *RIDGE, **options),
    "estimator": lambda table, **options: br.BayesRegressor(*RIDGE, **options).fit(table, Y).model_,
}


@pytest.mark.parametrize("always_dense", [0, 10**6])
@pytest.mark.parametrize("kind", BUILDERS)
def test_gaps_in_categories_that_would_cost_most_rows_are_a_level(kind, always_dense, monkeypatch):
    monkeypatch.setattr(categories, "_ALWAYS_DENSE", always_dense)
    model = BUILDERS[kind](TABLE, missing="drop")
    assert (model.n, model.names) == (78, NAMES)
    assert "the level (missing) in 'pool', 'fence'." in model.notes[0]
    assert model.notes[1] == "Left out 2 incomplete rows."
    assert_allclose(model.map().coef, EXPECTED[1:])
    predicted = model.map().predict(TABLE)
    assert np.isnan(predicted[:2]).all()
    assert_allclose(predicted[2:], EXPECTED[0] + INDICATORS @ EXPECTED[1:])


@pytest.mark.parametrize("kind", BUILDERS)
def test_fewer_gaps_cost_their_rows(kind):
    model = BUILDERS[kind](TABLE.fillna({"pool": "none"}), missing="drop")
    assert model.notes == ("Left out 4 incomplete rows.",)


@pytest.mark.parametrize("kind", BUILDERS)
def test_gaps_in_numbers_are_never_a_level(kind):
    table = TABLE.fillna({"pool": "none"}).assign(area=TABLE["area"][:22])
    with pytest.warns(UserWarning, match="gaps cost 62 of 80 rows") as caught:
        assert BUILDERS[kind](table, missing="drop").n == 18
    assert len(caught) == 1


@pytest.mark.parametrize("kind", ["pandas", "formula"])
def test_a_column_that_leaves_no_row_is_named(kind):
    with pytest.raises(ValueError, match=r"every row has a gap.*'depth'"):
        BUILDERS[kind](TABLE.assign(depth=np.nan), missing="drop")


@pytest.mark.parametrize("kind", ["pandas", "formula"])
def test_the_level_lasts_through_saving_and_suits_a_lone_new_row(kind, tmp_path):
    posterior = BUILDERS[kind](TABLE, missing="drop").sample(method="gibbs", seed=0)
    posterior.save(tmp_path / "fit.nc")
    loaded, expected = br.load(tmp_path / "fit.nc"), posterior.predict(TABLE[2:3])
    # With nothing but a gap, the column has no type of text.
    row = TABLE[2:3].to_dict("list") | {"pool": [None]}
    for table in (pd.DataFrame(row | {"pool": np.nan}), pd.DataFrame(row), pl.DataFrame(row), pa.table(row)):
        assert_allclose(loaded.predict(table), expected)
    assert loaded.predict(TABLE[2:3].assign(street=None)).isna().all(axis=None)


def test_later_rows_keep_the_level():
    first = br.Model(TABLE[:40], Y[:40], *RIDGE, missing="drop")
    assert_allclose(first.update(TABLE[40:], Y[40:]).map().coef, EXPECTED[1:])
    later = dd.from_pandas(TABLE.assign(y=Y)[40:], npartitions=2).categorize()
    assert_allclose(first.update(later.drop(columns="y"), later["y"]).map().coef, EXPECTED[1:])
    table = TABLE.assign(y=Y)
    first = br.Model.from_formula("y ~ .", table[:40], *RIDGE, missing="drop")
    assert_allclose(first.update(table[40:]).map().coef, EXPECTED[1:])


def test_a_tick_or_nothing_is_one_indicator():
    ticks = pd.DataFrame({"pool": np.where(TABLE["pool"].notna(), "x", None)})
    fit = br.Model(ticks, Y, br.Gaussian(0), 1, missing="drop").map()
    means = Y.groupby(TABLE["pool"].notna()).mean()
    assert fit.names == ("pool[x]",)
    assert_allclose([fit.intercept, fit.intercept + fit.coef[0]], means)


@pytest.mark.parametrize("kind", BUILDERS)
@pytest.mark.parametrize(
    "labels", [{"rownames": [f"house {k}" for k in range(80)]}, {"Unnamed: 0": np.argsort(np.argsort(Y))}]
)
def test_row_labels_are_left_out(kind, labels):
    table = TABLE.assign(**labels)
    model = BUILDERS[kind](table, missing="drop")
    assert model.notes[0] == f"Left out as row labels: {next(iter(labels))!r}."
    assert_allclose(model.map().coef, EXPECTED[1:])
    assert_allclose(model.map().predict(table), model.map().predict(TABLE))


def test_row_labels_that_were_chosen_are_a_feature():
    table = pd.DataFrame({"rownames": np.arange(80), "area": TABLE["area"].fillna(0)})
    assert br.Model(table[["rownames"]], Y, *RIDGE).names == ("rownames",)
    model = br.Model.from_formula("y ~ . + rownames", table.assign(y=Y), *RIDGE)
    assert (model.names, model.notes) == (("area", "rownames"), ())
    assert br.Model(table, Y, *RIDGE).update(table, Y).names == ("area",)


def test_codes_stored_as_text_may_have_a_level_for_their_gaps():
    codes = [str(10_000 + i % 20) if i % 3 == 0 else None for i in range(180)]
    model = br.Model(pd.DataFrame({"zip": codes}), np.sin(range(180)), br.Gaussian(), missing="drop")
    assert len(model.names) == 21
