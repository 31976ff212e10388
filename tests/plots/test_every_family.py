"""Figures, optimisers and sliders under each family, against answers worked out from its log density."""

import numpy as np
import pytest
from plots.drawn import Pair, artist, contour, legend, points
from scipy import integrate

import bayesreg as br
from bayesreg import explore, plots, weight_decay
from bayesreg.plots.inputs import bulk
from families import FAMILIES

ROWS = Pair(2)
BETA = 1.5
MEAN = np.array([0.4, -0.3])

# Poles and spikes are in test_sparse_figures.py.
WITH_PENALTY = [family for family in FAMILIES if family.has_mode and family.has_density]
every_family = pytest.mark.parametrize("family", WITH_PENALTY, ids=repr)


def model_under(family):
    prior = family.replace(alpha=6, mean=MEAN, factors=[0.5, 2])
    return br.Model(ROWS.X, ROWS.y, prior, BETA)


def energy(model, at):
    return BETA * ROWS.rss(at) / 2 - model.prior.logpdf(at).sum(axis=-1)


@every_family
def test_the_density_in_view_is_most_of_the_prior_and_no_spike(family):
    prior = family.replace(alpha=3, mean=1)
    theta, height = prior.plot().lines[0].get_xydata().T
    np.testing.assert_allclose(np.log(height), prior.logpdf(theta))
    assert 0.9 < integrate.trapezoid(height, theta) < 1.001
    assert np.ptp(theta[height > height.max() / 10]) > np.ptp(theta) / 10


def test_each_family_has_its_own_colour_and_name():
    ax = plots.prior_density([family.replace(alpha=alpha) for family in WITH_PENALTY for alpha in (1, 4)])
    assert len({line.get_color() for line in ax.lines}) == len(WITH_PENALTY)
    assert len({(line.get_color(), line.get_linestyle()) for line in ax.lines}) == len(ax.lines)
    assert len(set(legend(ax))) == len(ax.lines)


@every_family
def test_shrinkage_shows_the_mode_and_the_mean_of_a_grid(family):
    prior = family.replace(alpha=9, mean=1)
    ax = plots.shrinkage(prior, BETA)
    theta = np.linspace(-29, 31, 60_001)
    log_prior = prior.logpdf(theta)
    for (estimate, mode), (_, mean) in zip(
        points(ax, "MAP")[::57], points(ax, "Posterior mean")[::57], strict=True
    ):
        density = np.exp(log_prior - BETA / 2 * (theta - estimate) ** 2)
        assert mode == pytest.approx(theta[density.argmax()], abs=1e-3)
        assert mean == pytest.approx(np.average(theta, weights=density), abs=1e-3)


@every_family
def test_the_constraint_region_is_a_contour_of_the_prior_through_the_map(family):
    model = model_under(family)
    edge = contour(plots.geometry(model), "constraint").vertices
    log_prior = model.prior.logpdf(model.map().coef).sum()
    np.testing.assert_allclose(model.prior.logpdf(edge).sum(axis=1), log_prior, atol=0.02)
    np.testing.assert_allclose(edge[0], edge[-1])


@every_family
def test_the_prior_panel_shades_the_stated_mass(family):
    model = model_under(family)
    ax, _, _ = plots.prior_times_likelihood(model, limits=MEAN[:, None] + [-6, 6])
    nodes = np.linspace(-6, 6, 601)
    grid = MEAN + np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 2)
    log_density = model.prior.logpdf(grid).sum(axis=1)
    for level, mass in enumerate([0.5, 0.8]):
        edge = np.median(model.prior.logpdf(contour(ax, "prior", level).vertices).sum(axis=1))
        assert np.exp(log_density[log_density > edge]).sum() * 0.02**2 == pytest.approx(mass, abs=0.02)
    assert family.label in ax.get_title()


@every_family
def test_optimisers_descend_the_log_posterior(family):
    model = model_under(family)
    mode = model.map().coef
    run = weight_decay.proximal_descent(model, start=mode + 0.05, steps=300)
    np.testing.assert_allclose(run.coef[-1], mode, atol=1e-5)
    heights = 2 * energy(model, run.coef) / (BETA * model.n)
    np.testing.assert_allclose(run.loss - run.loss[-1], heights - heights[-1], atol=1e-10)
    # At a steady rate they would hop across a corner for ever.
    rates = np.geomspace(0.03, 1e-6, 2000)
    # Beside a cusp the slope is unbounded, so even small steps are thrown about.
    has_cusp = family.has_exact_zeros and not family.is_convex
    for optimiser in (weight_decay.gradient_descent, weight_decay.adam):
        run = optimiser(model, steps=len(rates), learning_rate=rates, start=mode + 0.05)
        np.testing.assert_allclose(run.coef[-1], mode, atol=0.01 if has_cusp else 1e-3)


@every_family
def test_sliders_keep_the_family_and_only_lq_has_one_for_q(family):
    model = model_under(family)
    explorer = explore.geometry(model)
    explorer.sliders["alpha"].value = 2
    assert explorer.model.prior == model.prior.replace(alpha=2)
    assert ("q" in explorer.sliders) == isinstance(family, br.Lq)
    np.testing.assert_allclose(artist(explorer.ax, "MAP").get_xydata()[0], explorer.model.map().coef)


@every_family
def test_penalty_contours_are_about_q_alone(family):
    with pytest.raises(TypeError, match="takes a number q"):
        plots.penalty_contours(family)


def test_long_tails_do_not_set_the_view():
    lower, upper = bulk(np.random.default_rng(0).standard_cauchy(40_000))
    assert -30 < lower < -12.7
    assert 12.7 < upper < 30
