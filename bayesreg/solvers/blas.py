"""SciPy's BLAS and LAPACK from compiled code: in place, without exceptions, and cacheable on disk.

Our matrices are in C order, so Fortran sees their transposes.
"""

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from bayesreg.arrays import Array
from bayesreg.compiled import jit

_LOWER, _TRANSPOSE = ord("L"), ord("T")


def _routine(library: str, name: str, arguments: int) -> types.ExternalFunction:
    # Cached code refers to the symbol, not to an address that changes from one process to the next.
    add_symbol(f"bayesreg_{name}", get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return types.ExternalFunction(f"bayesreg_{name}", types.void(*[types.uintp] * arguments))


_dpotrf = _routine("lapack", "dpotrf", 5)
_dsyrk = _routine("blas", "dsyrk", 10)


@jit
def cholesky(matrix: Array, min_pivot: float) -> bool:
    """Overwrite the upper triangle with U, for UᵀU = matrix.

    False if some row keeps less than `min_pivot` of its diagonal entry.
    """
    size = len(matrix)
    floors = np.empty(size)
    for i in range(size):
        floors[i] = min_pivot * matrix[i, i]
    words = np.zeros(3, np.int64)
    words[0], words[1] = _LOWER, size
    at = words.ctypes.data
    _dpotrf(at, at + np.uintp(8), matrix.ctypes.data, at + np.uintp(8), at + np.uintp(16))
    good = words[2] == 0
    for i in range(size):
        good &= matrix[i, i] ** 2 > floors[i]
    return good


@jit
def row_products(rows: Array, out: Array) -> bool:
    """The upper triangle of rows·rowsᵀ. The result only keeps the arguments alive through the call."""
    words, scalars = np.zeros(4, np.int64), np.zeros(2)
    words[0], words[1], words[2], words[3] = _LOWER, _TRANSPOSE, rows.shape[0], rows.shape[1]
    scalars[0] = 1.0
    at, one = words.ctypes.data, scalars.ctypes.data
    count, length, zero = at + np.uintp(16), at + np.uintp(24), one + np.uintp(8)
    _dsyrk(at, at + np.uintp(8), count, length, one, rows.ctypes.data, length, zero, out.ctypes.data, count)
    return words[0] * scalars[0] > 0
