"""What the results share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array
from bayesreg._util.text import Reportable
from bayesreg.data.columns import Columns
from bayesreg.data.features import Features, TableLike, is_sparse
from bayesreg.data.inputs import read_features, read_vector
from bayesreg.data.rows import require_all
from bayesreg.priors.base import Prior
from bayesreg.results.unseen import UnseenEffects, announce_unseen, unseen_effects

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Reportable):
    columns: Columns
    prior: Prior

    def __post_init__(self) -> None:
        for value in vars(self).values():
            for array in value.values() if isinstance(value, dict) else [value]:
                if isinstance(array, np.ndarray):
                    array.flags.writeable = False

    def __setstate__(self, state: dict[str, object]) -> None:
        # Arrays come out of a pickle writeable.
        vars(self).update(state)
        Result.__post_init__(self)

    @property
    def names(self) -> tuple[str, ...]:
        """The features, in the order of the coefficients."""
        return self.columns.names

    def _table(self, **columns: Array) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(columns, index=pd.Index(self.names, name="feature"))

    def read_features(self, X: TableLike) -> Features:
        """New rows, checked. What this returned may stand for X, which is then not warned about again."""
        if isinstance(X, Features):
            return X
        features = read_features(X, self.columns)
        values = features.values.data if is_sparse(features.values) else features.values
        with np.errstate(all="ignore"):
            if values.dtype.kind == "f" and not np.isfinite(values.sum()):
                features = features.filled() if self.columns.skips_gaps else features
                features.require_finite(fitting=False)
        announce_unseen(features, self.prior)
        return features

    def unseen_effects(self, features: Features, scales: float | Array = 1.0) -> UnseenEffects:
        """What the levels that were not seen in fitting add. Their mean does not depend on `scales`."""
        return unseen_effects(features, self.prior, scales)


def noise_factors(weights: ArrayLike | None, features: Features, unit_variance: float) -> Array:
    """β times the noise variance of each new row: 1/weight, or else the mean of that over the fitted rows."""
    length = features.values.shape[0]
    if weights is None:
        return np.full(length, unit_variance)
    values = read_vector(
        np.full(length, weights) if np.isscalar(weights) else weights, "weights", length, features.index, "X"
    )
    require_all(values > 0, values, "the weights of new rows must be above 0")
    return 1 / values


def predictions(features: Features, mean: Array, sd: Array, lower: Array, upper: Array) -> pd.DataFrame:
    import pandas as pd

    table = {"mean": mean, "sd": sd, "lower": lower, "upper": upper}
    return pd.DataFrame({name: features.blanked(values) for name, values in table.items()}, features.index)
