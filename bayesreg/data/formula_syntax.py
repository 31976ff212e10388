"""From the text of a formula to its response and terms, by formulaic's parser."""

import keyword
import re
import unicodedata
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

import formulaic
from formulaic.errors import FormulaicError
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.types import Factor

from bayesreg._util.text import listing
from bayesreg.data.formula_code import Expression

_TOKEN = re.compile(
    r"""`(?P<ticked>[^`]+)` | \bQ\(\s*(?P<quote>['"])(?P<quoted>.*?)(?P=quote)\s*\)
    | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | (?P<word>[^\W\d][\w.]*)""",
    re.VERBOSE,
)
_ALIAS = re.compile(r"_quoted_\d+_")
_COLOURS = re.compile(r"\x1b\[[\d;]*m")


class Parsed(NamedTuple):
    """Each term lists the names of its `factors`."""

    response: Expression
    factors: dict[str, Expression]
    terms: list[tuple[str, ...]]
    intercept: bool
    has_dot: bool

    @property
    def inputs(self) -> list[str]:
        """The columns that it uses."""
        expressions = [self.response, *self.factors.values()]
        return list(dict.fromkeys(name for each in expressions for name in each.inputs.values()))


def words_of(text: str) -> set[str]:
    """Whatever in a formula may be the name of a variable."""
    return {match["word"].split(".")[0] for match in _TOKEN.finditer(text) if match["word"]}


class _Parser:
    """Names that Python could not read are swapped for aliases, so that no column's name is ever code."""

    def __init__(self, columns: Collection[str], context: Mapping[str, Any]) -> None:
        self.columns = columns
        self.context = context
        self.quoted: dict[str, str] = {}
        self.aliases: dict[str, str] = {}

    def alias(self, name: str) -> str:
        if name.isidentifier() and not keyword.iskeyword(name) and unicodedata.is_normalized("NFKC", name):
            return name
        alias = self.aliases.setdefault(name, f"_quoted_{len(self.aliases)}_")
        self.quoted[alias] = name
        return alias

    def swap(self, match: re.Match[str]) -> str:
        if name := match["ticked"] or match["quoted"]:
            return self.alias(name)
        return self.alias(match["word"]) if match["word"] in self.columns else match[0]

    def shown(self, code: str) -> str:
        return _ALIAS.sub(lambda match: f"`{self.quoted.get(match[0], match[0])}`", code)

    def side(self, text: str, others: Collection[str]) -> list[list[Factor]]:
        """The terms of one side, in which "." stands for the `others`."""
        available = {"__formulaic_variables_available__": [self.alias(name) for name in others]}
        parsed = formulaic.Formula(f"_response_ ~ {text}", _context=available).rhs  # type: ignore[attr-defined]
        if not isinstance(parsed, formulaic.SimpleFormula):
            raise ValueError("a formula has one part on each side of ~, with no |")
        return [list(term.factors) for term in parsed]

    def expression(self, factor: Factor) -> Expression:
        name = self.quoted.get(factor.expr, factor.expr)
        if factor.eval_method is Factor.EvalMethod.LOOKUP and name in self.columns:
            return Expression.of_column(name)
        name = self.shown(factor.expr)
        expression = Expression.of_code(name, factor.expr, self.quoted, self.columns, self.context)
        if not expression.inputs:
            raise ValueError(
                f"{name} in the formula uses no column of the data, which has {listing(list(self.columns))}"
            )
        return expression


def parse(
    text: str, columns: Collection[str], context: Mapping[str, Any], reserved: Collection[str] = ()
) -> Parsed:
    """Nothing is evaluated. "." is every column that is neither `reserved` nor used on the left."""
    parser = _Parser(columns, context)
    left, tilde, right = _TOKEN.sub(parser.swap, text).partition("~")
    if not (tilde and left.strip() and right.strip()):
        raise ValueError(f"a formula has a response, a ~ and some terms, as in 'y ~ x', unlike {text!r}")
    try:
        responses = [factor for term in parser.side(f"0 + {left}", ()) for factor in term]
        # The parser would take y - x and y**2 for y, since its operators act on sets of terms.
        if len(responses) != 1 or len(list(tokenize(left))) != 1:
            raise ValueError(
                f"a formula has one response: for arithmetic, write I({parser.shown(left).strip()})"
            )
        response = parser.expression(responses[0])
        taken = {*reserved, *response.inputs.values()}
        terms = parser.side(right, [name for name in columns if name not in taken])
        products = [[parser.expression(factor) for factor in term] for term in terms if term != ["1"]]
    except (FormulaicError, SyntaxError) as error:
        reason = parser.shown(_COLOURS.sub("", getattr(error, "msg", str(error))).split("\n")[0])
        raise ValueError(f"cannot read the formula {text!r}: {reason}") from None
    except NameError as error:
        close = get_close_matches(str(error.name), list(columns), 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {listing(list(columns))}."
        raise ValueError(
            f"the formula has {error.name!r}, which is no column, variable or transform. {hint}"
        ) from None
    factors = {factor.name: factor for term in products for factor in term}
    if response.name in factors:
        raise ValueError(f"{response.name} is on both sides of the formula")
    return Parsed(
        response,
        factors,
        terms=[tuple(factor.name for factor in term) for term in products],
        intercept=["1"] in terms,
        has_dot=any(token.token == "." for token in tokenize(right)),
    )
