"""The JSON of a saved posterior: everything but its arrays. docs/saving.md describes it."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.text import listing
from bayesreg.data.columns import Columns, Recipe, Term, Variable
from bayesreg.priors.base import FAMILIES, Prior
from bayesreg.problem.beliefs import Gamma, Precision
from bayesreg.results.posterior import Posterior

FORMAT = 2
Description = dict[str, Any]
EncodedPrecision = float | dict[str, float] | None


class NewerFile(ValueError):
    """The file is whole, but holds something that this release does not know."""


def encode_numbers(values: float | Array) -> float | str | list[float | str]:
    """JSON has no infinity, so that is the text "inf"."""
    encoded = np.array(values, dtype=object)
    encoded[np.isposinf(values)] = "inf"
    return encoded.tolist()


def decode_numbers(values: float | str | list[float | str]) -> Array:
    return np.array(values, dtype=float)


def _encode_precision(precision: Precision) -> EncodedPrecision:
    return asdict(precision) if isinstance(precision, Gamma) else precision


def decode_precision(value: EncodedPrecision) -> Precision:
    return Gamma(**value) if isinstance(value, dict) else value


def _encode_prior(prior: Prior) -> Description:
    return {
        "family": prior.family,
        "shape": prior.shape,
        "alpha": _encode_precision(prior.alpha),
        "mean": encode_numbers(np.asarray(prior.mean)),
        "factors": encode_numbers(np.asarray(prior.factors)),
        "standardized": prior.standardized,
    }


def decode_prior(prior: Description) -> Prior:
    if prior["family"] not in FAMILIES:
        raise NewerFile(
            f"has a prior of the family {prior['family']!r}, and this bayesreg knows "
            f"{listing(sorted(FAMILIES))}: upgrade it, or first import the module that defines that family"
        )
    return FAMILIES[prior["family"]].from_shape(
        **prior["shape"],
        alpha=decode_precision(prior["alpha"]),
        mean=decode_numbers(prior["mean"]),
        factors=decode_numbers(prior["factors"]),
        standardized=prior["standardized"],
    )


def _encode_columns(columns: Columns) -> Description | None:
    if not columns.variables and columns.formula is None:
        return None
    return {
        "kind": "table",
        "variables": [variable._asdict() for variable in columns.variables],
        "terms": [
            term._asdict() | {"columns": [term.columns.start, term.columns.stop]} for term in columns.terms
        ],
        "intercept": columns.intercept,
        "formula": None if columns.formula is None else columns.formula.to_json(),
    }


def _decode_variable(name: str, levels: list[str] | None) -> Variable:
    return Variable(name, None if levels is None else tuple(levels))


def _decode_term(name: str, columns: list[int], indicators: bool, reference: list[int]) -> Term:
    return Term(name, range(*columns), indicators, tuple(reference))


def _decode_formula(text: str | None) -> Recipe | None:
    if text is None:
        return None
    from bayesreg.data.formula import Formula

    return Formula.from_json(text)


def decode_columns(description: Description, count: int) -> Columns:
    labels = None if description["names"] is None else tuple(description["names"])
    layout = description["columns"]
    skips_gaps = description.get("skips_gaps", False)
    if layout is None:
        return Columns(count, labels, skips_gaps=skips_gaps)
    if layout["kind"] != "table":
        raise NewerFile("encodes its columns in a way that this bayesreg does not know: upgrade it")
    return Columns(
        count=count,
        labels=labels,
        terms=tuple(_decode_term(**term) for term in layout["terms"]),
        variables=tuple(_decode_variable(**variable) for variable in layout["variables"]),
        intercept=layout["intercept"],
        formula=_decode_formula(layout["formula"]),
        skips_gaps=skips_gaps,
    )


def describe(posterior: Posterior) -> str:
    description = {
        "names": posterior.columns.labels,
        "columns": _encode_columns(posterior.columns),
        "skips_gaps": posterior.columns.skips_gaps,
        "scales": encode_numbers(posterior.scales),
        "prior": _encode_prior(posterior.prior),
        "beta": _encode_precision(posterior.given_beta),
        "unit_variance": posterior.unit_variance,
        "method": posterior.method,
        "notes": posterior.notes,
        "scalars": list(posterior.scalars),
        "derived": list(posterior.derived),
        "stats": list(posterior.stats),
        "estimates": list(posterior.estimates),
    }
    return json.dumps(description, allow_nan=False)


def parse(text: str, version: int) -> Description:
    """The description in today's format, whichever it was written in."""
    description = json.loads(text)
    return _from_format_1(description) if version == 1 else description


def _from_format_1(old: Description) -> Description:
    """Every prior was L_q, with its fields at the top level, and α and β were the only scalars."""
    prior = {
        "family": "lq",
        "shape": {"q": old["q"]},
        "alpha": old["alpha"],
        "mean": old["mean"],
        "factors": old["factors"],
        "standardized": False,
    }
    return {
        "names": old["names"],
        "columns": None,
        # They matter only to unseen levels, and there were no categories.
        "scales": 1.0,
        "prior": prior,
        "beta": old["beta"],
        "unit_variance": 1.0,
        "method": old["method"],
        "notes": old["notes"],
        "scalars": [],
        "derived": [],
        "stats": old["stats"],
        "estimates": [],
    }
