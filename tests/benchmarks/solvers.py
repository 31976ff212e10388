"""Point estimates against their peers, from raw arrays to the result, with an intercept."""

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import celer
import fastridge
import numpy as np
import skglm
from duality import GAP, lasso_gap
from sklearn import linear_model as sk
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits
from timing import capped, duration, header, row, seconds, times
from workloads import autoregressive

import bayesreg as br

TOLERANCES = 10.0 ** -np.arange(2, 15)
MANY = 10**6
CAP = 45


class Inaccurate(Exception):
    """Our answer is worse than the peer's, so our time does not count."""


def lasso_grid(X, y):
    return 2 * np.abs(X.T @ y).max() * np.geomspace(1, 1e-3, 100)


def loosest(fit, accurate):
    """The loosest tolerance at which `fit` is accurate."""
    return next((tolerance for tolerance in TOLERANCES if accurate(fit(tolerance))), None)


def best_seconds(call):
    """Peers often do better with BLAS on one thread, so they get the better of both."""
    with threadpool_limits(1):
        single = seconds(call)
    return min(single, seconds(call))


def at_loosest(fit, accurate, timed=None):
    """A measurement of `fit`, or of `timed`, at that tolerance."""

    def measure():
        with threadpool_limits(1):
            tolerance = loosest(fit, accurate)
        return None if tolerance is None else best_seconds(partial(timed or fit, tolerance))

    return measure


def plainly(call):
    return partial(best_seconds, call)


def adelie(X, y, lams):
    python = os.environ.get("ADELIE_PYTHON")
    if not python:
        return {}

    def measure():
        with tempfile.TemporaryDirectory() as folder:
            np.savez(data := Path(folder, "data.npz"), X=X, y=y, lams=lams)
            command = [python, Path(__file__).with_name("adelie_peer.py"), data]
            try:
                output = subprocess.run(command, capture_output=True, timeout=6, check=True).stdout
            except subprocess.TimeoutExpired as expired:
                output = expired.stdout or b""
        return min(map(float, output.split()), default=None)

    return {"adelie": measure}


def lasso_map(X, y):
    lam = lasso_grid(X, y)[0] / 100
    alpha = lam / (2 * len(y))

    def accurate(coef):
        return lasso_gap(X, y, coef, [lam]) <= GAP

    def ours():
        return br.Model(X, y, br.Laplace(lam), 1).map().coef

    makers = {
        "Lasso": lambda tol: sk.Lasso(alpha, tol=tol, max_iter=MANY),
        "LassoLars": lambda tol: sk.LassoLars(alpha, max_iter=MANY, fit_path=False),
        "celer": lambda tol: celer.Lasso(alpha, tol=tol, max_epochs=MANY),
        "skglm": lambda tol: skglm.Lasso(alpha, tol=tol),
    }
    if len(y) > X.shape[1]:
        makers["Lasso, precompute"] = lambda tol: sk.Lasso(alpha, tol=tol, max_iter=MANY, precompute=True)
    assert accurate(ours())
    peers = {
        name: at_loosest(lambda tol, make=make: make(tol).fit(X, y).coef_, accurate)
        for name, make in makers.items()
    }
    return ours, peers | adelie(X, y, [lam])


def path_solvers(X, y, lams):
    alphas = lams / (2 * len(y))

    def centred():
        return X - X.mean(0), y - y.mean()

    def lars(_):
        options = {"method": "lasso", "alpha_min": alphas[-1], "max_iter": 20 * min(X.shape), "Gram": "auto"}
        knots, _, coef = sk.lars_path(*centred(), **options)
        place = np.interp(-alphas, -knots, np.arange(len(knots)))
        low = np.minimum(place.astype(int), len(knots) - 2)
        return (coef[:, low] * (low + 1 - place) + coef[:, low + 1] * (place - low)).T

    return {
        "lasso_path": lambda tol: sk.lasso_path(*centred(), alphas=alphas, tol=tol, max_iter=MANY)[1].T,
        "lars_path": lars,
        "celer": lambda tol: (
            celer.celer_path(*centred(), "lasso", alphas=alphas, tol=tol, max_epochs=MANY)[1].T
        ),
    }


def lasso_path(X, y):
    lams = lasso_grid(X, y)

    def accurate(coef):
        return lasso_gap(X, y, coef, lams) <= GAP

    def ours():
        return br.Model(X, y, br.Laplace()).path(lams).coef

    assert accurate(ours())
    peers = {name: at_loosest(fit, accurate) for name, fit in path_solvers(X, y, lams).items()}
    return ours, peers | adelie(X, y, lams)


def lasso_cv(X, y):
    """The folds' answers are hidden, so each peer gets the tolerance that its path needs on all the rows."""
    lams = lasso_grid(X, y)
    alphas, paths = lams / (2 * len(y)), path_solvers(X, y, lams)

    def celer_folds(tolerance):
        """celer's own LassoCV does not run with scikit-learn 1.10, so this does the same with its path."""
        errors = 0
        for train, test in KFold(10).split(X):
            coef = path_solvers(X[train], y[train], lams * len(train) / len(y))["celer"](tolerance)
            errors += (((X[test] - X[train].mean(0)) @ coef.T + y[train].mean() - y[test, None]) ** 2).sum(0)
        return celer.Lasso(alphas[np.argmin(errors)], tol=tolerance, max_epochs=MANY).fit(X, y)

    def lasso_folds(jobs, tolerance):
        return sk.LassoCV(alphas=alphas, tol=tolerance, max_iter=MANY, cv=10, n_jobs=jobs).fit(X, y)

    fits = {
        "LassoLarsCV": ("lars_path", lambda _: sk.LassoLarsCV(max_iter=20 * min(X.shape), cv=10).fit(X, y)),
        "LassoCV": ("lasso_path", partial(lasso_folds, 1)),
        "LassoCV, all cores": ("lasso_path", partial(lasso_folds, -1)),
        "celer": ("celer", celer_folds),
    }
    peers = {
        name: at_loosest(paths[path], lambda coef: lasso_gap(X, y, coef, lams) <= GAP, fit)
        for name, (path, fit) in fits.items()
    }
    return lambda: br.Model(X, y, br.Laplace()).fit_prior("cv").map(), peers


def ridge_map(X, y):
    def ours():
        return br.Model(X, y, br.Gaussian(1), 1).map().coef

    np.testing.assert_allclose(ours(), sk.Ridge(1).fit(X, y).coef_, atol=1e-8)
    return ours, {"Ridge": plainly(lambda: sk.Ridge(1).fit(X, y))}


def ridge_evidence(X, y):
    peers = {"BayesianRidge": sk.BayesianRidge, "fastridge": fastridge.RidgeEM}
    timed = {name: plainly(lambda make=make: make().fit(X, y)) for name, make in peers.items()}
    return lambda: br.Model(X, y, br.Gaussian()).map(), timed


def half_power(X, y):
    # The columns are standardised, so this is where the first one enters, times 1/100.
    lam = 2 * (np.abs(X.T @ y).max() / 1.5) ** 1.5 / len(y) ** 0.5 / 100

    def objective(coef):
        return np.sum((y - X @ coef) ** 2) + lam * np.sqrt(np.abs(coef)).sum()

    def ours():
        return br.Model(X, y, br.Lq(0.5, lam), 1).map().coef

    def theirs(tolerance):
        solver = skglm.solvers.AndersonCD(tol=tolerance, ws_strategy="fixpoint", fit_intercept=True)
        penalty = skglm.penalties.L0_5(lam / (2 * len(y)))
        return skglm.GeneralizedLinearEstimator(skglm.datafits.Quadratic(), penalty, solver).fit(X, y).coef_

    settled = objective(theirs(1e-10))
    if (excess := objective(ours()) / settled - 1) > 1e-9:
        raise Inaccurate(f"lost: our objective is {excess:.1%} worse")
    return ours, {"skglm": at_loosest(theirs, lambda coef: objective(coef) <= settled * (1 + GAP))}


JOBS = {
    "Lasso MAP": lasso_map,
    "Lasso path": lasso_path,
    "Lasso by 10-fold CV": lasso_cv,
    "Ridge MAP": ridge_map,
    "Gaussian prior by evidence": ridge_evidence,
    "MAP at q = 0.5": half_power,
}


def run(title, workloads):
    """Prints a table, and returns our speed over that of the fastest accurate peer on each workload."""
    skglm.Lasso(0.1).fit(*autoregressive(30, 8, 0.5, 3))
    header(title, "Workload", "bayesreg", "Fastest peer", "Its time", "Ratio")
    ratios = {}
    for name, (X, y) in workloads.items():
        try:
            ours, peers = JOBS[title](X, y)
        except Inaccurate as loss:
            row(name, "", "", "", loss)
            ratios[name] = 0
            continue
        ours()
        found = {}
        # The exact methods go first, to set the pace. Finding a tolerance and timing it takes a peer
        # under 20 fits, so one that needs more than 25 times the best so far cannot be the fastest.
        for peer in sorted(peers, key=lambda peer: "lars" not in peer.lower()):
            cap = min(CAP, 7 + 25 * min(found.values(), default=CAP))
            if value := capped(peers[peer], cap):
                found[peer] = value
        best, own = min(found, key=found.get), capped(partial(seconds, ours), CAP)
        ratios[name] = found[best] / own
        row(name, duration(own), best, duration(found[best]), times(ratios[name]))
    return ratios
