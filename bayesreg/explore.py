"""Sliders for α, β and, under an L_q prior, q. They need Jupyter and the ``notebooks`` extra.

The figure is also saved with the notebook, so it still shows where no kernel runs.
"""

import io
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from bayesreg.data.columns import Columns
from bayesreg.data.rows import Rows
from bayesreg.datasets import polynomial as powers_of
from bayesreg.model import Model
from bayesreg.plots.inputs import short_run
from bayesreg.plots.landscape import Landscape
from bayesreg.plots.loss import geometry as draw_geometry
from bayesreg.plots.plane import SIDES, Plane
from bayesreg.plots.posterior import modes as draw_modes
from bayesreg.plots.posterior import posterior_plane
from bayesreg.plots.predictions import predictive
from bayesreg.plots.style import add_title, precisions
from bayesreg.priors.base import Prior
from bayesreg.priors.lq import Gaussian, Lq, prior_of
from bayesreg.problem.beliefs import Gamma
from bayesreg.results.comparison import Comparison

try:
    import ipywidgets
    from IPython.display import DisplayHandle, display
except ImportError as error:
    raise ImportError("bayesreg.explore needs ipywidgets: install bayesreg's 'notebooks' extra") from error

__all__ = ["Explorer", "geometry", "modes", "polynomial", "posterior"]

# Beyond this only PyMC can sample, and it compiles for seconds after a change of q.
LARGEST_SAMPLED_Q = 2.0

# JupyterLab saves an ordinary output, but cannot update it once the page is reloaded. It reconnects a widget,
# but cannot save it. So the figure is sent as both, after this style sheet, which shows one of the two.
# Other front ends match none of these rules, and show the ordinary output.
_STYLE_SHEET = """<style class="bayesreg-explorer">
.jp-OutputArea-child:has(.bayesreg-explorer) { display: none; }

/* With a kernel behind the sliders, their picture takes the place of the saved one. */
.jp-OutputArea-child:has(.bayesreg-explorer) + * .bayesreg-picture { display: block !important; }
.jp-OutputArea-child:has(.bayesreg-explorer) + :has(.bayesreg-picture) + * { display: none; }

/* Without one, a hint takes the place of JupyterLab's error. */
.jp-OutputArea-child:has(.bayesreg-explorer) + :has(> .jupyter-widgets):not(:has(.bayesreg-picture)) {
  & > .jupyter-widgets { display: none; }
  &::after { content: "Run this cell to get its sliders."; display: table-cell; }
}
</style>"""


class Explorer:
    """A figure with sliders, shown by leaving it as a cell's last value.

    :func:`geometry`, :func:`posterior`, :func:`modes` and :func:`polynomial` make one.
    """

    #: The sliders ``"alpha"``, ``"beta"``, ``"both"`` (which multiplies them) and, for L_q, ``"q"``.
    sliders: dict[str, ipywidgets.FloatLogSlider | ipywidgets.FloatSlider]
    #: The model at the sliders' present values.
    model: Model
    #: The Axes on which that model is drawn.
    ax: Axes

    def __init__(
        self, model: Model, draw: Callable[[Model, Axes], object], largest_q: float, width: float = 5.2
    ) -> None:
        prior = model.prior
        if isinstance(prior, Lq) and prior.q > largest_q:
            raise ValueError(f"these sliders reach q = {largest_q:g}, but the prior has q = {prior.q:g}")
        start = model.map()
        if start.alpha == 0:
            raise ValueError("the slider for α is logarithmic, so it cannot start from alpha=0")
        self.model = model
        self._draw = draw
        self._outputs: list[DisplayHandle] = []
        # A fixed layout, outside pyplot: nothing is measured twice, and nothing is shown twice.
        self._canvas = FigureCanvasAgg(Figure(figsize=(width, 5.2), dpi=90))
        self.ax = self._canvas.figure.add_axes((0.16, 0.23, 0.8, 0.7))
        self.sliders = {
            "alpha": _log_slider("α (prior)", start.alpha, decades=4),
            "beta": _log_slider("β (noise)", start.beta, decades=2),
            "both": _log_slider("α and β ×", 1.0, decades=2),
        }
        if isinstance(prior, Lq):
            self.sliders["q"] = ipywidgets.FloatSlider(
                prior.q, min=min(prior.q, 0.5), max=largest_q, description="q"
            )
        self._image = ipywidgets.Image(
            value=self._render(), layout={"display": "none", "align_self": "flex-start"}
        )
        self._image.add_class("bayesreg-picture")
        for slider in self.sliders.values():
            slider.layout.width = "460px"
            slider.observe(self._move, "value")
        self._controls = _Controls([*self.sliders.values(), self._image])

    def _move(self, _change: object) -> None:
        alpha, beta, both = (self.sliders[name].value for name in ("alpha", "beta", "both"))
        prior = self.model.prior.replace(alpha=both * alpha)
        if "q" in self.sliders:
            # Steps of 0.1 must land on exactly 1 and 2, where the prior is Laplace and Gaussian.
            q = round(self.sliders["q"].value, 10)
            prior = prior_of(q, prior.alpha, mean=prior.mean, factors=prior.factors)
        self.model = self.model.replace(prior=prior, beta=both * beta, standardize=self.model.standardize)
        self._image.value = self._render()
        for output in self._outputs:
            output.update(self._picture(), raw=True)

    def _render(self) -> bytes:
        # Several times quicker than Axes.clear, which rebuilds every tick.
        for artist in (*self.ax.lines, *self.ax.collections, *self.ax.patches, *self.ax.texts):
            artist.remove()
        self._draw(self.model, self.ax)
        buffer = io.BytesIO()
        self._canvas.print_png(buffer, pil_kwargs={"compress_level": 3})
        return buffer.getvalue()

    def _picture(self) -> dict[str, bytes | str]:
        return {"image/png": bytes(self._image.value), "text/plain": self.ax.get_title()}

    def _ipython_display_(self) -> None:
        display({"text/html": _STYLE_SHEET}, raw=True)
        display(self._controls)
        self._outputs.append(display(self._picture(), raw=True, display_id=True))


def geometry(model: Model) -> Explorer:
    """Put sliders on :func:`bayesreg.plots.geometry`, with any q from 0.5 to 4.

    `model` has two coefficients. The sliders start at its α, β and q, fitted by evidence if unknown.
    """
    plane = Plane(model)

    def draw(current: Model, ax: Axes) -> None:
        # The region grows as λ falls, until it reaches least squares. The view holds that largest region, so
        # it stays still while λ moves, and changes only with the region's shape.
        now = Plane(current)
        largest_region = now.centre + SIDES * now.reach_of_region(plane.least_squares)
        limits = plane.view(None, largest_region, plane.around_least_squares(2), margin=0.08)
        draw_geometry(current, ax, limits=limits)

    largest_q = max(4.0, model.prior.q) if isinstance(model.prior, Lq) else 4.0
    return Explorer(plane.model, draw, largest_q)


def posterior(model: Model, *, seed: int | None = 0) -> Explorer:
    """Put sliders on :func:`bayesreg.plots.posterior_plane`, with any q from 0.5 to 2.

    Multiplying α and β together leaves λ where it is, and with it the MAP of an L_q prior, while the
    posterior narrows. `model` is as in :func:`geometry`.
    """
    plane = Plane(model)
    limits = plane.view(None, plane.centre + SIDES * plane.standard_errors, plane.around_least_squares(2.5))

    def draw(current: Model, ax: Axes) -> None:
        posterior_plane(current, ax, limits=limits, seed=seed)

    return Explorer(plane.model, draw, LARGEST_SAMPLED_Q)


def modes(model: Model) -> Explorer:
    """Put sliders on :func:`bayesreg.plots.modes`, with any q from 0.5 to 2.

    `model` has two coefficients and an L_q prior. α, and with it λ, moves in steps fine enough to tell the
    MAP's jump from the glide of the mean.
    """
    plane = Plane(model)
    landscape = Landscape(plane)
    limits = plane.view(None, landscape.extent(0.001), landscape.peaks)

    def draw(current: Model, ax: Axes) -> None:
        draw_modes(current, ax, limits=limits)

    explorer = Explorer(plane.model, draw, largest_q=2.0)
    alpha = explorer.sliders["alpha"]
    middle = np.log10(alpha.value)
    alpha.min = middle - 1
    alpha.max = middle + 1
    alpha.step = 0.01
    return explorer


def polynomial(
    x: ArrayLike,
    y: ArrayLike,
    degree: int = 9,
    *,
    prior: Prior | None = None,
    beta: float | Gamma | None = None,
    seed: int | None = 0,
) -> Explorer:
    """Put sliders on a polynomial fit, drawn by :func:`bayesreg.plots.predictive`, with any q from 0.5 to 2.

    `x` is centred and its powers are standardised. The sliders start at `prior` (Gaussian by default)
    and `beta`, fitted by evidence where they are unknown. To stay quick a move takes 4,000 draws and no
    more; the title says when they have not converged.
    """
    rows = Rows.read(x, y, expected=Columns(1))
    rows.features.require_finite()
    xs = rows.X[:, 0].astype(float)
    ys = rows.y
    powers = powers_of(xs - xs.mean(), degree)
    model = Model(powers, ys, prior or Gaussian(), beta, standardize=True).fit_prior()
    grid = np.linspace(xs.min(), xs.max(), 60)
    features = powers_of(grid - xs.mean(), degree)
    room = 0.6 * (np.ptp(ys) or 1)

    def draw(current: Model, ax: Axes) -> None:
        draws = short_run(current, draws=1000, chains=4, seed=seed)
        mode = current.map()
        result = Comparison(map=mode, posterior=draws, level=0.95, scales=current.scales)
        predictive(result, grid, features, ax, data=(xs, ys), seed=seed)
        ax.set_ylim(ys.min() - room, ys.max() + room)
        caveat = "" if result.posterior.diagnostics.converged else " (not converged)"
        add_title(ax, precisions(mode) + caveat)

    return Explorer(model, draw, LARGEST_SAMPLED_Q, width=6.8)


class _Controls(ipywidgets.VBox):
    def __repr__(self) -> str:
        return "Run this cell to get its sliders."


def _log_slider(description: str, value: float, decades: int) -> ipywidgets.FloatLogSlider:
    middle = np.log10(value)
    return ipywidgets.FloatLogSlider(
        value, min=middle - decades, max=middle + decades, step=0.1, description=description
    )
