"""Figures over two coefficients, against the same quantities worked out from the rows."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from plots.drawn import VARIANTS, Pair, artist, contour, legend, points

import bayesreg as br
from bayesreg import plots, weight_decay

variants = pytest.mark.parametrize("options", VARIANTS.values(), ids=VARIANTS)
PLANE_FIGURES = [
    plots.geometry,
    plots.loss_contours,
    plots.loss_surface,
    plots.posterior_plane,
    plots.prior_times_likelihood,
]


@variants
@pytest.mark.parametrize("q", [0.5, 1, 1.5, 2, 4])
def test_the_error_contour_touches_the_constraint_region_at_the_map(q, options):
    pair = Pair(q, **options)
    ax = plots.geometry(pair.model)
    mode, boundary, ellipse = pair.mode(), contour(ax, "constraint").vertices, contour(ax, "error").vertices

    np.testing.assert_allclose(points(ax, "MAP")[0], mode, atol=1e-5)
    np.testing.assert_allclose(points(ax, "Least squares")[0], pair.least_squares())
    np.testing.assert_allclose(pair.penalty(boundary), pair.penalty(mode), rtol=0.01)
    np.testing.assert_allclose(pair.rss(ellipse), pair.rss(mode), rtol=1e-3)
    # Touching, not crossing: each curve's best point by the other's measure is the MAP.
    np.testing.assert_allclose(boundary[pair.rss(boundary).argmin()], mode, atol=0.03)
    np.testing.assert_allclose(ellipse[pair.penalty(ellipse).argmin()], mode, atol=0.03)


def test_the_whole_region_is_in_a_view_that_keeps_circles_round():
    ax = plots.geometry(Pair(2).model)
    circle = contour(ax, "constraint").vertices
    np.testing.assert_allclose(circle[0], circle[-1])
    assert np.ptp(ax.get_xlim()) == pytest.approx(np.ptp(ax.get_ylim()))


def test_a_region_with_no_budget_is_a_point():
    ax = plots.geometry(Pair(1, alpha=1e4).model)
    assert points(ax, "Region of penalty 0").tolist() == [[0, 0]]


@variants
@pytest.mark.parametrize("q", [0.7, 1, 2])
def test_each_panel_shades_the_stated_mass(q, options):
    pair = Pair(q, **options)
    limits = pair.centre[:, None] + [-4, 5]
    axes = plots.prior_times_likelihood(pair.model, limits=limits)
    grid = pair.grid()
    energies = {
        "prior": lambda at: pair.alpha * pair.penalty(at) / 2,
        "data": lambda at: pair.beta * pair.rss(at) / 2,
        "posterior": pair.energy,
    }
    for ax, (gid, energy) in zip(axes, energies.items(), strict=True):
        heights = energy(grid)
        weights = np.exp(heights.min() - heights)
        for level, mass in enumerate([0.5, 0.8, 0.95]):
            edge = energy(contour(ax, gid, level).vertices)
            assert np.ptp(edge) < 0.15
            assert np.average(heights < np.median(edge), weights=weights) == pytest.approx(mass, abs=0.03)
    np.testing.assert_allclose(points(axes[2], "Posterior mean")[0], np.average(grid, 0, weights), atol=0.02)


def test_the_map_is_on_an_axis_and_the_mean_and_draws_are_not():
    ax = plots.posterior_plane(Pair(1, alpha=26, standardize=True).model, draws=500)
    assert points(ax, "MAP")[0, 1] == 0
    assert points(ax, "Posterior mean")[0, 1] > 0.05
    assert points(ax, "Draws").shape == (500, 2)
    assert points(ax, "Draws").all()


def test_the_truth_is_scaled_like_everything_else():
    pair = Pair(2, standardize=True)
    ax = plots.posterior_plane(pair.model, truth=[1.5, 0.2])
    np.testing.assert_allclose(points(ax, "Truth")[0], [1.5, 0.2] * pair.scales)
    assert ax.get_xlabel() == "Coefficient of x0, per sd"


@variants
@pytest.mark.parametrize("figure", [plots.loss_contours, plots.loss_surface])
@pytest.mark.parametrize("penalty", [False, True])
def test_the_title_gives_the_condition_number(figure, penalty, options):
    pair = Pair(2, **options)
    hessian = pair.X.T @ pair.X + penalty * pair.alpha / pair.beta * pair.factors * np.eye(2)
    shown = float(figure(pair.model, penalty=penalty).get_title().split()[-1])
    assert shown == pytest.approx(np.linalg.cond(hessian), rel=5e-3)


def test_loss_contours_are_level_and_the_surface_bottoms_out_at_the_map():
    pair = Pair(1, **VARIANTS["everything"])
    rings = plots.loss_contours(pair.model).collections[-1]
    for level, ring in zip(rings.levels, rings.get_paths(), strict=True):
        np.testing.assert_allclose(pair.energy(ring.vertices) / pair.beta, level, rtol=1e-3)
    lowest = np.ravel(artist(plots.loss_surface(pair.model), "MAP").get_data_3d())
    np.testing.assert_allclose(lowest, [*pair.mode(), pair.energy(pair.mode()) / pair.beta], atol=1e-5)


def test_trajectories_are_drawn_per_sd_and_end_at_the_map():
    pair = Pair(2, **VARIANTS["everything"])
    run = weight_decay.gradient_descent(pair.model, start=[-1, 1], steps=200)
    line = points(plots.trajectories(pair.model, run), "Gradient descent")
    np.testing.assert_allclose(line[[0, -1]], [[-1, 1] * pair.scales, pair.mode()], atol=1e-5)
    distances = points(plots.convergence(pair.model, run), "Gradient descent")[:, 1]
    np.testing.assert_allclose(distances, np.linalg.norm(line - pair.mode(), axis=1), atol=1e-5)


def test_runs_of_one_optimiser_are_told_apart():
    model = Pair(2).model
    runs = [weight_decay.adamw(model, weight_decay=decay, steps=5) for decay in (0.1, 2)]
    assert legend(plots.convergence(model, runs)) == ["AdamW, decay 0.1", "AdamW, decay 2"]


def awkward_models():
    x = np.linspace(-1, 1, 8)
    X, y = np.column_stack([x, x**2]), x + np.cos(9 * x)
    return {
        "equal columns": br.Model(np.column_stack([x, x]), y, br.Gaussian(1), 1),
        "constant column": br.Model(np.column_stack([x, 0 * x + 3]), y, br.Laplace(1), 1),
        "one row": br.Model([[1.0, 2.0]], [1.0], br.Laplace(1), 1),
        "flat prior": br.Model(X, y, br.Gaussian(0), 1),
        "one flat coefficient": br.Model(X, y, br.Laplace(1, factors=[0, 1]), 1),
        "unlike units": br.Model(X * [1e-4, 1e4], y, br.Gaussian(1e-9), 1),
        "unknown precisions": br.Model(X, y, br.Laplace()),
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", awkward_models())
def test_awkward_models_are_drawn_with_their_map_in_view(case):
    model = awkward_models()[case]
    for figure in PLANE_FIGURES:
        ax = np.ravel(figure(model))[-1]
        for (low, high), value in zip([ax.get_xlim(), ax.get_ylim()], model.map().coef, strict=True):
            assert low < value < high


def test_equal_columns_have_no_least_squares_point():
    ax = plots.loss_contours(awkward_models()["equal columns"], penalty=False)
    assert ax.get_title().endswith("∞")
    assert "Least squares" not in legend(ax)


@pytest.mark.parametrize("figure", PLANE_FIGURES)
def test_a_plane_needs_two_coefficients_and_sound_limits(figure):
    with pytest.raises(ValueError, match="two coefficients, but the model has 3"):
        figure(br.Model(np.eye(3), [1, 2, 3], br.Gaussian(1), 1))
    with pytest.raises(ValueError, match="limits must be"):
        figure(Pair(2).model, limits=[(1, 0), (0, 1)])


def test_other_bad_input_is_named():
    model = Pair(2).model
    with pytest.raises(TypeError, match='projection="3d"'):
        plots.loss_surface(model, plt.gca())
    with pytest.raises(ValueError, match="three Axes"):
        plots.prior_times_likelihood(model, plt.gca())
    with pytest.raises(ValueError, match="truth must be two"):
        plots.posterior_plane(model, truth=[1])
    with pytest.raises(ValueError, match="has 3 coefficients, but the model has 2"):
        plots.trajectories(model, weight_decay.adam(br.Model(np.eye(3), [1, 2, 3], br.Gaussian(1), 1)))
