"""The posterior of α and β under a Gaussian prior, as masses on a grid.

As in `gaussian.py`, `ratio` is the log of noise sd over prior sd, and `noise` is the log noise sd.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg.approximate.gaussian import Diagonal, best_noise, gaussian_peaks, log_marginal, marginal_terms
from bayesreg.problem.beliefs import Beliefs, derivatives
from bayesreg.problem.standard_form import Problem

# How far the ratios run beyond the peaks and the singular values.
_REACH = 50.0
_FIRST_STEP = 0.25
_MAX_HALVINGS = 6
# The trapezoid rule's error is about the square of its difference from the rule with twice the step.
_AGREEMENT = 1e-4
_NEGLIGIBLE = 1e-16
# Given the ratio, the noise has one peak. These are its nodes, in widths of that peak.
_NOISE_STEPS = 0.2 * np.arange(-15, 20)
_NOISE_OFFSETS = 3 * np.sinh(_NOISE_STEPS)
_NOISE_LOG_WEIGHTS = np.log(np.cosh(_NOISE_STEPS))


class Grid(NamedTuple):
    """`masses[i, j]` is the probability of `ratios[i]` with `noises[i, j]`."""

    ratios: Array
    noises: Array
    masses: Array

    @property
    def priors(self) -> Array:
        """The log sd of the prior at each node."""
        return self.noises - self.ratios[:, None]

    def mean(self, values: Array) -> float:
        return float(np.sum(self.masses * values))

    def at(self, chosen: Array | slice) -> Grid:
        """The grid of the chosen ratios alone."""
        masses = self.masses[chosen]
        return Grid(self.ratios[chosen], self.noises[chosen], masses / masses.sum())

    def with_noise_nodes(self, count: int) -> Grid:
        """The same ratios, each with Gauss's rule for its noise."""
        if count >= self.noises.shape[1]:
            return self
        return Grid(self.ratios, *gauss_rule(self.noises, self.masses, count))


class Stretch(NamedTuple):
    """t = Σ asinh((ratio − centre)/width). Even steps in t are fine at every peak and long in the tails."""

    centres: Array
    widths: Array

    def position(self, ratios: Array) -> Array:
        return np.arcsinh((ratios[:, None] - self.centres) / self.widths).sum(axis=1)

    def slope(self, ratios: Array) -> Array:
        return (1 / np.hypot(ratios[:, None] - self.centres, self.widths)).sum(axis=1)

    def ratios(self, positions: Array) -> Array:
        """The inverse of `position`: from a table, and then by Newton's method."""
        table = np.sort(self.centres + self.widths * np.sinh(np.linspace(-24, 24, 193))[:, None], axis=None)
        ratios = np.interp(positions, self.position(table), table)
        for _ in range(3):
            ratios -= (self.position(ratios) - positions) / self.slope(ratios)
        return ratios


@dataclass(frozen=True, eq=False)
class Hyperposterior:
    """`grid` integrates to about six digits. `stretch` is None if α and β are both known."""

    diagonal: Diagonal
    beliefs: Beliefs
    stretch: Stretch | None
    grid: Grid

    def with_ratio_nodes(self, count: int) -> Grid:
        """Gauss's rule for the ratio, which needs few nodes where the posterior is narrow."""
        assert self.stretch is not None
        fine = self.stretch.position(self.grid.ratios)
        positions, masses = gauss_rule(fine[None], self.grid.masses.sum(axis=1)[None], count)
        ratios = self.stretch.ratios(positions[0])
        noises, logs = _log_masses(self.diagonal, self.beliefs, ratios)
        given_ratio = np.exp(logs - logs.max(axis=1, keepdims=True))
        return Grid(ratios, noises, masses.T * given_ratio / given_ratio.sum(axis=1, keepdims=True))


class FiniteVariances(NamedTuple):
    """Whether the posterior mean is finite: of 1/α, of 1/β, and of the smaller of the two."""

    prior: bool
    noise: bool
    smaller: bool


def finite_variances(diagonal: Diagonal, beliefs: Beliefs) -> FiniteVariances:
    """A hyperprior on a log sd falls as sd^(−2·shape), and the evidence as 1/sd for each row that sees it."""
    prior_decay, noise_decay = (2 * belief.shape if belief.free else math.inf for belief in beliefs)
    return FiniteVariances(
        prior=len(diagonal.squares) + prior_decay > 2,
        noise=diagonal.dof + noise_decay > 2,
        smaller=diagonal.dof + prior_decay + noise_decay > 2,
    )


def hyperposterior(problem: Problem, beliefs: Beliefs) -> Hyperposterior:
    """By the trapezoid rule, whose step is halved until the answer settles."""
    diagonal = Diagonal.of(problem)
    if not (beliefs.prior.free or beliefs.noise.free):
        ratio = beliefs.noise.location - beliefs.prior.location
        grid = Grid(np.array([ratio]), np.array([[beliefs.noise.location]]), np.ones((1, 1)))
        return Hyperposterior(diagonal, beliefs, None, grid)

    centres = np.array([peak.ratio for peak in gaussian_peaks(problem, beliefs)])
    stretch = Stretch(centres, np.array([_width(diagonal, beliefs, centre) for centre in centres]))
    landmarks = np.append(centres, np.log(diagonal.squares) / 2)
    first, last = stretch.position(np.array([landmarks.min() - _REACH, landmarks.max() + _REACH]))
    finite = finite_variances(diagonal, beliefs)
    for halvings in range(_MAX_HALVINGS + 1):
        ratios = stretch.ratios(np.arange(first, last, _FIRST_STEP / 2**halvings))
        noises, logs = _log_masses(diagonal, beliefs, ratios)
        logs -= np.log(stretch.slope(ratios))[:, None]
        # Rare large sds can hold much of a variance, so those integrals must settle too.
        integrands = [logs]
        if finite.noise:
            integrands.append(logs + 2 * noises)
        if finite.prior:
            integrands.append(logs + 2 * (noises - ratios[:, None]))
        shares = np.array([_shares(integrand).sum(axis=1) for integrand in integrands])
        if halvings and np.abs(2 * shares[:, ::2].sum(axis=1) - 1).max() < _AGREEMENT:
            break
    grid = Grid(ratios, noises, _shares(logs)).at(shares.max(axis=0) > _NEGLIGIBLE)
    return Hyperposterior(diagonal, beliefs, stretch, grid)


def _shares(logs: Array) -> Array:
    values = np.exp(logs - logs.max())
    return values / values.sum()


def _width(diagonal: Diagonal, beliefs: Beliefs, centre: float) -> float:
    """About two sds of the peak at `centre`."""
    distances = np.geomspace(1e-7, 1, 15)
    _, logs = _log_masses(diagonal, beliefs, centre + np.concatenate([-distances, distances]))
    heights = logs.max(axis=1).reshape(2, -1).min(axis=0)
    return float(distances[heights >= heights[0] - 4].max())


@jit
def _log_masses(diagonal: Diagonal, beliefs: Beliefs, ratios: Array) -> tuple[Array, Array]:
    """For each ratio, nodes for the noise, and the log of posterior density times quadrature weight."""
    both_free = beliefs.prior.free and beliefs.noise.free
    count = len(_NOISE_OFFSETS) if both_free else 1
    noises = np.empty((len(ratios), count))
    logs = np.empty((len(ratios), count))
    for i in range(len(ratios)):
        ratio = ratios[i]
        log_det, rss = marginal_terms(diagonal, ratio)
        centre = best_noise(beliefs, diagonal.dof, rss, ratio)
        width = 0.0
        log_width = 0.0
        if both_free:
            curvature = derivatives(beliefs.prior, centre - ratio)[1] + derivatives(beliefs.noise, centre)[1]
            width = 1 / math.sqrt(max(2 * rss * math.exp(-2 * centre) - curvature, 4.0))
            log_width = math.log(width)
        for j in range(count):
            noises[i, j] = centre + width * _NOISE_OFFSETS[j]
            height = log_marginal(beliefs, diagonal.dof, log_det, rss, ratio, noises[i, j])
            logs[i, j] = height + log_width + _NOISE_LOG_WEIGHTS[j] if height > -1e300 else -1e300
    return noises, logs


def gauss_rule(points: Array, masses: Array, count: int) -> tuple[Array, Array]:
    """For each row, `count` nodes and masses with the same first 2·count − 1 moments.

    Lanczos' method gives the orthogonal polynomials p_k. The nodes are the eigenvalues of E[p_j·x·p_k].
    """
    totals = masses.sum(axis=1, keepdims=True)
    centres = np.sum(masses / totals * points, axis=1, keepdims=True)
    centred = points - centres
    basis = np.zeros((len(points), count, points.shape[1]))
    basis[:, 0] = np.sqrt(masses / totals)
    for k in range(1, count):
        vector = centred * basis[:, k - 1]
        for _ in range(2):
            vector -= np.einsum("ik,ikj->ij", np.einsum("ikj,ij->ik", basis, vector), basis)
        basis[:, k] = vector / (np.linalg.norm(vector, axis=1, keepdims=True) + 1e-300)
    nodes, vectors = np.linalg.eigh(basis * centred[:, None] @ basis.mT)
    return centres + nodes, totals * vectors[:, 0] ** 2
