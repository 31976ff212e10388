"""The Gaussian block of the Gibbs sampler: the coefficients given their prior variances sd²·τ.

A tall problem factors the p × p precision, a wide one the n × n covariance of the data, and under a
Gaussian prior we rotate the problem to be diagonal.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg.arrays import Array
from bayesreg.compiled import jit
from bayesreg.linalg.blas import cholesky, products
from bayesreg.linalg.vectors import add_scaled, dot, rotate, solve_upper, solve_upper_transposed
from bayesreg.problem import Problem
from bayesreg.selection.gaussian import Diagonal, marginal_terms

TALL, WIDE, DIAGONAL = range(3)

# A Cholesky pivot below this has lost too many digits, and the factor is rebuilt by rotations.
_MIN_PIVOT = 1e-8


class Block(NamedTuple):
    """For TALL, `design` is the triangle of [A b] and `gram` its Gram matrix. For DIAGONAL it is one row."""

    form: int
    design: Array
    target: Array
    gram: Array
    diagonal: Diagonal

    @classmethod
    def of(cls, problem: Problem, q: float) -> "Block":
        unused = np.empty((0, 0))
        if q == 2 or problem.p == 0:
            spectrum = problem.spectrum
            return cls(
                DIAGONAL, spectrum.values[None].copy(), spectrum.projections, unused, Diagonal.of(problem)
            )
        totals = Diagonal(np.empty(0), np.empty(0), float(problem.residual), float(problem.dof))
        target = np.ascontiguousarray(problem.target)
        if problem.wide:
            return cls(WIDE, np.ascontiguousarray(problem.design), target, unused, totals)
        return cls(TALL, problem.table(), target, problem.table_gram, totals)

    @property
    def size(self) -> int:
        return self.design.shape[1] - (self.form == TALL)

    def workspace(self) -> "Workspace":
        side = 0 if self.form == DIAGONAL else len(self.design)
        wide = self.form == WIDE
        scaled, products = (
            np.empty(self.design.shape if wide else (0, 0)),
            np.zeros((side * wide, side * wide)),
        )
        return Workspace(np.ones(self.size), scaled, products, np.zeros((2, side, side)), np.empty(side))


class Workspace(NamedTuple):
    """`uppers` has room for the current factor and for a proposed one."""

    tau: Array
    scaled: Array
    products: Array
    uppers: Array
    vector: Array


@jit
def prepare(block: Block, work: Workspace) -> None:
    """The part of the factorisation that depends on τ alone."""
    if block.form == WIDE and len(block.design):
        roots = np.sqrt(work.tau)
        for i in range(len(block.design)):
            for j in range(len(roots)):
                work.scaled[i, j] = block.design[i, j] * roots[j]
        products(work.scaled, True, 0.0, work.products)


@jit
def _copy_upper(source: Array, upper: Array) -> None:
    for i in range(len(upper)):
        row, copy = source[i, i:], upper[i, i:]
        for j in range(len(row)):
            copy[j] = row[j]


@jit
def _rotate_in(upper: Array, row: Array, start: int) -> None:
    for i in range(start, len(row)):
        rotate(upper[i, i:], row[i:], 0)


@jit
def factorise(block: Block, work: Workspace, upper: Array, ratio: float) -> None:
    lam, tall, row = math.exp(2.0 * ratio), block.form == TALL, work.vector
    if len(upper) == 0:
        return
    _copy_upper(block.gram if tall else work.products, upper)
    for i in range(len(upper) - tall):
        upper[i, i] += lam / work.tau[i] if tall else lam
    if cholesky(upper, _MIN_PIVOT):
        return
    if tall:
        _copy_upper(block.design, upper)
    else:
        upper[:] = 0.0
        for i in range(len(upper)):
            upper[i, i] = math.sqrt(lam)
    for j in range(len(work.tau)):
        for i in range(len(row)):
            row[i] = 0.0 if tall else work.scaled[i, j]
        if tall:
            row[j] = math.sqrt(lam / work.tau[j])
        _rotate_in(upper, row, j if tall else 0)


@jit
def marginal(block: Block, work: Workspace, upper: Array, ratio: float) -> tuple[float, float]:
    """What `marginal_terms` gives, from the factor."""
    if block.form == DIAGONAL:
        return marginal_terms(block.diagonal, ratio)
    lam, tall, log_det = math.exp(2.0 * ratio), block.form == TALL, 0.0
    for i in range(len(upper) - tall):
        log_det += math.log(upper[i, i] ** 2 * (work.tau[i] if tall else 1.0) / lam)
    if tall:
        return log_det, upper[-1, -1] ** 2
    for i in range(len(upper)):
        work.vector[i] = block.target[i]
    solve_upper_transposed(upper, work.vector)
    return log_det, block.diagonal.residual + lam * dot(work.vector, work.vector)


@jit
def rss(block: Block, coef: Array) -> float:
    """For a tall block."""
    total, p = block.diagonal.residual, len(coef)
    for i in range(p):
        total += (block.target[i] - dot(block.design[i, i:p], coef[i:])) ** 2
    return total


@jit
def draw(
    rng: Generator,
    block: Block,
    work: Workspace,
    upper: Array,
    sds: tuple[float, float],
    keep: float,
    coef: Array,
) -> None:
    """Move `coef` to mean + keep·(coef − mean) + √(1 − keep²)·noise, which leaves the conditional intact."""
    p, vector, pull = len(coef), work.vector, 1.0 - keep
    prior_sd, noise_sd = sds[0] * math.sqrt(1.0 - keep**2), sds[1] * math.sqrt(1.0 - keep**2)
    fresh = vector[:p] if block.form == TALL else np.empty(p)
    if block.form == TALL:
        for j in range(p):
            fresh[j] = pull * upper[j, p] + noise_sd * rng.standard_normal()
        solve_upper(upper, fresh)
    elif block.form == WIDE:
        # Bhattacharya, Chakraborty and Mallick (2016): correct a prior draw by its misfit to noisy data.
        for j in range(p):
            fresh[j] = prior_sd * rng.standard_normal()
        for i in range(len(vector)):
            vector[i] = pull * block.target[i] - dot(work.scaled[i], fresh) + noise_sd * rng.standard_normal()
        solve_upper_transposed(upper, vector)
        solve_upper(upper, vector)
        for i in range(len(vector)):
            add_scaled(fresh, vector[i], work.scaled[i])
        for j in range(p):
            fresh[j] *= math.sqrt(work.tau[j])
    else:
        for j in range(p):
            value = block.design[0, j]
            precision = value**2 + (sds[1] / sds[0]) ** 2
            noise = noise_sd * math.sqrt(precision) * rng.standard_normal()
            fresh[j] = (pull * value * block.target[j] + noise) / precision
    for j in range(p):
        coef[j] = keep * coef[j] + fresh[j]
