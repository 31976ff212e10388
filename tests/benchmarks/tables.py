"""Ridge regression from a raw frame with categories, beside glum."""

import time
import tracemalloc

import numpy as np
import pandas as pd
from timing import duration, header, row, settled_seconds

import bayesreg as br


def table(n, levels, numeric=20):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((n, numeric))).add_prefix("x")
    y = X.to_numpy() @ rng.standard_normal(numeric) + rng.standard_normal(n)
    for j, count in enumerate(levels):
        codes = rng.integers(count, size=n)
        X[f"c{j}"] = pd.Categorical.from_codes(codes, [f"level {k}" for k in range(count)])
        y += rng.standard_normal(count)[codes]
    return X, y


def beside_glum(n, levels, lam=10.0):
    from glum import GeneralizedLinearRegressor

    X, y = table(n, levels)

    def ours():
        return br.Model(X, y, br.Gaussian(lam), 1).map()

    def theirs():
        return GeneralizedLinearRegressor(family="normal", alpha=lam / n, l1_ratio=0).fit(X, y)

    np.testing.assert_allclose(ours().predict(X[:1000]), theirs().predict(X[:1000]), atol=1e-4)
    tuned = settled_seconds(lambda: br.Model(X, y, br.Gaussian()).map())
    took = [settled_seconds(fit) for fit in (ours, theirs)]
    row(f"{n:,}", ", ".join(map(str, levels)), *map(duration, [*took, tuned]))


def many_levels(n, levels):
    X, y = table(n, [levels])
    tracemalloc.start()
    start = time.perf_counter()
    br.Model(X, y, br.Gaussian()).map().predict(X)
    took = time.perf_counter() - start
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(
        f"\n{n:,} rows with a column of {levels:,} levels, fitted by evidence and predicted: "
        f"{duration(took)} and {peak / 1e9:.1f} GB, where a dense X would take {8 * n * levels / 1e9:.0f} GB."
    )


def main(options):
    header(
        "Ridge on 20 numeric and 5 categorical columns",
        "Rows",
        "Levels",
        "bayesreg",
        "glum",
        "With λ by evidence",
    )
    levels = {"few": (3, 5, 10, 20, 50), "many": (10, 30, 100, 300, 500)}
    for name in options.chosen(levels):
        beside_glum(1_000_000, levels[name])
    if options.chosen(["huge"]):
        many_levels(1_000_000, 5_000)
