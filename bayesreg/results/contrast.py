"""Weighted sums of coefficients, given by name."""

import math
import numbers
from collections.abc import Mapping

from bayesreg._util.text import listing
from bayesreg.data.columns import Columns
from bayesreg.priors.by_name import with_nearest


def contrast_weights(weights: Mapping[str, float], columns: Columns) -> dict[int, float]:
    """The weight of each column that is named. A level with no indicator has the effect 0."""
    if not hasattr(weights, "items"):
        raise TypeError(f"a contrast is a dict such as {{'a': 1, 'b': -1}}, not {weights!r:.40}")
    if not len(weights):
        raise ValueError("a contrast needs at least one name and its weight")
    positions = {name: j for j, name in enumerate(columns.names)}
    baselines = columns.baselines
    terms = {term.name: term.columns for term in columns.terms}
    found: dict[int, float] = {}
    for name, weight in weights.items():
        if not isinstance(weight, numbers.Real):
            raise TypeError(f"the weight of {name!r} must be a number, not {weight!r:.40}")
        if not math.isfinite(weight):
            raise ValueError(f"the weight of {name!r} must be finite, not {weight}")
        if name in positions:
            found[positions[name]] = found.get(positions[name], 0.0) + float(weight)
        elif name in terms:
            own = listing([columns.names[j] for j in terms[name]])
            raise ValueError(f"{name!r} is not one coefficient: choose among {own}")
        elif name not in baselines:
            known = [*positions, *baselines]
            raise ValueError(
                f"the contrast names what the model lacks: {with_nearest(str(name), known)}. "
                f"It has {listing(known)}"
            )
    return found


def contrast_label(weights: Mapping[str, float]) -> str:
    """Such as `a - 0.5*b`."""
    label = ""
    for name, weight in weights.items():
        size = "" if abs(weight) == 1 else f"{abs(float(weight)):g}*"
        label += f" {'-' if weight < 0 else '+'} {size}{name}"
    return label.removeprefix(" + ").strip()
