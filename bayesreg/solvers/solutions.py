"""What every solver returns."""

from typing import NamedTuple

from bayesreg._util.arrays import Array


class Solutions(NamedTuple):
    """One row of `coef` and one `optimality` for each λ."""

    coef: Array
    optimality: Array
    is_global: bool
