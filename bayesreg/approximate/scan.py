"""The evidence under any prior over the whole range of λ, roughly, to show where its peaks are.

Columns in different units give a peak for each scale at which some of them matter. Heavy tails can raise a
peak where a Gaussian prior has none, so there the Gaussian evidence is no guide.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg.approximate.gaussian import NEGLIGIBLE_DROP, Peak, best_noise
from bayesreg.approximate.propagation import Sites, approximate
from bayesreg.priors.base import Prior
from bayesreg.problem.beliefs import Beliefs, log_density
from bayesreg.problem.standard_form import Problem

# Columns whose norms are within this factor count as being in the same units.
_SAME_UNITS = 3.0
_STEP = 0.8
_ACCURACY = 0.1
_NOISE_UPDATES = 6


class Scan(NamedTuple):
    """Points from the narrowest prior to the widest, each with its best noise sd, and their log evidence."""

    points: list[Peak]
    log_evidence: Array

    def heights(self, beliefs: Beliefs) -> Array:
        """The log of evidence times hyperprior at each point."""
        return self.log_evidence + [_log_hyperprior(beliefs, point) for point in self.points]

    def summits(self, beliefs: Beliefs, valley: float) -> list[Peak]:
        """The points from which any way to a higher one dips by more than `valley`, the highest first."""
        heights = self.heights(beliefs)
        found: list[int] = []
        for i in np.argsort(-heights):
            between = (heights[min(i, j) : max(i, j) + 1] for j in found)
            if all(way.min() < heights[i] - valley for way in between):
                found.append(i)
        return [self.points[i] for i in found]

    def floor_between(self, beliefs: Beliefs, first: Peak, second: Peak) -> float:
        """The least height between two peaks, which is infinite if no point lies between them."""
        low, high = sorted((first.ratio, second.ratio))
        inside = [low < point.ratio < high for point in self.points]
        return float(self.heights(beliefs)[inside].min(initial=np.inf))


def _log_hyperprior(beliefs: Beliefs, point: Peak) -> float:
    return log_density(beliefs.prior, point.prior) + log_density(beliefs.noise, point.noise)


def in_mixed_units(problem: Problem) -> bool:
    squares = problem.squares[problem.squares > 0]
    return bool(squares.max() > _SAME_UNITS**2 * squares.min())


def _ratios(problem: Problem, prior: Prior, beliefs: Beliefs) -> Array:
    """From where the prior holds every direction, to where it is wider than least squares in all of them."""
    spectrum = problem.spectrum
    least_noise = beliefs.noise.location
    if beliefs.noise.free:
        rss = max(spectrum.residual or 1e-4 * problem.total, 1e-300)
        least_noise = 0.5 * math.log(rss / max(problem.dof, 1))
    log_sizes = np.log(np.maximum(np.abs(spectrum.projections), math.exp(least_noise)) / spectrum.values)
    widest = (
        log_sizes.max() + prior.log_scale_per_typical + 1 if beliefs.prior.free else beliefs.prior.location
    )
    centre = beliefs.noise.location - beliefs.prior.location
    high = max(math.log(spectrum.values.max()), centre) + 3
    return np.arange(high, min(least_noise - widest, centre) - _STEP, -_STEP)


def scan(problem: Problem, prior: Prior, beliefs: Beliefs) -> Scan:
    """By expectation propagation, with each point starting from the sites of the last."""
    dof = float(problem.dof)
    dense = problem.dense()
    sites, penalised_rss = Sites.gaussian(problem.p), float(problem.total)
    points, values = [], []
    for ratio in _ratios(problem, prior, beliefs):
        noise = best_noise(beliefs, dof, penalised_rss, ratio)
        for _ in range(_NOISE_UPDATES):
            tried = noise
            state = approximate(dense, prior, np.array([tried - ratio, tried]), sites, _ACCURACY)
            sites = state.sites
            # At one λ the log evidence is nearly −dof·log σ − S/(2σ²), so its slope in log σ gives S.
            scaled = max(state.gradient.sum() + dof, 1e-3 * dof)
            penalised_rss = scaled * math.exp(2 * tried)
            noise = best_noise(beliefs, dof, penalised_rss, ratio)
            if not abs(noise - tried) > 0.05:
                break
        value = state.log_evidence - dof * (noise - tried) - scaled / 2 * math.expm1(2 * (tried - noise))
        if not math.isfinite(value):
            sites, penalised_rss = Sites.gaussian(problem.p), float(problem.total)
            continue
        points.append(Peak(noise - ratio, noise))
        values.append(value)
        # A wider prior can gain no more than least squares does, so stop once that would not be enough.
        misfit = state.gradient[1] + dof - state.determined.sum()
        least = problem.spectrum.residual * math.exp(-2 * tried)
        if least > 0 and beliefs.prior.free and not beliefs.prior.gamma:
            gain = dof / 2 * math.log(max(misfit / least, 1)) if beliefs.noise.free else (misfit - least) / 2
            if value + gain < max(values) - 3 * NEGLIGIBLE_DROP:
                break
    return Scan(points, np.array(values))
