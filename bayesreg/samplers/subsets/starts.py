"""Where the chains over subsets set out."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg._util.arrays import Array
from bayesreg.approximate.gaussian import NEGLIGIBLE_DROP, gaussian_peaks
from bayesreg.problem.beliefs import Beliefs, log_density
from bayesreg.problem.standard_form import Problem
from bayesreg.problem.subset import Candidates, Subset, log_evidence, refactorise, reset
from bayesreg.samplers.gibbs.state import NOISE, PRIOR
from bayesreg.samplers.subsets.sweep import Rules, advance
from bayesreg.solvers.subsets import ridge_choice

_PILOT_SWEEPS = 20


class Start(NamedTuple):
    """`height` is the log posterior of the subset and the two log scales, up to a constant."""

    members: Array
    log_scales: Array
    height: float = 0.0

    @property
    def lam(self) -> float:
        return math.exp(2 * (self.log_scales[NOISE] - self.log_scales[PRIOR]))


def _pilot(subset: Subset, rules: Rules, log_priors: Array, origin: Start, rng: Generator) -> Start:
    p, log_scales = len(subset.slots), origin.log_scales.copy()
    reset(subset, origin.members, origin.lam)
    for _ in range(_PILOT_SWEEPS):
        advance(rng, subset, rules, log_scales, np.zeros(p), np.empty((1, p)), np.empty((1, 2)))
    refactorise(subset, origin._replace(log_scales=log_scales).lam)
    height = log_evidence(subset, math.exp(2 * log_scales[NOISE])) - rules.dof * log_scales[NOISE]
    height += log_priors[subset.size[0]] + sum(map(log_density, rules.beliefs, log_scales, strict=True))
    return Start(subset.chosen, log_scales, height)


def _least_squares(problem: Problem, beliefs: Beliefs) -> Start:
    """All the columns, with the scales that their least-squares fit suggests."""
    coef = problem.spectrum.ridge(np.zeros(1))[0]
    variances = np.mean(coef**2), max(problem.residual, problem.spectrum.residual) / (problem.dof - problem.p)
    log_scales = [
        math.log(variance) / 2 if belief.free and variance > 0 else belief.location
        for belief, variance in zip(beliefs, variances, strict=True)
    ]
    return Start(np.arange(problem.p), np.array(log_scales))


def good_starts(
    problem: Problem, data: Candidates, rules: Rules, log_priors: Array, rng: Generator
) -> list[Start]:
    """Where short pilot runs end, the best first, leaving out those that end far below it.

    One sets out with no columns. Columns that only help together would never enter one by one, so others set
    out from the ridge fit at each peak of the evidence under a Gaussian prior, and from least squares.
    """
    subset = Subset.empty(data)
    origins = [Start(subset.chosen, np.array([belief.location for belief in rules.beliefs]))]
    for peak in gaussian_peaks(problem, rules.beliefs) if problem.p else []:
        origin = Start(subset.chosen, np.array(peak[:2]))
        origins.append(origin._replace(members=ridge_choice(problem, origin.lam)))
    if 0 < problem.p < problem.dof:
        origins.append(_least_squares(problem, rules.beliefs))
    starts = [_pilot(subset, rules, log_priors, origin, rng) for origin in origins]
    starts.sort(key=lambda start: -start.height)
    # A large subset is one of many that are much alike, so it may lie lower and still hold the mass.
    floor = starts[0].height - NEGLIGIBLE_DROP
    return [start for start in starts if start.height + 2 * len(start.members) > floor]
