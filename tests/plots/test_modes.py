"""The figure of competing peaks, against searches, sums and draws that share no code with it."""

import numpy as np
import pytest
from plots.drawn import VARIANTS, Pair, contour, legend, points
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

import bayesreg as br
from bayesreg import plots


def peaks_and_masses(ax):
    masses = [float(text.get_text().replace("<1", "0").rstrip("%")) / 100 for text in ax.texts]
    return np.array([text.xy for text in ax.texts]), np.array(masses)


def rivals(lam, q=0.5, difference=0.3):
    shared, own, noise = np.random.default_rng(0).normal(size=(3, 20))
    X = np.column_stack([shared, 1.5 * (shared + difference * own)])
    return br.Model(X, 2 * shared + noise, br.Lq(q, lam), beta=1)


def shares_nearest(peaks, cloud, weights=None):
    totals = np.bincount(cdist(cloud, peaks).argmin(axis=1), weights, minlength=len(peaks))
    return totals / totals.sum()


@pytest.mark.parametrize("variant", ["plain", "everything"])
@pytest.mark.parametrize("q", [0.3, 0.8, 1, 3])
def test_masses_mean_and_regions_match_a_sum_over_the_rows(q, variant):
    pair = Pair(q, **VARIANTS[variant])
    ax = plots.modes(pair.model)
    # The midpoint rule in t, with θ = centre + t³, which smooths the cusp.
    t = np.linspace(-1.8, 1.8, 600)
    cloud = pair.centre + np.stack(np.meshgrid(t**3, t**3), axis=-1).reshape(-1, 2)
    energy = pair.energy(cloud)
    weights = np.outer(t**2, t**2).ravel() * np.exp(energy.min() - energy)
    weights /= weights.sum()

    peaks, masses = peaks_and_masses(ax)
    assert masses == pytest.approx(shares_nearest(peaks, cloud, weights), abs=0.012)
    assert points(ax, "Posterior mean")[0] == pytest.approx(weights @ cloud, abs=0.005)
    for level, mass in enumerate([0.5, 0.8, 0.95]):
        edge = np.median(pair.energy(contour(ax, "posterior", level).vertices))
        assert weights[energy < edge].sum() == pytest.approx(mass, abs=0.01)


@pytest.mark.parametrize(("lam", "difference"), [(4, 0.3), (32, 0.3), (16, 0.001), (16, 0)])
def test_masses_match_gibbs_draws_even_for_copied_columns(lam, difference):
    model = rivals(lam, difference=difference)
    ax = plots.modes(model)
    draws = model.sample(20_000, method="gibbs", seed=0).pooled_coef
    peaks, masses = peaks_and_masses(ax)
    assert masses == pytest.approx(shares_nearest(peaks, draws), abs=0.02)
    assert points(ax, "Posterior mean")[0] == pytest.approx(draws.mean(axis=0), abs=0.03)


@pytest.mark.parametrize("variant", ["plain", "everything"])
@pytest.mark.parametrize("alpha", [0.3, 6, 200])
def test_the_peaks_are_those_that_climbs_from_many_starts_reach(alpha, variant):
    pair = Pair(0.5, alpha, **VARIANTS[variant])
    ax = plots.modes(pair.model)
    peaks, _ = peaks_and_masses(ax)

    # In t = √|θ − centre| the penalty is smooth, so a bounded search stops exactly on the axes.
    def climb(signs, start):
        def place(t):
            return pair.centre + signs * t**2

        return place(minimize(lambda t: pair.energy(place(t)), start, bounds=[(0, 3)] * 2, tol=1e-14).x)

    nearby = [np.sqrt(abs(peak - pair.centre)) * 1.02 for peak in peaks]
    starts = [*nearby, *np.random.default_rng(0).uniform(0, 1.5, (5, 2))]
    reached = [climb(np.array([a, b]), start) for a in (-1, 1) for b in (-1, 1) for start in starts]
    distances = cdist(reached, peaks)
    assert distances.min(axis=0).max() < 1e-3
    assert distances.min(axis=1).max() < 1e-3
    assert points(ax, "MAP")[0] == pytest.approx(peaks[0], abs=1e-6)


def test_the_map_jumps_where_the_mean_barely_moves():
    before, after = (plots.modes(rivals(lam)) for lam in (28, 29))
    assert points(before, "MAP")[0, 1] == 0
    assert points(after, "MAP")[0, 0] == 0
    assert np.linalg.norm(points(before, "MAP") - points(after, "MAP")) > 1.9
    assert np.linalg.norm(points(before, "Posterior mean") - points(after, "Posterior mean")) < 0.1


def test_each_border_is_equally_near_to_its_two_nearest_peaks():
    ax = plots.modes(rivals(1))
    ends = points(ax, "Borders")
    distances = np.sort(cdist(ends[np.isfinite(ends[:, 0])], peaks_and_masses(ax)[0]))
    assert distances.shape[1] == 4
    assert distances[:, 0] == pytest.approx(distances[:, 1])


def test_a_convex_prior_has_one_peak():
    ax = plots.modes(rivals(8, q=1))
    assert [text.get_text() for text in ax.texts] == ["100%"]
    assert "Lower peaks" not in legend(ax)


@pytest.mark.parametrize(
    ("prior", "cause"),
    [
        (br.StudentT(3, 1), "L_q prior"),
        (br.Horseshoe(1), "no finite density"),
        (br.Lq(0.5, 1, factors=[0, 1]), "flat"),
        (br.Lq(0.5, 0), "flat"),
    ],
)
def test_other_priors_are_refused_with_the_cause(prior, cause):
    with pytest.raises(ValueError, match=cause):
        plots.modes(rivals(1).replace(prior=prior))
