"""SciPy's BLAS and LAPACK from compiled code: in place, and cacheable on disk.

Numba's `np.linalg.cholesky` and `np.dot` take 1.3 to 1.6 times as long from size 50 up, and it has no
triangular solve. `routine` is the only place that handles pointers. To add a routine, name it there, and call
it from a function that checks the shapes. Our matrices are in C order, so Fortran sees their transposes.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from llvmlite.binding import add_symbol
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import get_cython_function_address, intrinsic

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import inlined, jit
from bayesreg.linalg.vectors import copy_upper

_LOWER, _UPPER, _TRANSPOSE, _AS_IS = (np.uint8(ord(letter)) for letter in "LUTN")
_TILE = 16
# Up to this size, calling LAPACK takes longer than the factor.
_SMALL = 16


def _fortran_type(given: types.Type) -> types.Type:
    if isinstance(given, types.Array) and given.dtype == types.float64 and given.layout == "C":
        return given
    if isinstance(given, types.Integer):
        return types.uint8 if given == types.uint8 else types.int32
    if isinstance(given, types.Float):
        return types.float64
    raise TypingError(f"BLAS takes numbers and C-contiguous float64 arrays, not {given}")


def routine(library: str, name: str) -> Callable[[tuple[object, ...]], int]:
    """A routine of "blas" or "lapack", for compiled code to call with a tuple of its Fortran arguments.

    The tuple keeps the arrays alive through the call, and one of a wrong type or layout does not compile.
    The call returns what is left in the last argument if that is an integer, as LAPACK's `info` is; else 0.
    """
    # Cached code refers to the symbol, not to an address that changes from one process to the next.
    symbol = f"bayesreg_{name}"
    add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    @intrinsic
    def call(typing_context: object, arguments: types.BaseTuple) -> tuple[object, Callable[..., ir.Value]]:
        wanted = [_fortran_type(given) for given in arguments]

        def emit(context: Any, builder: ir.IRBuilder, signature: object, values: list[ir.Value]) -> ir.Value:
            unpacked = cgutils.unpack_tuple(builder, values[0])
            pointers = [
                context.make_array(given)(context, builder, value).data
                if isinstance(given, types.Array)
                else cgutils.alloca_once_value(builder, context.cast(builder, value, given, fortran))
                for value, given, fortran in zip(unpacked, arguments, wanted, strict=True)
            ]
            declared = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
            builder.call(cgutils.get_or_insert_function(builder.module, declared, symbol), pointers)
            return builder.load(pointers[-1]) if wanted[-1] == types.int32 else cgutils.int32_t(0)

        return types.int32(arguments), emit

    return call


_dpotrf = routine("lapack", "dpotrf")
_dpotri = routine("lapack", "dpotri")
_dgemm = routine("blas", "dgemm")
_dsyrk = routine("blas", "dsyrk")
_dtrsv = routine("blas", "dtrsv")


@inlined
def _small_cholesky(matrix: Array, min_pivot: float) -> bool:
    """U_ij = (M_ij − Σ_k<i U_ki·U_kj)/U_ii"""
    size = np.uint64(len(matrix))
    for i in range(size):
        inverse = 0.0
        for j in range(i, size):
            rest = matrix[i, j]
            for k in range(i):
                rest -= matrix[k, i] * matrix[k, j]
            if j == i:
                if not rest > max(min_pivot * matrix[i, i], 0.0):
                    return False
                inverse = 1.0 / math.sqrt(rest)
            matrix[i, j] = rest * inverse
    return True


@inlined
def cholesky(matrix: Array, min_pivot: float) -> bool:
    """Overwrite the upper triangle with U, for UᵀU = matrix.

    False if some row keeps less than `min_pivot` of its diagonal entry.
    """
    size = len(matrix)
    if matrix.shape[1] != size:
        raise ValueError("the matrix is not square")
    if size <= _SMALL:
        return _small_cholesky(matrix, min_pivot)
    floors = np.empty(size)
    for i in range(size):
        floors[i] = min_pivot * matrix[i, i]
    good = _dpotrf((_LOWER, size, matrix, size, 0)) == 0
    for i in range(size):
        good &= matrix[i, i] ** 2 > floors[i]
    return good


@jit
def cholesky_solve(upper: Array, x: Array) -> None:
    """x ← (UᵀU)⁻¹x, where U is the leading block of `upper` that matches x."""
    rows, stride = upper.shape
    if len(x) > rows or len(x) > stride:
        raise ValueError("the factor is smaller than the vector")
    if len(x):
        _dtrsv((_LOWER, _AS_IS, _AS_IS, len(x), upper, stride, x, 1))
        _dtrsv((_LOWER, _TRANSPOSE, _AS_IS, len(x), upper, stride, x, 1))


@jit
def cholesky_inverse(upper: Array, out: Array) -> None:
    """out ← (UᵀU)⁻¹"""
    size = len(upper)
    if upper.shape != (size, size) or out.shape != (size, size):
        raise ValueError("the factor and its inverse must be squares of one size")
    copy_upper(upper, out)
    if size:
        _dpotri((_LOWER, size, out, size, 0))
    mirror(out, True)


@jit
def multiply(left: Array, transposed: bool, right: Array, weight: float, keep: float, out: Array) -> None:
    """out ← keep·out + weight·L·right, where L is `left` or, if `transposed`, its transpose."""
    rows, inner = left.shape[::-1] if transposed else left.shape
    columns = right.shape[1]
    if len(right) != inner or out.shape != (rows, columns):
        raise ValueError("the shapes of the product do not match")
    if out.size and inner:
        form = _TRANSPOSE if transposed else _AS_IS
        _dgemm(
            (
                _AS_IS,
                form,
                columns,
                rows,
                inner,
                weight,
                right,
                columns,
                left,
                left.shape[1],
                keep,
                out,
                columns,
            )
        )


@jit
def products(matrix: Array, of_rows: bool, keep: float, out: Array) -> None:
    """out ← keep·out + MMᵀ in the upper triangle if `of_rows`, else keep·out + MᵀM in the lower.

    Those are the triangles that BLAS does faster.
    """
    rows, columns = matrix.shape
    if of_rows:
        triangle, form, size, length = _LOWER, _TRANSPOSE, rows, columns
    else:
        triangle, form, size, length = _UPPER, _AS_IS, columns, rows
    if out.shape[0] != size or out.shape[1] != size:
        raise ValueError("the products do not fit the output")
    if size:
        _dsyrk((triangle, form, size, length, 1.0, matrix, columns if columns else 1, keep, out, size))


@jit
def mirror(matrix: Array, from_upper: bool) -> None:
    """Fill in the other triangle, a tile at a time so that both stay in the cache."""
    for start in range(0, len(matrix), _TILE):
        for i in range(start, len(matrix)):
            for j in range(start, min(start + _TILE, i)):
                if from_upper:
                    matrix[i, j] = matrix[j, i]
                else:
                    matrix[j, i] = matrix[i, j]
