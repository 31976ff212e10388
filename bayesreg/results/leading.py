"""Which features to show first, when there are too many to read them all."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.text import Report

if TYPE_CHECKING:
    import pandas as pd

#: Up to this many features are all shown, in the order of the columns.
MOST_IN_COLUMN_ORDER = 40
LEADING = 20


class Ranking(NamedTuple):
    """The positions of the features, those that matter first, and the measure that ranks them."""

    order: Array
    measure: str


def ranking(summary: pd.DataFrame, prior_mean: float | Array) -> Ranking:
    """By ``p_nonzero`` if there is one, and by the posterior mean's distance from the prior's, in sds.

    Neither depends on a column's units.
    """
    distance = np.abs(summary["mean"].to_numpy() - prior_mean)
    sd = summary["sd"].to_numpy()
    score = np.divide(distance, sd, out=np.zeros(len(sd)), where=sd > 0)
    if "p_nonzero" in summary:
        # Rounded as printed, so that the features that are certain go by their size.
        return Ranking(np.lexsort((-score, -summary["p_nonzero"].to_numpy().round(3))), "p_nonzero")
    measure = "|mean − prior mean|/sd" if np.any(prior_mean) else "|mean|/sd"
    return Ranking(np.argsort(-score, kind="stable"), measure)


def leading(report: Report, ranked: Ranking, whole_table: str | None) -> Report:
    """The report with a long table reordered. It is cut too, if `whole_table` says where to find the rest."""
    if report.table is None or len(report.table) <= MOST_IN_COLUMN_ORDER:
        return report
    table = report.table.iloc[ranked.order]
    if whole_table is None:
        return Report(report.title, [*report.lines, f"Features by {ranked.measure}, largest first."], table)
    line = (
        f"The {LEADING} of {len(table):,} features with the largest {ranked.measure}; {whole_table} has all."
    )
    return Report(report.title, [*report.lines, line], table.iloc[:LEADING])
