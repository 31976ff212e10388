import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayesreg as br
from problems import named, regression, ridge_posterior


@parametrize_with_checks([br.BayesRegressor(), br.BayesRegressor(br.Laplace(), standardize=True)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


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
