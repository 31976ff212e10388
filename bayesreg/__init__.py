"""Bayesian linear regression: the exact ridge or lasso MAP beside the full posterior."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayesreg._util.errors import ConvergenceWarning
from bayesreg._util.limits import SizeError
from bayesreg.interop.equivalents import Equivalents, from_equivalent
from bayesreg.model import Model
from bayesreg.priors.base import Prior
from bayesreg.priors.horseshoe import Horseshoe
from bayesreg.priors.lq import Gaussian, Laplace, Lq
from bayesreg.priors.spike_slab import SpikeSlab
from bayesreg.priors.student import StudentT
from bayesreg.problem.beliefs import Gamma
from bayesreg.ranking import rank
from bayesreg.results.comparison import Comparison
from bayesreg.results.convergence import Diagnostics
from bayesreg.results.evidence import Evidence
from bayesreg.results.exact import Exact
from bayesreg.results.point import MAP, Path
from bayesreg.results.posterior import Posterior
from bayesreg.results.search import Search

if TYPE_CHECKING:
    from bayesreg import datasets, explore, plots, weight_decay  # noqa: F401
    from bayesreg.explore import Explorer  # noqa: F401
    from bayesreg.interop.estimator import BayesRegressor  # noqa: F401
    from bayesreg.results.loo import Loo
    from bayesreg.results.storage import load
    from bayesreg.weight_decay import Trajectory

__all__ = [
    "MAP",
    "Comparison",
    "ConvergenceWarning",
    "Diagnostics",
    "Equivalents",
    "Evidence",
    "Exact",
    "Gamma",
    "Gaussian",
    "Horseshoe",
    "Laplace",
    "Loo",
    "Lq",
    "Model",
    "Path",
    "Posterior",
    "Prior",
    "Search",
    "SizeError",
    "SpikeSlab",
    "StudentT",
    "Trajectory",
    "from_equivalent",
    "load",
    "rank",
]

# These import slow or optional libraries, so they wait until they are used.
_MODULES = ("datasets", "explore", "plots", "weight_decay")
_MEMBERS = {
    "BayesRegressor": "interop.estimator",
    "Explorer": "explore",
    "Loo": "results.loo",
    "Trajectory": "weight_decay",
    "load": "results.storage",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"bayesreg.{name}")
    if name in _MEMBERS:
        return getattr(import_module(f"bayesreg.{_MEMBERS[name]}"), name)
    if name == "__version__":
        return import_module("importlib.metadata").version("bayesreg")
    raise AttributeError(f"module 'bayesreg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_MODULES, *_MEMBERS})
