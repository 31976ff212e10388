"""The MAP, at one λ or along many."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array
from bayesreg._util.text import Report
from bayesreg.results.base import Result
from bayesreg.results.leading import MOST_IN_COLUMN_ORDER

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MAP(Result):
    """The posterior mode ``coef`` and ``intercept``, in the units of the data, at ``alpha`` and ``beta``.

    Under a convex prior, ``optimality`` is the duality gap as a share of the objective at the prior's mean.
    Otherwise it only says how well the search settled, and ``is_global`` is True only where that is proven.
    """

    coef: Array
    intercept: float
    alpha: float
    beta: float
    optimality: float
    is_global: bool
    notes: tuple[str, ...]

    @property
    def lam(self) -> float:
        """The penalty λ = α/β."""
        return self.alpha / self.beta

    def predict(self, X: ArrayLike) -> Array:
        """One prediction for each row. A frame's columns are matched by name."""
        features = self.read_features(X)
        return features.blanked(
            features.values @ self.coef + self.intercept + self.unseen_effects(features).mean
        )

    def _report(self) -> Report:
        pinned = np.count_nonzero(self.coef == self.prior.mean)
        where = "at the prior's mean" if np.any(self.prior.mean) else "zero"
        measure = "duality gap" if self.prior.is_convex else "optimality"
        lines = [
            f"alpha = {self.alpha:.4g}, beta = {self.beta:.4g}, lam = alpha/beta = {self.lam:.4g}",
            f"{pinned} of {len(self.coef)} coefficients exactly {where}; intercept {self.intercept:.4g}",
            f"{measure} {self.optimality:.1e}"
            + ("" if self.is_global else "; a local optimum, not proven global"),
            *self.notes,
        ]
        table = self._table(coef=self.coef)
        if len(table) > MOST_IN_COLUMN_ORDER and 0 < pinned < len(table):
            lines.append(f"The table leaves out the coefficients that are exactly {where}.")
            table = table[self.coef != self.prior.mean]
        return Report(f"MAP under {self.prior}", lines, table)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Path(Result):
    """For each of the descending ``lams``: a row of ``coef``, an ``intercept`` and an ``optimality``."""

    lams: Array
    coef: Array
    intercept: Array
    optimality: Array
    scales: Array

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each coefficient along λ."""
        from bayesreg import plots

        return plots.path(self, ax=ax)

    def _report(self) -> Report:
        used = np.count_nonzero(self.coef != self.prior.mean, axis=1)
        lines = [
            f"{len(self.lams)} values of lam, from {self.lams[0]:.4g} down to {self.lams[-1]:.4g}",
            f"{used[0]} to {used[-1]} of {len(self.names)} coefficients in use",
        ]
        return Report(f"MAP path under {self.prior.label}", lines)
