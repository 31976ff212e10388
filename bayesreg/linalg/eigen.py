"""The symmetric eigenproblem, without its last stage until the eigenvectors themselves are wanted.

LAPACK finds S = (QZ)·diag(values)·(QZ)ᵀ by reflecting S to a tridiagonal QᵀSQ, whose eigenvectors are Z. The
evidence needs only one vector's projection on QZ. Not forming that product saves a fifth of the time of
`np.linalg.eigh` at size 50, and over a third at size 800.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from bayesreg._util.arrays import Array
from bayesreg._util.threads import serial_blas

_BLOCK = 32
# Below this size the extra calls cost more than the stage that they put off.
_MIN_DEFERRED = 32


@dataclass(frozen=True, eq=False)
class Basis:
    """Orthonormal columns: `rotation`, after the `reflectors` that made the matrix tridiagonal, if any."""

    rotation: Array
    reflectors: tuple[Array, Array] | None = None

    def _reflect(self, columns: Array, transpose: str) -> Array:
        if self.reflectors is None:
            return columns
        # LAPACK reflects in blocks only if given room, and for one column that does not pay.
        room = 1 if columns.shape[1] == 1 else _BLOCK * columns.shape[1] + 65 * 64
        packed, scales = self.reflectors
        reflected = lapack.dormqr("L", transpose, packed, scales, columns[1:], room)[0]
        return np.vstack([columns[:1], reflected])

    def project(self, vector: Array) -> Array:
        """vector @ matrix"""
        return self._reflect(vector[:, None], "T")[:, 0] @ self.rotation

    def combine(self, weights: Array) -> Array:
        """matrix @ weights"""
        return self._reflect((self.rotation @ weights)[:, None], "N")[:, 0]

    def __getitem__(self, columns: slice) -> Basis:
        return Basis(self.rotation[:, columns], self.reflectors)

    @cached_property
    @serial_blas
    def matrix(self) -> Array:
        return self._reflect(self.rotation, "N")


def eigen(symmetric: Array) -> tuple[Array, Basis]:
    """The eigenvalues, ascending, and the eigenvectors."""
    if len(symmetric) < _MIN_DEFERRED:
        values, vectors, failed = lapack.dsyevd(symmetric)
        basis = Basis(vectors)
    else:
        packed, main, side, scales, _ = lapack.dsytrd(symmetric.T, lower=1, lwork=_BLOCK * len(symmetric))
        values, vectors, failed = lapack.dstevd(main, side)
        basis = Basis(vectors, (np.asfortranarray(packed[1:, :-1]), scales))
    if failed:
        raise np.linalg.LinAlgError("the eigenvalues did not converge")
    return values, basis
