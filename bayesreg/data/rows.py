"""Checked rows of data, for the few jobs that a summary cannot do."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg.data.copies import fingerprints
from bayesreg.data.inputs import Columns, Features, Matrix, TableLike, index_of, read_features, read_vector

if TYPE_CHECKING:
    from pandas import Index


class Pairing(NamedTuple):
    """The pandas index, if any, that other values for some rows must share, and whose it is."""

    labels: Index | None = None
    owner: str = "X"


@dataclass(frozen=True, eq=False)
class Rows:
    """y, the weights and the counts are private copies. The features may be the user's own memory.

    Row i stands for counts[i] observations, each with noise variance 1/(β·weights[i]).
    """

    features: Features
    y: Array
    weights: Array | None = None
    counts: Array | None = None
    pairing: Pairing = field(default_factory=Pairing)

    @classmethod
    def read(
        cls,
        X: TableLike,
        y: TableLike,
        weights: TableLike = None,
        expected: Columns | None = None,
        counts: TableLike = None,
    ) -> Rows:
        features = read_features(X, expected)
        length = features.values.shape[0]
        values = read_vector(y, "y", length, features.index, "X")
        pairing = Pairing(index_of(y), "y") if features.index is None else Pairing(features.index, "X")
        if weights is not None:
            weights = read_vector(weights, "weights", length, *pairing)
            require_all(weights >= 0, weights, "weights must be at least 0")
        if counts is not None:
            counts = read_vector(counts, "counts", length, *pairing)
            require_all(counts >= 0, counts, "counts must be at least 0")
            require_all(counts % 1 == 0, counts, "counts must be whole numbers (for precisions, use weights)")
        return cls(features, values, weights, counts, pairing)

    @property
    def X(self) -> Matrix:
        return self.features.values

    @property
    def weighted(self) -> bool:
        return self.weights is not None or self.counts is not None

    @property
    def precisions(self) -> Array:
        """The weight of one observation of each row."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def observations(self) -> Array:
        """How many observations each row stands for. One with no weight is none."""
        counts = np.ones(len(self.y)) if self.counts is None else self.counts
        return counts if self.weights is None else counts * (self.weights > 0)

    @cached_property
    def total_weights(self) -> Array:
        """The factor of each row's squared error in the RSS."""
        return self.precisions if self.counts is None else self.precisions * self.counts

    def without_copies(self) -> Rows:
        """One row for each set of exact copies, with the weight of them all."""
        _, first, group = np.unique(fingerprints(self.X, self.y), return_index=True, return_inverse=True)
        if len(first) == len(self):
            return self
        order = np.argsort(first)
        return replace(self[first[order]], weights=np.bincount(group, self.total_weights)[order], counts=None)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, chosen: Array | slice) -> Rows:
        return Rows(
            replace(self.features, values=self.X[chosen], index=None),
            self.y[chosen],
            None if self.weights is None else self.weights[chosen],
            None if self.counts is None else self.counts[chosen],
        )


def require_all(valid: Array, values: Array, rule: str) -> None:
    if not valid.all():
        row = np.argmin(valid)
        raise ValueError(f"{rule}, but row {row} has {values[row]:g}")
