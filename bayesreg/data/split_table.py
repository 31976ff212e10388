"""Sparse rows as a few dense columns, for BLAS, and the truly sparse rest."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg.linalg.dependent import Image


@dataclass(frozen=True, eq=False)
class SplitTable:
    """√weights·[1, X − shift, y − shift]. The columns at `places` are in `dense`, and empty in `rest`."""

    dense: Array
    places: Array
    rest: csr_array
    shift: Array

    @classmethod
    def of(cls, X: csr_array, y: Array, weights: Array, typical: Array) -> SplitTable:
        """Only a well-filled column can lie far from zero against its spread, so only those are shifted."""
        n, p = X.shape
        counts = _column_counts(X.indices, p)
        filled = 2 * counts > n
        shift = np.where(np.append(filled, True), typical, 0.0)
        places = np.flatnonzero(np.concatenate([[True], filled, [True]]))
        slots = np.where(filled, np.cumsum(filled), 0)
        entries = counts[~filled].sum()
        dense = np.empty((n, len(places)))
        rest = (np.empty(entries), np.empty(entries, X.indices.dtype), np.zeros(n + 1, X.indptr.dtype))
        given = (X.data.astype(float, copy=False), X.indices, X.indptr)
        _split(given, y, np.sqrt(weights), slots, np.append(-1.0, shift)[places], dense, rest)
        return cls(dense, places, csr_array(rest, shape=(n, p + 2)), shift)

    def gram(self) -> Array:
        rest = self.rest
        half = np.zeros((rest.shape[1], rest.shape[1]))
        _add_pairs(rest.data, rest.indices, rest.indptr, half)
        half[:, self.places] = rest.T @ self.dense
        gram = half + half.T
        gram[np.ix_(self.places, self.places)] = self.dense.T @ self.dense
        return gram

    def image(self, vector: Array) -> Image:
        image = self.dense @ vector[self.places] + self.rest @ vector
        products = self.rest.T @ image
        products[self.places] = image @ self.dense
        return Image(float(image @ image), products)


@jit
def _column_counts(indices: Array, p: int) -> Array:
    counts = np.zeros(p, np.int64)
    for j in indices:
        counts[j] += 1
    return counts


@jit
def _split(
    X: tuple[Array, Array, Array],
    y: Array,
    roots: Array,
    slots: Array,
    shift: Array,
    dense: Array,
    rest: tuple[Array, Array, Array],
) -> None:
    """Column j of X goes to column slots[j] of `dense` or, if that is 0, to column j + 1 of `rest`."""
    data, indices, starts = X
    rest_data, rest_indices, rest_starts = rest
    count = 0
    for i in range(len(y)):
        row = dense[i]
        for slot in range(len(row)):
            row[slot] = 0.0
        row[-1] = y[i]
        for entry in range(starts[i], starts[i + 1]):
            slot = slots[indices[entry]]
            if slot:
                row[slot] += data[entry]
            else:
                rest_data[count] = roots[i] * data[entry]
                rest_indices[count] = indices[entry] + 1
                count += 1
        rest_starts[i + 1] = count
        for slot in range(len(row)):
            row[slot] = roots[i] * (row[slot] - shift[slot])


@jit
def _add_pairs(data: Array, indices: Array, starts: Array, half: Array) -> None:
    """Add each pair of entries in a row once, so that half + halfᵀ is the Gram matrix."""
    for i in range(len(starts) - 1):
        for entry in range(starts[i], starts[i + 1]):
            row = half[indices[entry]]
            value = data[entry]
            row[indices[entry]] += 0.5 * value * value
            for other in range(entry + 1, starts[i + 1]):
                row[indices[other]] += value * data[other]
