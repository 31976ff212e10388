"""The summary of a Dask array or frame, in one pass on the active scheduler."""

from collections import Counter

import dask
import dask.array as da
import numpy as np

from bayesreg._util.threads import serial_blas, slices
from bayesreg.data.columns import Columns, label_columns, positions_by_name, require_width
from bayesreg.data.features import TableLike
from bayesreg.data.inputs import is_dask
from bayesreg.data.rows import Rows
from bayesreg.data.summarise import summarise
from bayesreg.data.summary import Summary, merge, require_square_fits

_FAN_IN = 8


def _summarise_block(
    number: int, X: TableLike, y: TableLike = None, **weighting: TableLike
) -> Summary | None:
    try:
        return summarise(Rows.read(X, y, **weighting))
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"in block {number} of the Dask data (rows count from its start), {error}"
        ) from None


def _merge_blocks(*parts: Summary | None) -> Summary | None:
    with serial_blas:
        return merge(*parts)


def _blocks(collection: TableLike) -> list[TableLike]:
    # Optimising X and y apart would fuse their common source into each, and read it twice.
    if isinstance(collection, da.Array):
        if collection.ndim == 2:
            collection = collection.rechunk({1: -1})
        return list(collection.to_delayed(optimize_graph=False).ravel())
    return collection.to_delayed(optimize_graph=False)


def _require_same_partitions(count: int, name: str, found: int) -> None:
    if found != count:
        raise ValueError(f"X has {count} partitions, but {name} has {found}: take both from one frame")


def _bundle(*partitions: TableLike) -> tuple[TableLike, ...]:
    return partitions


def _steps(frame: TableLike) -> Counter[str]:
    """How often each kind of step occurs in a frame's plan, other than choosing columns."""
    kinds = (type(step).__name__ for step in frame.expr.walk())
    return Counter(kind for kind in kinds if kind != "Projection")


def _frame_blocks(frames: dict[str, TableLike]) -> dict[str, list[TableLike]]:
    """The partitions of frames and series, planned as one, so that only the columns in use are read."""
    if not frames:
        return {}
    first, *others = frames.values()
    for name, frame in frames.items():
        _require_same_partitions(first.npartitions, name, frame.npartitions)
    joint = first.map_partitions(
        _bundle,
        *others,
        meta=first,
        enforce_metadata=False,
        align_dataframes=False,
        transform_divisions=False,
    )
    narrow = joint.simplify()
    # Dask may give X and y a copy each of a shared step. Two reads waste time; two shuffles unpair the rows.
    bundles = _blocks(narrow if _steps(narrow) <= _steps(joint) else joint)
    return {name: [bundle[place] for bundle in bundles] for place, name in enumerate(frames)}


def _lengths(X: TableLike, blocks: list[TableLike]) -> tuple[int, ...]:
    if isinstance(X, da.Array) and not np.isnan(X.shape[0]):
        return X.chunks[0]
    return dask.compute(*map(dask.delayed(len), blocks))


def _cut(data: TableLike, name: str, lengths: tuple[int, ...]) -> list[TableLike]:
    """Values of known length, in blocks as long as those of X."""
    if len(data) != sum(lengths):
        raise ValueError(f"X has {sum(lengths)} rows, but {name} has {len(data)}")
    if isinstance(data, da.Array):
        return _blocks(data.rechunk({0: lengths}))
    ends = np.cumsum(lengths).tolist()
    by_position = data.iloc if hasattr(data, "iloc") else data
    return [
        dask.delayed(by_position[end - length : end], traverse=False)
        for end, length in zip(ends, lengths, strict=True)
    ]


def _paired_blocks(inputs: dict[str, TableLike]) -> list[dict[str, TableLike]]:
    """For each block of X, that block and the same rows of the other inputs, by name."""
    arrays = {name: data for name, data in inputs.items() if isinstance(data, da.Array)}
    frames = {name: data for name, data in inputs.items() if is_dask(data) and name not in arrays}
    blocks = _frame_blocks(frames)
    for name, array in arrays.items():
        if name == "X" or np.isnan(array.shape[0]):
            blocks[name] = _blocks(array)
    count = len(blocks["X"])
    for name, parts in blocks.items():
        _require_same_partitions(count, name, len(parts))
    if uncut := [name for name in inputs if name not in blocks]:
        lengths = _lengths(inputs["X"], blocks["X"])
        blocks |= {name: _cut(inputs[name], name, lengths) for name in uncut}
    return [{name: parts[number] for name, parts in blocks.items()} for number in range(count)]


def summarise_dask(
    X: TableLike, y: TableLike, weights: TableLike, expected: Columns | None, counts: TableLike = None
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
            X = X[list(X.columns[positions_by_name(columns, expected)])]
            columns = expected
    require_width(columns, expected)
    inputs = {"X": X, "y": y, "weights": weights, "counts": counts}
    blocks = _paired_blocks({name: data for name, data in inputs.items() if data is not None})
    parts = [dask.delayed(_summarise_block)(number, **block) for number, block in enumerate(blocks)]
    while len(parts) > 1:
        parts = [dask.delayed(_merge_blocks)(*parts[group]) for group in slices(len(parts), _FAN_IN)]
    return parts[0].compute(), columns
