"""What one chain of the Gibbs sampler knows, and what it is told to do.

The model, in the standard form, with the prior written as a scale mixture of normals:

    b | u ~ Normal(A·u, σ²·I),    u_j | τ_j ~ Normal(0, s²·τ_j),    τ_j ~ the family's mixing law

s is the prior's scale and σ the noise sd. With T = diag(τ), λ = σ²/s² acts as a ridge penalty on u/√τ.
"""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from bayesreg._util.arrays import Array
from bayesreg.problem.beliefs import Beliefs

# A plain 0 would have Numba compile a method again for the literal.
Slot = int | np.int64

# The places of log s and log σ in `State.log_scales`.
PRIOR, NOISE = 0, 1

# A step in λ changes s, or σ, or both so that the fit stays as plausible as it was.
MOVE_PRIOR, MOVE_NOISE, MOVE_BOTH = range(3)


class State(NamedTuple):
    """u, τ, the two log scales, and the tuned length of each kind of step in λ."""

    coef: Array
    variances: Array
    log_scales: Array
    step_lengths: Array


class Plan(NamedTuple):
    """`moves` lists the steps in λ of a sweep, and the first `warmup` sweeps tune their lengths.

    Where a move has an entry in `leaps`, it goes that far instead: from one peak of the evidence to another.
    `degree` is q if the penalty is homogeneous, so that penalty(c·z) = c^q·penalty(z), and else 0.
    `rows_pin_noise` says whether the residuals alone tell much about σ.
    """

    beliefs: Beliefs
    dof: float
    degree: float
    rows_pin_noise: bool
    moves: Array
    leaps: Array
    warmup: int


class Marginal(NamedTuple):
    """log det(I + A·T·Aᵀ/λ), and the least of RSS + λ·Σ u²/τ. They give the evidence for s and σ, given τ."""

    log_det: float
    penalised_rss: float


class Evidence(Protocol):
    def factorise(self, slot: Slot, ratio: float) -> Marginal:
        """At λ = exp(2·ratio)."""


class Block(Evidence, Protocol):
    """The normal law of all the coefficients, given τ, s and σ:

        u ~ Normal(P⁻¹·Aᵀb, σ²·P⁻¹),    P = AᵀA + λ·T⁻¹

    Each chain has its own. It holds two factors, in slots 0 and 1: the current one and a proposed one.
    """

    @property
    def uppers(self) -> Array: ...

    def set_variances(self, variances: Array) -> None:
        """The part of the work that depends on τ alone."""

    def draw(
        self, rng: Generator, slot: Slot, scale: float, noise_sd: float, keep: float, coef: Array
    ) -> None:
        """Move `coef` to mean + keep·(coef − mean) + √(1 − keep²)·noise, which leaves its law intact."""

    def rss(self, coef: Array) -> float: ...
