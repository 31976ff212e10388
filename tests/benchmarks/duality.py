"""The one check that every lasso in the benchmark must pass."""

import numpy as np

GAP = 1e-6


def lasso_gap(X, y, coef, lams):
    """The worst duality gap over the rows of `coef`, as a share of the objective at zero."""
    X, y, weights = X - X.mean(0), y - y.mean(), np.asarray(lams) / 2
    errors = y - np.atleast_2d(coef) @ X.T
    dual = errors * np.minimum(1, weights / np.abs(errors @ X).max(1))[:, None]
    primal = (errors**2).sum(1) / 2 + weights * np.abs(np.atleast_2d(coef)).sum(1)
    return np.max(primal - dual @ y + (dual**2).sum(1) / 2) / (y @ y / 2)
