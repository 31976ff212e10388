"""The peaks of evidence times hyperprior under the prior in use, found once for each problem."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.threads import serial_blas
from bayesreg.approximate.gaussian import MAX_PEAKS, NEGLIGIBLE_DROP, VALLEY, Peak, gaussian_peaks
from bayesreg.approximate.peak import Fit, as_gaussian, climb
from bayesreg.approximate.propagation import Sites, approximate
from bayesreg.approximate.scan import Scan, in_mixed_units, scan
from bayesreg.priors.base import Prior
from bayesreg.problem.beliefs import Beliefs
from bayesreg.problem.standard_form import Problem

_ROUGHLY = 2e-2
_CLOSELY = 1e-3
# A rise in the scan that is smaller than this may be the error of the approximation.
_RIPPLE = 0.1
# Chains are slow to walk this far in log scale, so they leap to any place beyond it that is not too low.
_FAR = 3.5
_SHOULDER_DROP = 6.0


class Mode(NamedTuple):
    """A peak, and the typical size there of each coefficient that the data pin down, with 0 for the rest.

    `anchors` is None where the peak is that of a Gaussian prior. `dip` is the depth of the valley on the
    way to a higher peak, which is 0 for a shoulder.
    """

    peak: Peak
    anchors: Array | None = None
    dip: float = np.inf


class _Survey(NamedTuple):
    scan: Scan | None
    modes: list[Mode]


_surveys: WeakKeyDictionary[Problem, dict[tuple[Prior, Beliefs], _Survey]] = WeakKeyDictionary()


def _anchors(problem: Problem, prior: Prior, peak: Peak, sites: Sites) -> Array:
    state = approximate(problem.dense(), prior, np.array(peak[:2]), sites, _ROUGHLY)
    variance = (1 - state.determined) / state.sites.precision
    pinned = (variance < 0.01) & (state.determined > 0.9) | (state.mean**2 > 9 * variance)
    return np.where(pinned, np.sqrt(state.mean**2 + variance / 4) * np.exp(peak.prior), 0.0)


def _modes(problem: Problem, prior: Prior, beliefs: Beliefs, found: Scan) -> list[Mode]:
    """The peaks that may hold mass, and then the shoulders that lie far from all of them."""
    starts = found.summits(beliefs, _RIPPLE)[:MAX_PEAKS]
    fits = sorted(
        (climb(problem, prior, beliefs, start, _CLOSELY) for start in starts), key=lambda fit: -fit.height
    )
    top = fits[0].height
    modes: list[Mode] = []
    for fit in fits:
        peak = fit.peak._replace(drop=top - fit.height)
        floor = max((found.floor_between(beliefs, peak, mode.peak) for mode in modes), default=-np.inf)
        if fit.height - floor > _RIPPLE and peak.drop < NEGLIGIBLE_DROP:
            modes.append(Mode(peak, _anchors(problem, prior, peak, fit.sites), fit.height - floor))
    drops = top - found.heights(beliefs)
    for i in np.argsort(drops):
        point = found.points[i]._replace(drop=max(drops[i], 0))
        if point.drop < _SHOULDER_DROP and all(abs(point.ratio - mode.peak.ratio) > _FAR for mode in modes):
            modes.append(Mode(point, _anchors(problem, prior, point, Sites.gaussian(problem.p)), 0.0))
    return modes


@serial_blas
def _new_survey(problem: Problem, prior: Prior, beliefs: Beliefs) -> _Survey:
    peaks = gaussian_peaks(problem, beliefs, however_low=True)
    # Data of one scale need no scan: their one Gaussian peak is near enough to climb from.
    if len(peaks) == 1 and not in_mixed_units(problem):
        return _Survey(None, [Mode(peaks[0])])
    found = scan(problem, prior, beliefs)
    return _Survey(found, _modes(problem, prior, beliefs, found))


def _survey(problem: Problem, prior: Prior, beliefs: Beliefs) -> _Survey:
    if not (prior.has_mode and prior.has_density):
        # Expectation propagation does not apply. These coefficients jump one by one, and need only a start.
        return _Survey(None, [Mode(gaussian_peaks(problem, beliefs)[0])])
    if as_gaussian(problem, prior) or not (beliefs.prior.free or beliefs.noise.free):
        return _Survey(None, [Mode(peak) for peak in gaussian_peaks(problem, beliefs)])
    known = _surveys.setdefault(problem, {})
    survey = known.get((prior, beliefs))
    if survey is None:
        survey = known[prior, beliefs] = _new_survey(problem, prior, beliefs)
    return survey


def posterior_modes(problem: Problem, prior: Prior, beliefs: Beliefs) -> list[Mode]:
    """The modes of the two log scales, the highest first. A lone one may be only a start for `climb`."""
    return _survey(problem, prior, beliefs).modes


def highest_peak(problem: Problem, prior: Prior, beliefs: Beliefs) -> Peak:
    return posterior_modes(problem, prior, beliefs)[0].peak


def has_several_peaks(modes: list[Mode]) -> bool:
    return any(mode.dip > 0 for mode in modes[1:])


def fit_by_evidence(problem: Problem, prior: Prior, beliefs: Beliefs) -> tuple[Fit, bool]:
    """Maximise the evidence alone or, if it has no finite maximum, with the default hyperprior.

    Also says whether there were several peaks to choose from.
    """
    bare = Beliefs(*(belief.without_default() for belief in beliefs))
    found, modes = _survey(problem, prior, bare if as_gaussian(problem, prior) else beliefs)
    starts = [mode.peak for mode in modes] if found is None else found.summits(bare, _RIPPLE)[:MAX_PEAKS]
    fit = max((climb(problem, prior, bare, start) for start in starts), key=lambda fit: fit.height)
    if fit.peak.runaway:
        settled = climb(problem, prior, beliefs, highest_peak(problem, prior, beliefs))
        fit = settled._replace(peak=settled.peak._replace(runaway=fit.peak.runaway))
    return fit, has_several_peaks(modes)


def missed_a_mode(modes: list[Mode], log_scales: Array, can_leap: bool) -> bool:
    """Whether draws of the two log scales leave out a peak that holds mass.

    A sampler that cannot leap gets the shares wrong across a deep valley, even if it strays over. Any
    sampler must give each peak some part of the share that its height suggests.
    """
    if not can_leap and any(mode.dip > VALLEY and mode.peak.drop < NEGLIGIBLE_DROP for mode in modes[1:]):
        return True
    drops = np.array([mode.peak.drop for mode in modes])
    ratios = (log_scales[..., 1] - log_scales[..., 0]).ravel()
    nearest = np.abs(ratios[:, None] - [mode.peak.ratio for mode in modes]).argmin(axis=1)
    expected = len(ratios) * np.exp(-drops) / np.exp(-drops).sum()
    return bool((np.bincount(nearest, minlength=len(modes)) < np.floor(expected / 100)).any())
