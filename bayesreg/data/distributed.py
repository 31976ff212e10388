"""The summary of a Dask array or frame, in one pass on the active scheduler."""

from typing import Any

import dask
import dask.array as da
import numpy as np

from bayesreg.data.inputs import Columns, is_dask, label_columns, positions_by_name, require_width
from bayesreg.data.rows import Rows
from bayesreg.data.summarise import summarise
from bayesreg.data.summary import Summary, merge, require_square_fits
from bayesreg.threads import serial_blas, slices

_FAN_IN = 8


def _summarise_block(number: int, X: Any, y: Any, weights: Any, counts: Any) -> Summary | None:
    try:
        return summarise(Rows.read(X, y, weights, **({} if counts is None else {"counts": counts})))
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"in block {number} of the Dask data (rows count from its start), {error}"
        ) from None


def _merge_blocks(*parts: Summary | None) -> Summary | None:
    with serial_blas:
        return merge(*parts)


def _blocks(collection: Any) -> list[Any]:
    # Optimising X and y apart would fuse their common source into each, and read it twice.
    if isinstance(collection, da.Array):
        if collection.ndim == 2:
            collection = collection.rechunk({1: -1})
        return list(collection.to_delayed(optimize_graph=False).ravel())
    return collection.to_delayed(optimize_graph=False)


def _lengths(X: Any) -> tuple[int, ...]:
    if not isinstance(X, da.Array):
        return tuple(X.map_partitions(len).compute())
    return (X.copy().compute_chunk_sizes() if np.isnan(X.shape[0]) else X).chunks[0]


def _paired_blocks(data: Any, name: str, X: Any, count: int) -> list[Any]:
    """The parts of y or the weights that go with each block of X."""
    if data is None:
        return [None] * count
    is_array = isinstance(data, da.Array)
    if is_dask(data) and (not is_array or np.isnan(data.shape[0])):
        blocks = _blocks(data)
        if len(blocks) != count:
            raise ValueError(
                f"X has {count} partitions, but {name} has {len(blocks)}: take both from one frame"
            )
        return blocks
    lengths = _lengths(X)
    if len(data) != sum(lengths):
        raise ValueError(f"X has {sum(lengths)} rows, but {name} has {len(data)}")
    if is_array:
        return _blocks(data.rechunk({0: lengths}))
    ends, by_position = np.cumsum(lengths).tolist(), getattr(data, "iloc", data)
    return [
        dask.delayed(by_position[end - length : end], traverse=False)
        for end, length in zip(ends, lengths, strict=True)
    ]


def summarise_dask(
    X: Any, y: Any, weights: Any, expected: Columns | None, counts: Any = None
) -> tuple[Summary | None, Columns]:
    if isinstance(X, da.Array):
        if X.ndim not in (1, 2):
            raise ValueError(f"X must have 1 or 2 dimensions (rows, features), not shape {X.shape}")
        columns = Columns(1 if X.ndim == 1 else X.shape[1])
        if X.shape[0] > columns.count:
            require_square_fits(columns.count)
    else:
        X = X.to_frame() if X.ndim == 1 else X
        columns = label_columns(X.columns)
        if expected is not None and expected.labels:
            X, columns = X[list(X.columns[positions_by_name(columns, expected)])], expected
    require_width(columns, expected)
    blocks = _blocks(X)
    paired = [
        _paired_blocks(data, name, X, len(blocks))
        for name, data in (("y", y), ("weights", weights), ("counts", counts))
    ]
    parts = [
        dask.delayed(_summarise_block)(i, *block) for i, block in enumerate(zip(blocks, *paired, strict=True))
    ]
    while len(parts) > 1:
        parts = [dask.delayed(_merge_blocks)(*parts[group]) for group in slices(len(parts), _FAN_IN)]
    return parts[0].compute(), columns
