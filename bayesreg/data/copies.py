"""Telling exact copies of a row apart from new rows."""

from functools import lru_cache
from hashlib import blake2b

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.threads import slices
from bayesreg.data.columns import Columns
from bayesreg.data.features import Matrix, is_sparse

_BLOCK_NUMBERS = 2**15


def most_tracked(columns: int) -> int:
    """With more distinct rows than this, the noise shows in their residuals and copies mislead no one."""
    return 3 * columns // 2 + 2


@lru_cache(maxsize=8)
def _keys(count: int) -> Array:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64) | np.uint64(1)


def _bits(values: Array) -> Array:
    # Adding zero removes the sign of −0. Round numbers differ in their high bytes, which a product loses.
    return np.add(values, 0.0, dtype=float, casting="unsafe").view(np.uint64).byteswap(inplace=True)


def _level_keys(columns: Columns) -> tuple[Array, Array]:
    """Keys for [X y], and a constant to add, by which a row keeps its hash when categories gain levels."""
    *own_keys, y_key = _keys(len(columns.variables) + 1).tolist()
    keys = []
    constant = np.zeros(1, np.uint64)
    for (name, levels), term, key in zip(columns.variables, columns.terms, own_keys, strict=True):
        if levels is None:
            keys.append(key)
            continue
        digests = (blake2b(ascii((name, level)).encode(), digest_size=8).digest() for level in levels)
        of_levels = np.frombuffer(b"".join(digests), "<u8")
        if len(levels) > len(term.columns):
            # With one indicator x for two levels, k₀·(1 − x) + k₁·x = k₀ + (k₁ − k₀)·x.
            constant += of_levels[:1] * _bits(np.ones(1))
            of_levels = np.diff(of_levels)
        keys.extend(of_levels.tolist())
    return np.array([*keys, y_key], np.uint64), constant


def fingerprints(X: Matrix, y: Array, columns: Columns | None = None) -> Array:
    """A 64-bit hash of each row of [X y], whatever its container."""
    if columns is not None and columns.variables and columns.formula is None:
        keys, constant = _level_keys(columns)
    else:
        keys, constant = _keys(X.shape[1] + 1), np.zeros(1, np.uint64)
    hashes = _bits(y) * keys[-1] + constant
    if is_sparse(X):
        return hashes + type(X)((_bits(X.data), X.indices, X.indptr), shape=X.shape) @ keys[:-1]
    for part in slices(len(y), _BLOCK_NUMBERS // len(keys)):
        hashes[part] += np.einsum("ij,j->i", _bits(X[part]), keys[:-1])
    return hashes


def distinct_rows(X: Matrix, y: Array, weights: Array | None, columns: Columns | None = None) -> Array | None:
    """The sorted fingerprints of the rows that have weight, or None if they are too many to matter."""
    most = most_tracked(X.shape[1])
    found = np.empty(0, np.uint64)
    start = 0
    size = 2 * most
    while start < len(y):
        part = slice(start, start + size)
        used = slice(None) if weights is None else weights[part] > 0
        # Rows that differ in y differ, which as a rule settles it without a look at X.
        if len(y) > most and len(set(y[part][used].tolist())) > most:
            return None
        found = np.union1d(found, fingerprints(X[part], y[part], columns)[used])
        if len(found) > most:
            return None
        start += size
        size *= 2
    return found
