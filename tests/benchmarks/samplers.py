"""The Laplace posterior against the plain PyMC model under nutpie, in least ESS per second.

Both sides take 4 chains of 1,000 draws. Compiling is left out; tuning and our diagnostics are counted.
"""

import time

import arviz as az
import numpy as np
import nutpie
import pymc as pm
import xarray as xr
from timing import duration, header, row, seconds, times

import bayesreg as br

DRAWS, CHAINS = 1000, 4
CAP = 90


def least_ess(draws):
    """Bulk and tail, by ArviZ, over the coefficients and whichever of α and β varies."""
    stacked = np.dstack([values for values in draws if np.ptp(values)])
    data = xr.Dataset({"all": (("chain", "draw", "k"), stacked)})
    tail = az.ess(data, method="tail", prob=(0.05, 0.95))
    return np.array([float(az.ess(data, method="bulk")["all"].min()), float(tail["all"].min())])


def plain_model(X, y, fitted):
    """As a PyMC user would write it. Without `fitted`, it has our default hyperpriors."""
    with pm.Model() as model:
        if fitted:
            scale, noise = 2 / fitted.alpha, fitted.beta**-0.5
        else:
            scale, noise = pm.HalfCauchy("scale", (2 * X.shape[1]) ** -0.5), pm.HalfCauchy("noise", 1)
        coef = pm.Laplace("coef", 0, scale, shape=X.shape[1])
        pm.Normal("y", pm.Flat("intercept") + X @ coef, noise, observed=y)
    return nutpie.compile_pymc_model(model)


def peer_rate(compiled, adaptation, cap):
    """ESS per second, or None if the run takes longer than `cap`."""
    rates, spent = [], 0
    while spent < 2 and len(rates) < 5:
        options = {"draws": DRAWS, "chains": CHAINS, "seed": len(rates) + 1, "adaptation": adaptation}
        start = time.perf_counter()
        sampler = nutpie.sample(compiled, progress_bar=False, save_warmup=False, blocking=False, **options)
        try:
            draws = sampler.wait(timeout=cap).posterior
        except TimeoutError:
            sampler.cancel()
            return None
        took = time.perf_counter() - start
        rates.append(
            least_ess([draws[name].values for name in ("coef", "scale", "noise") if name in draws]) / took
        )
        spent += took
    return np.median(rates, axis=0)


def best_peer(X, y, fitted, most):
    """The better of nutpie's two adaptations. One that cannot finish in time is credited with a bound."""
    compiled, best = plain_model(X, y, fitted), (np.zeros(2), "")
    for adaptation in ("diag", "low_rank"):
        cap = min(most, 1.5 * DRAWS * CHAINS / best[0][0]) if best[1] else most
        rate = peer_rate(compiled, adaptation, max(cap, 2))
        if rate is not None and rate[0] > best[0][0]:
            best = rate, adaptation
    return best if best[1] else (np.full(2, DRAWS * CHAINS / most), f"unfinished in {most} s")


def own_rate(X, y, fitted, method):
    prior, beta = (fitted.prior, fitted.beta) if fitted else (br.Laplace(), None)

    def sample(seed=0):
        return br.Model(X, y, prior, beta, standardize=False).sample(
            DRAWS, CHAINS, method=method, seed=seed, progress=False
        )

    runs = [sample(seed) for seed in range(3 if X.shape[1] <= 100 else 1)]
    return np.median([least_ess([run.coef, run.alpha, run.beta]) for run in runs], axis=0) / seconds(sample)


def run(workloads, fixed):
    """Prints a table, and returns the ratios of bulk ESS per second for each of our samplers."""
    case = "α and β given" if fixed else "α and β unknown"
    header(
        f"Least ESS/s, bulk (tail), {case}",
        "Workload",
        "Plain PyMC",
        "Ours by PyMC",
        "Ratio",
        "Gibbs",
        "Ratio",
    )
    ratios = {"pymc": {}, "gibbs": {}}
    for name, (X, y) in workloads.items():
        fitted = br.Model(X, y, br.Laplace()).fit_prior() if fixed else None
        methods = ["pymc", "gibbs"] if X.shape[1] < len(y) else ["gibbs"]
        own = {method: own_rate(X, y, fitted, method) for method in methods}
        # Where we are fast, a short wait already shows a large ratio.
        peer, how = best_peer(X, y, fitted, CAP if own["gibbs"][0] < 20_000 else CAP // 4)
        bound = how.startswith("unfinished")
        cells = [f"under {peer[0]:.0f}, {how}" if bound else f"{peer[0]:,.0f} ({peer[1]:,.0f}), {how}"]
        for method, found in ratios.items():
            if method not in own:
                cells += ["", ""]
                continue
            rate = own[method]
            found[name] = rate[0] / peer[0]
            cells += [f"{rate[0]:,.0f} ({rate[1]:,.0f})", "over " * bound + times(found[name])]
        row(name, *cells)
    return {f"Posterior by PyMC, {case}": ratios["pymc"], f"Posterior by Gibbs, {case}": ratios["gibbs"]}


def default_runs(title, workloads, priors):
    """`compare()` with nothing given, with any compiling of the PyMC model counted."""
    header(title, "Workload", "Prior", "Sampler", "Draws", "Least ESS", "R-hat", "Converged", "Time")
    for name, (X, y) in workloads.items():
        for prior in priors:
            start = time.perf_counter()
            posterior = br.Model(X, y, prior).compare(seed=0, progress=False).posterior
            took, figures = time.perf_counter() - start, posterior.diagnostics
            shown = (
                posterior.method,
                f"{posterior.beta.size:,}",
                f"{figures.ess:,.0f}",
                f"{figures.r_hat:.4f}",
                "yes" if figures.converged else "no",
            )
            row(name, type(prior).__name__, *shown, duration(took))


def defaults(workloads):
    default_runs("compare() with defaults", workloads, (br.Gaussian(), br.Laplace()))
