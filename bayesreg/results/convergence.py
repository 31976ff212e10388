"""The verdict on a sampler's run."""

from collections.abc import Sequence
from dataclasses import dataclass

from bayesreg._util.arrays import Array
from bayesreg.samplers.diagnostics import MAX_R_HAT, MIN_ESS


@dataclass(frozen=True, kw_only=True)
class Diagnostics:
    """The least bulk ``ess`` and ``ess_tail`` and the largest ``r_hat``, and the count of ``divergences``.

    ``worst_ess`` and ``worst_r_hat`` name the parameters that they belong to.
    ``missed_peak`` is whether α and β have a peak that the chains did not give its share.
    """

    ess: float
    ess_tail: float
    r_hat: float
    divergences: int
    worst_ess: str
    worst_r_hat: str
    missed_peak: bool = False

    @classmethod
    def of(
        cls,
        convergence: Array,
        *,
        features: Sequence[str],
        scalars: Sequence[str],
        divergences: int,
        missed_peak: bool,
    ) -> Diagnostics:
        def label(row: int) -> str:
            if row < len(features):
                return f"the coefficient of {features[row]!r}"
            return ("the intercept", "alpha", "beta", *scalars)[row - len(features)]

        bulk, tail, r_hat = convergence.T
        return cls(
            ess=float(bulk.min()),
            ess_tail=float(tail.min()),
            r_hat=float(r_hat.max()),
            divergences=divergences,
            worst_ess=label(int(bulk.argmin())),
            worst_r_hat=label(int(r_hat.argmax())),
            missed_peak=missed_peak,
        )

    @property
    def converged(self) -> bool:
        """R-hat at most 1.01, bulk ESS at least 400, no divergences, and no peak missed."""
        return not self._faults()

    def _faults(self) -> list[str]:
        chains_agree = self.r_hat <= MAX_R_HAT
        long_enough = self.ess >= MIN_ESS
        checks = [
            (chains_agree, f"R-hat of {self.worst_r_hat} is {self.r_hat:.3f}, above {MAX_R_HAT}"),
            (long_enough, f"bulk ESS of {self.worst_ess} is {self.ess:.0f}, below {MIN_ESS}"),
            (self.divergences == 0, f"{self.divergences} draws diverged"),
            (not self.missed_peak, "alpha and beta have several peaks, and the chains did not cross them"),
        ]
        return [fault for passed, fault in checks if not passed]

    def advice(
        self,
        *,
        automatic_length: bool,
        could_use_gibbs: bool,
        standardized: bool = False,
        unknown: Sequence[str] = (),
    ) -> str:
        """The faults, and only such remedies as are not in use. `unknown` names what was not given."""
        remedies = []
        if self.divergences or self.missed_peak:
            if unknown:
                remedies.append(f"give a number or a less vague hyperprior for {' and '.join(unknown)}")
        elif automatic_length:
            remedies.append("ask for more draws")
        else:
            remedies.append("ask for more draws, or leave draws=None to run until converged")
        if could_use_gibbs:
            remedies.append("use method='gibbs'")
        if not standardized:
            remedies.append("use standardize=True")
        remedy = "; or ".join(remedies) or "try a prior nearer to the Gaussian"
        faults = "; ".join(self._faults())
        return f"the posterior is not reliable yet: {faults}. {remedy[0].upper()}{remedy[1:]}."

    def __str__(self) -> str:
        text = f"least ESS {self.ess:.0f}, largest R-hat {self.r_hat:.3f}, {self.divergences} divergences"
        if self.missed_peak:
            text += ", a peak missed"
        return text if self.converged else f"NOT CONVERGED: {text}"
