"""Ridge regression in closed form."""

import numpy as np
from scipy.linalg import lapack

from bayesreg.arrays import Array, stable_cholesky
from bayesreg.data.summary import Factor
from bayesreg.spectrum import decompose, row_products


def ridge(factor: Factor, lam: float) -> Array:
    """By Cholesky where that is accurate, else from the singular values."""
    design = factor.design
    if factor.wide:
        products = row_products(design)
    else:
        products = design.T @ design if factor.gram is None else factor.gram.copy()
    products.flat[:: len(products) + 1] += lam
    upper = stable_cholesky(products)
    if upper is None:
        return decompose(factor).ridge(np.array([lam]))[0]
    if factor.wide:
        return lapack.dpotrs(upper.T, factor.target, lower=1)[0] @ design
    return lapack.dpotrs(upper.T, factor.target @ design, lower=1)[0]
