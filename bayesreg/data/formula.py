"""A formula with all that it learnt from the rows that it was fitted to."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.text import listing
from bayesreg.data.categories import GAP, Coded
from bayesreg.data.columns import Columns
from bayesreg.data.features import Features, TableLike
from bayesreg.data.formula_code import SAVED_TRANSFORMS, Expression
from bayesreg.data.formula_table import Numbers, Table, frame_of
from bayesreg.data.formula_terms import matrix_of, term_block, term_labels


class Factor(NamedTuple):
    """A category has None for its `fields`. x - x.mean() is not `by_row`: it looks at other rows."""

    expression: Expression
    fields: tuple[str, ...] | None
    by_row: bool = True

    def on_new_rows(self, table: Table) -> Numbers | Coded:
        """With a gap wherever one of its columns has one."""
        name, inputs = self.expression.name, self.expression.inputs.values()
        if not self.by_row:
            raise ValueError(
                f"{name} depends on other rows, so it would mean something else on new ones. "
                "Use a transform that keeps its state, such as center() or scale(), or make it a column."
            )
        complete = ~table.gaps(inputs)
        codes = np.full(len(complete), GAP)
        values = np.full((len(complete), len(self.fields or ())), np.nan)
        if not complete.any():
            return Coded(codes, ()) if self.fields is None else Numbers(values, self.fields)
        value = table.take(complete, inputs).evaluate(self.expression, as_category=self.fields is None)
        if fields_of(value) != self.fields:
            found = "text" if isinstance(value, Coded) else f"the columns {listing(value.fields)}"
            raise ValueError(f"{name} must be numbers like those in fitting, but here it is {found}")
        if isinstance(value, Coded):
            codes[complete] = value.codes
            return value._replace(codes=codes)
        values[complete] = value.values
        return value._replace(values=values)


class Product(NamedTuple):
    """A term: the names of its factors, and the combinations of their levels that were seen."""

    factors: tuple[str, ...]
    cells: tuple[tuple[str, ...], ...] = ()
    #: Whether one indicator stands for two levels.
    is_switch: bool = False


class Batch(NamedTuple):
    """What goes with some new rows."""

    y: TableLike
    weights: TableLike
    counts: TableLike


@dataclass(frozen=True, eq=False)
class Formula:
    """`weights` and `counts` are the names of their columns, if they were given by name."""

    text: str
    response: Factor
    factors: Mapping[str, Factor]
    products: tuple[Product, ...]
    #: As `Columns.gap_levels`.
    gap_levels: tuple[str, ...] = ()
    weights: str | None = None
    counts: str | None = None

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that the right side uses."""
        return tuple(
            dict.fromkeys(
                name for factor in self.factors.values() for name in factor.expression.inputs.values()
            )
        )

    @property
    def baselines(self) -> tuple[str, ...]:
        """As `Columns.baselines`."""
        switches = [product for product in self.products if product.is_switch]
        return tuple(term_labels(switch.factors, [None], switch.cells[:1])[0] for switch in switches)

    def encode(self, table: TableLike, columns: Columns) -> Features:
        """X for the raw rows of `table`."""
        raw = Table.read(frame_of(table), self.inputs).with_gap_levels(self.gap_levels)
        values = {name: factor.on_new_rows(raw) for name, factor in self.factors.items()}
        return self.features(values, raw, columns)

    def features(self, values: Mapping[str, Numbers | Coded], table: Table, columns: Columns) -> Features:
        """X from the value of each factor."""
        blocks = []
        rounding: list[float] = []
        for product in self.products:
            numbers, categories = by_kind([values[name] for name in product.factors])
            blocks.append(
                term_block(numbers, categories, product.cells, product.is_switch, start=len(rounding))
            )
            inputs = [
                name for factor in product.factors for name in self.factors[factor].expression.inputs.values()
            ]
            rounding += [max(table.rounding[name] for name in inputs)] * blocks[-1].width
        if len(rounding) != columns.count:
            raise ValueError(
                f"the formula gives {len(rounding)} columns, but the model has {columns.count} features"
            )
        return Features(
            values=matrix_of(blocks, len(table.rows)),
            columns=columns,
            index=None if table.index is None else table.index[table.rows],
            rounding=np.array(rounding),
            unseen={
                ":".join(product.factors): block.unseen
                for product, block in zip(self.products, blocks, strict=True)
                if block.unseen
            },
        )

    def batch(self, table: TableLike, y: TableLike, weights: TableLike, counts: TableLike) -> Batch:
        """Whichever of these is None is found in `table` as it was in fitting."""
        weights = self.weights if weights is None else weights
        counts = self.counts if counts is None else counts
        if y is None:
            value = self.response.on_new_rows(
                Table.read(frame_of(table), self.response.expression.inputs.values())
            )
            y = response_values(value, self.response.expression.name)
        return Batch(y, named_column(weights, "weights", table), named_column(counts, "counts", table))

    def to_json(self) -> str:
        """The formula and its state as plain data."""
        factors = [self.response, *self.factors.values()]
        for factor in factors:
            if parts := factor.expression.forbidden():
                raise ValueError(
                    f"cannot save {factor.expression.name} in the formula, because of {listing(parts)}. "
                    "Loading a file runs no code from it, so make this a column, or use only columns, "
                    f"literals, arithmetic and {', '.join(SAVED_TRANSFORMS)}."
                )
        saved = [factor._replace(expression=factor.expression.saved())._asdict() for factor in factors]  # type: ignore[arg-type]
        products = [product._asdict() for product in self.products]
        return json.dumps(
            {
                "text": self.text,
                "response": saved[0],
                "factors": saved[1:],
                "products": products,
                "gap_levels": self.gap_levels,
            }
        )

    @classmethod
    def from_json(cls, text: str) -> Formula:
        """Every expression is checked, and none is evaluated."""
        try:
            saved = json.loads(text)
            response, *others = (
                Factor(
                    Expression.loaded(factor["expression"]),
                    None if factor["fields"] is None else tuple(factor["fields"]),
                    factor["by_row"],
                )
                for factor in [saved["response"], *saved["factors"]]
            )
            factors = {factor.expression.name: factor for factor in others}
            products = tuple(
                Product(tuple(each["factors"]), tuple(map(tuple, each["cells"])), each["is_switch"])
                for each in saved["products"]
            )
            if {name for product in products for name in product.factors} != set(factors):
                raise ValueError("its terms and factors do not match")
            formula = cls(str(saved["text"]), response, factors, products, tuple(saved.get("gap_levels", ())))
            if not set(formula.gap_levels) <= set(formula.inputs):
                raise ValueError("it gives a level to the gaps of a column that it does not use")
            return formula
        except (ValueError, TypeError, KeyError, AttributeError, SyntaxError, RecursionError) as error:
            raise ValueError(f"the saved formula is refused: {error}") from None


def fields_of(value: Numbers | Coded) -> tuple[str, ...] | None:
    return value.fields if isinstance(value, Numbers) else None


def by_kind(values: Sequence[Numbers | Coded]) -> tuple[list[Numbers], list[Coded]]:
    return [v for v in values if isinstance(v, Numbers)], [v for v in values if isinstance(v, Coded)]


def response_values(value: Numbers | Coded, name: str) -> Array:
    if isinstance(value, Coded) or len(value.fields) != 1:
        raise ValueError(f"the response, {name}, must be one column of numbers")
    return value.values[:, 0]


def named_column(given: TableLike, role: str, table: TableLike) -> TableLike:
    """The weights or counts, which may be the name of a column."""
    if not isinstance(given, str):
        return given
    if given not in (frame := frame_of(table)):
        raise ValueError(f"{role}={given!r} names no column of the data, which has {listing(list(frame))}")
    return frame[given].to_native()
