"""The same rows under other levels of their categories, from the summary alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesreg._util.text import listing
from bayesreg.data.categories import Coded
from bayesreg.data.columns import Columns, Variable
from bayesreg.data.features import Features
from bayesreg.data.summary import Factor, Summary, require_square_fits
from bayesreg.linalg.factors import qr_factor


class _Origin(NamedTuple):
    """A new column is offset + sign·X[:, column]."""

    column: int
    sign: float = 1.0
    offset: float = 0.0


_ABSENT = _Origin(0, sign=0.0)


def new_levels(features: Features) -> dict[str, tuple[str, ...]]:
    """The levels that these rows would add to each category."""
    found = {
        name: Coded(unseen.codes, unseen.levels).used().levels for name, unseen in features.unseen.items()
    }
    new = {name: levels for name, levels in found.items() if levels}
    if new and features.columns.formula is not None:
        name, levels = next(iter(new.items()))
        raise ValueError(
            f"{name!r} has the new level {listing(levels)}, and a formula's levels are fixed by its first "
            "rows: build one model from all the rows"
        )
    return new


def united(known: Sequence[str], new: Sequence[str], declared: Sequence[str] = ()) -> tuple[str, ...]:
    """Both sets of levels: as `declared` if that has them all, else sorted if the known ones are."""
    levels = dict.fromkeys([*known, *new])
    if set(levels) <= set(declared):
        return tuple(level for level in declared if level in levels)
    return tuple(sorted(levels) if list(known) == sorted(known) else levels)


def with_levels(columns: Columns, levels: Mapping[str, tuple[str, ...]]) -> Columns:
    variables = [Variable(name, levels.get(name, own)) for name, own in columns.variables]
    return Columns.of(variables, columns.intercept)


def _origins(old: Columns, new: Columns) -> list[_Origin]:
    origins = []
    for before, source, after, term in zip(old.variables, old.terms, new.variables, new.terms, strict=True):
        first = source.columns.start
        if before.levels is None or after.levels is None:
            origins.append(_Origin(first))
            continue
        if len(before.levels) > len(source.columns):
            # One indicator x stood for the second of two levels, so that of the first is 1 − x.
            known = {
                before.levels[0]: _Origin(first, sign=-1.0, offset=1.0),
                before.levels[1]: _Origin(first),
            }
        else:
            known = dict(zip(before.levels, map(_Origin, source.columns), strict=True))
        origins += [known.get(level, _ABSENT) for level in after.levels[-len(term.columns) :]]
    return origins


def recoded(summary: Summary, old: Columns, new: Columns) -> Summary:
    """What the rows would have given as `new`, which must have every level that they use."""
    if old == new:
        return summary
    columns, signs, offsets = map(np.array, zip(*_origins(old, new), strict=True))
    before = summary.centred
    centred = Factor(before.design[:, columns] * signs, before.target, before.residual)
    if not (before.wide and centred.wide):
        require_square_fits(new.count)
        table = centred.table()
        padding = max(new.count + 1 - len(table), 0)
        centred = Factor.from_triangle(qr_factor(np.pad(table, [(0, padding), (0, 0)])))
    return replace(
        summary,
        x_mean=offsets + signs * summary.x_mean[columns],
        centred=centred,
        rounding=np.broadcast_to(summary.rounding, old.count)[columns],
    )
