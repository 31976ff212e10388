"""Checked rows of data, for the few jobs that a summary cannot do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.arrays import Array
from bayesreg.data.inputs import Columns, Features, index_of, read_features, read_vector


@dataclass(frozen=True, eq=False)
class Rows:
    """y and the weights are private copies. The features may be the user's own memory.

    `pairing` is the pandas index, if any, that other values for these rows must share, and whose it is.
    """

    features: Features
    y: Array
    weights: Array | None
    pairing: tuple[Any, str] = None, "X"

    @classmethod
    def read(cls, X: Any, y: Any, weights: Any = None, expected: Columns | None = None) -> Rows:
        features = read_features(X, expected)
        count = features.values.shape[0]
        values = read_vector(y, "y", count, features.index, "X")
        pairing = (index_of(y), "y") if features.index is None else (features.index, "X")
        if weights is not None:
            weights = read_vector(weights, "weights", count, *pairing)
            if (weights < 0).any():
                row = np.argmax(weights < 0)
                raise ValueError(f"weights must be at least 0, but row {row} has {weights[row]:g}")
        return cls(features, values, weights, pairing)

    @property
    def X(self) -> Any:
        return self.features.values

    @property
    def frequencies(self) -> Array:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, chosen: Any) -> Rows:
        weights = None if self.weights is None else self.weights[chosen]
        return Rows(Features(self.X[chosen], self.features.columns), self.y[chosen], weights)
