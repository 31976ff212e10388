"""A number for each coefficient, given by position or by name."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array, frozen
from bayesreg._util.text import listing
from bayesreg.data.columns import Columns

#: What users give for `mean` or `factors`. A pandas Series is by name unless its labels are integers.
type PerCoefficient = ArrayLike | Mapping[str, float]

_MOST_SHOWN = 8


class ByName(Mapping[str, float]):
    """Numbers for features, categories or a formula's terms. The rest get `default`, if there is one."""

    def __init__(self, numbers: Mapping[str, float], default: float | None) -> None:
        self._numbers = dict(numbers)
        self._default = default

    def __getitem__(self, name: str) -> float:
        return self._numbers[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, ByName) and self._default != other._default:
            return False
        return super().__eq__(other)

    def __hash__(self) -> int:
        return hash(frozenset(self.items()))

    def __repr__(self) -> str:
        shown = [f"{name!r}: {number:g}" for name, number in list(self.items())[:_MOST_SHOWN]]
        return "{" + ", ".join(shown) + (", ...}" if len(self) > _MOST_SHOWN else "}")

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise ValueError(
            f"{self} is by name, so it has no order without the data: use Model(...).positional_prior"
        )

    def for_columns(self, columns: Columns, argument: str) -> Array:
        """One number for each column. A column's own name overrides that of its term."""
        terms = {term.name: term.columns for term in columns.terms}
        positions = {name: j for j, name in enumerate(columns.names)}
        known = list(terms | positions)
        if unknown := [name for name in self if name not in terms and name not in positions]:
            named = "; ".join(with_nearest(name, known) for name in unknown[:_MOST_SHOWN])
            raise ValueError(
                f"the prior's {argument} names what the model lacks: {named}. It has {listing(known)}"
            )
        values = np.full(columns.count, np.nan if self._default is None else self._default)
        for name in self.keys() & terms.keys():
            values[terms[name]] = self[name]
        for name in self.keys() & positions.keys():
            values[positions[name]] = self[name]
        if lacking := [columns.names[j] for j in np.flatnonzero(np.isnan(values))]:
            raise ValueError(
                f"from_sd was given no sd for {listing(lacking)}: name every feature or its term"
            )
        return values


def with_nearest(name: str, known: list[str]) -> str:
    folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), folded, n=1)
    return f"{name!r} (did you mean {folded[nearest[0]]!r}?)" if nearest else repr(name)


def per_coefficient(argument: str, given: PerCoefficient, default: float | None) -> float | Array | ByName:
    """A private copy of what the user gave, which may hold any floats."""
    if isinstance(given, ByName):
        return given
    if isinstance(given, int | float):
        return float(given)
    labels = list(given.keys()) if hasattr(given, "keys") else []
    is_mapping = isinstance(given, Mapping)
    try:
        array = np.array(list(given.values()) if isinstance(given, Mapping) else given, dtype=float)
    except TypeError, ValueError:
        raise TypeError(
            f"{argument} must be a number, or one for each coefficient, in order or by name"
        ) from None
    if array.ndim > 1:
        raise ValueError(f"{argument} must be a number, or one for each coefficient, not shape {array.shape}")
    if not is_mapping and all(isinstance(label, int | np.integer) for label in labels):
        return frozen(array) if array.ndim else float(array)
    numbers = dict(zip(map(str, labels), array.tolist(), strict=True))
    if len(numbers) < len(labels):
        raise ValueError(f"{argument} has the same name more than once")
    return ByName(numbers, default)


def numbers_in(values: float | Array | ByName) -> list[float]:
    if isinstance(values, float):
        return [values]
    return values.tolist() if isinstance(values, np.ndarray) else list(values.values())


def by_position(values: float | Array | ByName, columns: Columns, argument: str) -> float | Array:
    if isinstance(values, ByName):
        return values.for_columns(columns, argument)
    if isinstance(values, np.ndarray) and len(values) != columns.count:
        raise ValueError(f"the prior's {argument} has {len(values)} values for {columns.count} columns")
    return values
