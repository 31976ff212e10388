"""From the values of a formula's factors to the columns of X.

A term is a product of factors. Its categories sort the rows into cells, and each cell that was seen in
fitting has its own copy of the product of its numbers. No cell is left out, so no level is special.
"""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import qr
from scipy.sparse import csr_array

from bayesreg._util.arrays import Array
from bayesreg._util.limits import require_fits
from bayesreg._util.threads import slices
from bayesreg.data.categories import GAP, UNSEEN, Coded
from bayesreg.data.features import Matrix, NewColumn, Unseen
from bayesreg.data.formula_table import Numbers

# Up to this many numbers, a matrix with indicators is an array.
_MAX_DENSE = 2**21
_BLOCK_ROWS = 2048


class Block(NamedTuple):
    """One term's part of X: in each row, `values` begin at column `first` of X."""

    values: Array
    first: Array
    width: int
    unseen: Unseen | None = None


def distinct_cells(categories: Sequence[Coded]) -> tuple[Array, Array]:
    """The level of each category in each distinct cell, and the cell of each row."""
    codes = np.zeros(len(categories[0].codes), np.int64)
    for category in categories:
        codes = pd.factorize(codes * (len(category.levels) + 1) + category.codes + 1, sort=True)[0]
    cells = np.empty((codes.max(initial=-1) + 1, len(categories)), np.int64)
    cells[codes] = np.column_stack([category.codes for category in categories])
    return cells, codes


def term_block(
    numbers: Sequence[Numbers],
    categories: Sequence[Coded],
    cells: Sequence[tuple[str, ...]],
    is_switch: bool,
    start: int,
) -> Block:
    """The term begins at column `start` of X. It `is_switch` if one indicator stands for its two levels."""
    rows = len(numbers[0].values if numbers else categories[0].codes)
    each = prod(len(factor.fields) for factor in numbers)
    require_fits("a term of the formula", (rows, each), "Use fewer columns in it")
    values = numbers[0].values if numbers else np.ones((rows, 1))
    for factor in numbers[1:]:
        values = (values[:, :, None] * factor.values[:, None, :]).reshape(
            rows, values.shape[1] * len(factor.fields)
        )
    if not categories:
        return Block(values, np.broadcast_to(start, rows), each)

    found, cell_of_row = distinct_cells(categories)
    named = [
        None
        if GAP in cell
        else tuple(category.levels[code] for category, code in zip(categories, cell, strict=True))
        for cell in found.tolist()
    ]
    place = {cell: code for code, cell in enumerate(cells)}
    known = np.array([GAP if cell is None else place.get(cell, UNSEEN) for cell in named], np.int64)
    codes = known[cell_of_row]
    width = 1 if is_switch else len(cells) * each
    unseen = None
    if len(new := np.flatnonzero(known == UNSEEN)):
        levels = tuple(":".join(named[cell] or ()) for cell in new)
        new_codes = np.where(codes == UNSEEN, np.searchsorted(new, cell_of_row), GAP)
        columns = [NewColumn(tuple(range(start + k, start + width, each)), values[:, k]) for k in range(each)]
        unseen = Unseen(levels, new_codes, tuple(columns))
    if is_switch:
        return Block(np.array([0.0, 1.0, 0.5, np.nan])[codes, None], np.full(rows, start), 1, unseen)
    indicator = np.append(np.ones(len(cells)), [0.0, np.nan])[codes, None]
    return Block(values * indicator, start + np.maximum(codes, 0) * each, width, unseen)


def term_labels(
    names: Sequence[str], fields: Sequence[tuple[str, ...] | None], cells: Sequence[tuple[str, ...]]
) -> list[str]:
    """In the order of `term_block`. A category has None for its fields."""
    labels: list[str] = []
    for cell in cells or [()]:
        levels = iter(cell)
        choices = [
            [f"{name}[{next(levels)}]"]
            if own is None
            else [f"{name}[{field}]" if field else name for field in own]
            for name, own in zip(names, fields, strict=True)
        ]
        labels += map(":".join, product(*choices))
    return labels


def reference_cells(cells: Array, margins: Sequence[Sequence[int]]) -> Array:
    """The cells to hold at zero, so that the others are independent of the terms before them.

    A margin lists those of this term's categories whose cells an earlier term spans: none, for the intercept.
    """
    if not margins:
        return np.empty(0, np.int64)
    widest = max(margins, key=len)
    if all(set(margin) <= set(widest) for margin in margins):
        return (
            np.unique(cells[:, list(widest)], axis=0, return_index=True)[1]
            if widest
            else np.zeros(1, np.int64)
        )
    # Treatment coding: hold the cells that have the first level of every category outside some margin.
    held = np.any([~np.delete(cells, list(margin), axis=1).any(axis=1) for margin in margins], axis=0)
    groups = [
        np.unique(cells[:, list(margin)], axis=0, return_inverse=True)[1].ravel()
        for margin in margins
        if margin
    ]
    is_complete = len(cells) == prod((cells.max(axis=0) + 1).tolist())
    if is_complete or len(cells) * sum(group.max() + 1 for group in groups) > _MAX_DENSE:
        return np.flatnonzero(held)
    # Some cells are empty, so hold others too: as many as the margins can fit exactly.
    spanned = np.vstack([group == np.arange(group.max() + 1)[:, None] for group in groups])
    triangle, order = qr(spanned * np.where(held, 1e3, 1.0), mode="r", pivoting=True)
    return np.sort(order[: np.count_nonzero(np.abs(np.diag(triangle)) > 1e-7)])


def matrix_of(blocks: Sequence[Block], rows: int) -> Matrix:
    width = sum(block.width for block in blocks)
    entries = sum(block.values.shape[1] for block in blocks)
    data = np.empty((rows, entries), order="F" if entries == width else "C")
    index_type = np.int32 if data.size < 2**31 - 1 else np.int64
    indices = np.empty((rows, entries), index_type)
    # Writing a whole term at a time would pull every row through the cache once for each term.
    for part in slices(rows, _BLOCK_ROWS):
        np.concatenate(
            [np.empty((len(data[part]), 0)), *(block.values[part] for block in blocks)], 1, data[part]
        )
        if entries < width:
            places = [block.first[part, None] + np.arange(block.values.shape[1]) for block in blocks]
            np.concatenate(places, 1, indices[part])
    if entries == width:
        return data
    starts = np.arange(0, data.size + 1, entries, dtype=index_type)
    matrix = csr_array((data.ravel(), indices.ravel(), starts), shape=(rows, width))
    return matrix.toarray() if rows * width <= _MAX_DENSE else matrix
