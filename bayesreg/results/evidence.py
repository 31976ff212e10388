"""The result of `Model.log_evidence`."""

from typing import NamedTuple


class Evidence(NamedTuple):
    """The log evidence ``value`` and its standard ``error``. It unpacks in that order."""

    #: log p(y | X): with the coefficients integrated out, and α and β too where they are unknown.
    value: float
    #: The Monte Carlo standard error of ``value``, which is 0 where no sampling was needed.
    error: float

    def __repr__(self) -> str:
        return f"Evidence(value={self.value:.3f}, error={self.error:.2g})"
