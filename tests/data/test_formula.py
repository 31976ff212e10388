"""Formulas: against statsmodels, on new rows, and through their saved form."""

import json
import math
import pickle

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.sparse import issparse

import bayesreg as br
from bayesreg.data.formula import Formula
from bayesreg.data.formula_fit import read_formula

FLAT = br.Gaussian(0)
RIDGE = br.Gaussian(2.0)


def homes(n=150, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "area": rng.uniform(40, 200, n),
            "age": rng.integers(1, 60, n),
            "region": rng.choice(["north", "south", "east"], n),
            "garden": rng.choice(["no", "yes"], n),
            "rooms": rng.choice([2, 3, 10], n),
        }
    )
    effect = 0.4 * (table.region == "south") + 0.002 * table.area * (table.garden == "yes")
    return table.assign(price=np.exp(3 + 0.01 * table.area + effect + 0.1 * rng.normal(size=n)))


def fit(formula, table, prior=RIDGE, **options):
    return br.Model.from_formula(formula, table, prior, 1.0, **options)


def columns_of(formula, table, **context):
    return read_formula(formula, table, None, None, False, context).columns


@pytest.mark.parametrize(
    "formula",
    [
        "np.log(price) ~ area + I(age**2) + region + garden",
        "price ~ region * garden * area",
        "price ~ region * C(rooms)",
        "price ~ 0 + garden + region",
        "price ~ region:garden",
        "price ~ region + region:area",
        "price ~ region / garden",
        "price ~ center(area) * garden + standardize(age)",
        "price ~ bs(area, df=4) * garden",
        "price ~ C(region, Treatment('south')) + area",
    ],
)
def test_a_flat_prior_gives_ordinary_least_squares(formula):
    table = homes()
    new = table[5:25:3]
    ols = smf.ols(formula, table).fit()
    model = fit(formula, table, FLAT)
    mode = model.map()
    assert_allclose(mode.predict(new), ols.predict(new), rtol=1e-8)
    assert np.count_nonzero(~model.held) + model.intercept == len(ols.params)
    if formula != "price ~ region:garden":  # There statsmodels has another basis of the same space.
        ours = [*mode.coef[~model.held], *[mode.intercept] * model.intercept]
        assert_allclose(np.sort(ours), np.sort(ols.params), rtol=1e-6)


@pytest.mark.filterwarnings("ignore:The design matrix is rank")
@pytest.mark.parametrize(
    "formula", ["price ~ region * C(rooms)", "price ~ region / C(rooms)", "price ~ cr(area, df=4)"]
)
def test_a_flat_prior_holds_just_enough_when_cells_are_empty_or_columns_sum_to_one(formula):
    table = homes().query("not (region == 'east' and rooms == 2)")
    ols = smf.ols(formula, table).fit()
    model = fit(formula, table, FLAT)
    assert np.count_nonzero(~model.held) == ols.df_model
    assert_allclose(model.map().predict(table), ols.fittedvalues, rtol=1e-8)


def test_weights_and_counts_may_name_columns_which_the_dot_leaves_out():
    table = homes().assign(w=np.linspace(1, 3, 150))
    wls = smf.wls("price ~ area + age + region + garden + rooms", table, weights=table.w).fit()
    model = fit("price ~ .", table[:100], FLAT, weights="w").update(table[100:])
    assert "w" not in model.names
    assert_allclose(model.map().predict(table), wls.fittedvalues)
    assert fit("price ~ area", table, counts="rooms").n == table.rooms.sum()


def test_the_dot_gives_the_model_of_the_frame():
    table = homes().rename(columns={"price": "sale price"})
    plain = br.Model(
        table.drop(columns="sale price"), np.log(table["sale price"]), RIDGE, 1.0, standardize=True
    )
    model = fit("np.log(`sale price`) ~ .", table, standardize=True)
    assert model.names == plain.names
    assert_allclose(model.map().coef, plain.map().coef)


def test_only_an_intercept():
    table = homes()
    assert_allclose(fit("price ~ 1", table).map().predict(table[:3]), [table.price.mean()] * 3)


@pytest.mark.parametrize("standardize", [False, True])
def test_the_names_of_levels_do_not_matter(standardize):
    table = homes()
    renamed = table.replace({"no": "z", "east": "west"})
    formula = "price ~ center(area) * garden + region * garden"
    first, second = (fit(formula, t, standardize=standardize).map().predict(t) for t in (table, renamed))
    assert_allclose(first, second)


def test_columns_and_terms_have_names():
    model = fit(
        "price ~ poly(age, 2) + garden + C(rooms) + area:garden",
        homes(),
        br.Gaussian(1.0, factors={"area:garden": np.inf}),
    )
    assert model.names == (
        *("poly(age, 2)[1]", "poly(age, 2)[2]", "garden[yes]", "C(rooms)[2]", "C(rooms)[3]", "C(rooms)[10]"),
        *("area:garden[no]", "area:garden[yes]"),
    )
    assert list(model.map().coef == 0) == [False] * 6 + [True] * 2


@pytest.mark.parametrize("name", ["floor area", "class", "it's", "m.2", "µ", "scale", "a~b", "print(1)"])
def test_any_name_can_be_quoted(name):
    table = homes()
    expected = fit("price ~ area + scale(area):age", table).map().predict(table[:4])
    table = table.rename(columns={"area": name})
    model = fit(f"price ~ `{name}` + scale(`{name}`):age", table)
    assert model.names[0] == name
    assert_allclose(model.map().predict(table[:4]), expected)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_every_kind_of_frame_gives_the_same(convert):
    table = homes()
    table.loc[3, "region"], table.loc[4, "rooms"] = None, np.nan
    formula = "np.log(price) ~ bs(area, df=4) + region * center(age) + C(rooms) + I(garden == 'yes')"
    expected = fit(formula, table, missing="drop").map().predict(table[10:15])
    assert_allclose(
        fit(formula, convert(table), missing="drop").map().predict(convert(homes()[10:15])), expected
    )


def test_update_keeps_the_state_and_evaluates_the_left_side():
    old, new = homes(), homes(40, seed=1)
    new.loc[2, "price"], new.loc[5, "area"] = np.nan, np.nan
    both = pd.concat([old, new.dropna()])
    by_hand = br.Model(
        (both[["area"]] - old.area.mean()) / old.area.std(), np.log(both.price), RIDGE, 1.0
    ).map()
    updated = fit("np.log(price) ~ scale(area)", old, missing="drop").update(new).map()
    assert_allclose([updated.intercept, *updated.coef], [by_hand.intercept, *by_hand.coef])


def test_gaps_are_named_at_once_or_dropped_before_any_state_is_learnt():
    table = homes().assign(unused=np.nan, w=1.0)
    table.loc[1, "area"], table.loc[2, "region"], table.loc[3, "price"], table.loc[4, "w"] = (
        np.nan,
        None,
        np.nan,
        np.nan,
    )
    table.loc[3, "region"] = "lost"
    formula = "price ~ poly(area, 2) + region"
    with pytest.raises(ValueError, match=r"'price'.*'area'.*'region'.*weights.*missing="):
        fit(formula, table, weights="w")
    model, clean = (
        fit(formula, table, weights="w", missing="drop"),
        fit(formula, table.drop(index=[1, 2, 3, 4])),
    )
    assert_allclose(model.map().coef, clean.map().coef)
    assert np.isnan(model.map().predict(table[:3])).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (
            "price ~ np.log(age - 30) + I(1 / (rooms - 2))",
            r"np.log\(age - 30\) gives.*rooms - 2\)\) gives an inf",
        ),
        ("price ~ aera", "Did you mean 'area'"),
        ("price ~ lg(area)", "'lg'"),
        ("price ~ area +", "cannot read"),
        ("price ~ log(area", "cannot read"),
        ("price ~ log(area age)", "cannot read"),
        ("area + age", "a response"),
        ("price + age ~ area", "one response"),
        ("price - age ~ area", r"write I\(price - age\)"),
        ("price ~ poly(rooms, 3)", "distinct values, 3"),
        ("price ~ area | age", "one part"),
        ("price ~ price + age", "both sides"),
        ("region ~ area", "must be one column of numbers"),
        ("price ~ np.log(region)", r"cannot evaluate np.log\(region\)"),
        ("price ~ C(region, Sum)", "only contrast"),
        ("price ~ C(region, contr.sum)", "only contrast"),
        ("price ~ C(region, Treatment('west'))", "west"),
        ("price ~ name", "'name' is different in nearly every row"),
        ("price ~ day", "cannot evaluate day"),
        ("price ~ I(3)", "uses no column"),
    ],
)
def test_errors_name_their_cause(formula, message):
    table = homes().assign(name=[f"house {k}" for k in range(150)], day=pd.date_range("2020", periods=150))
    with pytest.raises(ValueError, match=message):
        fit(formula, table)


def test_a_lazy_frame_is_refused():
    with pytest.raises(TypeError, match="collect"):
        fit("price ~ area", pl.from_pandas(homes()).lazy())


def test_unseen_levels_are_reported_for_every_term():
    table = homes()
    columns = columns_of("price ~ region + area:region", table)
    features = columns.formula.encode(table[:2].assign(region=["north", "west"]), columns)
    assert not features.values[1].any()
    assert [(new.levels, list(new.codes)) for new in features.unseen.values()] == [(("west",), [-1, 0])] * 2
    (slope,) = features.unseen["area:region"].columns
    assert (slope.siblings, slope.values[1]) == ((3, 4, 5), table.area[1])


def test_many_levels_stay_sparse():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"y": rng.normal(size=20_000), "x": rng.normal(size=20_000), "shop": np.arange(20_000) % 200}
    )
    source = read_formula("y ~ C(shop) * x", table, None, None, False, {})
    assert issparse(source.rows.X)
    assert_allclose(source.rows.X.sum(axis=1), 1 + 2 * table.x)


def test_the_callers_variables_and_functions_are_used_and_pickled():
    table = homes()
    power, extra = 2, np.arange(150.0)
    halved = lambda x: x / 2  # noqa: E731
    model = br.Model.from_formula("price ~ I(halved(area) ** power * math.pi) + extra", table, RIDGE, 1.0)
    X = np.column_stack([halved(table.area) ** power * math.pi, extra])
    expected = br.Model(X, table.price, RIDGE, 1.0).map().predict(X[:3])
    assert_allclose(pickle.loads(pickle.dumps(model)).map().predict(table.assign(extra=extra)[:3]), expected)


def test_code_that_looks_at_other_rows_is_refused_on_new_ones():
    mode = fit("price ~ I(area - area.mean())", homes()).map()
    with pytest.raises(ValueError, match="depends on other rows"):
        mode.predict(homes()[:3])


@pytest.mark.parametrize(
    "term",
    [
        *("bs(area, knots=knots)", "cr(area, df=4, constraints='center')", "cc(area, df=4)", "poly(area, 3)"),
        *("scale(np.log(area)):region", "standardize(area)", "poly(center(area), 2, raw=True)"),
        *("C(rooms, levels=[10, 3, 2])", "C(region, contr.treatment('south'))", "np.sin(np.pi * Q('area'))"),
        "np.where(region == 'north', area, 0)",
    ],
)
def test_the_saved_form_keeps_the_state(term):
    table = homes()
    source = read_formula(
        f"price ~ {term}", table, None, None, False, {"knots": np.array([90.0, 120.0]), "np": np}
    )
    loaded = Formula.from_json(source.columns.formula.to_json())
    assert_allclose(loaded.encode(table[7:9], source.columns).values, source.rows.X[7:9], atol=1e-12)


@pytest.mark.parametrize(
    ("term", "named"), [("own(area)", "own"), ("log(area)", "log"), ("area.clip(50)", "area.clip")]
)
def test_saving_names_what_it_cannot_keep(term, named):
    formula = columns_of(f"price ~ I({term})", homes(), own=np.sqrt, log=np.log2).formula
    with pytest.raises(ValueError, match=f"cannot save.*because of '{named}'"):
        formula.to_json()


@pytest.mark.parametrize(
    "code",
    [
        *(
            "open(PATH, 'w')",
            "I(open(PATH, 'w'))",
            "np.save(PATH, area)",
            "area.to_csv(PATH)",
            "area.__class__",
        ),
        *(
            "Q('area')",
            "np.log.outer(area)",
            "[area for _ in area]",
            "(lambda: area)()",
            "f'{area}'",
            "area[0]",
        ),
        *("center(area, _state=1)", "center(**area)", "I(np)", "other", "area +"),
    ],
)
def test_a_tampered_formula_is_refused(code, tmp_path):
    saved = json.loads(columns_of("price ~ np.log(area)", homes()).formula.to_json())
    saved["factors"][0]["expression"]["code"] = code.replace("PATH", repr(str(tmp_path / "made")))
    with pytest.raises(ValueError, match="refused"):
        Formula.from_json(json.dumps(saved))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("dtype", ["boolean", object])
def test_a_gap_does_not_rename_the_levels_of_a_boolean(dtype):
    table = homes().assign(old=lambda t: t.age > 30)
    gappy = table.assign(old=table.old.astype(dtype).mask(table.index == 0))
    model = fit("price ~ C(old) + I(~old):area", gappy, missing="drop")
    expected = fit("price ~ C(old) + I(~old):area", table[1:])
    assert model.names == expected.names
    assert_allclose(model.map().predict(table), expected.map().predict(table))


def test_long_identifiers_stay_distinct():
    assert len(fit("price ~ C(shop)", homes().assign(shop=2**60 + np.arange(150) % 3)).names) == 3


def test_an_unseen_level_widens_the_interval_by_each_of_its_terms():
    table = homes()
    new = table[:1].assign(region="west", area=1000.0)
    with pytest.warns(UserWarning, match="west"):
        sd = fit("price ~ region + area:region", table).exact().predict(new)["sd"]
    # The new level's own effect and slope each have variance 1/α, beside which the rest is small.
    assert_allclose(sd, np.sqrt((1 + 1000**2) / RIDGE.alpha), rtol=1e-4)
    with pytest.raises(ValueError, match="west"):
        fit("price ~ region + area:region", table, FLAT).map().predict(new)


def test_a_posterior_predicts_from_raw_rows_after_saving_or_pickling(tmp_path):
    table = homes()
    model = br.Model.from_formula(
        "np.log(price) ~ bs(area, df=4) + center(age) * region", table, br.Gaussian()
    )
    posterior = model.sample(method="gibbs", seed=0)
    posterior.save(tmp_path / "fit.nc")
    for copy in (br.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(posterior))):
        assert_allclose(copy.predict(table[5:7].drop(columns="price")), posterior.predict(table)[5:7])


def test_a_tampered_file_is_refused_and_an_unsafe_formula_is_never_written(tmp_path):
    path, made = tmp_path / "fit.nc", tmp_path / "made"
    with pytest.raises(ValueError, match="cannot save"):
        fit("price ~ area.clip(50)", homes()).sample(method="gibbs", seed=0).save(path)
    assert not list(tmp_path.iterdir())

    fit("price ~ np.log(area)", homes()).sample(method="gibbs", seed=0).save(path)
    with h5py.File(path, "r+") as file:
        for group in (file, *file.values()):
            for key, value in group.attrs.items():
                if isinstance(value, str) and "np.log(area)" in value:
                    group.attrs[key] = value.replace("np.log(area)", f"open('{made.as_posix()}', 'w')")
    with pytest.raises(ValueError, match="may not use"):
        br.load(path)
    assert not made.exists()


@pytest.mark.parametrize("tied", [[], [0] * 60, [1] * 60, [0] * 300])
def test_a_spline_continues_its_end_pieces_beyond_the_fitted_range(tied):
    """Many rows at one end put a knot there."""
    x = np.r_[tied, np.linspace(0, 1, 60)]
    cubic = np.polynomial.Polynomial([1, -2, 0.5, 3])
    table = pd.DataFrame({"x": x, "y": cubic(x)})
    mode = br.Model.from_formula("y ~ bs(x, df=5)", table, br.Gaussian(1e-12), 1).map()
    new = pd.DataFrame({"x": [-0.3, 0, 0.5, 1, 1.4]})
    assert_allclose(mode.predict(new), cubic(new["x"]), atol=1e-6)
    strict = br.Model.from_formula("y ~ bs(x, df=5, extrapolation='raise')", table, br.Gaussian(1), 1).map()
    with pytest.raises(ValueError, match="beyond"):
        strict.predict(new)
