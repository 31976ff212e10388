"""Ridge regression in closed form."""

from scipy.linalg import lapack

from bayesreg._util.arrays import Array
from bayesreg.linalg.factors import stable_cholesky
from bayesreg.problem.standard_form import Problem


def ridge(problem: Problem, lams: Array) -> Array:
    """The solution for each λ, in rows: for one, by Cholesky if that is accurate; else from the SVD."""
    design, upper = problem.design, None
    if len(lams) == 1 and problem.wide:
        upper = stable_cholesky(problem.row_products, lams[0])
    elif len(lams) == 1:
        upper = stable_cholesky(design.T @ design if problem.gram is None else problem.gram, lams[0])
    if upper is None:
        return problem.spectrum.ridge(lams)
    if problem.wide:
        return lapack.dpotrs(upper.T, problem.target, lower=1)[0][None] @ design
    return lapack.dpotrs(upper.T, problem.target @ design, lower=1)[0][None]
