"""The same penalty in other libraries, and the way back."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from bayesreg._util.errors import positive
from bayesreg._util.text import Report, Reportable, listing
from bayesreg.priors.base import Prior
from bayesreg.priors.lq import Gaussian, Laplace


class _Rule(NamedTuple):
    """The setting is λ times `per_lam(n, sd of y)`."""

    kind: type[Gaussian | Laplace]
    usage: str
    per_lam: Callable[[float, float], float]


_RULES = {
    "sklearn.Ridge": _Rule(Gaussian, "Ridge(alpha={})", lambda n, sd: 1),
    "sklearn.Lasso": _Rule(Laplace, "Lasso(alpha={})", lambda n, sd: 1 / (2 * n)),
    # Its loss is (RSS + alpha·Σw²)/(2·rows), where the rows are those of one batch.
    "sklearn.MLPRegressor": _Rule(
        Gaussian, "MLPRegressor(alpha={}), on its last layer, with all rows in one batch", lambda n, sd: 1
    ),
    "glmnet.ridge": _Rule(Gaussian, "glmnet(alpha=0, lambda={})", lambda n, sd: sd / n),
    "glmnet.lasso": _Rule(Laplace, "glmnet(alpha=1, lambda={})", lambda n, sd: 1 / (2 * n)),
    "torch.weight_decay": _Rule(
        Gaussian, "SGD or Adam(weight_decay={}), MSELoss, bias not decayed", lambda n, sd: 2 / n
    ),
    "torch.l1": _Rule(Laplace, "MSELoss + {} * weight.abs().sum()", lambda n, sd: 1 / n),
    "keras.L2": _Rule(Gaussian, "kernel_regularizer=L2(l2={}), loss='mse'", lambda n, sd: 1 / n),
    "keras.L1": _Rule(Laplace, "kernel_regularizer=L1(l1={}), loss='mse'", lambda n, sd: 1 / n),
}
_PENALTIES: dict[type[Gaussian | Laplace], str] = {Gaussian: "q = 2 (Gaussian)", Laplace: "q = 1 (Laplace)"}


class NoEquivalent(ValueError, KeyError):
    """A conversion that does not exist."""

    def __str__(self) -> str:
        return self.args[0]


def _rule(name: str) -> _Rule:
    if "adamw" in str(name).lower():
        raise NoEquivalent("AdamW has no equivalent prior: its decay is not the gradient of any penalty")
    if name not in _RULES:
        raise NoEquivalent(f"there is no conversion for {name!r}; there are {listing(list(_RULES))}")
    return _RULES[name]


def require_equivalent(prior: Prior) -> type[Gaussian | Laplace]:
    """Which of the two penalties that other libraries share the prior is."""
    kind = next((kind for kind in _PENALTIES if _same_density(prior, kind())), None)
    if kind is None:
        raise NoEquivalent(
            f"these libraries have no penalty for this prior ({prior.label}), only for Gaussian and Laplace"
        )
    if np.any(prior.mean) or len(np.unique(prior.factors)) > 1:
        raise NoEquivalent("a prior with a mean, or with unequal factors, has no equivalent single setting")
    if np.isinf(prior.factors).any():
        raise NoEquivalent("a prior that holds every coefficient at its mean has no equivalent setting")
    return kind


def _same_density(one: Prior, other: Prior) -> bool:
    return one.family == other.family and one.shape == other.shape


class Equivalents(Reportable, Mapping[str, float]):
    """Each library's setting that gives the same MAP, by a name such as ``"sklearn.Lasso"``."""

    def __init__(
        self,
        *,
        prior: Prior,
        lam: float,
        n: float,
        y_sd: float,
        intercept: bool,
        standardize: bool,
        categories: bool,
    ) -> None:
        self._kind = require_equivalent(prior)
        self._lam = lam * float(np.max(prior.factors, initial=0))
        self._intercept = intercept
        self._standardize = standardize
        self._categories = categories
        self._values = {
            name: self._lam * rule.per_lam(n, y_sd)
            for name, rule in _RULES.items()
            if rule.kind is self._kind
        }

    def __getitem__(self, name: str) -> float:
        if (kind := _rule(name).kind) is not self._kind:
            raise NoEquivalent(
                f"{name} is a penalty with {_PENALTIES[kind]}, and this prior has {_PENALTIES[self._kind]}"
            )
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def _report(self) -> Report:
        lines = [f"{name}: {_RULES[name].usage.format(f'{value:.6g}')}" for name, value in self.items()]
        if self._standardize and self._categories:
            lines.append("First divide the columns by the model's scales, and give glmnet standardize=FALSE.")
        elif self._standardize:
            scaler = "StandardScaler" if self._intercept else "StandardScaler(with_mean=False)"
            lines.append(f"First divide each column by its population sd, as {scaler} and glmnet do.")
        else:
            lines.append("On the columns as they are: give glmnet standardize=FALSE.")
        if not self._intercept:
            lines.append("Without an intercept: fit_intercept=False, intercept=FALSE, or no bias.")
        return Report(f"The same MAP elsewhere, for lam = {self._lam:.6g}", lines)


def from_equivalent(
    name: str, value: float, *, n: float, beta: float, y_sd: float | None = None
) -> Gaussian | Laplace:
    """The prior whose MAP, with noise precision ``beta`` on ``n`` rows, is that of another library's setting.

    ``name`` is a key of :meth:`Model.equivalents`. ``"glmnet.ridge"`` also needs the population sd of y.
    ``"sklearn.MLPRegressor"`` is for one batch of all the rows: with minibatches of equal size, multiply its
    ``alpha`` by their number.
    """
    rule = _rule(name)
    if name == "glmnet.ridge" and y_sd is None:
        raise ValueError("glmnet scales its ridge penalty by the population sd of y: pass y_sd")
    lam = positive("value", value, or_zero=True) / rule.per_lam(positive("n", n), positive("y_sd", y_sd or 1))
    return rule.kind(lam * positive("beta", beta))
