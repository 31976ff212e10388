"""adelie needs NumPy 1, so `solvers.py` runs this file in adelie's own environment.

It reads X, y and lams from the file named, and prints its time at the loosest accurate tolerance.
"""

import os
import sys

import adelie
import numpy as np
from duality import GAP, lasso_gap
from timing import seconds

data = np.load(sys.argv[1])
X, y, lams = data["X"], data["y"], data["lams"]


def fit(tolerance, threads, covariance):
    options = {"lmda_path": lams / (2 * len(y)), "tol": tolerance, "n_threads": threads}
    options |= {"early_exit": False, "progress_bar": False, "max_iters": 10**7}
    if covariance:
        centred = X - X.mean(0)
        gram = np.asfortranarray(centred.T @ centred / len(y))
        return adelie.gaussian_cov(gram, centred.T @ y / len(y), **options).betas.toarray()
    return adelie.grpnet(np.asfortranarray(X), adelie.glm.gaussian(y), **options).betas.toarray()


for covariance in (True, False) if len(y) > X.shape[1] else (False,):
    for tolerance in 10.0 ** -np.arange(7, 21):
        coef = fit(tolerance, 1, covariance)
        if len(coef) == len(lams) and lasso_gap(X, y, coef, lams) <= GAP:
            for threads in {1, os.cpu_count()}:
                print(
                    seconds(lambda settings=(tolerance, threads, covariance): fit(*settings), 0.05),
                    flush=True,
                )
            break
