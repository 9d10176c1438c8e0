"""Approximate inverses of MᵀWM + αQ."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from tfmuq.inference._cg import LinearMap
from tfmuq.inference._fourier import Filter
from tfmuq.inference._priors import Prior


@dataclass(frozen=True, eq=False)
class Modes:
    """M and Q as if both were periodic: M = left · gains · right for each mode.

    Attributes
    ----------
    left, right : ndarray, shape (ny, nx // 2 + 1, 2, 2)
    gains : ndarray, shape (ny, nx // 2 + 1, 2)
        Singular values of M, in µm/Pa.
    penalty : ndarray, shape (ny, nx // 2 + 1, 1)
        The symbol of Q.
    """

    left: np.ndarray
    gains: np.ndarray
    right: np.ndarray
    penalty: np.ndarray
    nx: int

    @classmethod
    def of(cls, spectrum: np.ndarray, prior: Prior) -> Self:
        left, gains, right = np.linalg.svd(spectrum)
        return cls(left, gains, right, prior.symbol()[..., None], prior.shape[1])

    def precision(self, weight: float, alpha: float) -> np.ndarray:
        """Eigenvalues of the system if every window had the same weight."""
        return weight * self.gains**2 + alpha * self.penalty


def stationary_inverse(
    modes: Modes, weights: np.ndarray, alpha: float, dtype: DTypeLike
) -> LinearMap:
    """Invert the system at the mean weight, mode by mode."""
    precision = modes.precision(weights.mean(), alpha)
    spectrum = modes.right.conj().mT @ (modes.right / precision[..., None])
    return Filter(spectrum, modes.nx, dtype).forward
