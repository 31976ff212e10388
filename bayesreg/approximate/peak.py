"""The α and β that the evidence prefers, under any prior."""

from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg.approximate.gaussian import Peak, gaussian_log_evidence
from bayesreg.approximate.propagation import Approximation, Sites, approximate
from bayesreg.priors.base import Prior
from bayesreg.problem.beliefs import Belief, Beliefs, derivatives, log_density
from bayesreg.problem.standard_form import Problem

# With this few parameters in use, or rows left over, the evidence is on its plateau.
_NEGLIGIBLE = 1e-3
_SETTLED = 0.05
_MAX_STEPS = 60


class Fit(NamedTuple):
    """`height` is the log of evidence times hyperprior, for comparing the peaks of one problem."""

    peak: Peak
    sites: Sites
    effective_parameters: float
    distance: float = 0.0
    height: float = 0.0


def as_gaussian(problem: Problem, prior: Prior) -> bool:
    """Whether the Gaussian closed form holds, as it does for every prior if no column varies."""
    return prior.is_gaussian or not problem.squares.any()


def _runaway(problem: Problem, beliefs: Beliefs, state: Approximation) -> str:
    """The unknown under no hyperprior that is heading for infinity."""
    used = state.determined.sum()
    # Weights can raise the degrees of freedom above the number of rows that there are to fit.
    rows = problem.dof if problem.residual else min(problem.dof, len(problem.target))
    for name, belief, left, slope in zip(
        ("alpha", "beta"), beliefs, (used, rows - used), state.gradient, strict=True
    ):
        if belief.free and not belief.shape and left < _NEGLIGIBLE and slope < 1e-9:
            return name
    return ""


def climb(problem: Problem, prior: Prior, beliefs: Beliefs, start: Peak, tolerance: float = 1e-5) -> Fit:
    """The nearest maximum of evidence times hyperprior, by BFGS on the gradient that EP gives.

    Under a Gaussian prior, `start` must be a peak already.
    """
    if as_gaussian(problem, prior):
        used = problem.spectrum.effective_parameters(np.exp(2 * start.ratio))
        return Fit(start, Sites.gaussian(problem.p), used, height=-start.drop)
    problem = problem.dense()
    free = np.array([belief.free for belief in beliefs])

    def evaluate(point: Array, sites: Sites, accuracy: float) -> tuple[Approximation, Array, Array]:
        state = approximate(problem, prior, point, sites, max(accuracy, tolerance))
        slopes, curvatures = np.transpose([derivatives(*pair) for pair in zip(beliefs, point, strict=True)])
        return state, np.where(free, state.gradient + slopes, 0), curvatures

    point = np.array(start[:2])
    state, gradient, curvatures = evaluate(point, Sites.gaussian(problem.p), 1e-2 if free.any() else 0.0)
    information = 2 * np.array([state.determined.sum(), max(problem.dof - state.determined.sum(), 0)])
    inverse = np.diag(np.where(free, 1 / (information + np.abs(gradient) - curvatures + 1e-9), 0))
    runaway = ""
    accuracy = 1e-2
    for _ in range(_MAX_STEPS if free.any() else 0):
        step = inverse @ gradient
        size = np.abs(step).max()
        runaway = _runaway(problem, beliefs, state)
        if runaway or (size < 10 * tolerance and accuracy <= 10 * tolerance):
            break
        step = step / max(size, 1)
        accuracy = min(size / 100, 1e-2)
        for _ in range(5):
            state, new_gradient, _ = evaluate(point + step, state.sites, accuracy)
            before, after = gradient @ step, new_gradient @ step
            if after >= -0.5 * before:
                break
            step = step * max(before / (before - after), 0.1)
        change = gradient - new_gradient
        if change @ step > 0:
            projection = np.eye(2) - np.outer(step, change) / (change @ step)
            inverse = projection @ inverse @ projection.T + np.outer(step, step) / (change @ step)
        else:
            inverse = 2 * inverse
        point, gradient = point + step, new_gradient
    # The distance to the maximum, in posterior sds of the two log scales.
    distance = (gradient @ inverse @ gradient) ** 0.5
    height = state.log_evidence + sum(map(log_density, beliefs, point, strict=True))
    return Fit(
        Peak(point[0], point[1], runaway), state.sites, float(state.determined.sum()), distance, height
    )


def evidence_along(problem: Problem, prior: Prior, sites: Sites, points: Array) -> Array:
    """The log evidence at each row of log scales, working outwards from the middle one, which `sites` fit.

    It is NaN where the approximation does not settle, since it can then be far out in either direction.
    """
    if as_gaussian(problem, prior):
        return np.array([gaussian_log_evidence(problem, Beliefs(*map(Belief, point))) for point in points])
    problem = problem.dense()
    values = np.full(len(points), np.nan)
    middle = len(points) // 2
    for outwards in (range(middle, len(points)), range(middle - 1, -1, -1)):
        nearest = sites
        for i in outwards:
            state = approximate(problem, prior, points[i], nearest, 1e-3)
            if state.error < _SETTLED:
                nearest, values[i] = state.sites, state.log_evidence
    return values
