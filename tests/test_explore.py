import io
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from plots.drawn import VARIANTS, Pair, band, contour, points
from sklearn.linear_model import Ridge

import bayesreg as br
from bayesreg import explore

EXPLORERS = {
    "geometry": lambda: explore.geometry(Pair(1).model),
    "posterior": lambda: explore.posterior(Pair(1).model),
    "modes": lambda: explore.modes(rivals()),
    "polynomial": lambda: explore.polynomial(*br.datasets.sine(), degree=5),
}


def rivals():
    """Two correlated features, either of which can explain y."""
    a, b, noise = np.random.default_rng(0).normal(size=(3, 20))
    return br.Model(np.column_stack([a, 1.5 * (a + 0.3 * b)]), 2 * a + noise, br.Lq(0.5, 24), beta=1)


def pixels(explorer):
    buffer = io.BytesIO()
    explorer.ax.figure.savefig(buffer, format="rgba")
    return buffer.getvalue()


@pytest.mark.parametrize("make", [explore.geometry, explore.posterior])
def test_the_figure_follows_the_sliders_and_keeps_the_rest_of_the_prior(make):
    explorer = make(Pair(2, **VARIANTS["everything"]).model)
    explorer.sliders["q"].value = 1.3
    view = explorer.ax.axis()
    explorer.sliders["alpha"].value = 9
    explorer.sliders["beta"].value = 3
    expected = Pair(1.3, alpha=9, beta=3, **VARIANTS["everything"]).mode()
    np.testing.assert_allclose(points(explorer.ax, "MAP")[0], expected, atol=1e-5)
    assert explorer.ax.get_title().endswith("q = 1.3, λ = 3")
    assert explorer.ax.axis() == view


@pytest.mark.parametrize("variant", [{}, VARIANTS["everything"]], ids=["plain", "everything"])
def test_the_whole_region_stays_in_view_at_the_weakest_penalty(variant):
    explorer = explore.geometry(Pair(1, **variant).model)
    explorer.sliders["alpha"].value = 10 ** explorer.sliders["alpha"].min
    for q in (0.5, 1, 2, 4):
        explorer.sliders["q"].value = q
        region = contour(explorer.ax, "constraint").vertices
        assert all(explorer.ax.viewLim.contains(*corner) for corner in region)


def test_scaling_both_holds_the_map_still_while_the_posterior_narrows():
    explorer = explore.posterior(Pair(2).model)
    mode, region = points(explorer.ax, "MAP"), contour(explorer.ax, "posterior", 2).vertices
    explorer.sliders["both"].value = 4
    np.testing.assert_allclose(points(explorer.ax, "MAP"), mode)
    narrower = contour(explorer.ax, "posterior", 2).vertices
    np.testing.assert_allclose(np.ptp(narrower, axis=0), np.ptp(region, axis=0) / 2, rtol=0.02)


def test_the_map_jumps_between_modes_and_their_labels_do_not_pile_up():
    explorer = explore.modes(rivals())
    assert (points(explorer.ax, "MAP")[0] == 0).tolist() == [False, True]
    explorer.sliders["alpha"].value = 40
    assert (points(explorer.ax, "MAP")[0] == 0).tolist() == [True, False]
    assert len(explorer.ax.texts) == 3


def test_the_polynomial_is_the_ridge_fit_and_its_band_follows_beta():
    x, y = br.datasets.sine()
    explorer = explore.polynomial(x, y, degree=4, prior=br.Gaussian(0.1), beta=10)
    grid, curve = points(explorer.ax, "MAP").T
    powers, new = (np.vander(each - 0.5, 5)[:, :-1] for each in (x, grid))
    sds = powers.std(axis=0)
    np.testing.assert_allclose(curve, Ridge(0.01).fit(powers / sds, y).predict(new / sds), atol=1e-9)
    width = np.diff(band(explorer.ax, "95%, weights only", grid), axis=0)
    explorer.sliders["both"].value = 25
    np.testing.assert_allclose(
        np.diff(band(explorer.ax, "95%, weights only", grid), axis=0), width / 5, rtol=0.1
    )


@pytest.mark.parametrize("name", EXPLORERS)
def test_every_end_of_every_slider_draws_and_leaves_no_trace(name):
    explorer = EXPLORERS[name]()
    first = pixels(explorer)
    for key, slider in explorer.sliders.items():
        start = slider.value
        for end in (slider.min, slider.max):
            slider.value = end if key == "q" else 10**end
            unchanged = end == start if key == "q" else (name, key) == ("geometry", "both")
            assert unchanged or pixels(explorer) != first
        slider.value = start
    assert pixels(explorer) == first
    assert not plt.get_fignums()


def test_steps_of_q_land_exactly_on_the_lasso():
    explorer = explore.geometry(Pair(2).model)
    explorer.sliders["q"].value = 1 + 2e-16
    assert isinstance(explorer.model.prior, br.Laplace)


@pytest.mark.parametrize(("pair", "cause"), [(Pair(3), "reach q = 2"), (Pair(2, alpha=0), "alpha=0")])
def test_a_start_outside_the_sliders_is_refused(pair, cause):
    with pytest.raises(ValueError, match=cause):
        explore.posterior(pair.model)


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['ipywidgets'] = None; import bayesreg.explore"
    assert (
        "'notebooks' extra"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


def test_the_polynomial_checks_its_points_as_a_model_does():
    x = pd.Series(np.arange(9.0))
    with pytest.raises(ValueError, match="index"):
        br.explore.polynomial(x, x[::-1])
    with pytest.raises(ValueError, match="in row 2"):
        br.explore.polynomial([1, 2, np.nan, 4], [1, 2, 3, 5])
    assert br.datasets.polynomial(x[::-1], 2).index.equals(x.index[::-1])
