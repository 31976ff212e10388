"""The look that all figures share: colours, markers, labels and legends."""

from collections.abc import Sequence
from types import MappingProxyType
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation
from numpy.typing import ArrayLike

from bayesreg._util.text import composed, width
from bayesreg.data.columns import Columns
from bayesreg.plots.fonts import add_fallbacks, drawable
from bayesreg.results.point import MAP

__all__ = ["COLORS"]

#: The colour of each idea, from the colour-blind-safe palette of Okabe and Ito.
COLORS = MappingProxyType(
    {
        "prior": "#009E73",
        "data": "#555555",
        "posterior": "#0072B2",
        "map": "#D55E00",
        "noise": "#E69F00",
        "truth": "#000000",
    }
)
FAINT = "#C8C8C8"
# For things that are merely different from each other, such as features or optimisers.
SERIES = ("#332288", "#CC6677", "#44AA99", "#999933", "#882255", "#6699CC", "#AA4499", "#664400")
DASHES = ("-", "--", ":", "-.")

MARKS: dict[str, dict[str, Any]] = {
    "map": {"marker": "D", "ms": 6, "zorder": 6},
    "posterior": {"marker": "o", "ms": 6, "zorder": 5},
    "data": {"marker": "+", "ms": 10, "mew": 2, "zorder": 4},
}

TEXT_POINTS = 9
LETTER_POINTS = 0.54 * TEXT_POINTS
LONGEST_NAME = 26


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    """Return `ax`, or the Axes of a new figure, without its top and right frame."""
    if ax is None:
        # Plain constrained layout can cut the title or the legend off square Axes.
        _, ax = plt.subplots(figsize=size, layout="compressed")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def mark(idea: str, **changes: Any) -> dict[str, Any]:
    """Return the arguments with which ``plot`` marks the MAP, the posterior mean or least squares."""
    return {"color": COLORS[idea], "ls": ""} | MARKS[idea] | changes


def size_in_points(ax: Axes) -> tuple[float, float]:
    """Return the width and height of the room that `ax` has."""
    box = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
    return 72 * box.width / ax.figure.dpi, 72 * box.height / ax.figure.dpi


def add_legend(ax: Axes, tick_labels: Sequence[str] = ()) -> None:
    """Put the legend under the Axes, where it hides no data. `tick_labels` take room from its left.

    This finishes a figure, so it also finds fonts for the user's names in it.
    """
    handles, labels = ax.get_legend_handles_labels()
    # Estimated from the labels' lengths, since measuring text would cost a slider a whole draw.
    widths = np.array([LETTER_POINTS * width(label) + 32 for label in labels])
    room = size_in_points(ax)[0] + 10 - LETTER_POINTS * max(map(width, tick_labels), default=0)
    fitting = (k for k in range(2, len(labels) + 1) if sum(map(max, np.array_split(widths, k))) <= room)
    columns = max(fitting, default=1)
    lines_below = 2 + ax.get_xlabel().count("\n")
    drop = 0 if ax.name == "3d" else 11 + 1.25 * lines_below * float(ax.xaxis.label.get_fontsize())
    legend = ax.legend(
        handles,
        labels,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=ax.transAxes + ScaledTranslation(0, -drop / 72, ax.figure.dpi_scale_trans),
        ncols=columns,
        fontsize=TEXT_POINTS,
        frameon=False,
        borderaxespad=0,
        columnspacing=1.2,
        handlelength=1.8,
        handletextpad=0.5,
    )
    for key in legend.get_lines():
        key.set_markersize(np.clip(key.get_markersize(), 5, 10))
    add_fallbacks([*legend.get_texts(), ax.xaxis.label, ax.yaxis.label])
    if tick_labels:
        add_fallbacks(ax.get_yticklabels())


def add_title(ax: Axes, title: str) -> None:
    # A given height spares matplotlib from measuring every tick label on each draw.
    ax.set_title(title, fontsize=TEXT_POINTS + 2, y=1)


def plain_text(name: str) -> str:
    """Return a user's name as a label of bounded length that matplotlib will not read as mathematics."""
    text = drawable(composed(name))
    if width(text) > LONGEST_NAME:
        # Generated names tend to differ at the end, so the middle goes.
        text = f"{_start(text, LONGEST_NAME - 11)}…{_start(text[::-1], 10)[::-1]}"
    return text.replace("$", r"\$")


def _start(text: str, room: int) -> str:
    text = text[:room]
    while width(text) > room:
        text = text[:-1]
    return text


def coefficient_label(scales: ArrayLike, columns: Columns, name: str | None = None) -> str:
    """Return the label of an axis that shows coefficients multiplied by `scales`."""
    per_sd = bool(np.any(np.asarray(scales) != 1))
    # A category's indicators share one scale, which is not the sd of any one of them.
    pooled = [j for term in columns.terms if term.indicators and len(term.columns) > 1 for j in term.columns]
    if name is None:
        if not per_sd:
            return "Coefficient"
        return (
            "Coefficient, per sd (pooled in a category)" if pooled else "Coefficient, per sd of the feature"
        )
    unit = ", per pooled sd" if columns.names.index(name) in pooled else ", per sd"
    return coefficient_of(name, unit if per_sd else "")


def coefficient_of(name: str, unit: str = "") -> str:
    subject = plain_text(name) + unit
    return "Coefficient of" + (" " if width(subject) <= 18 else "\n") + subject


def strength(fit: MAP) -> str:
    return f"{fit.prior.label}, λ = {fit.lam:.3g}"


def precisions(fit: MAP) -> str:
    return f"α = {fit.alpha:.3g}, β = {fit.beta:.3g}, {strength(fit)}"


def percent(level: float) -> str:
    return f"{100 * level:g}%"
