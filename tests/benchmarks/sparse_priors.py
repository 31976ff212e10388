"""The sparse priors against their peers, in least bulk ESS per second.

Every side takes 2 chains, one on each core. Compiling and starting R are left out; warm-up is counted.
"""

import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import nutpie
import pymc as pm
from mixing import least_bulk_ess
from timing import header, once, row, times
from workloads import WORKLOADS

import bayesreg as br

CHAINS, DRAWS, TUNE = 2, 1000, 400
NUTPIE_CAP, R_CAP = 8, 60
SAMPLED = ("diabetes", "quadratic", "meats", "mid", "wide")
FEWEST_DRAWS = 100
LEAST_SHARE = 0.05
R_PEERS = {"BoomSpikeSlab": "BOOM_RSCRIPT", "BGLR": "BGLR_RSCRIPT"}


class Slab(NamedTuple):
    alpha: float
    inclusion: float
    noise_sd: float


def least_ess(coef):
    """By ArviZ, over the coefficients that are not zero in at least `LEAST_SHARE` of the draws."""
    kept = coef[..., np.mean(coef != 0, axis=(0, 1)) >= LEAST_SHARE]
    return least_bulk_ess(kept)


def sample(X, y, prior, draws):
    return br.Model(X, y, prior, standardize=False).sample(draws, CHAINS, seed=0, progress=False)


def own_rate(X, y, prior, lengths, cap):
    """As in slab_peers.R: of the first run that takes over a quarter of `cap`, or else of the last."""
    sample(X, y, prior, 10)
    for draws in lengths:
        took, posterior = once(partial(sample, X, y, prior, draws))
        if 4 * took > cap:
            break
    return least_ess(posterior.coef) / took


def plain_horseshoe(X, y):
    """Non-centred, as a PyMC user would write it, with our default hyperpriors."""
    p = X.shape[1]
    with pm.Model() as model:
        scales = pm.HalfCauchy("scale", 1 / p) * pm.HalfCauchy("local", 1, shape=p)
        coef = pm.Deterministic("coef", scales * pm.Normal("z", shape=p))
        pm.Normal("y", pm.Flat("intercept") + X @ coef, pm.HalfCauchy("noise", 1), observed=y)
    return nutpie.compile_pymc_model(model)


def nutpie_rate(X, y, cap):
    """ESS per second, and whether that is a bound.

    A run stopped at `cap` is taken to go on at its pace so far, with the ESS per draw that it has shown.
    If it has too few draws to show one, every draw is counted as effective, which gives the bound.
    """
    compiled, options = plain_horseshoe(X, y), {"draws": DRAWS, "tune": TUNE, "chains": CHAINS, "seed": 1}
    start = time.perf_counter()
    sampler = nutpie.sample(compiled, progress_bar=False, blocking=False, **options)
    try:
        trace = sampler.wait(timeout=cap)
        took = time.perf_counter() - start
    except TimeoutError:
        took, trace = cap, sampler.abort()
    coef = trace.posterior["coef"].dropna("draw").values
    tuned = trace.warmup_posterior["noise"].count().item()
    done = max(tuned + trace.posterior["noise"].count().item(), 1)
    whole_run = took * CHAINS * (TUNE + DRAWS) / done
    bound = coef.shape[1] < FEWEST_DRAWS
    ess = CHAINS * DRAWS if bound else least_ess(coef) * DRAWS / coef.shape[1]
    return ess / whole_run, bound


def horseshoe(options):
    cap = options.cap or NUTPIE_CAP
    header("The horseshoe, least ESS/s", "Workload", "Plain PyMC", "bayesreg", "Ratio")
    for name in options.chosen(SAMPLED):
        X, y = WORKLOADS[name]()
        own, (peer, bound) = own_rate(X, y, br.Horseshoe(), [DRAWS], cap), nutpie_rate(X, y, cap)
        row(name, "under " * bound + f"{peer:,.1f}", f"{own:,.1f}", "over " * bound + times(own / peer))


def typical_slab(X, y):
    """BoomSpikeSlab cannot learn α or the inclusion, so every side is given their posterior medians."""
    pilot = sample(X, y, br.SpikeSlab(), 200)
    return Slab(np.median(pilot.alpha), np.median(pilot.scalars["inclusion"]), np.median(pilot.beta) ** -0.5)


def r_run(peer, X, y, slab, lengths, cap):
    """The draws and the seconds that they took."""
    with tempfile.TemporaryDirectory() as folder:
        np.column_stack([X, y]).tofile(Path(folder, "data"))
        arguments = map(str, (peer, folder, *X.shape, *slab, cap, CHAINS, *lengths))
        command = [os.environ[R_PEERS[peer]], Path(__file__).with_name("slab_peers.R"), *arguments]
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        output = subprocess.run(command, stdout=subprocess.PIPE, check=True, env=environment).stdout
        return np.fromfile(Path(folder, "draws")).reshape(CHAINS, -1, X.shape[1]), float(output.split()[-1])


def spike_slab(options):
    cap = options.cap or R_CAP
    peers = [peer for peer, variable in R_PEERS.items() if variable in os.environ]
    if not peers:
        print(f"\nSpike-and-slab is left out: set {' or '.join(R_PEERS.values())} to an Rscript.")
        return
    header("Spike-and-slab, least ESS/s", "Workload", *peers, "bayesreg", "Ratio")
    for name in options.chosen(SAMPLED):
        X, y = WORKLOADS[name]()
        slab = typical_slab(X, y)
        lengths = [draws for draws in (250, 1000, 4000, 16_000) if draws * X.shape[1] <= 2e7]
        own = own_rate(X, y, br.SpikeSlab(slab.alpha, inclusion=slab.inclusion), lengths, cap)
        runs = (r_run(peer, X, y, slab, lengths, cap) for peer in peers)
        rates = [least_ess(coef) / took for coef, took in runs]
        row(name, *(f"{rate:,.1f}" for rate in (*rates, own)), times(own / max(rates)))
