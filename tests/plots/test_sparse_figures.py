"""Figures under priors with a pole or a spike."""

import numpy as np
import pytest
from plots.drawn import Pair, artist, legend, points
from scipy import integrate, stats
from scipy.special import exp1

import bayesreg as br
from bayesreg import explore, plots, weight_decay

ROWS = Pair(2)
SPARSE = pytest.mark.parametrize("prior", [br.Horseshoe(4), br.SpikeSlab(4, inclusion=0.3)], ids=repr)


def test_a_pole_runs_off_the_top_and_is_named():
    ax = br.Horseshoe(4, mean=1).plot()
    height = ax.lines[0].get_ydata()
    assert np.median(height) < ax.get_ylim()[1] < height[np.isfinite(height)].max()
    assert "infinite at its mean" in legend(ax)[0]


def test_a_spike_is_an_arrow_and_the_slab_has_the_rest_of_the_mass():
    ax = br.SpikeSlab(4, inclusion=0.3, mean=1).plot()
    slab, spike = ax.lines
    np.testing.assert_allclose(slab.get_ydata(), 0.3 * stats.norm(1, 0.5).pdf(slab.get_xdata()))
    assert list(spike.get_xdata()) == [1, 1]
    assert "spike of 0.7" in legend(ax)[0]


def test_the_horseshoe_shrinks_as_its_mixture_of_normals_does():
    ax = plots.shrinkage(br.Horseshoe(4, mean=1), 2)
    assert "MAP" not in legend(ax)
    # The half-Cauchy scale is the tangent of a uniform angle.
    angles = np.linspace(0, np.pi / 2, 20_001)[:-1]
    variances = np.tan(angles) ** 2 / 4
    for estimate, mean in points(ax, "Posterior mean")[::57]:
        weights = stats.norm(1, np.sqrt(variances + 0.5)).pdf(estimate)
        kept = integrate.trapezoid(weights * variances / (variances + 0.5)) / integrate.trapezoid(weights)
        assert mean == pytest.approx(1 + kept * (estimate - 1), abs=2e-3)


@pytest.mark.parametrize("inclusion", [1e-6, 0.3, 1])
def test_spike_and_slab_shrinks_as_in_closed_form(inclusion):
    ax = plots.shrinkage(br.SpikeSlab(0.25, inclusion=inclusion, mean=1), 2)
    estimates, means = points(ax, "Posterior mean").T
    slab = inclusion * stats.norm(1, 4.5**0.5).pdf(estimates)
    in_slab = slab / (slab + (1 - inclusion) * stats.norm(1, 0.5**0.5).pdf(estimates))
    ridge = (estimates - 1) * 4 / 4.5
    np.testing.assert_allclose(means, 1 + in_slab * ridge, atol=2e-3)
    modes = artist(ax, "MAP").get_ydata()
    drawn = ~np.isnan(modes)
    np.testing.assert_allclose(modes[drawn], 1 + np.where(in_slab > 0.5, ridge, 0)[drawn], atol=1e-8)
    assert modes[-1] > 1


@pytest.fixture(scope="module")
def wide():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 60))
    y = 3 * X[:, 57] - 2 * X[:, 8] + rng.normal(size=50)
    return br.Model(X, y, br.SpikeSlab()).compare(seed=0)


def test_the_wide_figure_leads_with_the_effects_and_their_probabilities(wide):
    ax = wide.plot()
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names[:2] == [wide.posterior.names[57], wide.posterior.names[8]]
    assert ax.get_ylabel() == "The 20 of 60 with the largest p_nonzero"
    chances = [float(label.get_text()) for label in ax.child_axes[0].get_yticklabels()]
    np.testing.assert_allclose(chances, wide.table.loc[names, "p_nonzero"], atol=0.005)


def test_a_marginal_shows_its_share_at_zero_as_a_spike(wide):
    ax = plots.marginals(wide, [0, 57])
    ((foot, top),) = artist(ax, "Share exactly 0").get_segments()
    assert foot[0] == top[0] == 0
    assert foot[1] - top[1] == pytest.approx(0.8 * np.mean(wide.posterior.coef[..., 0] == 0))


@SPARSE
def test_figures_of_results_mark_a_map_only_where_there_is_one(prior):
    model = br.Model(ROWS.X, ROWS.y, prior, 1.5)
    result = model.compare(seed=0)
    for ax in (
        result.plot(),
        plots.marginals(result),
        plots.predictive(result, ROWS.X[:, 0], ROWS.X),
        plots.narrowing([model]),
    ):
        assert "Posterior mean" in legend(ax)
        assert any(label.startswith("MAP") for label in legend(ax)) == prior.has_mode


@SPARSE
@pytest.mark.parametrize(
    "draw",
    [
        plots.geometry,
        plots.loss_contours,
        plots.loss_surface,
        plots.posterior_plane,
        plots.prior_times_likelihood,
        plots.modes,
        explore.geometry,
        weight_decay.gradient_descent,
        weight_decay.langevin,
    ],
)
def test_what_needs_a_penalty_refuses(prior, draw):
    with pytest.raises(ValueError, match=r"no finite density|density is infinite"):
        draw(br.Model(ROWS.X, ROWS.y, prior, 1.5))


def test_the_horseshoes_penalty_runs_off_the_bottom():
    ax = plots.prior_penalty(br.Horseshoe(1))
    theta, penalty = ax.lines[0].get_data()
    away = abs(theta) > 0.1
    # The density is ∝ exp(θ²/2)·E₁(θ²/2).
    expected = -(theta[away] ** 2) / 2 - np.log(exp1(theta[away] ** 2 / 2))
    assert np.ptp(penalty[away] - expected) < 1e-6
    assert penalty[np.isfinite(penalty)].min() < ax.get_ylim()[0] == 0


def test_a_spike_has_no_penalty_to_draw():
    with pytest.raises(ValueError, match="no penalty"):
        plots.prior_penalty([br.Laplace(1), br.SpikeSlab(1, inclusion=0.5)])
