import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn import impute
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import Lasso
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayesreg as br
from problems import named, regression, ridge_posterior


@parametrize_with_checks(
    [br.BayesRegressor(), br.BayesRegressor(br.Laplace()), br.BayesRegressor(br.SpikeSlab())]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_without_a_map_the_estimate_is_the_posterior_mean():
    X, y = regression()
    estimator = br.BayesRegressor(br.Horseshoe(), random_state=3).fit(X, y)
    posterior = br.Model(X, y, br.Horseshoe()).sample(seed=3)
    assert_allclose(estimator.coef_, posterior.summary()["mean"])
    assert_allclose(estimator.predict(X, return_std=True), posterior.predict(X)[["mean", "sd"]].T)


def test_under_spike_and_slab_the_estimate_is_the_sparse_map():
    X, y = regression()
    estimator = br.BayesRegressor(br.SpikeSlab()).fit(X, y)
    assert_allclose(estimator.coef_, br.Model(X, y, br.SpikeSlab()).map().coef)
    assert 0 < np.count_nonzero(estimator.coef_) < X.shape[1]
    assert np.isfinite(estimator.predict(X, return_std=True)).all()


def test_grid_search_over_alpha_matches_the_lasso():
    X, y = regression(50, 8)
    alphas, prior = np.array([0.5, 5, 50]), br.Laplace(1)
    ours = make_pipeline(StandardScaler(), br.BayesRegressor(prior, 1))
    theirs = make_pipeline(StandardScaler(), Lasso(tol=1e-12))
    first = GridSearchCV(ours, {"bayesregressor__prior__alpha": alphas}).fit(X, y)
    second = GridSearchCV(theirs, {"lasso__alpha": alphas / (2 * 40)}).fit(X, y)
    assert_allclose(first.cv_results_["mean_test_score"], second.cv_results_["mean_test_score"])
    assert prior.alpha == 1


@pytest.mark.parametrize("prior", [br.Gaussian(1e-3), br.Laplace(1e-3)])
def test_return_std_is_the_predictive_sd(prior):
    X, y = regression(12)
    design, cov = np.column_stack([np.ones(12), X]), ridge_posterior(X, y, 1e-3, 4)[1]
    estimator = br.BayesRegressor(prior, 4).fit(X, y)
    mean, sd = estimator.predict(X, return_std=True)
    assert_allclose(mean, estimator.predict(X))
    assert_allclose(sd**2, 1 / 4 + np.diag(design @ cov @ design.T), rtol=0.05)


def test_partial_fit_row_by_row_equals_fit():
    X, y = regression(15)
    estimator = br.BayesRegressor(br.Laplace())
    for i in range(15):
        estimator.partial_fit(X[i : i + 1], y[i : i + 1])
    assert_allclose(estimator.coef_, br.BayesRegressor(br.Laplace()).fit(X, y).coef_, atol=1e-7)


@pytest.mark.parametrize("by", ["evidence", "cv"])
def test_it_matches_the_model_and_keeps_no_rows(by):
    X, y = regression(5000)
    estimator = br.BayesRegressor(br.Laplace(), by=by).fit(X, y)
    assert_allclose(estimator.coef_, br.Model(X, y, br.Laplace()).fit_prior(by).map().coef)
    assert len(pickle.dumps(estimator)) < X.nbytes / 10


def test_a_misaligned_target_is_refused():
    X, y = regression()
    with pytest.raises(ValueError, match="index"):
        br.BayesRegressor().fit(named(X), pd.Series(y)[::-1])


def test_partial_fit_refuses_a_change_that_it_would_ignore():
    estimator = br.BayesRegressor().partial_fit(*regression())
    with pytest.raises(ValueError, match="standardize cannot change"):
        estimator.set_params(standardize=True).partial_fit(*regression())


def test_a_failed_partial_fit_keeps_none_of_its_rows():
    estimator = br.BayesRegressor(by="cv").partial_fit(*regression())
    with pytest.raises(ValueError, match="needs the rows"):
        estimator.partial_fit(*regression())
    assert estimator.model_.n == 40


@pytest.mark.parametrize("prior", [None, br.Laplace()])
def test_the_default_does_not_depend_on_units(prior):
    X, y = regression()
    units = np.array([1e-3, 1, 1e2, 1e5])
    plain, scaled = (br.BayesRegressor(prior).fit(features, y) for features in (X, X * units))
    assert_allclose(scaled.coef_ * units, plain.coef_, rtol=1e-4, atol=1e-8)
    assert not br.BayesRegressor(br.Gaussian(1)).fit(X, y).model_.standardize


@pytest.mark.parametrize(("fraction", "meaning"), [(0, "counts"), (0.5, "weights")])
def test_sample_weight_is_counts_only_if_all_of_it_is_whole(fraction, meaning):
    X, y = regression()
    weights = np.r_[np.ones(10), 1 + np.arange(20) % 4, np.ones(10)]
    weights[25] += fraction
    expected = br.Model(X, y, br.Gaussian(), **{meaning: weights})
    in_batches = br.BayesRegressor().fit(X[:10], y[:10])
    in_batches.partial_fit(X[10:20], y[10:20], weights[10:20])
    in_batches.partial_fit(X[20:30], y[20:30], weights[20:30]).partial_fit(X[30:], y[30:])
    for estimator in (br.BayesRegressor().fit(X, y, weights), in_batches):
        assert estimator.model_.n == expected.n
        assert_allclose(estimator.beta_, expected.map().beta, rtol=1e-6)
        assert_allclose(
            estimator.predict(X, return_std=True)[1], expected.exact().predict(X)["sd"], rtol=1e-6
        )


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("stage", ["__init__", "map"])
def test_a_failed_fit_changes_nothing(stage, failure, monkeypatch):
    def fail(*_, **__):
        raise failure

    X, y = regression()
    estimators = [br.BayesRegressor(), br.BayesRegressor().fit(named(X), y)]
    monkeypatch.setattr(br.Model, stage, fail)
    for estimator in estimators:
        before = dict(vars(estimator))
        with pytest.raises(failure):
            estimator.fit(X[:, :2], y)
        assert vars(estimator).keys() == before.keys()
        assert all(vars(estimator)[name] is value for name, value in before.items())


@pytest.mark.parametrize("container", [pa.record_batch, lambda frame: pa.table(frame).to_reader()])
def test_reordered_arrow_columns_are_not_taken_by_position(container):
    X, y = regression()
    estimator = br.BayesRegressor().fit(container(named(X)), y)
    assert estimator.model_.names == tuple(named(X))
    with pytest.raises(ValueError, match="same order"):
        estimator.predict(container(named(X).iloc[:, ::-1]))


def test_return_std_allows_for_doubt_about_alpha_and_beta():
    X, y = regression(10)
    model = br.Model(X, y, br.Gaussian())
    _, sd = br.BayesRegressor().fit(X, y).predict(X, return_std=True)
    assert_allclose(sd, model.sample(5000, method="gibbs", seed=0).predict(X)["sd"], rtol=0.05)
    assert (sd > 1.1 * model.fit_prior().exact().predict(X)["sd"]).all()


@pytest.mark.parametrize("prior", [br.Laplace(), br.Lq(0.5), br.SpikeSlab()], ids=repr)
def test_select_from_model_keeps_the_coefficients_that_are_not_zero(prior):
    X, y = regression(80, 12)
    selector = SelectFromModel(br.BayesRegressor(prior)).fit(X, y + 20 * X[:, 3])
    assert list(selector.get_support()) == list(selector.estimator_.coef_ != 0)
    assert selector.get_support()[[0, 3, 11]].all()
    assert not selector.get_support().all()


@pytest.mark.parametrize("constant", [0.0, 3.1])
@pytest.mark.parametrize(
    ("prior", "by"), [(None, "evidence"), (br.Laplace(), "cv"), (br.SpikeSlab(), "evidence")]
)
@pytest.mark.parametrize("sample_posterior", [False, True])
@pytest.mark.filterwarnings("ignore:.*IterativeImputer")
def test_an_imputer_can_use_it_on_a_table_with_a_constant_column(constant, prior, by, sample_posterior):
    if "IterativeImputer" not in impute.__all__:
        import sklearn.experimental.enable_iterative_imputer  # noqa: F401

    X, y = regression(60, 2, noise=0.05)
    whole = np.column_stack([X, y, np.full(60, constant)])
    table = whole.copy()
    table[[1, 2, 3], [2, 3, 0]] = np.nan
    imputer = impute.IterativeImputer(
        br.BayesRegressor(prior, by=by), sample_posterior=sample_posterior, max_iter=4, random_state=0
    )
    filled = imputer.fit_transform(table)
    assert_allclose(filled, whole, atol=0.3)
    assert filled[2, 3] == pytest.approx(constant, abs=1e-12)
