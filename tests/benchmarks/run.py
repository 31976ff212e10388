"""Run bayesreg beside its peers, and print the tables of docs/performance.md, choosing.md and data.md.

python tests/benchmarks/run.py [part ...] [--baseline CHECKOUT] [--only case ...]

adelie needs ADELIE_PYTHON, a Python that has it. The peers of the slab part need BOOM_RSCRIPT and
BGLR_RSCRIPT, each an Rscript that has BoomSpikeSlab or BGLR.
"""

import argparse
import platform
import time
import warnings
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import numpy  # noqa: F401  (loads the BLAS that is described below)
from threadpoolctl import threadpool_info

# The solvers fork, so they go before anything starts a sampler's threads.
PARTS = {
    "solvers": ("solvers", "main"),
    "baseline": ("baseline", "main"),
    "converged": ("converged", "main"),
    "sparse": ("sparse_priors", "horseshoe"),
    "slab": ("sparse_priors", "spike_slab"),
    "tables": ("tables", "main"),
    "waiting": ("waiting", "main"),
    "accuracy": ("accuracy", "main"),
    "scale": ("scale", "main"),
    "figures": ("figures", "main"),
}
PACKAGES = (
    "numpy",
    "scipy",
    "numba",
    "pymc",
    "nutpie",
    "scikit-learn",
    "celer",
    "skglm",
    "fastridge",
    "glum",
)


class Options(argparse.Namespace):
    def chosen(self, cases):
        return [case for case in cases if not self.only or case in self.only]


def read_options():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--baseline", type=lambda path: Path(path).resolve(), help="another checkout")
    parser.add_argument(
        "--only",
        nargs="+",
        help="workloads by name, or these cases:\nsolvers: floor"
        "\nbaseline: loo, evidence, predict, path, command"
        "\nconverged: large\ntables: few, many, huge, real, files\nwaiting: startup, small, large",
    )
    parser.add_argument("--jobs", nargs="+", default=[""], help="solvers whose titles contain these words")
    parser.add_argument("--cap", type=float, help="seconds for each run of a peer's sampler")
    parser.add_argument("--cold", action="store_true", help="give the converged part empty caches")
    options = parser.parse_args(namespace=Options())
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    if "baseline" in options.parts and not options.baseline:
        parser.error("the baseline part needs --baseline")
    if options.baseline and not (options.baseline / "bayesreg").is_dir():
        parser.error(f"{options.baseline} is not a checkout of bayesreg")
    options.parts = options.parts or [part for part in PARTS if part != "baseline" or options.baseline]
    return options


def main():
    options = read_options()
    warnings.simplefilter("ignore")
    blas = threadpool_info()[0]
    print(f"Python {platform.python_version()}, " + ", ".join(f"{name} {version(name)}" for name in PACKAGES))
    print(f"{blas['internal_api']} ({blas.get('architecture')} kernels), {blas['num_threads']} threads")
    for part, (module, function) in PARTS.items():
        if part in options.parts:
            start = time.perf_counter()
            getattr(import_module(module), function)(options)
            print(f"\n<!-- {part} took {time.perf_counter() - start:.0f} s -->", flush=True)


if __name__ == "__main__":
    main()
