"""Text, categories and gaps in frames."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import bayesreg as br
from bayesreg.data import categories
from bayesreg.data.inputs import read_features
from problems import ridge_posterior

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "dose": RNG.standard_normal(60),
        "site": RNG.choice(["coast", "hills", "plain"], 60),
        "treated": RNG.choice(["no", "yes"], 60),
    }
)
Y = (TABLE["dose"] + (TABLE["site"] == "hills") + RNG.standard_normal(60)).to_numpy()
INDICATORS = pd.get_dummies(TABLE, dtype=float).drop(columns="treated_no").to_numpy()
NAMES = ("dose", "site[coast]", "site[hills]", "site[plain]", "treated[yes]")
CONTAINERS = {
    "text": lambda table: table,
    "objects": lambda table: table.astype({"site": object, "treated": "string"}),
    "category": lambda table: table.astype(
        {"site": pd.CategoricalDtype(["coast", "unused", "hills", "plain"])}
    ),
    "arrow types": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "polars categorical": lambda table: pl.from_pandas(table).cast({"site": pl.Categorical}),
    "polars enum": lambda table: pl.from_pandas(table).cast({"treated": pl.Enum(["no", "yes"])}),
    "arrow": pa.Table.from_pandas,
    "arrow dictionary": lambda table: pa.Table.from_pandas(table.astype({"site": "category"})),
}


def ridge(X, y=Y, **options):
    return br.Model(X, y, br.Gaussian(2), 3, **options)


@pytest.mark.parametrize("kind", CONTAINERS)
@pytest.mark.parametrize("always_dense", [0, 10**6])
def test_every_container_gives_ridge_on_the_indicators(kind, always_dense, monkeypatch):
    monkeypatch.setattr(categories, "_ALWAYS_DENSE", always_dense)
    fit, expected = ridge(CONTAINERS[kind](TABLE)).map(), ridge_posterior(INDICATORS, Y, 2, 3)[0]
    assert fit.names == NAMES
    assert_allclose(fit.coef, expected[1:])
    # One row has only one level of each category.
    assert_allclose(fit.predict(CONTAINERS[kind](TABLE[7:8])), expected[0] + INDICATORS[7] @ expected[1:])
    assert_allclose(fit.predict(INDICATORS), fit.predict(TABLE.iloc[:, ::-1]))


def test_a_declared_order_names_the_later_level():
    ordered = TABLE.astype({"treated": pd.CategoricalDtype(["yes", "no"])})
    assert ridge(ordered).names[-1] == "treated[no]"


def test_numbered_categories_are_found_among_plain_numbers():
    cylinders = pd.Series([4, 6, 8] * 20, name="cylinders")
    fit = ridge(cylinders.astype("category")).map()
    assert_allclose(fit.predict(cylinders.astype(float).to_frame()[:3]), fit.intercept + fit.coef)


@pytest.mark.parametrize("kind", ["text", "objects", "polars", "arrow"])
def test_dropping_gaps_gives_the_fit_of_the_complete_rows(kind):
    table, y, weights = TABLE.copy(), Y.copy(), np.linspace(1, 2, 60)
    table.loc[2, ["dose", "site"]] = np.nan, "only in an incomplete row"
    table.loc[5, "treated"] = None
    y[7] = weights[9] = np.nan
    model = ridge(CONTAINERS[kind](table), y, weights=weights, missing="drop")
    kept = np.delete(np.arange(60), [2, 5, 7, 9])
    assert (model.n, model.names, model.notes) == (56, NAMES, ("Left out 4 incomplete rows.",))
    assert_allclose(model.map().coef, ridge(TABLE.loc[kept], Y[kept], weights=weights[kept]).map().coef)
    assert model.update(table[4:7], y[4:7]).notes == ("Left out 5 incomplete rows.",)


def test_one_error_lists_every_column_at_fault():
    table, y = TABLE.copy(), Y.copy()
    table.loc[2, "dose"] = y[3] = np.nan
    table.loc[5, "site"] = None
    with pytest.raises(ValueError, match=r"'dose'.*row 2.*'site'.*row 5.*y has.*row 3.*missing=\"drop\""):
        ridge(table, y)
    table = table.assign(
        patient=[f"P{i}" for i in range(60)],
        day=pd.Timestamp(0),
        power=["?", *map(str, np.arange(59) % 20)],
    )
    with pytest.raises(ValueError, match=r"'patient'.*nearly every.*'day'.*'power'.*'\?'.*'dose'.*'site'"):
        ridge(table)


@pytest.mark.parametrize("form", ["{}.5", "{},5", "-{}e-3", "${}", "{}%", "1,2{:02}.50"])
@pytest.mark.parametrize("distinct", [15, 60])
def test_measurements_stored_as_text_are_no_categories(form, distinct):
    table = pd.DataFrame({"dose": [form.format(i % distinct) for i in range(60)], "y": np.sin(range(60))})
    message = r"'dose'.* is numbers stored as text, such as .*: convert it to numbers"
    with pytest.raises(ValueError, match=message):
        br.Model(table[["dose"]], table["y"], br.Gaussian())
    with pytest.raises(ValueError, match=message):
        br.Model.from_formula("y ~ dose", table, br.Gaussian())


def test_numbers_are_levels_if_they_are_whole_or_few_or_declared():
    y = np.sin(range(60))
    table = pd.DataFrame(
        {
            "zip": [f"0{1000 + i % 15}" for i in range(60)],
            "size": ["0.5", "1.5", "2"] * 20,
            "code": pd.Categorical([f"{i % 12}.1" for i in range(60)]),
        }
    )
    assert len(br.Model(table, y, br.Gaussian()).names) == 15 + 3 + 12
    formula = br.Model.from_formula("y ~ C(code)", table.astype(str).assign(y=y), br.Gaussian())
    assert len(formula.names) == 12


def test_a_constant_text_is_left_to_the_prior_unless_it_is_the_only_text():
    model = ridge(TABLE.assign(country="Chile"))
    assert "'country[Chile]'" in model.notes[0]
    assert_allclose(model.map().coef, [*ridge(TABLE).map().coef, 0], atol=1e-12)
    with pytest.raises(ValueError, match=r"'country'.*same text"):
        ridge(TABLE[["dose"]].assign(country="Chile"))


def test_losing_most_rows_to_gaps_is_announced():
    with pytest.warns(UserWarning, match=r"gaps cost 40 of 60 rows.*'dose'"):
        ridge(TABLE.assign(dose=TABLE["dose"][:20]), missing="drop")


@pytest.mark.parametrize("always_dense", [0, 10**6])
def test_a_model_that_drops_gaps_predicts_nan_for_them(always_dense, monkeypatch, tmp_path):
    monkeypatch.setattr(categories, "_ALWAYS_DENSE", always_dense)
    table = TABLE.copy()
    table.loc[1, "dose"] = np.nan
    table.loc[3, "site"] = None
    model = ridge(table, missing="drop")
    model.sample(method="gibbs", seed=0).save(tmp_path / "fit.nc")
    for result in (model.map(), model.exact(), br.load(tmp_path / "fit.nc")):
        found, whole = (np.asarray(result.predict(rows[:5])) for rows in (table, TABLE))
        assert np.isnan(found[[1, 3]]).all()
        assert_allclose(found[[0, 2, 4]], whole[[0, 2, 4]])
    assert np.isnan(table["dose"][1])


def test_only_gaps_are_dropped():
    with pytest.raises(ValueError, match=r"'dose'.*infinite"):
        ridge(TABLE.assign(dose=np.inf), missing="drop")
    with pytest.raises(ValueError, match="every row has a gap"):
        ridge(TABLE.assign(dose=np.nan), missing="drop")
    with pytest.raises(ValueError, match="missing must be"):
        ridge(TABLE, missing="fill")
    with pytest.raises(ValueError, match=r"'site'.*leave out those rows"):
        ridge(TABLE).map().predict(TABLE.assign(site=None))


def test_runs_of_every_numeric_type_beside_a_category_keep_their_values_gaps_and_rounding():
    types = ["float64", "Float64", "float32", "Float32", "int8", "Int8", "bool", "boolean", "int64[pyarrow]"]
    frame = pd.DataFrame({dtype: pd.Series([1, 0, 1, 1]).astype(dtype) for dtype in types})
    with_gaps = ["Float64", "Int8", "boolean", "int64[pyarrow]"]
    frame.loc[2, with_gaps] = pd.NA
    features = read_features(frame.assign(group=list("abab")))
    expected = [[1, 0, np.nan if dtype in with_gaps else 1, 1] for dtype in types]
    np.testing.assert_array_equal(features.values.T, [*expected, [0, 1, 0, 1]])
    assert list(np.flatnonzero(features.rounding > 1e-10)) == [2, 3]
