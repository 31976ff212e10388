"""Time each figure, from the call to a finished PNG, and each slider's move."""

import io
import time
from collections.abc import Callable

import matplotlib.pyplot as plt
import numpy as np

import bayesreg as br
from bayesreg import explore, plots, weight_decay


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - start)


def lasso(n: int, p: int) -> br.Model:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    y = X[:, :5] @ rng.normal(size=min(p, 5)) + rng.normal(size=n)
    return br.Model(X, y, br.Laplace(2 * n**0.5), beta=1)


def figures(n: int, p: int, points: int, steps: int) -> dict[str, Callable[[], object]]:
    """Results that a figure is handed are computed here, outside its time."""
    model, plane = lasso(n, p), lasso(n, 2)
    result, path = model.compare(1000, method="gibbs", seed=0, progress=False), model.path()
    search = model.replace(prior=br.Gaussian()).fit_prior().search
    x = np.linspace(-1, 1, points)
    features = np.outer(x, np.ones(p))
    run, plane_run = (weight_decay.proximal_descent(each, steps=steps) for each in (model, plane))
    growing = [lasso(int(rows), p).replace(prior=br.Gaussian(1)) for rows in np.geomspace(n / 50, n, 5)]
    priors = br.Laplace(2, factors=np.linspace(1, 2, p))
    return {
        "comparison": lambda: plots.comparison(result),
        "marginals": lambda: plots.marginals(result),
        "path": lambda: plots.path(path),
        "mean_path, 3 values of λ": lambda: plots.mean_path(model, path.lams[[0, 20, 40]]),
        "search": lambda: plots.search(search),
        "predictive": lambda: plots.predictive(result, x, features),
        "narrowing": lambda: plots.narrowing(growing),
        "convergence": lambda: plots.convergence(model, run),
        "prior_density": lambda: plots.prior_density(priors),
        "prior_penalty": lambda: plots.prior_penalty(priors),
        "penalty_contours": lambda: plots.penalty_contours(0.5),
        "shrinkage": lambda: plots.shrinkage(model.prior, beta=n),
        "geometry": lambda: plots.geometry(plane),
        "loss_contours": lambda: plots.loss_contours(plane),
        "loss_surface": lambda: plots.loss_surface(plane),
        "posterior_plane": lambda: plots.posterior_plane(plane),
        "prior_times_likelihood": lambda: plots.prior_times_likelihood(plane),
        "trajectories": lambda: plots.trajectories(plane, plane_run),
    }


def figure_time(draw: Callable[[], object]) -> float:
    def to_png() -> None:
        draw()
        plt.savefig(io.BytesIO(), format="png")
        plt.close()

    return min(milliseconds(to_png) for _ in range(2))


def move_times(explorer: explore.Explorer) -> list[float]:
    """Sweep each slider over its whole range, under each of four priors."""
    sliders = explorer.sliders

    def move(name: str, value: float) -> float:
        return milliseconds(lambda: setattr(sliders[name], "value", value))

    times = []
    for q in (0.5, 1, 1.5, sliders["q"].max):
        move("q", q)  # The first use of a q may load compiled code.
        for name in ("alpha", "beta", "both"):
            start = sliders[name].value
            times += [move(name, 10**power) for power in np.linspace(sliders[name].min, sliders[name].max, 4)]
            move(name, start)
    return times + [move("q", q) for q in (0.5, 0.8, 1, 1.3, 2)]


def main(options: object) -> None:
    plt.switch_backend("agg")
    print("\n| Sliders | Median move, ms | Slowest move, ms |")
    print("|---|---:|---:|")
    explorers = {
        "geometry": explore.geometry(lasso(20, 2)),
        "posterior": explore.posterior(lasso(20, 2)),
        "polynomial": explore.polynomial(*br.datasets.sine()),
    }
    for name, explorer in explorers.items():
        times = np.array(move_times(explorer))
        print(f"| `{name}` | {np.median(times):.0f} | {times.max():.0f} |")

    print("\nFigures of a plane have 2 coefficients at both sizes.\n")
    print("| Figure | 100 × 10, ms | 10,000 × 500, ms |\n|---|---:|---:|")
    small, large = figures(100, 10, points=50, steps=100), figures(10_000, 500, points=500, steps=10_000)
    for name in small:
        print(f"| {name} | {figure_time(small[name]):,.0f} | {figure_time(large[name]):,.0f} |")
