"""Small facts about arrays that every layer needs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Seed = int | np.integer | np.random.Generator | np.random.SeedSequence | None

EPS = float(np.finfo(float).eps)


def frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


def column_squares(matrix: Any) -> Array:
    """The sum of squares of each column, of an array or a `SparseFactor`."""
    if isinstance(matrix, np.ndarray):
        return np.einsum("ij,ij->j", matrix, matrix)
    return matrix.column_squares()
