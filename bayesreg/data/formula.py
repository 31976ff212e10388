"""A formula with all that it learnt from the rows that it was fitted to."""

from __future__ import annotations

import json
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.text import listing
from bayesreg.data.categories import GAP, Coded, fault_of
from bayesreg.data.columns import Columns, Term, label_columns
from bayesreg.data.features import Features, TableLike, fault_message
from bayesreg.data.formula_code import SAVED_TRANSFORMS, Expression
from bayesreg.data.formula_syntax import Parsed, parse, words_of
from bayesreg.data.formula_table import Numbers, Table, frame_of, row_variables
from bayesreg.data.formula_terms import distinct_cells, matrix_of, reference_cells, term_block, term_labels
from bayesreg.data.inputs import column_faults, read_column
from bayesreg.data.rows import Pairing, Reading, Rows
from bayesreg.data.source import Source
from bayesreg.data.summarise import summarise

_ROWS_TO_PROBE = 50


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
        if _fields_of(value) != self.fields:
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
        raw = Table.read(frame_of(table), self.inputs)
        values = {name: factor.on_new_rows(raw) for name, factor in self.factors.items()}
        return self.features(values, raw, columns)

    def features(self, values: Mapping[str, Numbers | Coded], table: Table, columns: Columns) -> Features:
        """X from the value of each factor."""
        blocks = []
        rounding: list[float] = []
        for product in self.products:
            numbers, categories = _by_kind([values[name] for name in product.factors])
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
            y = _response(value, self.response.expression.name)
        return Batch(y, _named(weights, "weights", table), _named(counts, "counts", table))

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
            {"text": self.text, "response": saved[0], "factors": saved[1:], "products": products}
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
            return cls(str(saved["text"]), response, factors, products)
        except (ValueError, TypeError, KeyError, AttributeError, SyntaxError, RecursionError) as error:
            raise ValueError(f"the saved formula is refused: {error}") from None


def _fields_of(value: Numbers | Coded) -> tuple[str, ...] | None:
    return value.fields if isinstance(value, Numbers) else None


def _by_kind(values: Sequence[Numbers | Coded]) -> tuple[list[Numbers], list[Coded]]:
    return [v for v in values if isinstance(v, Numbers)], [v for v in values if isinstance(v, Coded)]


def _response(value: Numbers | Coded, name: str) -> Array:
    if isinstance(value, Coded) or len(value.fields) != 1:
        raise ValueError(f"the response, {name}, must be one column of numbers")
    return value.values[:, 0]


def _named(given: TableLike, role: str, table: TableLike) -> TableLike:
    """The weights or counts, which may be the name of a column."""
    if not isinstance(given, str):
        return given
    if given not in (frame := frame_of(table)):
        raise ValueError(f"{role}={given!r} names no column of the data, which has {listing(list(frame))}")
    return frame[given].to_native()


def _is_by_row(expression: Expression, value: Numbers | Coded, table: Table) -> bool:
    """Whether a few rows alone get the values that they had among all."""
    if expression.is_column or not expression.forbidden():
        return True
    few = np.arange(len(table.rows)) >= max(len(table.rows) // 2, len(table.rows) - _ROWS_TO_PROBE)
    try:
        alone = table.take(few, expression.inputs.values()).evaluate(expression)
    except ValueError:
        return False
    if isinstance(alone, Coded):
        return isinstance(value, Coded) and np.array_equal(
            alone.recoded(value.levels).codes, value.codes[few]
        )
    return (
        isinstance(value, Numbers)
        and alone.fields == value.fields
        and np.allclose(alone.values, value.values[few], rtol=1e-9, atol=0)
    )


def _first_values(factors: Mapping[str, Expression], table: Table) -> dict[str, Numbers | Coded]:
    """The transforms learn their state here. One error names every factor at fault."""
    values: dict[str, Numbers | Coded] = {}
    faults = []
    for name, expression in factors.items():
        try:
            value = table.evaluate(expression)
        except ValueError as error:
            faults.append(error)
            continue
        values[name] = value = value.used() if isinstance(value, Coded) else value
        if isinstance(value, Coded) and len(value.levels) > 1 and (fault := fault_of(value)):
            faults.append(ValueError(f"{name!r} {fault}"))
    if faults:
        raise ValueError("; ".join(str(fault).rstrip(".") for fault in faults)) from faults[0].__cause__
    return values


def _laid_out(parsed: Parsed, values: Mapping[str, Numbers | Coded]) -> tuple[tuple[Product, ...], Columns]:
    products, terms = [], []
    labels: list[str] = []
    # For each product of numbers, the sets of categories whose cells earlier terms have multiplied it by.
    spanned: dict[frozenset[str], list[set[str]]] = {frozenset(): [set()]} if parsed.intercept else {}
    for names in parsed.terms:
        numbers, categories = _by_kind([values[name] for name in names])
        grouping = [name for name in names if isinstance(values[name], Coded)]
        # Columns that sum to one, as those of cr() do, span the constant just as indicators would.
        is_partition = (
            len(names) == len(numbers) == 1
            and len(numbers[0].fields) > 1
            and np.allclose(numbers[0].values.sum(axis=1), 1)
        )
        earlier = spanned.setdefault(frozenset(() if is_partition else set(names) - set(grouping)), [])
        cells: tuple[tuple[str, ...], ...] = ()
        held = [0] if is_partition and earlier else []
        if categories:
            codes, _ = distinct_cells(categories)
            cells = tuple(
                tuple(category.levels[code] for category, code in zip(categories, cell, strict=True))
                for cell in codes.tolist()
            )
            margins = [[place for place, name in enumerate(grouping) if name in other] for other in earlier]
            held = reference_cells(codes, margins).tolist()
        earlier.append(set(grouping))
        is_switch = parsed.intercept and len(names) == 1 and len(cells) == 2
        own = term_labels(
            names, [_fields_of(values[name]) for name in names], cells[1:] if is_switch else cells
        )
        start = len(labels)
        each = len(own) // len(cells) if cells else 1
        reference = () if is_switch else tuple(start + cell * each + k for cell in held for k in range(each))
        labels += own
        products.append(Product(names, cells, is_switch))
        terms.append(Term(":".join(names), range(start, len(labels)), bool(categories), reference))
    return tuple(products), replace(label_columns(labels), terms=tuple(terms), intercept=parsed.intercept)


def read_formula(
    text: str, data: TableLike, weights: TableLike, counts: TableLike, drop: bool, context: Mapping[str, Any]
) -> Source:
    """The formula may use the variables and functions in `context`. Its intercept is in the `reading`."""
    if not isinstance(text, str):
        raise TypeError(f"formula must be text such as 'y ~ x', not {text!r:.40}")
    frame = frame_of(data)
    given = {role: value for role, value in (("weights", weights), ("counts", counts)) if value is not None}
    by_name = {role: value for role, value in given.items() if isinstance(value, str)}
    variables = row_variables(context, words_of(text), frame)
    frame = ChainMap(variables, frame)  # type: ignore[arg-type]
    parsed = parse(text, frame, context, reserved=[*by_name.values(), *variables])
    table = Table.read(frame, parsed.inputs)
    length = len(table.rows)
    vectors = {
        role: read_column(_named(value, role, data), role, length, table.index, "data")
        for role, value in given.items()
    }

    complete = np.ones(length, bool)
    if drop:
        complete = ~np.any([table.gaps(parsed.inputs), *map(np.isnan, vectors.values())], axis=0)
    table = table.take(complete, parsed.inputs)
    faults = table.faults()
    for role, vector in vectors.items():
        faults += column_faults(np.where(complete, vector, 0), role, table.index)
    if faults:
        raise ValueError(fault_message(faults))
    if not complete.any():
        raise ValueError(
            "every row has a gap: drop the columns that are mostly empty"
            if length
            else "the data has no rows"
        )

    expressions = {parsed.response.name: parsed.response, **parsed.factors}
    values = _first_values(expressions, table)
    y = _response(values[parsed.response.name], parsed.response.name)
    factors = {
        name: Factor(expression, _fields_of(values[name]), _is_by_row(expression, values[name], table))
        for name, expression in expressions.items()
    }
    products, columns = _laid_out(parsed, values)
    formula = Formula(text, factors.pop(parsed.response.name), factors, products, **by_name)
    features = formula.features(values, table, replace(columns, formula=formula))

    kept = {role: vector[complete] for role, vector in vectors.items()}
    rows = replace(
        Rows.read(features.values, y, kept.get("weights"), counts=kept.get("counts")),
        features=features,
        pairing=Pairing(table.index, "data"),
        complete=None if complete.all() else complete,
    )
    if (summary := summarise(rows)) is None:
        raise ValueError("the data has no rows whose count or weight is above zero")
    return Source(summary, features.columns, rows, Reading(parsed.intercept, drop), rows.dropped)
