"""Jumps and swaps of the variances with all the coefficients integrated out, for wide or collinear data.

Then b ~ Normal(0, s²·K), where K = λI + A·T·Aᵀ. Adding δ to τ_j adds δ·a·aᵀ to K, for column a. With
c = aᵀK⁻¹a and d = aᵀK⁻¹b/s, that changes

    the log evidence by   ½·(δ·d²/(1 + δc) − log(1 + δc))
    K⁻¹ by                −γ·v·vᵀ,   where v = K⁻¹a and γ = δ/(1 + δc)
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg.linalg.blas import cholesky_inverse, multiply
from bayesreg.linalg.vectors import add_scaled, dot
from bayesreg.priors.base import Prior
from bayesreg.priors.kernel import Kernel
from bayesreg.problem.standard_form import Problem
from bayesreg.samplers.gibbs.jumps import jump, log_evidence, pick, pick_large, weigh_partners

# K⁻¹ is updated once for this many columns, by a matrix product.
_CHUNK = 16
_SWAPS = 6
# K⁻¹ is trusted while trace(A·T·Aᵀ)/λ is below the first, and a cavity while τ·precision is below the second.
# No move leaves or enters these regions, so all stay exact. Beyond them the data leave little doubt.
_MAX_CONDITION = 1e10
_MAX_GROWTH = 1e4


class Collapsed(NamedTuple):
    """`columns` is Aᵀ. `inverse` is K⁻¹ and `solved` is K⁻¹b/s."""

    columns: Array
    target: Array
    squares: Array
    log_normaliser: float
    inverse: Array
    solved: Array

    @classmethod
    def of(cls, problem: Problem, prior: Prior, columns: Array) -> Collapsed:
        rows = len(problem.target)
        target = np.ascontiguousarray(problem.target)
        return cls(
            columns, target, problem.squares, prior.log_normaliser, np.empty((rows, rows)), np.empty(rows)
        )


@jit
def _jump_each(rng: Generator, kernel: Kernel, work: Collapsed, variances: Array, room: float) -> float:
    """`room` is how much trace(A·T·Aᵀ) may grow. Returns what is left of it."""
    rows = len(work.solved)
    all_vectors, all_scaled = np.empty((_CHUNK, rows)), np.empty((_CHUNK, rows))
    for start in range(0, len(variances), _CHUNK):
        columns = work.columns[start : start + _CHUNK]
        vectors, scaled = all_vectors[: len(columns)], all_scaled[: len(columns)]
        multiply(columns, False, work.inverse, 1.0, 0.0, vectors)
        for i in range(len(columns)):
            j, column, vector = start + i, columns[i], vectors[i]
            for earlier in range(i):
                add_scaled(vector, -dot(scaled[earlier], column), vectors[earlier])
            c, d = dot(vector, column), dot(work.solved, column)
            # Taking τ_j out of K gives the cavity.
            rest, gamma = 1.0 - variances[j] * c, 0.0
            if rest * _MAX_GROWTH > 1.0 and c > 0.0:
                new = jump(rng, kernel, work.log_normaliser, variances[j], c / rest, d / rest)
                change = new - variances[j]
                if 1.0 + new * c / rest < _MAX_GROWTH and change * work.squares[j] < room:
                    gamma = change / (1.0 + change * c)
                    room -= change * work.squares[j]
                    variances[j] = new
            add_scaled(work.solved, -gamma * d, vector)
            for r in range(rows):
                scaled[i, r] = gamma * vector[r]
        multiply(scaled, True, vectors, -1.0, 1.0, work.inverse)
    return room


@jit
def _times(matrix: Array, vector: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = dot(matrix[i], vector)


@jit
def _add_variance(work: Collapsed, vector: Array, gamma: float, d: float) -> None:
    add_scaled(work.solved, -gamma * d, vector)
    for i in range(len(vector)):
        add_scaled(work.inverse[i], -gamma * vector[i], vector)


@jit
def _swap_some(rng: Generator, work: Collapsed, variances: Array, room: float) -> None:
    """Exchange a large τ with that of a correlated column. The prior is the same after as before."""
    columns, rows = work.columns, len(work.solved)
    products, weights = np.empty(len(variances)), np.empty(len(variances))
    rising, falling = np.empty(rows), np.empty(rows)
    for _ in range(_SWAPS):
        j = pick_large(rng, variances, weights)
        _times(columns, columns[j], products)
        total = weigh_partners(products, work.squares, j, weights)
        if not total > 0.0:
            continue
        k = pick(rng, weights, total)
        # τ rises in one column before it falls in the other, which keeps K well conditioned.
        up, down = (k, j) if variances[j] > variances[k] else (j, k)
        change = variances[down] - variances[up]
        _times(work.inverse, columns[up], rising)
        _times(work.inverse, columns[down], falling)
        c_up, d_up = dot(rising, columns[up]), dot(work.solved, columns[up])
        gamma, shared = change / (1.0 + change * c_up), dot(rising, columns[down])
        add_scaled(falling, -gamma * shared, rising)
        c_down, d_down = dot(falling, columns[down]), dot(work.solved, columns[down]) - gamma * shared * d_up
        growth = change * (work.squares[up] - work.squares[down])
        if (
            growth >= room
            or not (1.0 - change * c_down) * _MAX_GROWTH > 1.0
            or 1.0 + change * c_up > _MAX_GROWTH
        ):
            continue
        _times(columns, columns[k], products)
        rise = log_evidence(c_up, d_up, change) + log_evidence(c_down, d_down, -change)
        rise += math.log(total / weigh_partners(products, work.squares, k, weights))
        if rise > -rng.standard_exponential():
            _add_variance(work, rising, gamma, d_up)
            _add_variance(work, falling, -change / (1.0 - change * c_down), d_down)
            variances[j], variances[k] = variances[k], variances[j]
            room -= growth


@jit
def move_variances(
    rng: Generator,
    kernel: Kernel,
    work: Collapsed,
    variances: Array,
    upper: Array,
    scale: float,
    noise_sd: float,
) -> None:
    """`upper` is the Cholesky factor of K."""
    room = _MAX_CONDITION * (noise_sd / scale) ** 2 - dot(variances, work.squares)
    if room > 0.0 and len(upper):
        cholesky_inverse(upper, work.inverse)
        for i in range(len(upper)):
            work.solved[i] = dot(work.inverse[i], work.target) / scale
        room = _jump_each(rng, kernel, work, variances, room)
        _swap_some(rng, work, variances, room)
