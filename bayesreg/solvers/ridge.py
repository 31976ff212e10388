"""Ridge regression, the MAP under a Gaussian prior.

The gradient of ‖y − Xθ‖² + λ‖θ‖² vanishes at one point, which can be written in three ways:

    θ = (XᵀX + λI)⁻¹Xᵀy              a p × p system, for tall data
      = Xᵀ(XXᵀ + λI)⁻¹y              an n × n system, for wide data
      = V·diag(s/(s² + λ))·Uᵀy       from the SVD X = U·diag(s)·Vᵀ, for any number of λ

X and y are the design and the target of the standard form.
"""

from scipy.linalg import lapack

from bayesreg._util.arrays import Array
from bayesreg.linalg.factors import stable_cholesky
from bayesreg.problem.standard_form import Problem


def ridge(problem: Problem, lams: Array) -> Array:
    """The solution for each λ, in rows."""
    if len(lams) == 1:
        coef = _wide(problem, lams[0]) if problem.wide else _tall(problem, lams[0])
        if coef is not None:
            return coef[None, :]
    # One SVD serves every λ, and keeps the digits that forming XᵀX loses on collinear columns.
    return problem.spectrum.ridge(lams)


def _tall(problem: Problem, lam: float) -> Array | None:
    """(XᵀX + λI)⁻¹Xᵀy"""
    X, y = problem.matrix, problem.target
    return _solve(problem.normal_matrix, lam, X.T @ y)


def _wide(problem: Problem, lam: float) -> Array | None:
    """Xᵀ(XXᵀ + λI)⁻¹y"""
    dual = _solve(problem.row_products, lam, problem.target)
    return None if dual is None else dual @ problem.design


def _solve(gram: Array, lam: float, vector: Array) -> Array | None:
    """(gram + λI)⁻¹·vector by Cholesky, or None if that would be inaccurate."""
    upper = stable_cholesky(gram, lam)
    if upper is None:
        return None
    solution, _ = lapack.dpotrs(upper.T, vector, lower=True)
    return solution
