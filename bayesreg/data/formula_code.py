"""One factor of a formula, such as ``bs(x, df=5)``: how to evaluate it, and whether a file may hold it."""

import ast
import builtins
from collections.abc import Callable, Container, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS, stateful_transform

from bayesreg._util.text import listing
from bayesreg.data.categories import level_name

SAVED_TRANSFORMS = (
    *("C", "I", "Treatment", "contr.treatment", "center", "scale", "standardize", "poly"),
    *("bs", "cr", "cs", "cc", "abs", "sqrt", "exp", "exp2", "log", "log2", "log10"),
    *("np.abs", "np.sign", "np.sqrt", "np.cbrt", "np.square", "np.power", "np.floor", "np.ceil", "np.round"),
    *("np.exp", "np.exp2", "np.expm1", "np.log", "np.log2", "np.log10", "np.log1p"),
    *("np.sin", "np.cos", "np.tan", "np.arcsin", "np.arccos", "np.arctan"),
    *("np.sinh", "np.cosh", "np.tanh", "np.arcsinh", "np.minimum", "np.maximum", "np.clip", "np.where"),
)
_SAVED_CONSTANTS = ("np.pi", "np.e")
_SAVED_SYNTAX = (
    *(ast.Constant, ast.List, ast.Tuple, ast.BinOp, ast.UnaryOp, ast.Compare),
    *(ast.operator, ast.unaryop, ast.cmpop, ast.Load),
)


class Treatment(NamedTuple):
    """Names the level that a flat prior holds at zero."""

    reference: object = None


@stateful_transform
def _category(
    values: pd.Series,
    contrasts: object = None,
    *,
    levels: Sequence[object] | None = None,
    _state: dict[str, Any],
) -> pd.Series:
    """C(). Only the order of the levels is open to choice, since each has an indicator."""
    if contrasts is not None and not isinstance(contrasts, Treatment):
        raise ValueError("every level has an indicator, so the only contrast is Treatment(reference)")
    column = pd.Categorical(values).remove_unused_categories()
    if _state:
        return pd.Series(column)
    _state["learnt"] = True
    found = list(map(level_name, column.categories))
    order = found if levels is None else list(map(level_name, levels))
    if unlisted := sorted(set(found) - set(order)):
        raise ValueError(f"its levels leave out {listing(unlisted)}")
    if contrasts is not None and contrasts.reference is not None:
        if (first := level_name(contrasts.reference)) not in found:
            raise ValueError(f"no row has the reference level {first!r}")
        order = sorted(order, key=lambda level: level != first)
    return pd.Series(column.rename_categories(found).set_categories(order))


@stateful_transform
def _poly(x: pd.Series, degree: int = 1, raw: bool = False, *, _state: dict[str, Any]) -> object:
    """poly(). Beyond this degree, its columns would be rounding error scaled up to length 1."""
    if not (raw or _state) and degree >= (distinct := len(np.unique(x))):
        raise ValueError(f"the degree must be less than the number of distinct values, {distinct}")
    return TRANSFORMS["poly"](x, degree, raw, _state=_state)


@stateful_transform
def _bs(
    x: pd.Series,
    df: int | None = None,
    knots: Sequence[float] | None = None,
    degree: int = 3,
    *,
    _state: dict[str, Any],
    **options: Any,
) -> object:
    """bs(). As in R, its end pieces go on beyond the fitted range, which held-out rows often leave."""
    options.setdefault("extrapolation", "extend")
    is_first = not _state
    basis = TRANSFORMS["bs"](x, df, knots, degree, _state=_state, **options)
    low, *inner, high = _state["knots"][degree : len(_state["knots"]) - degree]
    if is_first and {low, high} & set(inner):
        # Many rows at one end put a knot there. The piece beyond it would have no width to go on from.
        inner = [knot for knot in inner if low < knot < high]
        _state["knots"] = [low] * (degree + 1) + inner + [high] * (degree + 1)
        basis = TRANSFORMS["bs"](x, df, knots, degree, _state=_state, **options)
    return basis


_FUNCTIONS: dict[str, Any] = {
    **{name: value for name, value in TRANSFORMS.items() if name not in ("Q", "exp10", "hashed")},
    "C": _category,
    "bs": _bs,
    "poly": _poly,
    "Treatment": Treatment,
    "contr": SimpleNamespace(
        treatment=lambda base=None: Treatment(base), sum=object, helmert=object, diff=object, poly=object
    ),
    "abs": np.abs,
    "sqrt": np.sqrt,
}


def _is_literal(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_literal, value))
    return value is None or type(value) in (bool, int, str) or (type(value) is float and np.isfinite(value))


class _Names(ast.NodeTransformer):
    """Sorts the names in some code into columns, constants to write in, and the caller's objects."""

    def __init__(
        self, quoted: Mapping[str, str], columns: Container[str], context: Mapping[str, Any], own: set[str]
    ) -> None:
        self.quoted, self.columns, self.context, self.own = quoted, columns, context, own
        self.inputs: dict[str, str] = {}
        self.objects: dict[str, Any] = {}

    def visit_Call(self, node: ast.Call) -> ast.AST:
        # A column called "scale" does not hide scale().
        function = self._object(node.func) if isinstance(node.func, ast.Name) else self.visit(node.func)
        return ast.Call(function, list(map(self.visit, node.args)), list(map(self.visit, node.keywords)))

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id == "np":
            return ast.Attribute(self._object(node.value), node.attr, node.ctx)
        return self.generic_visit(node)

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.arg in ("knots", "levels"):
            return ast.keyword(node.arg, self.visit_Name(node.value, takes_list=True))
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name, takes_list: bool = False) -> ast.expr:
        name = self.quoted.get(node.id, node.id)
        if node.id in self.own:
            return node
        if name in self.columns:
            alias = f"_{node.id}" if node.id in _FUNCTIONS else node.id
            self.inputs[alias] = name
            return ast.Name(alias, ast.Load())
        if name in self.context:
            value = self.context[name]
            value = (
                value.tolist()
                if isinstance(value, np.generic) or (takes_list and isinstance(value, np.ndarray))
                else value
            )
            if _is_literal(value):
                return ast.parse(repr(value), mode="eval").body
        return self._object(node)

    def _object(self, node: ast.Name) -> ast.expr:
        name = node.id
        if name in self.context:
            value = self.context[name]
            # A variable such as C = 1.0 does not hide a transform either.
            if name not in _FUNCTIONS or (
                callable(value) and value is not _FUNCTIONS[name] and value is not TRANSFORMS.get(name)
            ):
                self.objects[name] = deepcopy(value) if isinstance(value, np.ndarray | list | dict) else value
        elif name not in _FUNCTIONS and name not in self.own and not hasattr(builtins, name):
            raise NameError(name=self.quoted.get(name, name))
        return node


class _Objects(dict[str, Any]):
    """The caller's objects. They may be modules or lambdas, which plain pickle refuses."""

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[bytes]]:
        return _unpickled, (cloudpickle.dumps(dict(self)),)


def _unpickled(data: bytes) -> _Objects:
    return _Objects(cloudpickle.loads(data))


@dataclass(eq=False)
class Expression:
    """`code` is Python, in which `inputs` gives the column that each variable stands for.

    `states` holds what each of its stateful transforms learnt when it was first evaluated.
    """

    name: str
    code: str
    inputs: dict[str, str]
    states: list[dict[str, Any]] = field(default_factory=list)
    objects: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of_column(cls, name: str) -> Expression:
        return cls(name, "column", {"column": name})

    @classmethod
    def of_code(
        cls,
        name: str,
        code: str,
        quoted: Mapping[str, str],
        columns: Container[str],
        context: Mapping[str, Any],
    ) -> Expression:
        tree = ast.parse(code, mode="eval")
        own = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
        own |= {
            node.id
            for node in ast.walk(tree)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        names = _Names(quoted, columns, context, own)
        code = ast.unparse(names.visit(tree))
        return cls(name, code, names.inputs, objects=_Objects(names.objects) if names.objects else {})

    @property
    def is_column(self) -> bool:
        return self.code in self.inputs

    def evaluate(self, columns: Mapping[str, pd.Series]) -> object:
        scope = {
            **_FUNCTIONS,
            **self.objects,
            **{alias: columns[name] for alias, name in self.inputs.items()},
        }
        tree = ast.parse(self.code, mode="eval")
        calls = [
            node for node in ast.walk(tree) if isinstance(node, ast.Call) and _is_stateful(node.func, scope)
        ]
        self.states = self.states or [{} for _ in calls]
        for place, (call, state) in enumerate(zip(calls, self.states, strict=True)):
            scope[f"_state_{place}"] = state
            call.keywords.append(ast.keyword("_state", ast.Name(f"_state_{place}", ast.Load())))
        with np.errstate(all="ignore"):
            return eval(compile(ast.fix_missing_locations(tree), "<formula>", "eval"), scope)

    def forbidden(self) -> list[str]:
        """The parts that a saved formula may not have. Nothing is evaluated to find them."""
        shadows = [alias for alias in self.inputs if alias in _FUNCTIONS or alias.startswith("__")]
        parts = _forbidden(ast.parse(self.code, mode="eval").body, self.inputs)
        return list(dict.fromkeys([*self.objects, *shadows, *parts]))

    def saved(self) -> dict[str, Any]:
        states = [{key: _plain(value) for key, value in state.items()} for state in self.states]
        return {"name": self.name, "code": self.code, "inputs": self.inputs, "states": states}

    @classmethod
    def loaded(cls, saved: Mapping[str, Any]) -> Expression:
        states = [{key: _numbers(value) for key, value in state.items()} for state in saved["states"]]
        inputs = {alias: str(name) for alias, name in saved["inputs"].items()}
        expression = cls(str(saved["name"]), str(saved["code"]), inputs, states)
        if parts := expression.forbidden():
            raise ValueError(f"it has {listing(parts)}, which a saved formula may not use")
        return expression


def _is_stateful(function: ast.expr, scope: Mapping[str, Any]) -> bool:
    first, *attributes = ast.unparse(function).split(".")
    value = scope.get(first)
    for attribute in attributes:
        value = getattr(value, attribute, None)
    return getattr(value, "__is_stateful_transform__", False) is True


def _forbidden(node: ast.AST, inputs: Container[str]) -> list[str]:
    if isinstance(node, ast.Call):
        if (function := ast.unparse(node.func)) not in SAVED_TRANSFORMS:
            return [function]
        children: list[ast.AST] = [*node.args, *node.keywords]
    elif isinstance(node, ast.keyword) and node.arg and not node.arg.startswith("_"):
        children = [node.value]
    elif isinstance(node, _SAVED_SYNTAX):
        children = list(ast.iter_child_nodes(node))
    else:
        text = ast.unparse(node)
        is_column = isinstance(node, ast.Name) and text in inputs
        return [] if is_column or text in _SAVED_CONSTANTS else [text]
    return [part for child in children for part in _forbidden(child, inputs)]


def _plain(value: object) -> object:
    """poly() keeps its sequences as dicts by degree."""
    return np.asarray([value[k] for k in range(len(value))] if isinstance(value, dict) else value).tolist()


def _numbers(value: object) -> object:
    return value if value is None or isinstance(value, bool | int | float) else np.array(value, float)
