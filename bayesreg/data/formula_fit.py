"""From a formula and the rows that it is fitted to, to the data of a model."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg.data.categories import Coded, fault_of, is_categorical
from bayesreg.data.columns import Columns, Term, label_columns
from bayesreg.data.features import Reading, TableLike, fault_message
from bayesreg.data.formula import Factor, Formula, Product, by_kind, fields_of, named_column, response_values
from bayesreg.data.formula_code import Expression
from bayesreg.data.formula_syntax import Parsed, parse, words_of
from bayesreg.data.formula_table import Numbers, Table, frame_of, row_variables
from bayesreg.data.formula_terms import distinct_cells, reference_cells, term_labels
from bayesreg.data.gaps import announce_loss, gaps_are_levels
from bayesreg.data.inputs import column_faults, read_column
from bayesreg.data.row_labels import ROW_LABELS
from bayesreg.data.rows import Pairing, Rows
from bayesreg.data.source import Source
from bayesreg.data.summarise import summarise

_ROWS_TO_PROBE = 50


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
        numbers, categories = by_kind([values[name] for name in names])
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
            names, [fields_of(values[name]) for name in names], cells[1:] if is_switch else cells
        )
        start = len(labels)
        each = len(own) // len(cells) if cells else 1
        reference = () if is_switch else tuple(start + cell * each + k for cell in held for k in range(each))
        labels += own
        products.append(Product(names, cells, is_switch))
        terms.append(Term(":".join(names), range(start, len(labels)), bool(categories), reference))
    return tuple(products), replace(label_columns(labels), terms=tuple(terms), intercept=parsed.intercept)


def _kept_rows(
    table: Table, categories: Sequence[str], vectors: Mapping[str, Array]
) -> tuple[Array, tuple[str, ...]]:
    """Which rows `missing="drop"` keeps, and the `categories` whose gaps become a level in them."""
    numbers = [name for name in table.columns if name not in categories]
    has_numbers = ~np.any([table.gaps(numbers), *map(np.isnan, vectors.values())], axis=0)
    kept = has_numbers & ~table.gaps(categories)
    if gaps_are_levels(int(kept.sum()), int(has_numbers.sum())):
        kept = has_numbers
    if kept.sum() < len(kept) / 2:
        announce_loss(int(kept.sum()), len(kept), table.faults())
    return kept, tuple(name for name in categories if table.gaps([name])[kept].any())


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
    parsed = parse(text, frame, context, reserved=[*by_name.values(), *variables, *ROW_LABELS])
    table = Table.read(frame, parsed.inputs)
    length = len(table.rows)
    vectors = {
        role: read_column(named_column(value, role, data), role, length, table.index, "data")
        for role, value in given.items()
    }

    complete = np.ones(length, bool)
    gap_levels: tuple[str, ...] = ()
    if drop:
        on_the_left = parsed.response.inputs.values()
        categories = [
            name for name in parsed.inputs if is_categorical(frame[name]) and name not in on_the_left
        ]
        complete, gap_levels = _kept_rows(table, categories, vectors)
    table = table.with_gap_levels(gap_levels).take(complete, parsed.inputs)
    faults = table.faults()
    for role, vector in vectors.items():
        faults += column_faults(np.where(complete, vector, 0), role, table.index)
    if faults:
        raise ValueError(fault_message(faults))
    if not length:
        raise ValueError("the data has no rows")

    expressions = {parsed.response.name: parsed.response, **parsed.factors}
    values = _first_values(expressions, table)
    y = response_values(values[parsed.response.name], parsed.response.name)
    factors = {
        name: Factor(expression, fields_of(values[name]), _is_by_row(expression, values[name], table))
        for name, expression in expressions.items()
    }
    products, columns = _laid_out(parsed, values)
    formula = Formula(text, factors.pop(parsed.response.name), factors, products, gap_levels, **by_name)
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
    passed_over = [name for name in frame if name in ROW_LABELS and name not in parsed.inputs]
    row_labels = tuple(passed_over) if parsed.has_dot else ()
    return Source(summary, features.columns, rows, Reading(parsed.intercept, drop), rows.dropped, row_labels)
