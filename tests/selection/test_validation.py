import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso
from sklearn.model_selection import PredefinedSplit, cross_val_predict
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
