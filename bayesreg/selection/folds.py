"""How rows are split for cross-validation."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Protocol, cast, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array
from bayesreg._util.errors import whole
from bayesreg._util.threads import parallel_map
from bayesreg.data.copies import distinct_rows, fingerprints
from bayesreg.data.inputs import require_same_index
from bayesreg.data.rows import Rows
from bayesreg.data.source import Source, require_unchanged, rows_of
from bayesreg.data.summarise import summarise
from bayesreg.data.summary import Summary, merge

type Pairs = Iterable[tuple[ArrayLike, ArrayLike]]


@runtime_checkable
class Splitter(Protocol):
    """As in scikit-learn."""

    def split(self, X: Array, y: Array) -> Pairs: ...

    def get_n_splits(self) -> int: ...


#: Their number, a label for each row, a splitter, or pairs of (train, test) positions.
type Folds = int | ArrayLike | Splitter | Pairs


class Split(NamedTuple):
    """The summary of the training rows is made when it is wanted, as there may be one for every row."""

    training: Callable[[], Summary | None]
    test: Summary


def _units_to_deal(rows: Rows, used: Array) -> Array:
    """A number for each row in use. Where a fit could learn rows by heart, exact copies share theirs."""
    if distinct_rows(rows.X, rows.y, rows.total_weights) is None:
        return np.arange(len(used))
    _, first, group = np.unique(fingerprints(rows.X, rows.y)[used], return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[group]


def fold_members(rows: Rows, folds: int | ArrayLike) -> list[Array]:
    """`folds` is their number, filled by a fixed shuffle, or a label for each row that the user gave."""
    used = np.flatnonzero(rows.total_weights)
    given = len(rows) + rows.dropped
    if np.ndim(folds) == 0:
        units = _units_to_deal(rows, used)
        labels = np.random.default_rng(0).permutation(units.max() + 1)[units] % whole("folds", folds, 2)
    elif np.shape(folds) == (given,):
        import pandas as pd

        require_same_index(folds, "folds", *rows.pairing)
        places = used if rows.complete is None else np.flatnonzero(rows.complete)[used]
        labels = pd.factorize(np.asarray(folds, dtype=object)[places])[0]
        if (labels < 0).any():
            raise ValueError(f"folds has no label for row {places[np.argmin(labels)]}")
    else:
        raise ValueError(
            f"folds must be a number, one label for each of the {given} rows, a splitter, or a list of splits"
        )
    members = [used[labels == label] for label in range(labels.max() + 1)]
    if len(members) < 2:
        raise ValueError("cross-validation needs at least 2 folds, and they need rows")
    return members


def _partition(source: Source, folds: int | ArrayLike) -> list[Split]:
    """Each row is read once: a training set is the merge of the other folds."""
    rows = rows_of(source, "Cross-validation", verify=False)
    found = parallel_map(
        lambda chosen: summarise(rows[chosen]), fold_members(rows, folds), light=rows.X.size < 10**6
    )
    parts = [part for part in found if part]
    require_unchanged(source.summary, merge(*parts))
    return [Split(partial(merge, *parts[:k], *parts[k + 1 :]), part) for k, part in enumerate(parts)]


def _positions(chosen: ArrayLike, given: int, called: str) -> Array:
    positions = np.asarray(chosen)
    if positions.dtype == bool and positions.shape == (given,):
        return np.flatnonzero(positions)
    if positions.ndim != 1 or not len(positions) or positions.dtype.kind not in "iu":
        raise ValueError(f"{called} must be a list of the positions of some rows")
    if positions.min() < 0 or positions.max() >= given:
        raise ValueError(
            f"{called} must be positions from 0 to {given - 1}, not {positions.min()} to {positions.max()}"
        )
    return positions


def _from_pairs(source: Source, folds: Splitter | Pairs) -> list[Split]:
    """Positions count the rows as the user gave them, those with gaps included."""
    rows = rows_of(source, "Cross-validation")
    complete = np.ones(len(rows), bool) if rows.complete is None else rows.complete
    places = np.cumsum(complete) - 1
    if isinstance(folds, Splitter):
        try:
            folds = list(folds.split(places[:, None], rows.y[places]))
        except ValueError as error:
            way = ": pass folds=list(splitter.split(X, y, groups))" if "groups" in str(error) else ""
            raise ValueError(f"the splitter failed ({error}){way}") from None
    splits = []
    for k, (train, test) in enumerate(folds):
        train = _positions(train, len(complete), f"the training rows of split {k}")
        test = _positions(test, len(complete), f"the test rows of split {k}")
        if len(shared := np.intersect1d(train, test)):
            raise ValueError(f"split {k} tests row {shared[0]}, which it also trains on")
        if held_out := summarise(rows[places[test[complete[test]]]]):
            splits.append(Split(partial(_summary_of, rows, places[train[complete[train]]]), held_out))
    if not splits:
        raise ValueError("folds has no split with rows to test")
    return splits


def _summary_of(rows: Rows, chosen: Array) -> Summary | None:
    return summarise(rows[chosen])


def _is_pair(item: object) -> bool:
    return isinstance(item, tuple | list) and len(item) == 2 and np.ndim(item[0]) == 1


def splits_of(source: Source, folds: Folds) -> list[Split]:
    if isinstance(folds, Iterator):
        folds = list(folds)
    if isinstance(folds, Splitter) or (isinstance(folds, Sequence) and all(map(_is_pair, folds))):
        return _from_pairs(source, cast("Splitter | Pairs", folds))
    return _partition(source, cast(ArrayLike, folds))
