"""What a level that was not seen in fitting adds to a prediction.

Had the level had a column, no row would have spoken of its coefficient, whose posterior is thus its prior:

    θ_new = mean + width·scale(α)·z                    z has the family's standard density

Where one indicator stands for two levels, its θ is the difference of their effects, so each has half of θ's
prior variance. The row holds ½, which is their midpoint, and a third effect lies from that with variance
(½ + ¼)·var θ.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import Array, column_squares
from bayesreg._util.errors import warn
from bayesreg._util.text import listing
from bayesreg.data.features import Features, NewColumn, Unseen
from bayesreg.priors.base import Prior

_THIRD_LEVEL_WIDTH = 0.75**0.5


@dataclass(frozen=True, eq=False)
class UnseenEffects:
    """Row i gains mean[i] + scale(α)·Σ_k loadings[i, k]·z_k, where k runs over the new coefficients.

    Two rows share z_k if they have the same `levels[:, k]`, which is −1 for a known level. `keys[k]` tells k
    from the others that the model could have, whatever rows are asked about.
    """

    mean: Array
    loadings: Array
    levels: Array
    keys: tuple[tuple[int, int], ...]

    @property
    def variance(self) -> Array:
        """α times what each row's variance gains under a Gaussian prior."""
        return column_squares(self.loadings.T)

    def balanced_draws(self, prior: Prior, alpha: Array, inclusion: Array | None) -> Array:
        """scale(α)·z for each new coefficient and each draw of α: always the same, and with mean 0 exactly.

        Neighbours in the order of α are a pair, and get opposite values.
        """
        draws = np.zeros((len(self.keys), len(alpha)))
        if not self.keys:
            return draws
        first, second = np.argsort(alpha, kind="stable")[: len(alpha) // 2 * 2].reshape(-1, 2).T
        chances = None if inclusion is None else inclusion[first]
        for row, key in zip(draws, self.keys, strict=True):
            row[first] = prior_offsets(prior, alpha[first], chances, np.random.default_rng(key))
            row[second] = -row[first]
        return draws


def prior_offsets(prior: Prior, alpha: Array, inclusion: Array | None, rng: np.random.Generator) -> Array:
    """One draw of scale(α)·z for each α, and for each `inclusion` if that was unknown."""
    if inclusion is None:
        z = prior.standard_draws(rng, alpha.shape)
    else:
        z = prior.slab.standard_draws(rng, alpha.shape) * (rng.random(alpha.shape) < inclusion)
    return np.exp(prior.strength.log_scale(alpha)) * z


class _NewCoefficient(NamedTuple):
    variable: str
    unseen: Unseen
    key: tuple[int, int]
    siblings: list[int]
    #: Its column of X, which is 0 in the rows of known levels.
    values: Array
    #: Whether one indicator stands for two known levels.
    is_third: bool

    def typical(self, setting: float | Array) -> float:
        """What most of the known levels have, in whichever order they come."""
        return float(np.median(setting[self.siblings])) if isinstance(setting, np.ndarray) else setting


def _new_coefficients(features: Features) -> Iterator[_NewCoefficient]:
    for name, unseen in features.unseen.items():
        is_new = unseen.codes >= 0
        if not is_new.any():
            continue
        columns = unseen.columns
        if features.columns.formula is None:
            own = next(term for term in features.columns.terms if term.name == name)
            columns = (NewColumn(tuple(own.columns), np.ones(len(is_new))),)
        for column in columns:
            key = column.siblings[0], column.siblings[-1]
            is_third = features.values[is_new.argmax(), column.siblings[0]] == 0.5
            yield _NewCoefficient(name, unseen, key, list(column.siblings), column.values * is_new, is_third)


def _described(found: dict[str, Unseen]) -> str:
    return "; ".join(
        f"{name!r} has the level{'s' if len(unseen.levels) > 1 else ''} {listing(unseen.levels)}"
        for name, unseen in found.items()
    )


def announce_unseen(features: Features, prior: Prior) -> None:
    """One warning for all the unseen levels, or an error if the prior has nothing to say of them."""
    found = list(_new_coefficients(features))
    if not found:
        return
    widths = prior.placement.widths
    if flat := {new.variable: new.unseen for new in found if np.isinf(new.typical(widths))}:
        raise ValueError(
            f"a flat prior says nothing of a level not seen in fitting, and {_described(flat)}: "
            "leave out those rows, or give that column a prior that is not flat"
        )
    levels = _described({new.variable: new.unseen for new in found})
    warn(f"a level not seen in fitting takes its effect from the prior: {levels}")


def unseen_effects(features: Features, prior: Prior, scales: float | Array) -> UnseenEffects:
    """`scales` are what the columns were divided by before the prior applied."""
    found = list(_new_coefficients(features))
    rows = features.values.shape[0]
    mean = np.zeros(rows)
    loadings = np.empty((rows, len(found)))
    levels = np.empty((rows, len(found)), int)
    for k, new in enumerate(found):
        width = new.typical(prior.placement.widths / scales)
        if new.is_third:
            width *= _THIRD_LEVEL_WIDTH
        else:
            mean += new.typical(prior.placement.mean) * new.values
        loadings[:, k] = width * new.values
        levels[:, k] = new.unseen.codes
    return UnseenEffects(mean, loadings, levels, tuple(new.key for new in found))
