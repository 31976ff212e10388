"""What a person waits for: starting up, and every public call on a small and a large input."""

import io
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from processes import python
from timing import duration, header, row, settled_seconds
from workloads import WORKLOADS, autoregressive

import bayesreg as br
from bayesreg import command, plots

DATA = "import numpy as np; X = np.random.default_rng(0).normal(size=(400, 10)); y = X.sum(1); "
OURS = DATA + "import bayesreg as br; br.Model(X, y, br.Laplace(8), 1).map()"
THEIRS = DATA + "from sklearn.linear_model import Lasso; Lasso(0.01).fit(X, y)"
FITS = DATA + (
    "import bayesreg as br; y += np.random.default_rng(1).normal(size=400); "
    "[br.Model(X, y, br.Laplace(), standardize=True).compare(seed=k, progress=False) for k in range(100)]"
)
INPUTS = {"small": WORKLOADS["diabetes"], "large": lambda: autoregressive(20_000, 100, 0.8, 15, seed=4)}
FAMILIES = {
    "Laplace": br.Laplace(),
    "Student-t": br.StudentT(3),
    "horseshoe": br.Horseshoe(),
    "spike-and-slab": br.SpikeSlab(),
}


def start_up(baseline):
    def wait(*arguments, **options):
        return duration(python(*arguments, **options).seconds)

    header("Starting up", "In a new process", "Time", "With empty caches")
    row("Import and a first MAP", wait("-c", OURS), wait("-c", OURS, cold=True))
    row("The same by scikit-learn's `Lasso`", wait("-c", THEIRS), "")
    row("`import pymc`", wait("-c", "import pymc"), "")
    row("`bayesreg`", wait("-m", "bayesreg"), wait("-m", "bayesreg", cold=True))
    row("`bayesreg --method gibbs`", wait("-m", "bayesreg", "--method", "gibbs"), "")
    row("Import and 100 default fits", wait("-c", FITS), "")
    if baseline:
        row("The same in the baseline", wait("-c", FITS, checkout=baseline), "")


def drawn(plot, *arguments):
    plot(*arguments)
    plt.savefig(io.BytesIO(), format="png")
    plt.close("all")


def quietly(*arguments):
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
        status = command.main(list(map(str, arguments)))
    assert not status, errors.getvalue()


def calls(X, y, folder):
    """Each starts from a new Model, or from results that hold no answer to it."""
    folder.mkdir()
    frame = pd.DataFrame(X).add_prefix("x")
    table = frame.assign(group=np.random.default_rng(0).choice(list("abcde"), len(y)), y=y)
    table.to_csv(folder / "table.csv", index=False, float_format="%.6g")
    table.to_parquet(folder / "table.parquet")
    formula = f"y ~ bs(x0, df=5) + group + {' + '.join(frame.columns[1:])}"

    def model(prior=FAMILIES["Laplace"], **options):
        return br.Model(X, y, prior, **options)

    def compare(prior):
        return model(prior).compare(method="gibbs", seed=0, progress=False)

    def evidence(prior):
        return model(prior).log_evidence()

    def rank(by):
        return br.rank({"ridge": model(br.Gaussian()), "lasso": model()}, by, progress=False)

    def estimator(prior):
        return br.BayesRegressor(prior).fit(X, y)

    def run(file, *arguments):
        return partial(quietly, folder / file, "--target", "y", "--method", "gibbs", *arguments)

    fitted = model().fit_prior()
    mode, exact, regressor = fitted.map(), model(br.Gaussian()).exact(), estimator(br.Laplace())
    result = br.Model(frame, y, br.Laplace()).compare(method="gibbs", seed=0, progress=False)
    posterior = result.posterior
    return {
        "`Model`": model,
        "`Model` with weights": partial(model, weights=np.linspace(1, 2, len(y))),
        "`Model` from a DataFrame with text": partial(br.Model, table.drop(columns="y"), y, br.Laplace()),
        "`Model.from_formula`": partial(br.Model.from_formula, formula, table, br.Laplace()),
        "`update` by one row": lambda: fitted.update(X[:1], y[:1]),
        "`fit_prior`, Laplace": lambda: model().fit_prior(),
        "`fit_prior('cv')`, Laplace": lambda: model().fit_prior("cv"),
        "`fit_prior('cv')`, Gaussian": lambda: model(br.Gaussian()).fit_prior("cv"),
        "`map`, q = 1.5": lambda: model(br.Lq(1.5)).map(),
        "`map`, Student-t": lambda: model(br.StudentT(3)).map(),
        "`path`, q = 0.5": lambda: model(br.Lq(0.5)).path(),
        "`path`, q = 1.5": lambda: model(br.Lq(1.5)).path(),
        "`exact` and its `summary`": lambda: model(br.Gaussian()).exact().summary(),
        **{f"`compare` by Gibbs, {name}": partial(compare, prior) for name, prior in FAMILIES.items()},
        "`log_evidence`, Gaussian": partial(evidence, br.Gaussian()),
        "`log_evidence`, Laplace": partial(evidence, br.Laplace()),
        "`log_evidence`, Student-t": partial(evidence, br.StudentT(3)),
        **{f"`rank` of two priors by {by}": partial(rank, by) for by in ("cv", "evidence")},
        "`Model.simulate`": lambda: fitted.simulate(seed=0),
        "`MAP.predict`, all rows": lambda: mode.predict(X),
        "`Exact.predict`, all rows": lambda: exact.predict(X),
        "`Posterior.predict`, all rows": lambda: posterior.predict(frame),
        "`Posterior.simulate`": lambda: posterior.simulate(seed=0),
        "`Posterior.summary`": posterior.summary,
        "`contrast`": lambda: posterior.contrast({"x0": 1, "x1": -1}),
        "`to_arviz`": posterior.to_arviz,
        "`loo`": posterior.loo,
        "`save`": lambda: posterior.save(folder / "fit.nc"),
        "`load`": lambda: br.load(folder / "fit.nc"),
        **{
            f"`plots.{plot.__name__}`, to a PNG": partial(drawn, plot, result)
            for plot in (plots.comparison, plots.simulated, plots.residuals, plots.coverage)
        },
        "`BayesRegressor.fit`, Laplace": partial(estimator, br.Laplace()),
        "`BayesRegressor.fit`, horseshoe": partial(estimator, br.Horseshoe()),
        "`BayesRegressor.predict`": lambda: regressor.predict(X),
        "The command by Gibbs, after imports: CSV": run("table.csv"),
        "The same: Parquet": run("table.parquet"),
        "The same, ranking two priors": run("table.parquet", "--prior", "ridge", "lasso"),
    }


def main(options):
    if options.chosen(["startup"]):
        start_up(options.baseline)
    plt.switch_backend("agg")
    inputs = {name: INPUTS[name]() for name in options.chosen(INPUTS)}
    if not inputs:
        return
    with tempfile.TemporaryDirectory() as folder:
        columns = [calls(*data, Path(folder, name)) for name, data in inputs.items()]
        header("Other calls", "Call", *(f"{len(X):,} × {X.shape[1]:,}" for X, _ in inputs.values()))
        for title, first in columns[0].items():
            first()  # For the imports.
            row(title, *(duration(settled_seconds(column[title], budget=0.1)) for column in columns))
