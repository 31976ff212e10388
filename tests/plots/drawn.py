"""Reading coordinates back from Axes, and a problem whose answers are worked out from its rows."""

import numpy as np
from scipy.optimize import minimize

import bayesreg as br


def artist(ax, name):
    (found,) = (each for each in ax.get_children() if name in (each.get_label(), each.get_gid()))
    return found


def points(ax, label):
    return artist(ax, label).get_xydata()


def contour(ax, gid, level=0):
    return artist(ax, gid).get_paths()[level]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def band(ax, label, x):
    """The lower and upper edge of a filled band at each x."""
    corners = artist(ax, label).get_paths()[0].vertices
    heights = [corners[corners[:, 0] == each, 1] for each in x]
    return np.array([(each.min(), each.max()) for each in heights]).T


class Pair:
    """Two correlated columns in different units. Its methods take points as the figures show them."""

    def __init__(self, q, alpha=6.0, beta=1.5, mean=0.0, factors=1.0, standardize=False, intercept=True):
        rng = np.random.default_rng(1)
        X = rng.multivariate_normal([0.3, -0.2], [[1, 0.5], [0.5, 1]], size=12) * [1, 1.6]
        y = X @ [1.5, 0.2] + 0.5 + rng.normal(size=12)
        prior = br.Lq(q, alpha, mean=mean, factors=factors)
        self.model = br.Model(X, y, prior, beta, standardize=standardize, intercept=intercept)
        self.scales = X.std(axis=0) if standardize else np.ones(2)
        self.X, self.y = (X - intercept * X.mean(axis=0)) / self.scales, y - intercept * y.mean()
        self.q, self.alpha, self.beta = q, alpha, beta
        self.centre, self.factors = mean * self.scales, np.asarray(factors)

    def rss(self, at):
        return ((self.y - at @ self.X.T) ** 2).sum(axis=-1)

    def penalty(self, at):
        return (self.factors * abs(at - self.centre) ** self.q).sum(axis=-1)

    def energy(self, at):
        return (self.beta * self.rss(at) + self.alpha * self.penalty(at)) / 2

    def grid(self):
        nodes = np.linspace(-4, 5, 451)
        return np.stack(np.meshgrid(*(nodes + each for each in self.centre)), axis=-1).reshape(-1, 2)

    def mode(self):
        grid = self.grid()
        start = grid[self.energy(grid).argmin()]
        return minimize(self.energy, start, method="Powell", options={"xtol": 1e-10, "ftol": 1e-14}).x

    def least_squares(self):
        return np.linalg.lstsq(self.X, self.y)[0]


VARIANTS = {
    "plain": {},
    "no intercept": {"intercept": False},
    "everything": {"mean": np.array([0.4, -0.3]), "factors": np.array([0.5, 2.0]), "standardize": True},
}
