"""A sparse Cholesky factor that solves several right-hand sides in each sweep."""

import numba
import numpy as np
import scipy.sparse
from numpy.typing import DTypeLike
from scipy.sparse.linalg import splu

LANES = 4  # right-hand sides that share one pass over the factor


class SparseInverse:
    """The inverse of a sparse symmetric positive definite matrix, as L D Lᵀ."""

    def __init__(self, matrix: scipy.sparse.sparray, dtype: DTypeLike) -> None:
        # Without pivoting, the LU factors of a symmetric matrix are L and D Lᵀ.
        factors = splu(
            matrix.tocsc(),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0,
            options={"SymmetricMode": True},
        )
        lower = factors.L
        lower.setdiag(0)
        # Fill decays with distance; what is this small only slows the arithmetic.
        lower.data[np.abs(lower.data) < 1e-9] = 0
        lower.eliminate_zeros()
        self._factor = (
            lower.indptr.astype(np.uint32),
            lower.indices.astype(np.uint32),
            lower.data.astype(dtype),
            (1 / np.abs(factors.U.diagonal())).astype(dtype),
            factors.perm_c.astype(np.uint32),
        )

    def solve(self, rhs: np.ndarray) -> np.ndarray:
        """Solve for each row of `rhs`, shape (n_systems, n_unknowns)."""
        return _solve(*self._factor, np.ascontiguousarray(rhs))


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _solve(
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    inverse_pivots: np.ndarray,
    place: np.ndarray,
    rhs: np.ndarray,
) -> np.ndarray:
    n_systems, n = rhs.shape
    result = np.empty_like(rhs)
    for first in range(0, n_systems, LANES):
        used = min(LANES, n_systems - first)
        x = np.zeros((n, LANES), rhs.dtype)
        for lane in range(used):
            for i in range(n):
                x[place[i], lane] = rhs[first + lane, i]
        # The lanes are spelt out so that they stay in registers.
        for j in range(n):
            a, b, c, d = x[j, 0], x[j, 1], x[j, 2], x[j, 3]
            for entry in range(starts[j], starts[j + 1]):
                row, value = rows[entry], values[entry]
                x[row, 0] -= value * a
                x[row, 1] -= value * b
                x[row, 2] -= value * c
                x[row, 3] -= value * d
        for j in range(n - 1, -1, -1):
            scale = inverse_pivots[j]
            a, b, c, d = (
                x[j, 0] * scale,
                x[j, 1] * scale,
                x[j, 2] * scale,
                x[j, 3] * scale,
            )
            for entry in range(starts[j], starts[j + 1]):
                row, value = rows[entry], values[entry]
                a -= value * x[row, 0]
                b -= value * x[row, 1]
                c -= value * x[row, 2]
                d -= value * x[row, 3]
            x[j, 0], x[j, 1], x[j, 2], x[j, 3] = a, b, c, d
        for lane in range(used):
            for i in range(n):
                result[first + lane, i] = x[place[i], lane]
    return result
