"""The summary of a Dask array or frame, in one pass on the active scheduler."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import dask
import dask.array as da
import numpy as np
import pandas as pd

from bayesreg._util.arrays import Array
from bayesreg._util.text import listing
from bayesreg._util.threads import serial_blas, slices
from bayesreg.data.categories import fault_of_levels, level_name
from bayesreg.data.columns import Columns, Variable, label_columns, positions_by_name, require_width
from bayesreg.data.features import Reading, TableLike
from bayesreg.data.gaps import GAP_LEVEL, announce_loss, gaps_are_levels
from bayesreg.data.inputs import is_dask
from bayesreg.data.recode import new_levels, recoded, united, with_levels
from bayesreg.data.rows import Rows
from bayesreg.data.summarise import summarise
from bayesreg.data.summary import Summary, merge, require_square_fits

_FAN_IN = 8
_CATEGORIZE = "Dask must know the levels of a category beforehand, so call .categorize() on the frame"


class Reduced(NamedTuple):
    """The summary of some rows, if any counts, and how many were left out for their gaps."""

    summary: Summary | None
    columns: Columns
    dropped: int


class _Part(NamedTuple):
    """Some blocks. `totals` is the sum of each column of X, which for an indicator counts its rows."""

    summary: Summary | None
    totals: Array
    kept: int
    dropped: int


def _summarise_block(
    read: Callable[..., Rows], number: int, X: TableLike, y: TableLike = None, **weighting: TableLike
) -> _Part:
    try:
        rows = read(X, y, **weighting)
        for name, levels in new_levels(rows.features).items():
            raise ValueError(f"column {name!r} of X has the new level {listing(levels)}: {_CATEGORIZE}")
        summary = summarise(rows)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"in block {number} of the Dask data (rows count from its start), {error}"
        ) from None
    totals = rows.X.sum(axis=0) if rows.features.columns.variables else np.zeros(0)
    return _Part(summary, totals, len(rows), rows.dropped)


def _merge_blocks(*parts: _Part) -> _Part:
    with serial_blas:
        summary = merge(*(part.summary for part in parts))
    return _Part(
        summary,
        totals=np.sum([part.totals for part in parts], axis=0),
        kept=sum(part.kept for part in parts),
        dropped=sum(part.dropped for part in parts),
    )


def _reduce(blocks: list[dict[str, TableLike]], columns: Columns, reading: Reading) -> _Part:
    """One pass over the data."""
    of_block = partial(_summarise_block, partial(Rows.read, expected=columns, reading=reading))
    parts = [dask.delayed(of_block)(number, **block) for number, block in enumerate(blocks)]
    while len(parts) > 1:
        parts = [dask.delayed(_merge_blocks)(*parts[group]) for group in slices(len(parts), _FAN_IN)]
    return parts[0].compute()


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


def _has_levels(dtype: np.dtype | pd.api.extensions.ExtensionDtype) -> bool:
    """Plain objects may be numbers, which only the rows can tell."""
    is_text = pd.api.types.is_string_dtype(dtype) and not pd.api.types.is_object_dtype(dtype)
    return is_text or isinstance(dtype, pd.CategoricalDtype)


def _declared_levels(X: TableLike) -> dict[str, tuple[str, ...]]:
    """Of each column whose categories Dask knows."""
    return {
        str(name): tuple(dict.fromkeys(map(level_name, dtype.categories)))
        for name, dtype in X.dtypes.items()
        if isinstance(dtype, pd.CategoricalDtype) and X[name].cat.known
    }


def _possible_columns(X: TableLike, expected: Columns | None) -> Columns | None:
    """An indicator for every level that a row of the frame may have, or None if it has no categories."""
    declared = _declared_levels(X)
    if expected is None:
        unknown = [
            str(name) for name, dtype in X.dtypes.items() if str(name) not in declared and _has_levels(dtype)
        ]
        if unknown:
            raise ValueError(f"X has text or unknown categories in {listing(unknown)}: {_CATEGORIZE}")
        variables = [Variable(name, declared.get(name) or None) for name in map(str, X.columns)]
    else:
        variables = [
            Variable(name, known and united(known, declared.get(name, ()), declared.get(name, ())))
            for name, known in expected.variables
        ]
    return Columns.of(variables, intercept=False) if any(levels for _, levels in variables) else None


def _with_gap_levels(possible: Columns) -> Columns:
    levels = {name: tuple(dict.fromkeys([GAP_LEVEL, *own])) for name, own in possible.variables if own}
    return with_levels(possible, levels)


def _used_columns(possible: Columns, totals: Array, expected: Columns | None, intercept: bool) -> Columns:
    """Without the levels that no row has had."""
    known = dict(expected.variables) if expected is not None else {}
    variables = []
    for (name, levels), term in zip(possible.variables, possible.terms, strict=True):
        if levels is not None:
            counts = totals[term.columns]
            used = [level for level, count in zip(levels, counts, strict=True) if count]
            if expected is None and (fault := fault_of_levels(used, counts, declared=True)):
                raise ValueError(f"column {name!r} of X {fault}")
            before = known.get(name) or ()
            levels = before if set(used) <= set(before) else united(before, used, levels)
        variables.append(Variable(name, levels))
    return Columns.of(variables, intercept)


def summarise_dask(
    X: TableLike,
    y: TableLike,
    weights: TableLike,
    expected: Columns | None,
    counts: TableLike,
    reading: Reading,
) -> Reduced:
    possible = None
    if isinstance(X, da.Array):
        if X.ndim not in (1, 2):
            raise ValueError(f"X must have 1 or 2 dimensions (rows, features), not shape {X.shape}")
        columns = Columns(1 if X.ndim == 1 else X.shape[1])
        if X.shape[0] > columns.count:
            require_square_fits(columns.count)
    elif expected is not None and expected.formula is not None:
        columns = possible = expected
    else:
        X = X.to_frame() if X.ndim == 1 else X
        columns = label_columns(X.columns)
        if expected is not None and expected.labels:
            X = X[list(X.columns[positions_by_name(columns, expected)])]
            columns = expected
        possible = _possible_columns(X, expected)
    require_width(columns, expected)
    inputs = {"X": X, "y": y, "weights": weights, "counts": counts}
    blocks = _paired_blocks({name: data for name, data in inputs.items() if data is not None})
    whole = _reduce(blocks, possible or Columns(columns.count), reading)
    if expected is None and possible is not None and whole.kept < whole.dropped:
        wider = _with_gap_levels(possible)
        again = _reduce(blocks, wider, reading)
        if gaps_are_levels(whole.kept, again.kept):
            whole, possible = again, wider
    summary, totals, kept, dropped = whole
    if expected is None and kept < dropped:
        announce_loss(kept, kept + dropped, [])
    if summary is not None and possible is not None and possible.formula is None:
        columns = _used_columns(possible, totals, expected, reading.intercept)
        summary = recoded(summary, possible, columns)
    return Reduced(summary, columns, dropped)
