"""SciPy's BLAS and LAPACK from compiled code: in place, without exceptions, and cacheable on disk.

Our matrices are in C order, so Fortran sees their transposes.
"""

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit

_LOWER, _UPPER, _TRANSPOSE, _AS_IS = map(ord, "LUTN")


def _routine(library: str, name: str, arguments: int) -> types.ExternalFunction:
    # Cached code refers to the symbol, not to an address that changes from one process to the next.
    add_symbol(f"bayesreg_{name}", get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return types.ExternalFunction(f"bayesreg_{name}", types.void(*[types.uintp] * arguments))


_dpotrf = _routine("lapack", "dpotrf", 5)
_dsyrk = _routine("blas", "dsyrk", 10)
_dtrsv = _routine("blas", "dtrsv", 8)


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
def cholesky_solve(upper: Array, x: Array) -> bool:
    """x ← (UᵀU)⁻¹x, where U is the leading block of `upper` that matches x.

    The result only keeps the arguments alive through the call.
    """
    words = np.zeros(6, np.int64)
    words[0], words[1], words[2] = _LOWER, _AS_IS, _TRANSPOSE
    words[3], words[4], words[5] = len(x), upper.shape[1], 1
    at, word = words.ctypes.data, np.uintp(8)
    size, stride, step = at + np.uintp(24), at + np.uintp(32), at + np.uintp(40)
    _dtrsv(at, at + word, at + word, size, upper.ctypes.data, stride, x.ctypes.data, step)
    _dtrsv(at, at + word + word, at + word, size, upper.ctypes.data, stride, x.ctypes.data, step)
    return words[0] > 0


@jit
def products(matrix: Array, of_rows: bool, keep: float, out: Array) -> bool:
    """Multiply one triangle of `out` by `keep`, and add the products of the rows or of the columns.

    It is the upper triangle for rows and the lower for columns, whichever BLAS does faster. The result only
    keeps the arguments alive through the call.
    """
    words, scalars = np.zeros(5, np.int64), np.zeros(2)
    words[0], words[1] = (_LOWER, _TRANSPOSE) if of_rows else (_UPPER, _AS_IS)
    words[2], words[3], words[4] = len(out), matrix.shape[1] if of_rows else len(matrix), matrix.shape[1]
    scalars[0], scalars[1] = 1.0, keep
    at, one, word = words.ctypes.data, scalars.ctypes.data, np.uintp(8)
    count, length, stride = at + np.uintp(16), at + np.uintp(24), at + np.uintp(32)
    _dsyrk(at, at + word, count, length, one, matrix.ctypes.data, stride, one + word, out.ctypes.data, count)
    return words[0] * scalars[0] > 0


@jit
def mirror(matrix: Array, from_upper: bool) -> None:
    """Fill in the other triangle, a tile at a time so that both stay in the cache."""
    for start in range(0, len(matrix), 16):
        for i in range(start, len(matrix)):
            for j in range(start, min(start + 16, i)):
                if from_upper:
                    matrix[i, j] = matrix[j, i]
                else:
                    matrix[j, i] = matrix[i, j]
