"""The estimator on raw frames."""

import numpy as np
import polars as pl
import pytest
from homes import homes
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict

import bayesreg as br

X, y = homes()
# The first fold holds every pool and the only house in the west.
X = X.assign(pool=np.where(X.index < 3, "yes", "no"), region=X["region"].mask(X.index == 5, "west"))
pytestmark = pytest.mark.filterwarnings("ignore:.*not seen in fitting")


def test_it_names_the_raw_columns_and_predicts_as_the_model_does():
    fitted = br.BayesRegressor().fit(X, y)
    assert list(fitted.feature_names_in_) == list(X.columns)
    assert len(fitted.coef_) == len(fitted.model_.names) == 8
    assert_allclose(fitted.predict(X), br.Model(X, y, br.Gaussian()).map().predict(X))


@pytest.mark.parametrize("convert", [lambda X: X, lambda X: X.astype({"pool": "category"}), pl.from_pandas])
def test_a_fold_may_lack_a_level_or_have_only_one(convert):
    predicted = cross_val_predict(br.BayesRegressor(), convert(X), y.to_numpy(), cv=KFold(3))
    without_pool = X.drop(columns="pool")
    expected = br.Model(without_pool[40:], y[40:], br.Gaussian()).map().predict(without_pool[:40])
    assert_allclose(predicted[:40], expected, atol=1e-4)


def test_a_grid_search_runs_on_text():
    search = GridSearchCV(br.BayesRegressor(), {"prior__alpha": [1, 1e6]}, cv=3, error_score="raise")
    assert search.fit(X, y).best_params_ == {"prior__alpha": 1}


def test_partial_fit_takes_new_levels():
    streamed = br.BayesRegressor()
    for level in ["south", "east", "west", "서울", "north"]:
        streamed.partial_fit(X[X["region"] == level], y[X["region"] == level])
    assert_allclose(
        streamed.predict(X, return_std=True), br.BayesRegressor().fit(X, y).predict(X, return_std=True), 1e-6
    )


def test_an_unseen_level_warns_once_and_widens_the_sd():
    fitted = br.BayesRegressor().fit(X, y)
    with pytest.warns(UserWarning, match="far") as caught:
        _, sd = fitted.predict(X[:2].assign(region=["north", "far"]), return_std=True)
    assert len(caught) == 1
    assert sd[1] > 2 * sd[0]
