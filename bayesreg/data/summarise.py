"""From rows to their summary."""

from collections.abc import Callable
from functools import partial, reduce
from operator import iadd

import numpy as np
from scipy.linalg import blas

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg._util.threads import parallel_map, serial_blas, slices
from bayesreg.data.blocks import Block, blocks, gram_of
from bayesreg.data.copies import distinct_rows
from bayesreg.data.features import is_sparse
from bayesreg.data.rows import Rows
from bayesreg.data.summary import Factor, Summary, Tally, contrast_origin, contrasts, require_square_fits
from bayesreg.linalg.dependent import Image, dependent_factor
from bayesreg.linalg.factors import graded_cholesky, qr_factor

_SLAB_PRODUCTS = 10**8
_MAX_SLABS = 16
_REFINE_BELOW = 1e-4
# The alternative for sparse data is a QR of dense blocks, which is worth a little more leeway to avoid.
_SPARSE_TOLERANCE = 1e-11

# Squares, and products of squares with the prior, must stay inside float64.
_LARGEST = 1e100
_SMALLEST = 1e-100


@serial_blas
def summarise(rows: Rows) -> Summary | None:
    """None if no row has any weight."""
    kept = rows
    if rows.weighted and not rows.total_weights.all():
        rows.features.require_finite()
        # Large dense data is not copied for this: its weightless rows simply add zeros.
        if is_sparse(rows.X) or np.count_nonzero(rows.total_weights) <= rows.X.shape[1]:
            kept = rows[np.flatnonzero(rows.total_weights)]
    if len(kept) == 0:
        return None
    with np.errstate(all="ignore"):
        means, centred = _wide(kept) if len(kept) <= rows.X.shape[1] else _tall(kept)
        summary = Summary(_tally(kept), means[:-1], float(means[-1]), centred, rows.features.rounding)
        _require_in_range(summary, kept, rows)
    return summary


def _tally(rows: Rows) -> Tally:
    if not rows.weighted:
        n = float(len(rows))
        return Tally(n, n, n, 0.0, distinct_rows(rows.X, rows.y, None, rows.features.columns))
    observations = rows.observations
    precisions = np.where(observations > 0, rows.precisions, 1.0)
    return Tally(
        n=float(observations.sum()),
        weight=float(rows.total_weights.sum()),
        inverse_weights=float(observations @ (1 / precisions)),
        log_weights=float(observations @ np.log(precisions)),
        distinct=distinct_rows(rows.X, rows.y, observations, rows.features.columns),
    )


@jit
def _ordinary(means: Array, squares: Array, y_mean: float, y_square: float) -> tuple[bool, bool]:
    """Whether nothing is too large or NaN, and whether nothing is suspiciously small."""
    bounded = abs(y_mean) < _LARGEST and y_square < _LARGEST**2
    visible = y_square > _SMALLEST**2
    for j in range(len(means)):
        bounded &= abs(means[j]) < _LARGEST and squares[j] < _LARGEST**2
        visible &= squares[j] > _SMALLEST**2
    return bounded, visible


def _require_in_range(summary: Summary, kept: Rows, rows: Rows) -> None:
    bounded, visible = _ordinary(
        summary.x_mean, summary.centred.squares, summary.y_mean, summary.centred.total
    )
    if bounded and visible:
        return
    if not bounded:
        rows.features.require_finite()
    squares = np.append(summary.centred.squares, summary.centred.total)
    tiny = np.flatnonzero((squares <= _SMALLEST**2) | (not bounded))
    # A tiny sum of squares is as a rule a constant column, which is fine.
    p = len(squares) - 1
    columns = tiny[tiny < p]
    values = kept.X[:, columns] if len(columns) < p else kept.X
    sizes = abs(values.astype(float, copy=False)).max(axis=0)
    sizes = np.append(sizes.toarray() if is_sparse(sizes) else sizes, np.abs(kept.y).max())
    for j, size in zip([*columns, p], sizes, strict=True):
        if size > _LARGEST or 0 < size < _SMALLEST:
            name = "y" if j == p else f"column {rows.features.columns.names[j]!r} of X"
            raise ValueError(
                f"{name} has values of size {size:.0e}, outside 1e-100 to 1e100: change its units"
            )
    if not np.isfinite(squares).all():
        raise ValueError("the weights are too large to sum: divide them by a constant")


def _wide(rows: Rows) -> tuple[Array, Factor]:
    """The means of [X y], and the factor of the centred data."""
    weights = rows.total_weights
    y_mean, target = contrasts(rows.y, weights)
    if not is_sparse(rows.X):
        x_mean, design = contrasts(rows.X, weights)
        return np.append(x_mean, y_mean), Factor(design, target)
    from bayesreg.data.sparse import SparseFactor, shift_full_columns

    shifted, shift = shift_full_columns(rows.X)
    offset = weights @ shifted / weights.sum()
    origin = contrast_origin(shifted[:1].toarray(), offset, weights)
    roots = np.sqrt(weights[1:, None])
    factor = Factor(SparseFactor(shifted[1:].multiply(roots).tocsc(), roots, origin), target)
    return np.append(shift + offset, y_mean), factor


def _tall(rows: Rows) -> tuple[Array, Factor]:
    """Factor √weights·[1, X − shift, y − shift]. Its first row holds the means; the rest is centred."""
    n, p = rows.X.shape
    require_square_fits(p)
    count = min(_MAX_SLABS, n * p * p // _SLAB_PRODUCTS, n // (2 * p + 1))
    slabs = slices(n, -(-n // max(count - count % 2, 1)))
    shift = _typical_row(rows)
    image: Callable[[Array], Image]
    if is_sparse(rows.X):
        from bayesreg.data.split_table import SplitTable

        table = SplitTable.of(rows.X, rows.y, rows.total_weights, shift)
        shift = table.shift
        gram = table.gram()
        image = table.image
    else:
        gram = reduce(iadd, parallel_map(lambda slab: _gram(rows, slab, shift), slabs))
        image = partial(_image, rows, slabs, shift)
    upper, least = graded_cholesky(gram)
    centred_gram = None
    if upper is not None:
        centred_gram = _centred(gram)
        if least < _REFINE_BELOW:
            _refine(upper, image)
    elif not np.isfinite(gram.trace()):
        return np.full(p + 1, np.nan), Factor(np.full((1, p), np.nan), np.full(1, np.nan))
    elif is_sparse(rows.X):
        upper = dependent_factor(gram, image, _SPARSE_TOLERANCE)
    elif any(term.indicators for term in rows.features.columns.terms):
        upper = dependent_factor(gram, image)
    if upper is None:
        upper = reduce(_absorb, parallel_map(lambda slab: _triangle(rows, slab, shift), slabs))
    mean = shift + upper[0, 1:] / upper[0, 0]
    return mean, Factor.from_triangle(upper[1:, 1:], centred_gram)


def _refine(upper: Array, image: Callable[[Array], Image]) -> None:
    """Correct the last column by the residuals of the rows, so that least squares is as accurate as by QR."""
    target = upper[:-1, -1]
    lower = np.array(upper[:-1, :-1].T, order="F")
    # A constant column has a zero on the diagonal, and stays out of the fit.
    np.fill_diagonal(lower, np.where(lower.diagonal() == 0, 1.0, lower.diagonal()))
    coef = blas.dtrsv(lower, target, lower=1, trans=1)
    step = blas.dtrsv(lower, image(np.append(-coef, 1)).products[:-1], lower=1)[1:]
    # The residual makes up the difference, so that y keeps its sum of squares.
    upper[-1, -1] = abs(upper[-1, -1] ** 2 - step @ (2 * target[1:] + step)) ** 0.5
    target[1:] += step


def _image(rows: Rows, slabs: list[slice], shift: Array, vector: Array) -> Image:
    def of_slab(slab: slice) -> Image:
        return reduce(Image.plus, (block.image(vector) for block in blocks(rows, slab, shift)))

    return reduce(Image.plus, parallel_map(of_slab, slabs))


@jit
def _centred(gram: Array) -> Array:
    """The Gram matrix of the centred X, from that of [1, X, y]."""
    centred = np.empty((len(gram) - 2, len(gram) - 2))
    for i in range(len(centred)):
        row = centred[i]
        source = gram[i + 1, 1:]
        sums = gram[0, 1:]
        mean = gram[0, i + 1] / gram[0, 0]
        for j in range(len(row)):
            row[j] = source[j] - mean * sums[j]
    return centred


def _typical_row(rows: Rows) -> Array:
    """Near the mean of [X y], and exactly the value of any constant column."""
    if not rows.weighted:
        chosen: slice | Array = slice(None, None, max(len(rows) // 16, 1))
    else:
        cumulative = np.cumsum(rows.total_weights)
        chosen = np.searchsorted(cumulative, np.linspace(0.03, 0.97, 16) * cumulative[-1])
    values = rows.X[chosen]
    sample = np.concatenate(
        [values.toarray() if is_sparse(values) else values, rows.y[chosen, None]],
        axis=1,
        dtype=float,
        casting="unsafe",
    )
    sample.sort(axis=0)
    return sample[len(sample) // 2]


def _gram(rows: Rows, slab: slice, shift: Array) -> Array:
    # Each thread has its own settings for errors.
    with np.errstate(all="ignore"):
        return gram_of(blocks(rows, slab, shift), rows.X.shape[1])


def _triangle(rows: Rows, slab: slice, shift: Array) -> Array:
    tables = map(Block.table, blocks(rows, slab, shift, 4 * len(shift)))
    return reduce(_absorb, tables, np.zeros((0, len(shift) + 1)))


def _absorb(upper: Array, block: Array) -> Array:
    return qr_factor(np.vstack([upper, block]) if len(upper) else block)
