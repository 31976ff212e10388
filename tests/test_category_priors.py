"""What the prior does with the levels of a category."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import sparse

import bayesreg as br


def homes(seed=0, n=80):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "area": rng.normal(size=n),
            "region": rng.choice(list("abcd"), n, p=[0.1, 0.2, 0.3, 0.4]),
            "roof": rng.choice(list("pqr"), n),
            "garden": rng.choice(["no", "yes"], n),
        }
    )
    return X, X.area + (X.region == "b") - (X.roof == "p") + (X.garden == "no") + rng.normal(size=n) / 2


@pytest.mark.parametrize("intercept", [True, False])
def test_a_flat_prior_gives_the_coefficients_and_errors_of_ols(intercept):
    X, y = homes()
    formula = "y ~ area + region + roof + garden" + ("" if intercept else " - 1")
    ols = smf.ols(formula, X.assign(y=y)).fit()
    model = br.Model(X, y, br.Gaussian(0), 1 / ols.scale, intercept=intercept)
    found = model.exact().summary()
    expected = pd.DataFrame({"mean": ols.params, "sd": ols.bse}).rename(lambda name: name.replace("T.", ""))
    assert_allclose(found[["mean", "sd"]], expected.reindex(found.index, fill_value=0), atol=1e-10)
    assert_allclose(model.map().coef, found["mean"], atol=1e-10)


def test_a_reference_level_is_fitted_where_nothing_flat_spans_it():
    X, y = homes()
    for prior, intercept, held in (
        (br.Gaussian(1, factors={"region": 0}), True, ["region[a]"]),
        (br.Gaussian(1, factors={"region": 0, "region[c]": 1}), True, []),
        (br.Gaussian(1, factors={"roof": 0}), False, []),
    ):
        model = br.Model(X, y, prior, 1, intercept=intercept)
        assert [name for name, is_held in zip(model.names, model.held, strict=True) if is_held] == held


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("prior", [br.Gaussian(), br.Laplace(), br.Gaussian(0)])
def test_the_names_and_order_of_levels_do_not_matter(seed, intercept, prior):
    X, y = homes(seed)
    rng = np.random.default_rng(seed)
    renamed = X.copy()
    for name in ("region", "roof", "garden"):
        levels = sorted(set(X[name]))
        names = dict(zip(levels, rng.permutation(list("stuvwxyz")).tolist(), strict=False))
        renamed[name] = pd.Categorical(X[name].map(names), rng.permutation(list(names.values())))
    one, other = (br.Model(table, y, prior, intercept=intercept).map() for table in (X, renamed))
    assert_allclose(one.predict(X), other.predict(renamed), atol=1e-4)
    assert one.beta == pytest.approx(other.beta, rel=1e-3)


def test_a_category_weighs_as_one_column():
    X, y = homes()
    model = br.Model(X, y, br.Gaussian())
    shares = X.region.value_counts(normalize=True)
    assert_allclose(model.scales[1:5], np.sqrt(1 - (shares**2).sum()))


def test_a_rare_level_is_shrunk_as_in_a_one_way_layout():
    counts = np.array([1, 30, 30, 39])
    group = pd.DataFrame({"group": np.repeat(list("abcd"), counts)})
    means = np.array([2.0, 2.0, 0.0, -1.0])
    model = br.Model(group, np.repeat(means, counts), br.Gaussian(4), 1, standardize=True)
    fit = model.map()
    kept = counts / (counts + 4 * model.scales**2)
    assert_allclose(fit.coef, kept * (means - fit.intercept))
    assert fit.coef[0] < fit.coef[1] / 3


def test_folds_may_lack_a_level_and_are_labelled_on_the_original_rows():
    X, y = homes()
    X.loc[0, "region"] = "rare"
    X.loc[[3, 9], "area"] = np.nan
    labels = pd.Series(np.arange(len(y)) % 4)
    complete = X.area.notna()
    found = br.Model(X, y, br.Gaussian(), missing="drop").fit_prior("cv", folds=labels)
    expected = br.Model(X[complete], y[complete], br.Gaussian()).fit_prior("cv", folds=labels[complete])
    assert found.lam == pytest.approx(expected.lam)


@pytest.mark.parametrize("factors", [1, [0, 1, 1, 1, 1, np.inf, 1, 0, 1, 1]])
def test_leave_one_out_is_the_same_on_sparse_rows(factors):
    X, y = homes()
    dense = pd.get_dummies(X, dtype=float).to_numpy()
    one, other = (
        br.Model(rows, y.to_numpy(), br.Gaussian(factors=factors)).fit_prior("cv")
        for rows in (dense, sparse.csr_array(dense))
    )
    assert_allclose(one.search.scores, other.search.scores, rtol=1e-7)
