"""Checked rows of data, for the few jobs that a summary cannot do."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg.data.columns import Columns
from bayesreg.data.copies import fingerprints
from bayesreg.data.features import DEFAULT_READING, Features, Matrix, Reading, TableLike, fault_message
from bayesreg.data.gaps import announce_loss, gaps_are_levels
from bayesreg.data.inputs import column_faults, index_of, read_column, read_features, take_rows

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
    #: Which of the user's rows these are, if some were left out.
    complete: Array | None = None

    @classmethod
    def read(
        cls,
        X: TableLike,
        y: TableLike,
        weights: TableLike = None,
        expected: Columns | None = None,
        counts: TableLike = None,
        reading: Reading = DEFAULT_READING,
    ) -> Rows:
        features = read_features(X, expected, reading)
        length = features.values.shape[0]
        pairing = Pairing(index_of(y), "y") if features.index is None else Pairing(features.index, "X")
        vectors = {"y": read_column(y, "y", length, features.index, "X")}
        for name, data in (("weights", weights), ("counts", counts)):
            if data is not None:
                vectors[name] = read_column(data, name, length, *pairing)
                require_all(~(vectors[name] < 0), vectors[name], f"{name} must be at least 0")
        if counts is not None:
            rule = "counts must be whole numbers (for precisions, use weights)"
            require_all(~(vectors["counts"] % 1 > 0), vectors["counts"], rule)
        complete = None
        if reading.drop and (kept := _kept_rows(features, vectors, is_first=expected is None)) is not None:
            features = take_rows(X, features, np.flatnonzero(kept), expected)
            vectors = {name: values[kept] for name, values in vectors.items()}
            complete = None if kept.all() else kept
        if faults := _vector_faults(vectors, features.index):
            raise ValueError(fault_message(features.faults() + faults))
        return cls(features, vectors["y"], vectors.get("weights"), vectors.get("counts"), pairing, complete)

    @property
    def dropped(self) -> int:
        """How many of the user's rows were left out for their gaps."""
        return 0 if self.complete is None else len(self.complete) - len(self)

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
            replace(self.features, values=self.X[chosen], index=None, unseen={}),
            self.y[chosen],
            None if self.weights is None else self.weights[chosen],
            None if self.counts is None else self.counts[chosen],
        )


def _vector_faults(vectors: dict[str, Array], index: Index | None) -> list[str]:
    return [fault for name, values in vectors.items() for fault in column_faults(values, name, index)]


def _kept_rows(features: Features, vectors: dict[str, Array], is_first: bool) -> Array | None:
    """Which rows `missing="drop"` keeps, or None if none has a gap. A model's first rows fix its levels."""
    has_vectors = ~np.isnan(list(vectors.values())).any(axis=0)
    kept = has_vectors & ~features.incomplete()
    if kept.all():
        return None
    if is_first and features.columns.variables:
        numeric = [term.columns.start for term in features.columns.terms if not term.indicators]
        has_numbers = has_vectors & ~features.incomplete(numeric)
        if gaps_are_levels(int(kept.sum()), int(has_numbers.sum())):
            kept = has_numbers
    if is_first and kept.mean() < 0.5:
        causes = features.faults() + _vector_faults(vectors, features.index)
        announce_loss(int(kept.sum()), len(kept), causes)
    return kept


def require_all(valid: Array, values: Array, rule: str) -> None:
    if not valid.all():
        row = np.argmin(valid)
        raise ValueError(f"{rule}, but row {row} has {values[row]:g}")
