"""The MAP along λ for any q: the choice of solver, the check of its answer, and the default grid."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayesreg.arrays import Array
from bayesreg.errors import warn_unconverged
from bayesreg.limits import require_fits
from bayesreg.problem import Problem
from bayesreg.solvers.certificate import duality_gaps
from bayesreg.solvers.lasso import lasso
from bayesreg.solvers.ridge import ridge
from bayesreg.spectrum import decompose
from bayesreg.threads import serial_blas

_WORST_GAP = 1e-8


class Solutions(NamedTuple):
    """One row of `coef` and one `optimality` for each λ."""

    coef: Array
    optimality: Array
    is_global: bool


@serial_blas
def solve(problem: Problem, q: float, lams: Array) -> Solutions:
    """`lams` are positive and descending."""
    require_fits("This path", (len(lams), problem.p), "Ask for fewer values of λ")
    if problem.total == problem.residual or not np.count_nonzero(problem.squares):
        return Solutions(np.zeros((len(lams), problem.p)), np.zeros(len(lams)), True)
    is_global = True
    if q < 1:
        from bayesreg.solvers.nonconvex import nonconvex, separable

        coef, optimality = nonconvex(problem, q, lams)
        is_global = separable(problem)
    else:
        if q == 1:
            coef = lasso(problem, lams)
        elif q == 2:
            coef = ridge(problem, lams)
        else:
            from bayesreg.solvers.smooth import smooth

            coef = smooth(problem, q, lams)
        coef = np.ascontiguousarray(coef)
        optimality = duality_gaps(problem, q, lams, coef)
    # Ridge is a direct solution. Its gap divides by λ, so at a tiny λ it measures only rounding error.
    if q != 2 and not optimality.max() <= _WORST_GAP:
        worst = np.argmax(optimality)
        warn_unconverged(
            f"the MAP at λ = {lams[worst]:.3g} has optimality {optimality[worst]:.1e}, above {_WORST_GAP:g}. "
            "Use standardize=True, drop nearly identical columns, or raise alpha."
        )
    return Solutions(coef, optimality, is_global)


def default_lams(problem: Problem, q: float, count: int = 100) -> Array:
    """From where the prior holds every coefficient at or near its mean, down to where the data decide."""
    used = problem.squares > 0
    pulls, squares = np.abs(problem.target @ problem.design)[used], problem.squares[used]
    if not pulls.any():
        top, span = 1.0, 1e-3
    elif q == 2:
        values = problem.spectrum.values
        top = 100 * values.max() ** 2
        span = 1e-3 * values.min() ** 2 / top
    elif q == 1:
        top, span = 2 * pulls.max(), 1e-3
    elif q < 1:
        from bayesreg.solvers.nonconvex import entry_pull

        top, span = 2 * np.max(pulls / entry_pull(q, 1.0, squares)) ** (2 - q) * (1 + 1e-9), 1e-3 ** (2 - q)
    else:
        # At the top, the strongest coefficient keeps about a hundredth of its size.
        j = np.argmax(pulls)
        top = 2 * pulls[j] / (q * (0.01 * pulls[j] / squares[j]) ** (q - 1))
        span = 1e-3 * 0.01 ** (q - 1)
    return top * span ** (np.arange(count) / (count - 1))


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
