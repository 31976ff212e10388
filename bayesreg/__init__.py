"""Bayesian linear regression: the exact ridge or lasso MAP beside the full posterior."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayesreg._util.errors import ConvergenceWarning
from bayesreg.interop.equivalents import from_equivalent
from bayesreg.model import Model
from bayesreg.priors.base import Prior
from bayesreg.priors.lq import Gaussian, Laplace, Lq
from bayesreg.problem.beliefs import Gamma
from bayesreg.results.comparison import Comparison
from bayesreg.results.point import MAP
from bayesreg.results.posterior import Posterior

if TYPE_CHECKING:
    from bayesreg import datasets, explore, plots, weight_decay  # noqa: F401
    from bayesreg.interop.estimator import BayesRegressor  # noqa: F401
    from bayesreg.results.storage import load

__all__ = [
    "MAP",
    "Comparison",
    "ConvergenceWarning",
    "Gamma",
    "Gaussian",
    "Laplace",
    "Lq",
    "Model",
    "Posterior",
    "Prior",
    "from_equivalent",
    "load",
]

# These import slow or optional libraries, so they wait until they are used.
_MODULES = ("datasets", "explore", "plots", "weight_decay")
_MEMBERS = {"BayesRegressor": "interop.estimator", "load": "results.storage"}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"bayesreg.{name}")
    if name in _MEMBERS:
        return getattr(import_module(f"bayesreg.{_MEMBERS[name]}"), name)
    if name == "__version__":
        return import_module("importlib.metadata").version("bayesreg")
    raise AttributeError(f"module 'bayesreg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES, "BayesRegressor"]
