"""The block of coefficients for n > p, by a Cholesky factor of their p × p precision."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg._util.arrays import Array
from bayesreg._util.methods import compiled_methods
from bayesreg.linalg.blas import cholesky
from bayesreg.linalg.vectors import copy_upper, dot, rotate_in, solve_upper
from bayesreg.problem.standard_form import Problem
from bayesreg.samplers.gibbs.state import Marginal, Slot

# A Cholesky pivot below this has lost too many digits, and the factor is rebuilt by rotations.
MIN_PIVOT = 1e-8


@compiled_methods
class TallBlock(NamedTuple):
    """`table` is the triangle of [A b], and `gram` its Gram matrix.

    Factoring `gram`, with λ/τ added to its diagonal, gives [U c; 0 r], where UᵀU = P, the mean is U⁻¹c, and
    r² is the penalised RSS.
    """

    table: Array
    gram: Array
    variances: Array
    uppers: Array
    vector: Array

    @classmethod
    def of(cls, problem: Problem) -> TallBlock:
        side = problem.p + 1
        return cls(
            problem.table(), problem.table_gram, np.ones(problem.p), np.zeros((2, side, side)), np.empty(side)
        )

    def set_variances(self, variances: Array) -> None:
        for j in range(len(variances)):
            self.variances[j] = variances[j]

    def factorise(self, slot: Slot, ratio: float) -> Marginal:
        upper, p = self.uppers[slot], len(self.variances)
        lam = math.exp(2.0 * ratio)
        copy_upper(self.gram, upper)
        for j in range(p):
            upper[j, j] += lam / self.variances[j]
        if not cholesky(upper, MIN_PIVOT):
            # The prior is one more row of data for each coefficient.
            copy_upper(self.table, upper)
            for j in range(p):
                self.vector[:] = 0.0
                self.vector[j] = math.sqrt(lam / self.variances[j])
                rotate_in(upper, self.vector, j)
        # One logarithm serves many factors, each of which is at least 1.
        log_det, product = 0.0, 1.0
        for j in range(p):
            product *= upper[j, j] ** 2 * self.variances[j] / lam
            if product > 1e50:
                log_det, product = log_det + math.log(product), 1.0
        return Marginal(log_det + math.log(product), upper[p, p] ** 2)

    def draw(
        self, rng: Generator, slot: Slot, scale: float, noise_sd: float, keep: float, coef: Array
    ) -> None:
        # U⁻¹(c + σ·noise) has mean U⁻¹c and covariance σ²·P⁻¹.
        upper, p = self.uppers[slot], len(coef)
        fresh = self.vector[:p]
        spread = noise_sd * math.sqrt(1.0 - keep**2)
        for j in range(p):
            fresh[j] = (1.0 - keep) * upper[j, p] + spread * rng.standard_normal()
        solve_upper(upper, fresh)
        for j in range(p):
            coef[j] = keep * coef[j] + fresh[j]

    def rss(self, coef: Array) -> float:
        p = len(coef)
        total = self.table[p, p] ** 2
        for i in range(p):
            total += (self.table[i, p] - dot(self.table[i, i:p], coef[i:])) ** 2
        return total
