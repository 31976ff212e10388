"""What every solver returns, and the warning that it gives if it stops short."""

from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.errors import warn_unconverged

_WORST_OPTIMALITY = 1e-8


class Solutions(NamedTuple):
    """One row of `coef` and one `optimality` for each λ."""

    coef: Array
    optimality: Array
    is_global: bool


def warn_if_short(optimality: Array, name: str, values: Array, standardized: bool) -> None:
    """Warn of the worst point of a path, along which the quantity `name` takes these `values`."""
    if optimality.max() <= _WORST_OPTIMALITY:
        return
    worst = np.argmax(optimality)
    remedy = "Drop" if standardized else "Use standardize=True, drop"
    warn_unconverged(
        f"the MAP at {name} = {values[worst]:.3g} has optimality {optimality[worst]:.1e}, "
        f"above {_WORST_OPTIMALITY:g}. {remedy} nearly identical columns, or raise alpha."
    )
