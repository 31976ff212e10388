"""The MAP along λ for any q: the choice of solver, the check of its answer, and the default grid."""

import numpy as np
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array
from bayesreg._util.limits import require_fits
from bayesreg._util.threads import serial_blas
from bayesreg.data.summary import Factor
from bayesreg.problem.spectrum import decompose
from bayesreg.problem.standard_form import Problem
from bayesreg.solvers.certificate import duality_gaps
from bayesreg.solvers.lasso import screened_lasso
from bayesreg.solvers.ridge import ridge
from bayesreg.solvers.solutions import Solutions, warn_if_short


def _certified_lasso(problem: Problem, lams: Array) -> tuple[Array, Array]:
    """The solution for each λ, and its duality gap."""
    coef, tight = screened_lasso(problem, lams, np.ones(problem.p))
    if len(tight) == problem.p:
        return coef, duality_gaps(problem, 1.0, lams, coef)
    part = Factor(np.asarray(problem.design[:, tight]), problem.target, problem.residual)
    return coef, duality_gaps(part, 1.0, lams, coef.take(tight, axis=1))


@serial_blas
def solve(problem: Problem, q: float, lams: Array) -> Solutions:
    """Minimise RSS(θ) + λ·Σ|θ|^q for each of the positive, descending `lams`."""
    require_fits("This path", (len(lams), problem.p), "Ask for fewer values of λ")
    if not problem.has_signal:
        return Solutions(np.zeros((len(lams), problem.p)), np.zeros(len(lams)), is_global=True)
    is_global = True
    if q < 1:
        from bayesreg.solvers.nonconvex import nonconvex, separable

        coef, optimality = nonconvex(problem, q, lams)
        is_global = separable(problem)
    elif q == 1:
        coef, optimality = _certified_lasso(problem, lams)
    else:
        if q == 2:
            coef = ridge(problem, lams)
        else:
            from bayesreg.solvers.smooth import smooth

            coef = smooth(problem, q, lams)
        coef = np.ascontiguousarray(coef)
        optimality = duality_gaps(problem, q, lams, coef)
    # Ridge is a direct solution. Its gap divides by λ, so at a tiny λ it measures only rounding error.
    if q != 2:
        warn_if_short(optimality, "λ", lams, problem.standardized)
    return Solutions(coef, optimality, is_global)


def _release(q: float, correlations: Array, squares: Array) -> Array:
    """The λ at which each column, on its own, leaves zero; or for q > 1, gains a hundredth of its size."""
    if q < 1:
        from bayesreg.solvers.nonconvex import entry_correlation

        return 2 * (correlations / entry_correlation(q, 1.0, squares)) ** (2 - q) * (1 + 1e-9)
    return 2 * correlations / (q * (0.01 * correlations / squares) ** (q - 1))


def _ends(problem: Problem, q: float) -> tuple[float, float]:
    used = problem.squares > 0
    correlations = np.abs(problem.target @ problem.design)[used]
    squares = problem.squares[used]
    if not correlations.any():
        return 1.0, 1e-3
    # λ acts on a column in proportion to its norm to the power q. So the grid ends where it would if the
    # strongest effect were in the smallest column, of as many as the rows can determine.
    smallest = np.sort(squares)[-min(len(squares), len(problem.target))]
    strongest = np.max(correlations / np.sqrt(squares))
    if q == 2:
        values = problem.spectrum.values
        top = 100 * values.max() ** 2
        bottom = 1e-3 * values.min() ** 2
    else:
        releases = _release(q, correlations, squares)
        top = releases.max() if q <= 1 else releases[np.argmax(correlations)]
        span = 1e-3 ** (2 - q) if q < 1 else 1e-3 * 0.01 ** (q - 1)
        bottom = span * min(top, _release(q, strongest * np.sqrt(smallest), smallest))
    if problem.dof >= len(squares) + 1 and problem.residual > 1e-20 * problem.total:
        # One huge effect must not hide the rest: go on until the penalty moves none by more than the noise.
        noise_sd = np.sqrt(problem.residual / (problem.dof - len(squares)))
        most_shrunk = strongest if q > 1 else noise_sd
        bottom = min(bottom, noise_sd * most_shrunk ** (1 - q) * smallest ** (q / 2))
    return top, bottom


def default_lams(problem: Problem, q: float, count: int = 100) -> Array:
    """From where the prior holds every coefficient at or near its mean, down to where the data decide."""
    top, bottom = _ends(problem, q)
    return top * (bottom / top) ** (np.arange(count) / (count - 1))


def checked_lams(lams: ArrayLike) -> Array:
    values = np.atleast_1d(np.asarray(lams, dtype=float))
    if values.ndim != 1 or not len(values) or not (np.isfinite(values) & (values > 0)).all():
        raise ValueError("lams must be a list of finite numbers above 0; for λ = 0, use a prior with alpha=0")
    return -np.sort(-values)


def effective_parameters(problem: Problem, q: float, lam: float, coef: Array) -> float:
    """How many degrees of freedom the MAP uses: the trace of its hat matrix. For q ≤ 1, its support."""
    if q <= 1:
        return float(np.count_nonzero(coef))
    if q == 2:
        return problem.spectrum.effective_parameters(lam)
    spread = np.maximum(np.abs(coef), 1e-12 * np.abs(coef).max() + 1e-30) ** (1 - q / 2)
    return decompose(problem.scaled(spread)).effective_parameters(lam * q * (q - 1) / 2)
