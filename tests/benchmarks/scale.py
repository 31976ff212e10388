"""Time and memory as the data grow."""

import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
from converge_once import peak_gigabytes
from timing import best_seconds, duration, header, row, seconds

import bayesreg as br


def lasso(X, y):
    return br.Model(X, y, br.Laplace(X.shape[0] / 5), 1).map()


def in_memory(n, p):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    y = X[:, :10].sum(1) + rng.standard_normal(n)
    lasso(X, y)
    tracemalloc.start()
    lasso(X, y)
    extra = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    took, floor = seconds(lambda: lasso(X, y), budget=2), ""
    if n > p:
        floor = f"{took / best_seconds(lambda: X.T @ X, budget=1):.2f}"
    row(f"{n:,} × {p:,}", duration(took), floor, f"{extra / X.nbytes:.2f}")


def through_dask(n, p):
    import dask.array as da
    from dask.distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        rng = da.random.default_rng(0)
        X = rng.standard_normal((n, p), chunks=(200_000, p))
        y = X[:, :10].sum(1) + rng.standard_normal(n, chunks=200_000)
        start = time.perf_counter()
        fit = lasso(X, y)
        took, peaks = time.perf_counter() - start, [peak_gigabytes(), *client.run(peak_gigabytes).values()]
    np.testing.assert_allclose(fit.coef, 0.9 * (np.arange(p) < 10), atol=0.01)
    print(
        f"\n{n:,} × {p} through Dask on two workers, making the data too: {duration(took)}. "
        f"Peak memory {peaks[0]:.2f} GB in the client and {max(peaks[1:]):.2f} GB in a worker."
    )


def main(options):
    header("A lasso MAP as the data grow", "Shape", "Time", "Time over XᵀX", "Extra memory over X")
    for shape in [(100_000, 100), (300_000, 100), (1_000_000, 100), (100, 50_000)]:
        in_memory(*shape)
    # A new process, so that the client's peak is its own.
    code = "import scale; scale.through_dask(20_000_000, 50)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True)
