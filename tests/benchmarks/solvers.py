"""Point estimates against their peers, from raw arrays to the result, with an intercept."""

import os
import statistics
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import celer
import fastridge
import numpy as np
import pandas as pd
from duality import GAP, lasso_gap
from sklearn import linear_model as sk
from threadpoolctl import threadpool_limits
from timing import best_seconds, capped, duration, header, on_one_thread_and_all, row, seconds, times
from workloads import WORKLOADS, autoregressive

import bayesreg as br

TOLERANCES = 10.0 ** -np.arange(2, 15)
MANY = 10**6
CAP = 10
BUDGET = 0.05
SHAPES = ("diabetes", "quadratic", "meats", "tall", "mid", "wide", "5000x30", "300x250", "70x4000")
UNTUNED = ("blocks", "walks", "12000x55", "160x420", "55x2600")


class Inaccurate(Exception):
    """Our answer is worse than the peer's, so our time does not count."""


@cache
def workload(name):
    return WORKLOADS[name]()


def lasso_grid(X, y):
    return 2 * np.abs(X.T @ y).max() * np.geomspace(1, 1e-3, 100)


def loosest(fit, accurate):
    """The loosest tolerance at which `fit` is accurate."""
    return next((tolerance for tolerance in TOLERANCES if accurate(fit(tolerance))), None)


def at_loosest(fit, accurate, timed=None):
    """A measurement of `fit`, or of `timed`, at that tolerance."""

    def measure():
        with threadpool_limits(1):
            tolerance = loosest(fit, accurate)
        if tolerance is not None:
            yield from on_one_thread_and_all(partial(timed or fit, tolerance), BUDGET)

    return measure


def plainly(call):
    return partial(on_one_thread_and_all, call, BUDGET)


def adelie(X, y, lams):
    """It is slow to start, and the fastest peer only on tall data."""
    python = os.environ.get("ADELIE_PYTHON")
    if not python or len(y) < 10 * X.shape[1]:
        return {}

    def measure():
        with tempfile.TemporaryDirectory() as folder:
            np.savez(data := Path(folder, "data.npz"), X=X, y=y, lams=lams)
            command = [python, Path(__file__).with_name("adelie_peer.py"), data]
            try:
                output = subprocess.run(command, capture_output=True, timeout=CAP - 1, check=True).stdout
            except subprocess.TimeoutExpired as expired:
                output = expired.stdout or b""
        if not output:
            print("adelie gave no accurate time for the next row", file=sys.stderr, flush=True)
        return map(float, output.split())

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
    }
    if len(y) > X.shape[1]:
        makers["Lasso, precompute"] = lambda tol: sk.Lasso(alpha, tol=tol, max_iter=MANY, precompute=True)
    else:
        makers["celer"] = lambda tol: celer.Lasso(alpha, tol=tol, max_epochs=MANY)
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
    }


def lasso_path(X, y):
    lams = lasso_grid(X, y)

    def accurate(coef):
        return lasso_gap(X, y, coef, lams) <= GAP

    def ours():
        return br.Model(X, y, br.Laplace()).path(lams).coef

    assert accurate(ours())
    peers = {name: at_loosest(fit, accurate) for name, fit in path_solvers(X, y, lams).items()}
    return ours, peers


def lasso_cv(X, y):
    """The folds' answers are hidden, so each peer gets the tolerance that its path needs on all the rows."""
    lams = lasso_grid(X, y)
    alphas, paths = lams / (2 * len(y)), path_solvers(X, y, lams)

    def lasso_folds(tolerance):
        return sk.LassoCV(alphas=alphas, tol=tolerance, max_iter=MANY, cv=10).fit(X, y)

    fits = {
        "LassoLarsCV": ("lars_path", lambda _: sk.LassoLarsCV(max_iter=20 * min(X.shape), cv=10).fit(X, y))
    }
    if len(y) >= 1000:  # With fewer rows it is far behind.
        fits["LassoCV"] = "lasso_path", lasso_folds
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
    import skglm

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
        raise Inaccurate(f"our objective is {excess:.1%} worse")
    return ours, {"skglm": at_loosest(theirs, lambda coef: objective(coef) <= settled * (1 + GAP))}


JOBS = {
    "Lasso MAP": lasso_map,
    "Lasso path": lasso_path,
    "Lasso by 10-fold CV": lasso_cv,
    "Ridge MAP": ridge_map,
    "Gaussian prior by evidence": ridge_evidence,
    "MAP at q = 0.5": half_power,
}


def own_seconds(call):
    """In a fork, as the peers are, where no BLAS thread still spins after the checks."""
    return capped(lambda: [seconds(call, 3 * BUDGET)], CAP)


def fastest(peers):
    """The name and time of the fastest accurate peer, or None if none finishes."""
    found = {}
    # The exact methods go first, to set the pace. Finding a tolerance and timing it takes a peer
    # under 20 fits, so one that needs more than 20 times the best so far cannot be the fastest.
    for peer in sorted(peers, key=lambda peer: "lars" not in peer.lower()):
        cap = CAP if peer == "adelie" else min(CAP, 1 + 20 * min(found.values(), default=CAP))
        if value := capped(peers[peer], cap):
            found[peer] = value
    return min(found.items(), key=lambda item: item[1], default=None)


def run(title, job, names):
    if not names:
        return
    header(title, "Workload", "bayesreg", "Fastest peer", "Its time", "Ratio")
    ratios = []
    for name in names:
        try:
            ours, peers = job(*workload(name))
        except Inaccurate as loss:
            row(name, "", "", "", loss)
            continue
        ours()
        own, best = own_seconds(ours), fastest(peers)
        if best is None:
            row(name, duration(own), f"none measured in {CAP} s", "", "")
            continue
        peer, took = best
        ratios.append(took / own)
        row(name, duration(own), peer, duration(took), times(took / own))
    if ratios:
        row(f"Geometric mean of {len(ratios)}", "", "", "", times(statistics.geometric_mean(ratios)))


def floor(n, p):
    """The floor is the fastest XᵀX over both memory orders, on one thread or all."""
    X, y = autoregressive(n, p, 0.5, 10)
    lam, by_column = lasso_grid(X, y)[0] / 100, np.asfortranarray(X)
    least = min(best_seconds(partial(np.matmul, each.T, each), BUDGET) for each in (X, by_column))

    def ours(features):
        return br.Model(features, y, br.Laplace(lam), 1).map()

    def theirs(features, precompute, tolerance):
        return sk.Lasso(lam / (2 * n), tol=tolerance, precompute=precompute).fit(features, y).coef_

    def accurate(coef):
        return lasso_gap(X, y, coef, [lam]) <= GAP

    forms = {"C order": X, "Fortran order": by_column, "DataFrame": pd.DataFrame(X).add_prefix("x")}
    for form, features in forms.items():
        assert accurate(ours(features).coef)
        own = own_seconds(partial(ours, features))
        peers = {
            f"precompute={gram}": at_loosest(partial(theirs, features, gram), accurate)
            for gram in (True, False)
        }
        _, peer = fastest(peers)
        row(f"{n:,} × {p}", form, duration(least), duration(own), f"{own / least:.2f}", duration(peer))


def main(options):
    if options.chosen(["floor"]):
        header("A lasso MAP beside XᵀX", "Shape", "Input", "XᵀX", "bayesreg", "Over XᵀX", "scikit-learn")
        floor(20_000, 40)
        floor(900, 250)
    for title, job in JOBS.items():
        if any(word in title for word in options.jobs):
            run(title, job, options.chosen(SHAPES))
            if job is lasso_path:
                run(f"{title}, on shapes kept out of tuning", job, options.chosen(UNTUNED))
