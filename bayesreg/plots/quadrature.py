"""Grids for drawing or integrating a density that may have a cusp."""

import numpy as np

from bayesreg._util.arrays import Array

__all__: list[str] = []


def nodes_around(centre: float, reach: float, count: int, finest: float = 1e-4) -> Array:
    """Return `centre` and, on each side, `count` nodes that crowd towards it."""
    offsets = reach * np.geomspace(finest, 1, count)
    return centre + np.concatenate([-offsets[::-1], [0], offsets])


def trapezoid_weights(nodes: Array) -> Array:
    """Return the length that the trapezoid rule gives each of the `nodes`, which rise along the last axis."""
    before = np.diff(nodes, prepend=nodes[..., :1])
    after = np.diff(nodes, append=nodes[..., -1:])
    return (before + after) / 2
