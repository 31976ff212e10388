import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso
from sklearn.model_selection import (
    GroupKFold,
    PredefinedSplit,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayesreg as br
from problems import regression, ridge_posterior


@pytest.mark.parametrize("shape", [(14, 4), (8, 20)])
@pytest.mark.parametrize(("kind", "copies"), [("counts", 1), ("counts", 3), ("weights", 3)])
def test_leave_one_out_matches_refitting_without_the_whole_row(shape, kind, copies):
    X, y = regression(*shape)
    weights, factors = 1 + np.arange(shape[0]) % copies, np.arange(shape[1]) / 2
    model = br.Model(X, y, br.Gaussian(mean=0.2, factors=factors), standardize=False, **{kind: weights})
    search = model.fit_prior("cv").search
    for k in (0, 40, 70):
        errors = []
        for i in range(len(y)):
            rest = weights * (np.arange(len(y)) != i)
            fit = ridge_posterior(X.repeat(rest, 0), y.repeat(rest), search.lams[k], 1, 0.2, factors)[0]
            errors.append(y[i] - fit[0] - X[i] @ fit[1:])
        assert search.scores[k] == pytest.approx(np.average(np.square(errors), weights=weights), rel=1e-6)
    assert search.lam == pytest.approx(search.lams[search.scores.argmin()])


@pytest.mark.parametrize("shape", [(40, 6), (20, 30)])
def test_folds_match_a_pipeline_that_standardises_inside_them(shape):
    X, y = regression(*shape)
    X[0] *= 5
    labels = np.arange(shape[0]) % 4
    search = br.Model(X, y, br.Laplace(), standardize=True).fit_prior("cv", folds=labels).search
    for k in (5, 30, 60):
        lasso = Lasso(search.lams[k] / (1.5 * shape[0]), tol=1e-13, max_iter=10**6)
        held_out = cross_val_predict(make_pipeline(StandardScaler(), lasso), X, y, cv=PredefinedSplit(labels))
        assert search.scores[k] == pytest.approx(np.mean((y - held_out) ** 2), rel=1e-6)


@pytest.mark.parametrize("q", [0.5, 1, 1.5, 2])
def test_the_fit_recovers_the_noise_and_keeps_what_was_given(q):
    X, y = regression(200, 5)
    fitted = br.Model(X, y, br.Lq(q)).fit_prior("cv")
    assert fitted.beta**-0.5 == pytest.approx(0.4, rel=0.15)
    assert 2 <= fitted.search.effective_parameters <= 5
    given = br.Model(X, y, br.Lq(q, 3), standardize=True).fit_prior("cv")
    assert_allclose([given.alpha, given.lam], [3, fitted.lam])


def test_the_grid_follows_the_data_down_to_very_little_noise():
    X, y = regression(50, 5, noise=1e-7)
    assert br.Model(X, y, br.Laplace()).fit_prior("cv").beta ** -0.5 == pytest.approx(1e-7, rel=0.3)


def test_labels_for_the_rows_must_be_whole_and_share_an_index():
    X, y = regression()
    groups = pd.Series(list("abcd") * 10)
    model = br.Model(X, pd.Series(y), br.Laplace())
    assert model.fit_prior("cv", folds=groups).lam == model.fit_prior("cv", folds=np.arange(40) % 4).lam
    with pytest.raises(ValueError, match="index of folds differs from the index of y"):
        model.fit_prior("cv", folds=groups[::-1])
    with pytest.raises(ValueError, match="index of weights differs from the index of y"):
        br.Model(X, pd.Series(y), br.Laplace(), weights=pd.Series(np.arange(40))[::-1])
    for missing in (None, np.nan):
        with pytest.raises(ValueError, match="no label for row 2"):
            model.fit_prior("cv", folds=[0, 1, missing, 1] * 10)


def test_a_flat_coefficient_that_rests_on_one_fold_is_explained():
    X, y = regression()
    X[:, 0] = np.arange(40) == 7
    with pytest.raises(ValueError, match=r"one fold of the rows held out, .*'x0' undetermined"):
        br.Model(X, y, br.Laplace(factors=[0, 1, 1, 1])).fit_prior("cv")


@pytest.mark.parametrize("splitter", [TimeSeriesSplit(3), ShuffleSplit(4, test_size=0.2, random_state=0)])
def test_splitters_and_lists_of_splits_match_refitting(splitter):
    X, y = regression(50, 6)
    X[[3, 41], 0] = np.nan
    complete = ~np.isnan(X[:, 0])
    model = br.Model(X, y, br.Laplace(), missing="drop")
    search = model.fit_prior("cv", folds=splitter).search
    for folds in (list(splitter.split(X)), splitter.split(X)):
        assert_allclose(model.fit_prior("cv", folds=folds).search.scores, search.scores)
    errors = []
    for train, test in splitter.split(X):
        train, test = train[complete[train]], test[complete[test]]
        lasso = Lasso(search.lams[30] / (2 * len(train)), tol=1e-13, max_iter=10**6)
        errors.extend(
            y[test] - make_pipeline(StandardScaler(), lasso).fit(X[train], y[train]).predict(X[test])
        )
    assert search.scores[30] == pytest.approx(np.mean(np.square(errors)), rel=1e-6)


@pytest.mark.parametrize("prior", [br.Gaussian(), br.Laplace()])
def test_the_one_standard_error_rule_takes_the_strongest_penalty_that_is_nearly_as_good(prior):
    search = br.Model(*regression(60, 8), prior).fit_prior("cv", rule="1se").search
    best = search.scores.argmin()
    assert search.lam == pytest.approx(
        search.lams[search.scores <= search.scores[best] + search.errors[best]].max()
    )
    assert search.lam > search.lams[best]


@pytest.mark.parametrize(
    ("folds", "cause"),
    [
        (GroupKFold(3), r"split\(X, y, groups\)"),
        ([(range(30), range(29, 40))], "row 29, which it also trains on"),
        ([(range(30), [40])], "from 0 to 39"),
        ([(range(30), [])], "test rows of split 0"),
        ([], "no split"),
    ],
)
def test_bad_splits_are_named(folds, cause):
    with pytest.raises(ValueError, match=cause):
        br.Model(*regression(), br.Laplace()).fit_prior("cv", folds=folds)
