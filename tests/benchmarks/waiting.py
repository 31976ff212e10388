"""What a person waits for: starting up, and every public call on a small and a large input."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import duration, header, row, seconds, times
from workloads import WORKLOADS, autoregressive

import bayesreg as br

DATA = "import numpy as np; X = np.random.default_rng(0).normal(size=(400, 10)); y = X.sum(1); "
OURS = DATA + "import bayesreg as br; br.Model(X, y, br.Laplace(8), 1).map()"
THEIRS = DATA + "from sklearn.linear_model import Lasso; Lasso(0.01).fit(X, y)"
FITS = DATA + "import bayesreg as br; [br.Model(X, y, br.Laplace()).compare(seed=k) for k in range(100)]"


def process(*arguments, cold=False):
    def run():
        with tempfile.TemporaryDirectory() as empty:
            environment = os.environ | ({"NUMBA_CACHE_DIR": empty} if cold else {})
            subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)

    if not cold:
        run()
    return seconds(run, budget=5)


def start_up(folder):
    header("Starting up", "In a new process", "Time")
    ours, theirs = process("-c", OURS), process("-c", THEIRS)
    row("Import and a first MAP", f"{duration(ours)}, {times(theirs / ours)} as fast as scikit-learn's Lasso")
    row("The same with nothing compiled yet", duration(process("-c", OURS, cold=True)))
    importing = process("-c", "import pymc")
    for title, cold in (("`bayesreg`", False), ("`bayesreg` with nothing compiled yet", True)):
        taken = process("-m", "bayesreg", cold=cold)
        row(title, f"{duration(taken)}, {times(taken / importing)} as long as `import pymc`")
    row("Import and 100 default fits", duration(process("-c", FITS)))
    row("`bayesreg --method gibbs`", duration(process("-m", "bayesreg", "--method", "gibbs")))
    X, y = WORKLOADS["tall"]()
    pd.DataFrame(X).assign(y=y).to_csv(folder / "tall.csv", index=False, float_format="%.6g")
    row(
        "`bayesreg` on a CSV of 100,000 × 100",
        duration(process("-m", "bayesreg", folder / "tall.csv", "--target", "y")),
    )


def calls(X, y, folder):
    """Each starts from a new Model, or from results that hold no answer to it."""

    def model(prior=None):
        return br.Model(X, y, prior or br.Laplace())

    fitted, rng = model().fit_prior(), np.random.default_rng(0)
    mode, exact = fitted.map(), model(br.Gaussian()).exact()
    posterior = model().sample(1000, method="gibbs", seed=0, progress=False)
    estimator = br.BayesRegressor(br.Laplace()).fit(X, y)

    def nuts():
        prior = br.Laplace(fitted.alpha * rng.uniform(1, 2))
        return br.Model(X, y, prior, fitted.beta).sample(1000, method="pymc", progress=False)

    return {
        "`Model`": model,
        "`Model` from a DataFrame": lambda frame=pd.DataFrame(X): br.Model(frame, y, br.Laplace()),  # noqa: B008
        "`update` by one row": lambda: fitted.update(X[:1], y[:1]),
        "`fit_prior`, Laplace": lambda: model().fit_prior(),
        "`fit_prior('cv')`, Gaussian": lambda: model(br.Gaussian()).fit_prior("cv"),
        "`map`, q = 1.5, α and β fitted": lambda: model(br.Lq(1.5)).map(),
        "`path`, q = 0.5": lambda: model(br.Lq(0.5)).path(),
        "`path`, q = 1.5": lambda: model(br.Lq(1.5)).path(),
        "`exact` and its `summary`": lambda: model(br.Gaussian()).exact().summary(),
        "`log_evidence`, Gaussian": lambda: model(br.Gaussian()).log_evidence(),
        "`log_evidence`, Laplace": lambda: model().log_evidence(),
        "`sample` by PyMC again, with a new α": nuts if len(y) > X.shape[1] else None,
        "`MAP.predict`, all rows": lambda: mode.predict(X),
        "`exact().predict`, all rows": lambda: exact.predict(X),
        "`Posterior.predict`, all rows": lambda: posterior.predict(X),
        "`Posterior.summary`": posterior.summary,
        "`to_arviz`": posterior.to_arviz,
        "`loo`": posterior.loo,
        "`save`": lambda: posterior.save(folder / "fit.nc"),
        "`load`": lambda: br.load(folder / "fit.nc"),
        "`BayesRegressor.fit`, Laplace": lambda: br.BayesRegressor(br.Laplace()).fit(X, y),
        "`BayesRegressor.predict`": lambda: estimator.predict(X),
    }


def main():
    with tempfile.TemporaryDirectory() as name:
        start_up(Path(name))
        shapes = {
            "442 × 10": WORKLOADS["diabetes"](),
            "50,000 × 150": autoregressive(50_000, 150, 0.8, 15, seed=4),
        }
        shapes["150 × 2,000"] = autoregressive(150, 2_000, 0.5, 10, seed=5)
        results = {}
        for X, y in shapes.values():
            for title, call in calls(X, y, Path(name)).items():
                if call:
                    call()
                results.setdefault(title, []).append(duration(seconds(call)) if call else "")
        header("Other calls", "Call", *shapes)
        for title, cells in results.items():
            row(title, *cells)
