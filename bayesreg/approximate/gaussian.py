"""The evidence under a Gaussian prior: its value, its maximum and its integral.

`ratio` is the log of noise sd over prior sd, so ½·log λ, and `noise` is the log noise sd.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg.problem.beliefs import Beliefs, derivatives, log_density
from bayesreg.problem.standard_form import Problem

_REACH = 42.0
_GRID_STEP = 0.4
_NUDGE = 1e-4
_RULE_REACH = 65.4
# Two maxima count as separate peaks if the log density dips this far between them.
VALLEY = 3.0
MAX_PEAKS = 4
# A peak this far below the best holds no mass that matters.
NEGLIGIBLE_DROP = 10.0


class Diagonal(NamedTuple):
    """The squared singular values and projections of a problem."""

    squares: Array
    energies: Array
    residual: float
    dof: float

    @classmethod
    def of(cls, problem: Problem) -> Diagonal:
        spectrum = problem.spectrum
        return cls(spectrum.values**2, spectrum.projections**2, float(spectrum.residual), float(problem.dof))


class Peak(NamedTuple):
    """The log scales of prior and noise at a maximum, and how far its log density lies below the highest.

    `runaway` names the unknown that has no finite best value, if one has not.
    """

    prior: float
    noise: float
    runaway: str = ""
    drop: float = 0.0

    @property
    def ratio(self) -> float:
        return self.noise - self.prior


@jit
def marginal_terms(diagonal: Diagonal, ratio: float) -> tuple[float, float]:
    """log det(I + AAᵀ/λ) = Σ log(1 + s²/λ), and the penalised RSS at the ridge solution.

    That is residual + Σ (uᵀy)²/(1 + s²/λ), over the singular values s and left singular vectors u of A.
    """
    inverse = math.exp(-2.0 * ratio)
    rss = diagonal.residual
    # One log serves many factors.
    log_det, product = 0.0, 1.0
    for i in range(len(diagonal.squares)):
        growth = 1.0 + diagonal.squares[i] * inverse
        rss += diagonal.energies[i] / growth
        product *= growth
        if product > 1e100:
            log_det, product = log_det + math.log(product), 1.0
    return log_det + math.log(product), rss


@jit
def log_marginal(
    beliefs: Beliefs, dof: float, log_det: float, rss: float, ratio: float, noise: float
) -> float:
    """Evidence times hyperprior, up to constants, with the coefficients integrated out.

    log p(y | λ, σ) = −dof·log σ − ½·log det(I + AAᵀ/λ) − penalised RSS/(2σ²).
    """
    likelihood = -dof * noise - 0.5 * log_det - 0.5 * rss * math.exp(-2.0 * noise)
    return likelihood + log_density(beliefs.prior, noise - ratio) + log_density(beliefs.noise, noise)


@jit
def best_noise(beliefs: Beliefs, dof: float, rss: float, ratio: float) -> float:
    """The most probable log noise sd at this λ, given the penalised RSS."""
    if not beliefs.noise.free:
        return beliefs.noise.location
    if not beliefs.prior.free:
        return ratio + beliefs.prior.location
    noise = 0.5 * math.log(rss / dof) if rss > 0.0 and dof > 0.0 else beliefs.noise.location
    # Newton's method on a concave function.
    for _ in range(300):
        scaled = rss * math.exp(-2.0 * noise)
        slope_a, curvature_a = derivatives(beliefs.prior, noise - ratio)
        slope_b, curvature_b = derivatives(beliefs.noise, noise)
        step = (scaled - dof + slope_a + slope_b) / (2.0 * scaled - curvature_a - curvature_b + 1e-300)
        noise += min(max(step, -1.0), 1.0)
        if not abs(step) > 1e-7:
            break
    return noise


@jit
def _profile(diagonal: Diagonal, beliefs: Beliefs, ratio: float) -> tuple[float, float]:
    log_det, rss = marginal_terms(diagonal, ratio)
    noise = best_noise(beliefs, diagonal.dof, rss, ratio)
    return log_marginal(beliefs, diagonal.dof, log_det, rss, ratio, noise), noise


@jit
def _refined(diagonal: Diagonal, beliefs: Beliefs, best: float, width: float) -> float:
    # Following the slope finds twice the digits that comparing values can: by bisection, then by Newton.
    while width > 1e-7:
        below, above = (
            _profile(diagonal, beliefs, best - _NUDGE)[0],
            _profile(diagonal, beliefs, best + _NUDGE)[0],
        )
        if width > 1e-3:
            width /= 2
            best += width if above > below else -width
        else:
            curvature = 2 * _profile(diagonal, beliefs, best)[0] - above - below
            if curvature > 0.0:
                best += min(max(_NUDGE * (above - below) / (2 * curvature), -width), width)
            width /= 100
    return best


@jit
def _profile_on_grid(diagonal: Diagonal, beliefs: Beliefs) -> tuple[Array, Array]:
    """Ratios that reach far past every singular value on both sides, and the profile at each."""
    low = high = beliefs.noise.location - beliefs.prior.location
    for square in diagonal.squares:
        low, high = min(low, 0.5 * math.log(square)), max(high, 0.5 * math.log(square))
    ratios = np.empty(int((high - low + 2 * _REACH) / _GRID_STEP) + 3)
    heights = np.empty(len(ratios))
    ratio = low - _REACH
    count = 0
    while count < len(ratios):
        ratios[count] = ratio
        heights[count] = _profile(diagonal, beliefs, ratio)[0]
        count += 1
        if ratio >= high + _REACH:
            break
        # Away from every singular value the evidence has no fine detail, so the steps grow.
        step = max(_GRID_STEP, 0.2 * (low - ratio), 0.2 * (ratio - high))
        ratio = min(ratio + step, high + _REACH)
    return ratios[:count], heights[:count]


def _summits(heights: list[float]) -> list[int]:
    """The places of the maxima that have a `VALLEY` between them."""
    summits = []
    extreme = 0
    climbing = True
    for i, height in enumerate(heights):
        if (height > heights[extreme]) == climbing:
            extreme = i
        elif abs(height - heights[extreme]) > VALLEY + 1e-12 * abs(heights[extreme]):
            if climbing:
                summits.append(extreme)
            extreme = i
            climbing = not climbing
    return [*summits, extreme] if climbing else summits


class _Maximum(NamedTuple):
    height: float
    ratio: float
    noise: float
    runaway: str


def _maxima(diagonal: Diagonal, beliefs: Beliefs) -> list[_Maximum]:
    """From the least λ to the greatest. One that is no better than an end of the range is a runaway."""
    ratios, heights = (values.tolist() for values in _profile_on_grid(diagonal, beliefs))
    summits = _summits(heights)
    maxima = []
    for i in summits:
        step = max(ratios[min(i + 1, len(ratios) - 1)] - ratios[i], ratios[i] - ratios[max(i - 1, 0)])
        ratio = _refined(diagonal, beliefs, ratios[i], 1.25 * step)
        height, noise = _profile(diagonal, beliefs, ratio)
        level = height - 1e-7 - 1e-13 * abs(height)
        runaway = ""
        if i == summits[-1] and (ratio > ratios[-1] or heights[-1] > level):
            runaway = "alpha" if beliefs.prior.free else "beta"
        elif i == summits[0] and (ratio < ratios[0] or heights[0] > level):
            runaway = "beta"
        maxima.append(_Maximum(height, ratio, noise, runaway))
    return maxima


def gaussian_peaks(problem: Problem, beliefs: Beliefs, *, however_low: bool = False) -> list[Peak]:
    """The maxima of evidence times hyperprior over the free log scales, the global one first.

    Columns in very different units give one for each scale at which some of them matter. Another prior or
    hyperprior can favour a far peak by about its distance, so those within that reach are kept too.
    """
    if not (beliefs.prior.free or beliefs.noise.free):
        return [Peak(beliefs.prior.location, beliefs.noise.location)]
    maxima = sorted(_maxima(Diagonal.of(problem), beliefs), reverse=True)
    best = maxima[0]
    peaks: list[Peak] = []
    for height, ratio, noise, runaway in maxima[:MAX_PEAKS]:
        drop = best.height - height
        within_reach = not runaway and drop < NEGLIGIBLE_DROP + abs(ratio - best.ratio)
        if however_low or not peaks or within_reach:
            peaks.append(Peak(noise - ratio, noise, runaway, drop))
    return peaks


def _stretched_rule(step: float, finest: float) -> tuple[Array, Array]:
    """Trapezoid nodes and log weights that spread out from zero, to resolve any peak wider than `finest`."""
    count = round(math.asinh(_RULE_REACH / finest) / step)
    t = np.arange(-count, count + 1) * step
    return finest * np.sinh(t), np.log(finest * step * np.cosh(t))


@jit
def _log_integrand(diagonal: Diagonal, beliefs: Beliefs, ratios: Array, offsets: Array) -> Array:
    values = np.empty((len(ratios), len(offsets)))
    for i, ratio in enumerate(ratios):
        log_det, rss = marginal_terms(diagonal, ratio)
        noise = best_noise(beliefs, diagonal.dof, rss, ratio)
        for j, offset in enumerate(offsets):
            values[i, j] = log_marginal(beliefs, diagonal.dof, log_det, rss, ratio, noise + offset)
    return values


def gaussian_log_evidence(problem: Problem, beliefs: Beliefs, *, roughly: bool = False) -> float:
    """In closed form, and by quadrature over whichever of the two sds is free.

    `roughly` gives three or four decimals, from a hundredth of the nodes.
    """
    peak, *rivals = gaussian_peaks(problem, beliefs)
    free = [belief.free for belief in beliefs]
    single = np.zeros(1), np.zeros(1)
    finest, ratio_step, offset_step = 4e-5, 0.02, 0.15
    if roughly:
        # The curvature at a peak, in either log scale, is at most about that of the rows and the hyperpriors.
        curvature = 2 * problem.dof + sum(belief.power**2 * belief.shape for belief in beliefs) + 1
        finest, ratio_step, offset_step = curvature**-0.5, 0.1, 0.4
    if rivals:
        ratio_step /= 10
    ratios, ratio_weights = _stretched_rule(ratio_step, finest) if any(free) else single
    offsets, offset_weights = _stretched_rule(offset_step, finest) if all(free) else single
    terms = _log_integrand(Diagonal.of(problem), beliefs, peak.ratio + ratios, offsets)
    terms += ratio_weights[:, None] + offset_weights
    constant = (
        beliefs.prior.log_normaliser + beliefs.noise.log_normaliser - problem.dof / 2 * math.log(2 * math.pi)
    )
    top = terms.max()
    return float(top + np.log(np.exp(terms - top).sum()) + constant)
