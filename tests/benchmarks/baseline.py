"""This checkout beside another, each in its own process, taking turns. Compiling is left out."""

import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from mixing import least_bulk_ess, least_tail_ess
from processes import THIS_CHECKOUT, Worker, python
from timing import duration, header, once, row, settled_seconds, times
from workloads import WORKLOADS, autoregressive

import bayesreg as br

DRAWS, CHAINS = 1000, 4
MOST_SEEDS, SECONDS_FOR_SEEDS = 5, 1.5
SAMPLED = ("diabetes", "quadratic", "300x250", "mid", "3000x1000", "meats", "tall", "wide", "blocks", "walks")
CALLS = {
    "loo": "`loo`, 50,000 × 150",
    "evidence": "`log_evidence`, Laplace, 150 × 2,000",
    "predict": "`Posterior.predict`, 50,000 × 150",
    "path": "`path`, q = 1.5, 150 × 2,000",
}


def model(X, y, prior):
    return br.Model(X, y, prior, standardize=True)


def sample(X, y, seed=0, draws=DRAWS):
    return model(X, y, br.Laplace()).sample(draws, CHAINS, method="gibbs", seed=seed, progress=False)


def load():
    """Loads compiled code, and says which checkout this process has imported."""
    for shape in ((50, 3), (10, 30), (600, 120)):
        sample(*autoregressive(*shape, 0.1, 2), draws=50)
    return str(Path(br.__file__).resolve().parents[1])


def gibbs_rates(name):
    """Seconds, then least bulk and tail ESS per second: medians over the seeds that there is time for."""
    X, y = WORKLOADS[name]()
    runs, spent = [], 0
    while len(runs) < MOST_SEEDS and spent < SECONDS_FOR_SEEDS:
        took, posterior = once(lambda: sample(X, y, seed=len(runs)))
        draws = posterior.coef, posterior.alpha, posterior.beta
        runs.append([took, least_bulk_ess(*draws) / took, least_tail_ess(*draws) / took])
        spent += took
    return np.median(runs, axis=0).tolist()


def slow_call(name, tall, wide):
    if name == "evidence":
        return lambda: model(*wide, br.Laplace()).log_evidence()
    if name == "path":
        return lambda: model(*wide, br.Lq(1.5)).path()
    posterior = sample(*tall)
    return posterior.loo if name == "loo" else lambda: posterior.predict(tall[0])


def time_call(name):
    """Seconds, and the evidence with its error. A small input goes first, for the imports."""
    slow_call(name, autoregressive(100, 5, 0.8, 2), autoregressive(10, 20, 0.5, 2))()
    tall, wide = autoregressive(50_000, 150, 0.8, 15, seed=4), autoregressive(150, 2_000, 0.5, 10, seed=5)
    call = slow_call(name, tall, wide)
    if name == "evidence":
        took, evidence = once(call)
        return took, f" ({evidence.value:.2f} ± {evidence.error:.2g})"
    return settled_seconds(call), ""


def time_command(checkouts):
    """Each side first runs a small table of the same width, which fills its caches on disk."""
    X, y = WORKLOADS["tall"]()
    frame, took = pd.DataFrame(X).add_prefix("x").assign(y=y), []
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.csv"), Path(folder, "large.csv")
        frame[:5000].to_csv(small, index=False, float_format="%.6g")
        frame.to_csv(large, index=False, float_format="%.6g")
        for checkout in checkouts:
            python("-m", "bayesreg", small, "--target", "y", checkout=checkout)
            took.append(python("-m", "bayesreg", large, "--target", "y", checkout=checkout).seconds)
    row("The command on a CSV of 100,000 × 100", *map(duration, took), times(took[0] / took[1]))


def main(options):
    checkouts = options.baseline, THIS_CHECKOUT
    with closing(Worker("baseline", checkouts[0])) as old, closing(Worker("baseline", checkouts[1])) as new:
        assert (Path(old("load")), Path(new("load"))) == checkouts
        title = f"Laplace by Gibbs, {CHAINS} chains of {DRAWS:,}: least ESS/s, bulk (tail), α and β counted"
        header(title, "Workload", "Baseline", "Its time", "Now", "Its time", "Ratio")
        for name in options.chosen(SAMPLED):
            before, now = np.array(old("gibbs_rates", name)), np.array(new("gibbs_rates", name))
            cells = [(f"{bulk:,.0f} ({tail:,.0f})", duration(took)) for took, bulk, tail in (before, now)]
            bulk, tail = now[1:] / before[1:]
            row(name, *cells[0], *cells[1], f"{times(bulk)} ({times(tail)})")
        header("The slowest calls", "Call", "Baseline", "Now", "Ratio")
        for name in options.chosen(CALLS):
            (before, old_note), (now, note) = old("time_call", name), new("time_call", name)
            row(CALLS[name], duration(before) + old_note, duration(now) + note, times(before / now))
    if options.chosen(["command"]):
        time_command(checkouts)
