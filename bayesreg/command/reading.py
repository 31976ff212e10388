"""The table that the options ask for."""

import argparse
import re

from bayesreg.files.formats import read_cells
from bayesreg.files.request import Request
from bayesreg.files.table import Table, table_of

# In backticks or Q("…"), or else a word that is neither called nor a module.
_NAME = re.compile(r"""`([^`]+)`|Q\(["'](.+?)["']\)|(?<![\w.])([^\W\d][\w.]*)(?![\w.]|\s*\()""")


def _names_in(formula: str) -> list[str]:
    return ["".join(groups) for groups in _NAME.findall(formula)]


def read_table(options: argparse.Namespace) -> Table:
    target = options.target
    if options.formula:
        left, tilde, _ = options.formula.partition("~")
        responses = _names_in(left) if tilde else []
        if not responses or (target and target.casefold() not in map(str.casefold, responses)):
            raise ValueError("--formula needs the target on its left, as in 'y ~ x + z'")
        target = responses[0]
    if target is None:
        raise ValueError("name the column to predict: bayesreg data.csv --target y")
    request = Request(
        target,
        options.weights,
        drop=options.drop,
        categories=options.categories,
        na=options.na,
        decimal=options.decimal,
    )
    try:
        cells = read_cells(options.file, target, options.encoding, options.sep, options.sheet)
        if options.formula:
            from bayesreg.data.formula_syntax import parse

            # A dot stands for the columns that can be used, while one that is named must be usable.
            names = [name for name in cells.names if name]
            unnamed = set(names) - set(_names_in(options.formula))
            parsed = parse(options.formula, names, {}, reserved=list(unnamed))
            subtracted = set(names) - unnamed - set(parsed.inputs)
            request = request._replace(
                features=parsed.inputs, all_others=parsed.has_dot, subtracted=subtracted
            )
        return table_of(cells, request)
    except ValueError as error:
        raise ValueError(f"{options.file}: {error}") from None
