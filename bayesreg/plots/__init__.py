"""Figures of priors, penalties, posteriors, checks of a fit and optimisers.

Each function draws on the Axes it is given, or on a new figure, and returns them. Legends sit under
the Axes, so create your own figures with ``layout="compressed"``. Coefficients of a standardised
model are shown per standard deviation of their feature, and the axis says so; a category's levels share one.
A name is drawn in any installed font that has its characters, and otherwise with escapes such as ``\\uc11c``.
"""

from bayesreg.plots.checks import coverage, residuals, simulated
from bayesreg.plots.coefficients import comparison, marginals
from bayesreg.plots.loss import geometry, loss_contours, loss_surface
from bayesreg.plots.optimisers import convergence, trajectories
from bayesreg.plots.paths import mean_path, path, search
from bayesreg.plots.posterior import modes, posterior_plane, prior_times_likelihood
from bayesreg.plots.predictions import narrowing, predictive
from bayesreg.plots.priors import penalty_contours, prior_density, prior_penalty, shrinkage
from bayesreg.plots.ranking import ranking
from bayesreg.plots.style import COLORS

__all__ = [
    "COLORS",
    "comparison",
    "convergence",
    "coverage",
    "geometry",
    "loss_contours",
    "loss_surface",
    "marginals",
    "mean_path",
    "modes",
    "narrowing",
    "path",
    "penalty_contours",
    "posterior_plane",
    "predictive",
    "prior_density",
    "prior_penalty",
    "prior_times_likelihood",
    "ranking",
    "residuals",
    "search",
    "shrinkage",
    "simulated",
    "trajectories",
]
