import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayesreg as br
from problems import regression, ridge_posterior


@pytest.mark.parametrize("shape", [(14, 4), (8, 20)])
@pytest.mark.parametrize("copies", [1, 3])
def test_leave_one_out_matches_refitting(shape, copies):
    X, y = regression(*shape)
    weights, factors = 1 + np.arange(shape[0]) % copies, np.arange(shape[1]) / 2
    search = br.Model(X, y, br.Gaussian(mean=0.2, factors=factors), weights=weights).fit_prior("cv").search
    X, y = X.repeat(weights, 0), y.repeat(weights)
    for k in (0, 40, 70):
        errors = []
        for i in range(len(y)):
            fit = ridge_posterior(np.delete(X, i, 0), np.delete(y, i), search.lams[k], 1, 0.2, factors)[0]
            errors.append(y[i] - fit[0] - X[i] @ fit[1:])
        assert search.scores[k] == pytest.approx(np.mean(np.square(errors)), rel=1e-6)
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
    given = br.Model(X, y, br.Lq(q, 3)).fit_prior("cv")
    assert_allclose([given.alpha, given.lam], [3, fitted.lam])


def test_the_grid_follows_the_data_down_to_very_little_noise():
    X, y = regression(50, 5, noise=1e-7)
    assert br.Model(X, y, br.Laplace()).fit_prior("cv").beta ** -0.5 == pytest.approx(1e-7, rel=0.3)
