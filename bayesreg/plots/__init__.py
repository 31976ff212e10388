"""Figures of priors, penalties and posteriors."""

from bayesreg.plots.coefficients import comparison, marginals
from bayesreg.plots.paths import mean_path, path, search
from bayesreg.plots.priors import penalty_contours, prior_density, prior_penalty, shrinkage
from bayesreg.plots.style import COLORS

__all__ = [
    "COLORS",
    "comparison",
    "marginals",
    "mean_path",
    "path",
    "penalty_contours",
    "prior_density",
    "prior_penalty",
    "search",
    "shrinkage",
]
