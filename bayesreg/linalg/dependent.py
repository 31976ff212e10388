"""The triangular factor of a table whose columns are exactly dependent, as indicators for every level are.

Its Gram matrix is singular, but that of the independent columns may be well conditioned. Then it gives R as
accurately as a QR of the rows would, whose cost ignores their sparsity.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from bayesreg._util.arrays import Array
from bayesreg.linalg.factors import MIN_EIGENVALUE, least_eigenvalue, qr_factor


class Image(NamedTuple):
    """For r = table·v, these are ‖r‖² and tableᵀ·r, computed from the rows."""

    square: float
    products: Array

    @classmethod
    def of(cls, table: Array, vector: Array) -> Image:
        image = table @ vector
        return cls(float(image @ image), image @ table)

    def plus(self, other: Image) -> Image:
        return Image(self.square + other.square, self.products + other.products)


def dependent_factor(gram: Array, image: Callable[[Array], Image], tolerance: float = 1e-13) -> Array | None:
    """R of the table [X y], or None if exact dependences in X are not all that is wrong with `gram`.

    A dependence is exact if the rows satisfy it to within `tolerance` of the columns' lengths.
    """
    p = len(gram) - 1
    norms = np.sqrt(gram.diagonal()[:p])
    norms[norms == 0] = 1
    scaled = gram[:p, :p] / norms
    scaled /= norms[:, None]
    pivoted, order, rank, _ = lapack.dpstrf(scaled.T, tol=MIN_EIGENVALUE, lower=1, overwrite_a=1)
    if rank == 0:
        return None
    basis, dependent = order[:rank] - 1, order[rank:] - 1
    upper = np.triu(pivoted.T[:rank, :rank])
    if not least_eigenvalue(upper, np.ones(rank)) > MIN_EIGENVALUE:
        return None
    upper *= norms[basis]
    solve = partial(solve_triangular, upper, check_finite=False)

    # X[:, dependent] = X[:, basis]·recipes. Among indicators these are whole numbers, and so known exactly.
    recipes = solve(pivoted.T[:rank, rank:] * norms[dependent])
    whole = np.round(recipes)
    is_whole = (np.abs(recipes - whole) * norms[basis, None] <= 1e-7 * norms[dependent]).all(axis=0)
    recipes[:, is_whole] = whole[:, is_whole]
    null = np.zeros(p + 1)
    null[dependent] = np.random.default_rng(0).normal(size=p - rank) / norms[dependent]
    null[basis] = -recipes @ null[dependent]
    if not image(null).square ** 0.5 <= tolerance * np.linalg.norm(null[:p] * norms):
        return None

    # Least squares by the normal equations, corrected by the residuals of the rows.
    target = solve(gram[basis, p], trans="T")
    errors = np.append(np.zeros(p), 1.0)
    errors[basis] = -solve(target)
    residuals = image(errors)
    step = solve(residuals.products[basis], trans="T")

    factor = np.zeros(gram.shape, order="F")
    factor[:rank, basis] = upper
    factor[:rank, dependent] = upper @ recipes
    factor[:rank, p] = target + step
    factor[rank, p] = max(residuals.square - step @ step, 0) ** 0.5
    return qr_factor(factor)
