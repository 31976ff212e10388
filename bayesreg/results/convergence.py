"""The verdict on a sampler's run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from bayesreg.arrays import Array
from bayesreg.samplers.diagnostics import MAX_R_HAT, MIN_ESS


@dataclass(frozen=True)
class Diagnostics:
    """The least bulk ``ess`` and ``ess_tail`` and the largest ``r_hat``, and whose they are."""

    ess: float
    ess_tail: float
    r_hat: float
    divergences: int
    worst_ess: str
    worst_r_hat: str

    @classmethod
    def of(cls, figures: Array, names: Sequence[str], divergences: int) -> Diagnostics:
        """`figures` has bulk ESS, tail ESS and R-hat for each coefficient, the intercept, α and β."""

        def label(row: int) -> str:
            if row < len(names):
                return f"the coefficient of {names[row]!r}"
            return ("the intercept", "alpha", "beta")[row - len(names)]

        bulk, tail, r_hat = figures.T
        worst = label(int(bulk.argmin())), label(int(r_hat.argmax()))
        return cls(float(bulk.min()), float(tail.min()), float(r_hat.max()), divergences, *worst)

    @property
    def converged(self) -> bool:
        """R-hat at most 1.01, bulk ESS at least 400, and no divergences."""
        return not self._faults()

    def _faults(self) -> list[str]:
        checks = [
            (self.r_hat <= MAX_R_HAT, f"R-hat of {self.worst_r_hat} is {self.r_hat:.3f}, above {MAX_R_HAT}"),
            (self.ess >= MIN_ESS, f"bulk ESS of {self.worst_ess} is {self.ess:.0f}, below {MIN_ESS}"),
            (self.divergences == 0, f"{self.divergences} draws diverged"),
        ]
        return [fault for passed, fault in checks if not passed]

    def advice(self, automatic_length: bool, could_use_gibbs: bool) -> str:
        if self.divergences:
            remedy = "Give alpha and beta as numbers, or less vague hyperpriors"
        elif automatic_length:
            remedy = "Ask for more draws"
        else:
            remedy = "Ask for more draws, or leave draws=None to run until converged"
        remedy += "; or use method='gibbs'." if could_use_gibbs else "; standardize=True may also help."
        return f"the posterior is not reliable yet: {'; '.join(self._faults())}. {remedy}"

    def __str__(self) -> str:
        figures = f"least ESS {self.ess:.0f}, largest R-hat {self.r_hat:.3f}, {self.divergences} divergences"
        return figures if self.converged else f"NOT CONVERGED: {figures}"
