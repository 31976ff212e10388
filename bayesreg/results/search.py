"""The record of how α and β were fitted."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from bayesreg._util.arrays import Array, frozen
from bayesreg._util.text import Report, Reportable
from bayesreg.selection.search import Choice
from bayesreg.selection.validation import Curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Search(Reportable):
    """How :meth:`Model.fit_prior` chose ``alpha`` and ``beta``, ``by`` evidence, cv or sampling."""

    by: str
    alpha: float
    beta: float
    effective_parameters: float
    notes: tuple[str, ...]
    _draw_curve: Callable[[], Curve]

    @classmethod
    def of(cls, choice: Choice) -> Search:
        return cls(
            by=choice.by,
            alpha=choice.alpha,
            beta=choice.beta,
            effective_parameters=choice.effective_parameters,
            notes=choice.notes,
            _draw_curve=choice.draw_curve,
        )

    @cached_property
    def _curve(self) -> Curve:
        return self._draw_curve()

    @property
    def lam(self) -> float:
        """The chosen λ = α/β."""
        return self.alpha / self.beta

    @property
    def lams(self) -> Array:
        """The descending λ of the curve."""
        return frozen(self._curve.lams)

    @property
    def scores(self) -> Array:
        """The log evidence, or the mean squared error of held-out rows, at each of ``lams``."""
        return frozen(self._curve.scores)

    @property
    def errors(self) -> Array | None:
        """The standard errors of cross-validation scores."""
        return None if self._curve.errors is None else frozen(self._curve.errors)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the curve, with the chosen λ marked."""
        from bayesreg import plots

        return plots.search(self, ax=ax)

    def _report(self) -> Report:
        line = f"alpha = {self.alpha:.4g}, beta = {self.beta:.4g}, lam = {self.lam:.4g}"
        return Report(f"Search by {self.by}", [line, *self.notes])
