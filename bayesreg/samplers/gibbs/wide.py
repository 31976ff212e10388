"""The block of coefficients for p > n, by a Cholesky factor of the n × n covariance of the data."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg._util.arrays import Array
from bayesreg._util.methods import compiled_methods
from bayesreg.linalg.blas import cholesky, products
from bayesreg.linalg.vectors import (
    add_scaled,
    copy_upper,
    dot,
    rotate_in,
    solve_upper,
    solve_upper_transposed,
)
from bayesreg.problem.standard_form import Problem
from bayesreg.samplers.gibbs.state import Marginal, Slot
from bayesreg.samplers.gibbs.tall import MIN_PIVOT


@compiled_methods
class WideBlock(NamedTuple):
    """`scaled` is B = A·√T, `row_products` is BBᵀ, and each factor has UᵀU = BBᵀ + λI."""

    design: Array
    target: Array
    residual: float
    roots: Array
    scaled: Array
    row_products: Array
    uppers: Array
    vector: Array

    @classmethod
    def of(cls, problem: Problem) -> WideBlock:
        rows, p = problem.design.shape
        return cls(
            design=np.ascontiguousarray(problem.design),
            target=np.ascontiguousarray(problem.target),
            residual=float(problem.residual),
            roots=np.ones(p),
            scaled=np.empty((rows, p)),
            row_products=np.zeros((rows, rows)),
            uppers=np.zeros((2, rows, rows)),
            vector=np.empty(rows),
        )

    def set_variances(self, variances: Array) -> None:
        roots = self.roots
        for j in range(len(roots)):
            roots[j] = math.sqrt(variances[j])
        for i in range(len(self.design)):
            row, source = self.scaled[i], self.design[i]
            for j in range(len(roots)):
                row[j] = source[j] * roots[j]
        if len(self.design):
            products(self.scaled, True, 0.0, self.row_products)

    def factorise(self, slot: Slot, ratio: float) -> Marginal:
        upper, vector = self.uppers[slot], self.vector
        lam = math.exp(2.0 * ratio)
        copy_upper(self.row_products, upper)
        for i in range(len(upper)):
            upper[i, i] += lam
        if len(upper) and not cholesky(upper, MIN_PIVOT):
            upper[:] = 0.0
            for i in range(len(upper)):
                upper[i, i] = math.sqrt(lam)
            for j in range(len(self.roots)):
                for i in range(len(vector)):
                    vector[i] = self.scaled[i, j]
                rotate_in(upper, vector, np.int64(0))
        log_det = 0.0
        for i in range(len(upper)):
            log_det += math.log(upper[i, i] ** 2 / lam)
            vector[i] = self.target[i]
        solve_upper_transposed(upper, vector)
        return Marginal(log_det, self.residual + lam * dot(vector, vector))

    def draw(
        self, rng: Generator, slot: Slot, scale: float, noise_sd: float, keep: float, coef: Array
    ) -> None:
        # Bhattacharya, Chakraborty and Mallick (2016): correct a draw v from the prior by its misfit to noisy
        # data, as v + Bᵀ(BBᵀ + λI)⁻¹(b + σ·noise − Bv).
        upper, misfit = self.uppers[slot], self.vector
        share = math.sqrt(1.0 - keep**2)
        fresh = np.empty(len(coef))
        for j in range(len(coef)):
            fresh[j] = share * scale * rng.standard_normal()
        for i in range(len(misfit)):
            noisy = (1.0 - keep) * self.target[i] + share * noise_sd * rng.standard_normal()
            misfit[i] = noisy - dot(self.scaled[i], fresh)
        solve_upper_transposed(upper, misfit)
        solve_upper(upper, misfit)
        for i in range(len(misfit)):
            add_scaled(fresh, misfit[i], self.scaled[i])
        for j in range(len(coef)):
            coef[j] = keep * coef[j] + fresh[j] * self.roots[j]

    def rss(self, coef: Array) -> float:
        total = self.residual
        for i in range(len(self.design)):
            total += (self.target[i] - dot(self.design[i], coef)) ** 2
        return total
