"""Run bayesreg and its peers side by side, and print the tables of docs/performance.md and choosing.md.

python tests/benchmarks/run.py [part ...] [--workloads name ...]

The peers in R need BOOM_RSCRIPT and BGLR_RSCRIPT, each an Rscript that has BoomSpikeSlab or BGLR.
"""

import argparse
import platform
import statistics
import warnings
from importlib.metadata import version

from threadpoolctl import threadpool_info
from timing import header, row, times
from workloads import MAIN, WORKLOADS

PARTS = ("defaults", "solvers", "samplers", "sparse", "accuracy", "waiting", "scale", "tables", "figures")
PACKAGES = ("numpy", "scipy", "numba", "pymc", "nutpie", "scikit-learn", "celer", "skglm", "fastridge")


def verdict(ratios):
    header("Summary", "Job", "Geometric mean", "Worst", "Untuned shapes: mean", "Untuned: worst")
    for job, found in ratios.items():
        cells = []
        for tuned in (True, False):
            group = {name: ratio for name, ratio in found.items() if (name in MAIN) == tuned}
            worst = min(group, key=group.get, default=None)
            finished = [ratio for ratio in group.values() if ratio]
            mean = times(statistics.geometric_mean(finished)) if finished else ""
            cells += [mean, f"{times(group[worst]) if group[worst] else 'lost'} ({worst})" if group else ""]
        row(job, *cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--workloads", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
    parser.add_argument(
        "--jobs", nargs="+", default=[""], help="only the jobs whose titles contain these words"
    )
    parser.add_argument(
        "--cap", type=float, default=60, help="seconds for each peer's run in the sparse part"
    )
    options = parser.parse_args()
    parts = options.parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    workloads, ratios = {name: WORKLOADS[name]() for name in options.workloads}, {}
    blas = threadpool_info()[0]
    print(f"Python {platform.python_version()}, " + ", ".join(f"{name} {version(name)}" for name in PACKAGES))
    print(f"{blas['internal_api']} ({blas.get('architecture')} kernels), {blas['num_threads']} threads")

    def wanted(title):
        return any(word in title for word in options.jobs)

    # The solvers fork, so they go before anything starts a sampler's threads.
    if "solvers" in parts:
        import solvers

        ratios |= {title: solvers.run(title, workloads) for title in filter(wanted, solvers.JOBS)}
    if "defaults" in parts or "samplers" in parts:
        import samplers

        if "defaults" in parts:
            samplers.defaults(workloads)
        for case in filter(wanted, ("given", "unknown") if "samplers" in parts else ()):
            ratios |= samplers.run(workloads, fixed=case == "given")
    if "sparse" in parts:
        import sparse_priors

        for title in filter(wanted, sparse_priors.JOBS):
            ratios |= sparse_priors.JOBS[title](workloads, options.cap)
    for part in ("accuracy", "waiting", "scale", "tables", "figures"):
        if part in parts:
            __import__(part).main()
    if ratios:
        verdict(ratios)


if __name__ == "__main__":
    main()
