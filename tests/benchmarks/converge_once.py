"""One side's way to a converged Laplace posterior. It imports only what that side needs.

python converge_once.py auto|gibbs|plain data.npz
"""

import json
import sys

import numpy as np

CHAINS = 4
LEAST_ESS, MOST_R_HAT = 400, 1.01


def ours(X, y, method):
    import bayesreg as br

    posterior = br.Model(X, y, br.Laplace()).compare(method=method, seed=0, progress=False).posterior
    figures = posterior.diagnostics
    found = {"sampler": posterior.method, "draws": posterior.beta.size, "converged": bool(figures.converged)}
    return found | {"ess": float(figures.ess), "r_hat": float(figures.r_hat)}


def plain(X, y):
    """As a PyMC user would write it, with our default hyperpriors. The draws double until they converge."""
    import nutpie
    import pymc as pm
    from mixing import least_bulk_ess, worst_r_hat

    with pm.Model() as model:
        coef = pm.Laplace("coef", 0, pm.HalfCauchy("scale", (2 * X.shape[1]) ** -0.5), shape=X.shape[1])
        pm.Normal("y", pm.Flat("intercept") + X @ coef, pm.HalfCauchy("noise", 1), observed=y)
    compiled, length = nutpie.compile_pymc_model(model), 1000
    while True:
        trace = nutpie.sample(compiled, draws=length, chains=CHAINS, seed=1, progress_bar=False)
        draws = [trace.posterior[name].values for name in ("coef", "scale", "noise")]
        ess, r_hat = least_bulk_ess(*draws), worst_r_hat(*draws)
        if ess >= LEAST_ESS and r_hat <= MOST_R_HAT:
            return {
                "sampler": "nutpie",
                "draws": CHAINS * length,
                "converged": True,
                "ess": ess,
                "r_hat": r_hat,
            }
        length *= 2


def peak_gigabytes():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e9


if __name__ == "__main__":
    side, data = sys.argv[1], np.load(sys.argv[2])
    found = plain(data["X"], data["y"]) if side == "plain" else ours(data["X"], data["y"], side)
    print(json.dumps(found | {"gigabytes": peak_gigabytes()}))
