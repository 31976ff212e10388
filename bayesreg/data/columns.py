"""What the columns of X are: their names, and how they come from a raw table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Protocol

from bayesreg._util.text import listing
from bayesreg.data.gaps import GAP_LEVEL

if TYPE_CHECKING:
    from bayesreg.data.features import Features, TableLike
    from bayesreg.data.formula import Batch


class Variable(NamedTuple):
    """A column of a raw table: numbers, or a category with these `levels`."""

    name: str
    levels: tuple[str, ...] | None = None


class Term(NamedTuple):
    """Columns of X that one name stands for.

    Under `standardize` they have one scale if they are `indicators`. Under a flat prior, those in `reference`
    are held at zero, since the intercept and the others already span them.
    """

    name: str
    columns: range
    indicators: bool = False
    reference: tuple[int, ...] = ()


class Recipe(Protocol):
    """A formula, with the state of its transforms."""

    @property
    def text(self) -> str:
        """As the user wrote it."""

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that the right side uses."""

    @property
    def baselines(self) -> tuple[str, ...]:
        """As `Columns.baselines`."""

    @property
    def gap_levels(self) -> tuple[str, ...]:
        """As `Columns.gap_levels`."""

    def encode(self, table: TableLike, columns: Columns) -> Features:
        """X for the raw rows of `table`."""

    def batch(self, table: TableLike, y: TableLike, weights: TableLike, counts: TableLike) -> Batch:
        """Whichever of these is None is found in `table` as it was in fitting."""

    def to_json(self) -> str:
        """The formula and its state as plain data."""


@dataclass(frozen=True)
class Columns:
    """How many features there are, and their labels if they came with any.

    If the table had categories, `variables` are its columns, each with its `terms`. Without an `intercept`,
    two levels need an indicator each. With a `formula`, that gives the features and `terms`.
    """

    count: int
    labels: tuple[str, ...] | None = None
    terms: tuple[Term, ...] = ()
    variables: tuple[Variable, ...] = ()
    intercept: bool = True
    formula: Recipe | None = None
    #: Whether a new row with a gap is predicted as NaN, and is no error.
    skips_gaps: bool = False

    @classmethod
    def of(cls, variables: Sequence[Variable], intercept: bool) -> Columns:
        labels: list[str] = []
        terms: list[Term] = []
        has_constant = intercept
        for name, levels in variables:
            start = len(labels)
            if levels is None:
                labels.append(name)
                terms.append(Term(name, range(start, start + 1)))
            elif len(levels) == 2 and intercept:
                labels.append(f"{name}[{levels[1]}]")
                terms.append(Term(name, range(start, start + 1), indicators=True))
            else:
                labels.extend(f"{name}[{level}]" for level in levels)
                terms.append(Term(name, range(start, len(labels)), True, (start,) if has_constant else ()))
                has_constant = True
        return cls(len(labels), label_columns(labels).labels, tuple(terms), tuple(variables), intercept)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.labels or tuple(f"x{j}" for j in range(self.count))

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that a raw table must have."""
        if self.formula is not None:
            return self.formula.inputs
        return tuple(variable.name for variable in self.variables) if self.variables else self.names

    @property
    def gap_levels(self) -> tuple[str, ...]:
        """The columns of a raw table whose gaps are a level."""
        if self.formula is not None:
            return self.formula.gap_levels
        return tuple(name for name, levels in self.variables if GAP_LEVEL in (levels or ()))

    @property
    def baselines(self) -> tuple[str, ...]:
        """The names of the levels with no indicator: the first of two, from which the other is measured."""
        if self.formula is not None:
            return self.formula.baselines
        return tuple(
            f"{name}[{levels[0]}]"
            for name, levels in self.variables
            if levels is not None and len(levels) == 2 and self.intercept
        )


def label_columns(labels: Sequence[object]) -> Columns:
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"X has more than one column called {listing(repeated)}")
    return Columns(len(names), names)


def positions_by_name(found: Columns, expected: Columns) -> list[int]:
    position = {name: j for j, name in enumerate(found.names)}
    if missing := [name for name in expected.inputs if name not in position]:
        raise ValueError(f"X lacks the column {listing(missing)}; it has {listing(found.names)}")
    return [position[name] for name in expected.inputs]


def require_width(columns: Columns, expected: Columns | None) -> None:
    if expected is not None and columns.count != expected.count:
        raise ValueError(f"X has {columns.count} columns, but the model has {expected.count} features")
