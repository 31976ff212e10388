"""What every figure owes its reader: labels, nothing cut off, and users' names left as text."""

from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from plots.drawn import legend

import bayesreg as br
from bayesreg import plots, weight_decay

NAMES = ["_cost $\\oops$", "line\nbreak\x1b" + "very long " * 30 + "end"]
SHOWN = ["_cost \\$\\oops\\$", "line\\nbreak\\x1b…y long end"]


def model_of(names, n=60):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, len(names))), columns=names)
    return br.Model(X, 3 * X.iloc[:, -1] + rng.normal(size=n), br.Laplace(30), 1, standardize=True)


@pytest.fixture(scope="module")
def figures():
    model = model_of(NAMES)
    result, run = model.compare(method="gibbs", seed=0), weight_decay.adam(model, steps=20)
    return {
        "comparison": [result],
        "convergence": [model, run],
        "coverage": [result],
        "geometry": [model],
        "loss_contours": [model],
        "loss_surface": [model],
        "marginals": [result],
        "mean_path": [model, [1, 10]],
        "modes": [model.replace(prior=br.Lq(0.5, 30))],
        "narrowing": [[model, model_of(NAMES, 200)], 1],
        "path": [model.path()],
        "penalty_contours": [0.5],
        "posterior_plane": [model],
        "predictive": [result, [0, 1], np.eye(2)],
        "prior_density": [model.prior],
        "prior_penalty": [model.prior],
        "prior_times_likelihood": [model],
        "search": [model.replace(prior=br.Gaussian()).fit_prior("cv").search],
        "shrinkage": [model.prior],
        "simulated": [result],
        "residuals": [result],
        "ranking": [pd.DataFrame({"difference": [0, -3], "error": [0, 1]}, NAMES)],
        "trajectories": [model, run],
    }


def assert_nothing_is_cut_off(figure):
    figure.draw_without_rendering()
    page = figure.bbox.padded(1)
    for ax in figure.axes:
        texts = [text for text in (ax.xaxis.label, ax.yaxis.label, ax.title) if text.get_text()]
        for part in (*texts, ax.get_legend()):
            assert all(page.contains(*corner) for corner in part.get_window_extent().corners()), part
        assert not ax.get_legend().get_window_extent().overlaps(ax.xaxis.label.get_window_extent())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [name for name in plots.__all__ if name != "COLORS"])
def test_a_figure_is_labelled_whole_and_leaves_settings_alone(name, figures):
    before = dict(plt.rcParams)
    axes = np.ravel(getattr(plots, name)(*figures[name]))
    assert all(ax.get_xlabel() for ax in axes)
    assert_nothing_is_cut_off(axes[0].figure)
    assert dict(plt.rcParams) == before


def test_figures_draw_on_the_axes_that_they_are_given(figures):
    for name, arguments in figures.items():
        figure = plt.figure()
        if name == "prior_times_likelihood":
            axes = tuple(figure.subplots(1, 3))
            assert plots.prior_times_likelihood(*arguments, axes=axes) == axes
        else:
            ax = figure.add_subplot(projection="3d" if name == "loss_surface" else None)
            assert getattr(plots, name)(*arguments, ax=ax) is ax
        assert plt.get_fignums() == [figure.number]
        plt.close(figure)


def test_the_legend_makes_way_for_a_lecture_hall_font(figures):
    with plt.rc_context({"font.size": 18}):
        assert_nothing_is_cut_off(
            plots.search(*figures["search"], plt.subplots(figsize=(9, 8), layout="constrained")[1]).figure
        )


def test_names_stay_text(figures):
    assert [label.get_text() for label in plots.comparison(*figures["comparison"]).get_yticklabels()] == SHOWN
    assert [label.strip() for label in legend(plots.path(*figures["path"]))] == SHOWN


@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
@pytest.mark.parametrize("p", [1, 45, 500])
def test_row_names_never_overlap_and_start_with_the_largest(p):
    model = model_of([f"feature {j}" for j in range(p)])
    result = model.compare(50, method="gibbs", seed=0)
    for ax in (result.plot(), plots.marginals(result), result.plot(plt.subplots(layout="constrained")[1])):
        assert_nothing_is_cut_off(ax.figure)
        labels = ax.get_yticklabels()
        assert labels[0].get_text() == f"feature {p - 1}"
        assert not any(a.get_window_extent().overlaps(b.get_window_extent()) for a, b in pairwise(labels))
    ax = model.path().plot()
    assert_nothing_is_cut_off(ax.figure)
    assert len(legend(ax)) == min(p, 9)
