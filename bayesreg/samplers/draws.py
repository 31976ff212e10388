"""What every sampler returns."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple, Protocol

from bayesreg._util.arrays import Array
from bayesreg._util.progress import Progress

# The statistic that marks every draw of a run that left out a peak of α and β.
MISSED_PEAK = "missed_peak"


class Draws(NamedTuple):
    """In the standard form: `coef` (chain, draw, p), and the log scales of prior and noise (chain, draw, 2).

    `stats` holds the sampler's own statistics for each draw, under ArviZ's names. `scalars` are any further
    unknowns of the prior, (chain, draw). `estimates` are Rao-Blackwellised means over this run, (p,).
    """

    coef: Array
    log_scales: Array
    stats: dict[str, Array]
    scalars: Mapping[str, Array] = MappingProxyType({})
    estimates: Mapping[str, Array] = MappingProxyType({})


class Sampler(Protocol):
    """`extends` says whether each run carries on from the last, and `work` is its cost per draw in flops."""

    extends: bool
    work: float

    def run(self, draws: int, progress: Progress) -> Draws: ...
