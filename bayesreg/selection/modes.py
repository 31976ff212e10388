"""The peaks of evidence times hyperprior under the prior in use, found once for each problem."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from bayesreg.arrays import Array
from bayesreg.hyperpriors import Beliefs
from bayesreg.problem import Problem
from bayesreg.selection.gaussian import MAX_PEAKS, NEGLIGIBLE_DROP, VALLEY, Peak, gaussian_peaks
from bayesreg.selection.peak import Fit, as_gaussian, climb
from bayesreg.selection.propagation import approximate
from bayesreg.selection.scan import Scan, needs_scan, scan
from bayesreg.threads import serial_blas

_ROUGHLY = 2e-2
# A rise in the scan that is smaller than this may be the error of the approximation.
_RIPPLE = 0.1


class Mode(NamedTuple):
    """A peak, and the typical size there of each coefficient that the data pin down, with 0 for the rest.

    `anchors` is None where the peak is that of a Gaussian prior.
    """

    peak: Peak
    anchors: Array | None = None


class _Survey(NamedTuple):
    scan: Scan | None
    modes: list[Mode]


_surveys: WeakKeyDictionary[Problem, dict[tuple[float, Beliefs], _Survey]] = WeakKeyDictionary()


def _distinct(fits: list[Fit], found: Scan, beliefs: Beliefs) -> list[Fit]:
    """Highest first, without those that no valley parts from a higher one, or that are far too low."""
    best, *others = sorted(fits, key=lambda fit: -fit.height)
    kept = [best]
    for fit in others:
        near = best.height - fit.height < NEGLIGIBLE_DROP + abs(best.peak.ratio - fit.peak.ratio)
        floors = (found.floor_between(beliefs, fit.peak, higher.peak) for higher in kept)
        if near and all(floor < fit.height - VALLEY for floor in floors):
            kept.append(fit)
    return kept


def _anchors(problem: Problem, q: float, fit: Fit) -> Array:
    state = approximate(problem.dense(), q, np.array(fit.peak[:2]), fit.sites, _ROUGHLY)
    variance = (1 - state.determined) / state.sites.precision
    pinned = (variance < 0.01) & (state.determined > 0.9) | (state.mean**2 > 9 * variance)
    return pinned * np.sqrt(state.mean**2 + variance / 4) * np.exp(fit.peak.prior)


@serial_blas
def _survey(problem: Problem, q: float, beliefs: Beliefs) -> _Survey:
    known = _surveys.setdefault(problem, {})
    if (q, beliefs) in known:
        return known[q, beliefs]
    if as_gaussian(problem, q) or not needs_scan(problem, beliefs):
        survey = _Survey(None, [Mode(peak) for peak in gaussian_peaks(problem, beliefs)])
    else:
        found = scan(problem, q, beliefs)
        starts = found.summits(beliefs, _RIPPLE)[:MAX_PEAKS]
        fits = _distinct([climb(problem, q, beliefs, start, _ROUGHLY) for start in starts], found, beliefs)
        peaks = [fit.peak._replace(drop=fits[0].height - fit.height) for fit in fits]
        anchors = [_anchors(problem, q, fit) for fit in fits]
        survey = _Survey(found, list(map(Mode, peaks, anchors)))
    known[q, beliefs] = survey
    return survey


def posterior_modes(problem: Problem, q: float, beliefs: Beliefs) -> list[Mode]:
    """The modes of the two log sds, the highest first. A lone one may be only a start for `climb`."""
    return _survey(problem, q, beliefs).modes


def highest_peak(problem: Problem, q: float, beliefs: Beliefs) -> Peak:
    return posterior_modes(problem, q, beliefs)[0].peak


def fit_by_evidence(problem: Problem, q: float, beliefs: Beliefs) -> tuple[Fit, bool]:
    """Maximise the evidence alone or, if it has no finite maximum, with the default hyperprior.

    Also says whether there were several peaks to choose from.
    """
    bare = Beliefs(*(belief.without_default() for belief in beliefs))
    found, modes = _survey(problem, q, bare if as_gaussian(problem, q) else beliefs)
    starts = [mode.peak for mode in modes] if found is None else found.summits(bare, _RIPPLE)[:MAX_PEAKS]
    fit = max((climb(problem, q, bare, start) for start in starts), key=lambda fit: fit.height)
    if fit.peak.runaway:
        settled = climb(problem, q, beliefs, highest_peak(problem, q, beliefs))
        fit = settled._replace(peak=settled.peak._replace(runaway=fit.peak.runaway))
    return fit, len(modes) > 1


def missed_a_mode(modes: list[Mode], log_sds: Array, can_leap: bool) -> bool:
    """Whether draws of the two log sds leave out a peak that holds mass.

    A sampler that cannot leap gets the shares of the peaks wrong even if it strays into each. One that can
    must give each peak some part of the share that its height suggests.
    """
    drops = np.array([mode.peak.drop for mode in modes])
    if not can_leap:
        return bool((drops[1:] < NEGLIGIBLE_DROP).any())
    ratios = (log_sds[..., 1] - log_sds[..., 0]).ravel()
    nearest = np.abs(ratios[:, None] - [mode.peak.ratio for mode in modes]).argmin(axis=1)
    expected = len(ratios) * np.exp(-drops) / np.exp(-drops).sum()
    return bool((np.bincount(nearest, minlength=len(modes)) < np.floor(expected / 100)).any())
