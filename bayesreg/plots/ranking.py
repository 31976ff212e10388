"""The figure of a ranking."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from bayesreg.plots.style import COLORS, FAINT, add_legend, axes_or_new, mark, plain_text

if TYPE_CHECKING:
    import pandas as pd

_SCORES = {
    "cv": "Cross-validated log density",
    "loo": "Leave-one-out log density",
    "evidence": "Log evidence",
}


def ranking(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw how far each model in a table from :func:`bayesreg.rank` lies behind the best.

    A model whose bar reaches the line is not clearly worse.
    """
    if not {"difference", "error"} <= set(getattr(table, "columns", ())):
        raise TypeError("ranking() draws the table that bayesreg.rank() returns")
    ax = axes_or_new(ax, (6.4, min(1.5 + 0.35 * len(table), 12)))
    places = np.arange(len(table))
    difference = table["difference"].to_numpy()
    error = table["error"].to_numpy()
    ax.axvline(0, color=FAINT, zorder=0)
    ax.plot(difference, places, **mark("posterior"), label="Difference")
    for count, thickness, label in ((1, 3.0, "± 1 error"), (2, 1.0, "± 2 errors")):
        ends = difference - count * error, difference + count * error
        ax.hlines(places, *ends, color=COLORS["posterior"], lw=thickness, label=label)
    names = [plain_text(str(name)) for name in table.index]
    ax.set_yticks(places, names)
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.set_xlabel(f"{_SCORES.get(table.attrs.get('by', ''), 'Score')}, less that of the best")
    add_legend(ax, names)
    return ax
