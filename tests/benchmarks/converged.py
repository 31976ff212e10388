"""The wall time of a new process that reaches a converged Laplace posterior, with imports and compiling.

What Numba and PyTensor keep on disk between processes is there, unless `--cold` is given.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
from processes import python
from timing import duration, header, row
from workloads import WORKLOADS, autoregressive

SIDES = {"auto": "Ours by default", "gibbs": "Ours by Gibbs", "plain": "Plain PyMC with nutpie"}
PEER_CAP, OWN_CAP = 25, 90


def cell(side, path, cap, cold, memory=False):
    run = python("converge_once.py", side, path, cap=cap, cold=cold)
    if run is None:
        return f"over {cap:g} s"
    found = json.loads(run.output)
    notes = [found["sampler"], f"{found['draws']:,} draws", f"ESS {found['ess']:,.0f}"]
    if memory:
        notes += [f"R-hat {found['r_hat']:.3f}", f"peak memory {found['gigabytes']:.2f} GB"]
    if not found["converged"]:
        notes.append("not converged")
    return f"{duration(run.seconds)} ({', '.join(notes)})"


def main(options):
    caps = dict.fromkeys(SIDES, OWN_CAP) | {"plain": options.cap or PEER_CAP}
    title = "Time to a converged answer in a new process" + (", with empty caches" if options.cold else "")
    header(title, "Workload", *SIDES.values())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.npz")
        for name in options.chosen(["diabetes", "quadratic", "mid", "wide"]):
            X, y = WORKLOADS[name]()
            np.savez(path, X=X, y=y)
            row(name, *(cell(side, path, caps[side], options.cold) for side in SIDES))
        if options.chosen(["large"]):
            X, y = autoregressive(10_000, 2_000, 0.5, 50, seed=6)
            np.savez(path, X=X, y=y)
            row("10,000 × 2,000, AR 0.5", cell("auto", path, OWN_CAP, options.cold, memory=True), "", "")
