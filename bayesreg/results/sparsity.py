"""Whether wide data look as if a few effects dominate, which a Gaussian or Laplace posterior cannot show.

Those posteriors spread such effects over every feature, so the question goes to the data: does a small subset
of the features have far more evidence than the best Gaussian prior on all of them? Both log evidences are
taken at their best noise level, and relative to that of pure noise.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesreg._util.threads import serial_blas
from bayesreg.priors.base import Prior
from bayesreg.problem.standard_form import Problem

_MOST_EFFECTS = 20
_ROWS_PER_EFFECT = 5
# Each step of the search is a pass over the data, so it ends after this many that gain nothing.
_PATIENCE = 5
_LEAST_LOG_BAYES_FACTOR = 5.0
_LEAST_EXPLAINED = 0.5
# The ratios of signal to noise variance that are tried.
_RATIOS = np.geomspace(1e-3, 1e9, 49)


class _Subset(NamedTuple):
    log_evidence: float
    size: int
    explained: float


def _dense_log_evidence(problem: Problem) -> float:
    """Along a singular vector, y has 1 + s²/λ times the variance of the noise."""
    spectrum = problem.spectrum
    squares = spectrum.values**2
    inflation = 1 + np.outer(_RATIOS, squares / squares.mean())
    unexplained = ((spectrum.projections**2 / inflation).sum(axis=1) + spectrum.residual) / problem.total
    return float(np.max(-problem.dof * np.log(unexplained) - np.log(inflation).sum(axis=1)) / 2)


def _subset_log_evidence(problem: Problem, size: int, explained: float) -> float:
    """Under Zellner's g-prior, shared among all the subsets of this size."""
    unexplained = 1 - explained * _RATIOS / (1 + _RATIOS)
    fit = np.max(-problem.dof * np.log(unexplained) - size * np.log1p(_RATIOS)) / 2
    return float(fit) - math.log(math.comb(problem.p, size))


def _best_subset(problem: Problem) -> _Subset:
    """By orthogonal matching pursuit: add the column most correlated with the residual, and refit."""
    norms = np.sqrt(np.where(problem.squares > 0, problem.squares, np.inf))
    residual = problem.target
    basis = np.empty((len(residual), 0))
    best = _Subset(log_evidence=0.0, size=0, explained=0.0)
    for size in range(1, min(_MOST_EFFECTS, int(problem.dof / _ROWS_PER_EFFECT)) + 1):
        chosen = np.argmax(np.abs(residual @ problem.design) / norms)
        column = np.asarray(problem.design[:, np.array([chosen])])[:, 0] / norms[chosen]
        direction = column - basis @ (column @ basis)
        length = np.linalg.norm(direction)
        if length < 1e-6:
            break
        direction /= length
        basis = np.column_stack([basis, direction])
        residual = residual - direction * (direction @ residual)
        explained = 1 - (residual @ residual + problem.residual) / problem.total
        best = max(best, _Subset(_subset_log_evidence(problem, size, explained), size, explained))
        if size - best.size >= _PATIENCE:
            break
    return best


@serial_blas
def sparsity_notes(problem: Problem, prior: Prior) -> tuple[str, ...]:
    """One line that names the sparse priors, or none."""
    if not (prior.is_convex and problem.p > problem.dof and problem.has_signal):
        return ()
    subset = _best_subset(problem)
    if subset.explained < _LEAST_EXPLAINED:
        return ()
    if subset.log_evidence - _dense_log_evidence(problem) < _LEAST_LOG_BAYES_FACTOR:
        return ()
    return (
        f"A few effects seem to dominate ({subset.size} of {problem.p:,} features can fit "
        f"{subset.explained:.0%} of the variance), which this prior blurs: try Horseshoe() or SpikeSlab().",
    )
