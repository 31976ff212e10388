"""The table √weights·[1, X − shift, y − shift], in blocks of rows that fit the processor's cache."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import Array, frozen
from bayesreg._util.compiled import inlined, jit
from bayesreg.data.features import dense_rows
from bayesreg.data.rows import Rows
from bayesreg.linalg.blas import mirror, products, routine
from bayesreg.linalg.dependent import Image

_BLOCK_NUMBERS = 2**16
_dgemv = routine("blas", "dgemv")
_AS_IS = np.uint8(ord("N"))


class Block(NamedTuple):
    """Some rows of the table. Its first and last columns are apart, as BLAS is quicker without them."""

    roots: Array
    features: Array
    target: Array

    def table(self) -> Array:
        return np.column_stack(self)

    def image(self, vector: Array) -> Image:
        image = self.roots * vector[0] + self.features @ vector[1:-1] + self.target * vector[-1]
        return Image(float(image @ image), np.hstack([image @ part for part in self]))


@jit
def _shift_rows(X: Array, shift: Array, out: Array) -> None:
    """NumPy starts its loop afresh for each row, which takes longer than the subtraction."""
    for i in range(len(X)):
        row = out[i]
        source = X[i]
        for j in range(len(source)):
            row[j] = source[j] - shift[j]


@jit
def _shift_columns(columns: Array, start: int, shift: Array, out: Array) -> None:
    """The same for the rows from `start` on, where `columns` and `out` are the transposes."""
    for j in range(len(columns)):
        column = out[j]
        source = columns[j, start:]
        centre = shift[j]
        for i in range(len(column)):
            column[i] = source[i] - centre


def blocks(rows: Rows, slab: slice, shift: Array, min_rows: int = 256) -> Iterator[Block]:
    """Those of the rows in `slab`, in the memory order of X. Each overwrites the one before."""
    X = rows.X
    p = X.shape[1]
    size = min(slab.stop - slab.start, max(_BLOCK_NUMBERS // (p + 2), min_rows))
    buffer = np.empty(size * p)
    ones = np.ones(size)
    by_column = isinstance(X, np.ndarray) and X.strides[0] < X.strides[1]
    for start in range(slab.start, slab.stop, size):
        part = slice(start, min(start + size, slab.stop))
        count = part.stop - start
        features = buffer[: count * p].reshape((count, p), order="F" if by_column else "C")
        values = dense_rows(X, part)
        # Frozen views, because pandas gives such arrays, and Numba would compile again for the others.
        if values.dtype == float and by_column and X.flags.f_contiguous:
            _shift_columns(frozen(X.T), start, shift, features.T)
        elif values.dtype == float and values.flags.c_contiguous:
            _shift_rows(frozen(values), shift, features)
        else:
            np.subtract(values, shift[:p], out=features)
        target = rows.y[part] - shift[p]
        if rows.weighted:
            roots = np.sqrt(rows.total_weights[part])
            features *= roots[:, None]
            yield Block(roots, features, target * roots)
        else:
            yield Block(ones[:count], features, target)


@inlined
def _add_dots(column: Array, roots: Array, target: Array, place: int, border: Array) -> None:
    with_roots = 0.0
    with_target = 0.0
    for i in range(len(column)):
        with_roots += column[i] * roots[i]
        with_target += column[i] * target[i]
    border[0, place] += with_roots
    border[1, place] += with_target


@jit
def _add_border(matrix: Array, by_column: bool, roots: Array, target: Array, border: Array) -> None:
    """border += [roots target]ᵀ·table, where `matrix` holds the features or, `by_column`, their transpose."""
    rows, columns = matrix.shape
    _add_dots(roots, roots, target, np.int64(0), border)  # type: ignore[arg-type]
    _add_dots(target, roots, target, border.shape[1] - 1, border)
    if by_column:
        for j in range(rows):
            _add_dots(matrix[j], roots, target, j + 1, border)
    elif columns:
        _dgemv((_AS_IS, columns, rows, 1.0, matrix, columns, roots, 1, 1.0, border[0, 1:], 1))
        _dgemv((_AS_IS, columns, rows, 1.0, matrix, columns, target, 1, 1.0, border[1, 1:], 1))


def gram_of(table: Iterable[Block], p: int) -> Array:
    """tableᵀ·table, for p features."""
    inner = np.zeros((p, p))
    border = np.zeros((2, p + 2))
    by_column = False
    for roots, features, target in table:
        # A last block of one row is in both orders, but must add to the same triangle as the others.
        by_column = by_column or not features.flags.c_contiguous
        matrix = features.T if by_column else features
        products(matrix, by_column, 1.0, inner)
        _add_border(matrix, by_column, roots, target, border)
    mirror(inner, by_column)
    gram = np.empty((p + 2, p + 2))
    gram[1:-1, 1:-1] = inner
    gram[:: p + 1] = border
    gram[:, :: p + 1] = border.T
    return gram
