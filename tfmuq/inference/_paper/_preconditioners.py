"""Approximate inverses of MᵀWM + αQ."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.fft
import scipy.optimize
import scipy.sparse
from numpy.typing import DTypeLike

from tfmuq._cg import LinearMap
from tfmuq.inference._paper._cholesky import SparseInverse
from tfmuq.inference._paper._fourier import Filter
from tfmuq.inference._paper._priors import Prior

_LOOSE_SCALE = 0.15
_MAX_LOOSE = 4000
# Scaling a preconditioner changes only the solver's estimate of its error, which
# beside a loose block runs several times too low.
_CAUTION = 25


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
    prior: Prior

    @classmethod
    def of(cls, spectrum: np.ndarray, prior: Prior) -> Self:
        left, gains, right = np.linalg.svd(spectrum)
        return cls(left, gains, right, prior.symbol()[..., None], prior)

    def precision(self, weight: float, alpha: float) -> np.ndarray:
        """Eigenvalues of the system if every window had the same weight."""
        return weight * self.gains**2 + alpha * self.penalty


def stationary_inverse(
    modes: Modes, weights: np.ndarray, alpha: float, dtype: DTypeLike
) -> LinearMap:
    """Invert the system at the mean weight, mode by mode."""
    precision = modes.precision(weights.mean(), alpha)
    spectrum = modes.right.conj().mT @ (modes.right / precision[..., None])
    return Filter(spectrum, modes.prior.shape[1], dtype).forward


class LocalInverse:
    """Follows holes and uneven weights, which a single mean weight cannot.

    With displacement as the unknown, the system is W + α M⁻ᵀQM⁻¹. Replacing M⁻¹ by a
    stencil makes it sparse, with W and Q exact. A Fourier filter on either side of its
    inverse then undoes what the stencil gets wrong at the mean weight.

    `order` is the stencil's: 0 is a constant, 1 a gradient, 2 a Laplacian.
    """

    def __init__(
        self,
        modes: Modes,
        weights: np.ndarray,
        alpha: float,
        dtype: DTypeLike,
        order: int,
    ) -> None:
        self._inverses = []
        symbols = []
        for component, weight in enumerate(weights):
            stiffness, symbol = _stiffness(modes, component, order)
            matrix = scipy.sparse.diags_array(weight.ravel()) + alpha * stiffness
            self._inverses.append(SparseInverse(matrix, dtype))
            symbols.append(symbol)
        sparse = weights.mean() + alpha * modes.penalty * np.stack(symbols, axis=-1)
        true = modes.precision(weights.mean(), alpha)
        whitening = modes.left @ (modes.right / np.sqrt(true)[..., None])
        spectrum = np.sqrt(sparse)[..., None] * whitening
        self._filter = Filter(spectrum, modes.prior.shape[1], dtype)

    def __call__(self, residual: np.ndarray) -> np.ndarray:
        field = self._filter.forward(residual)
        flat = field.reshape(len(field), 2, -1)
        for component, inverse in enumerate(self._inverses):
            flat[:, component] = inverse.solve(flat[:, component])
        return self._filter.adjoint(flat.reshape(field.shape))


class LooseBlockInverse:
    """Adds to `base` the exact inverse over the unknowns that the prior barely holds.

    A patch of them is held only by distant windows, which no stencil describes.
    """

    def __init__(
        self, base: LinearMap, apply: LinearMap, scale: np.ndarray, dtype: DTypeLike
    ) -> None:
        loosest = np.argsort(scale, axis=None, kind="stable")[:_MAX_LOOSE]
        self._loose = loosest[scale.ravel()[loosest] < _LOOSE_SCALE]
        block = np.empty((len(self._loose),) * 2)
        for row, index in enumerate(self._loose):
            unit = np.zeros((1, *scale.shape), dtype)
            unit.flat[index] = 1
            block[row] = apply(unit).ravel()[self._loose]
        self._inverse = np.linalg.inv((block + block.T) / 2).astype(dtype)
        self._base = base

    def __call__(self, residual: np.ndarray) -> np.ndarray:
        flat = self._base(residual).reshape(len(residual), -1)
        loose = residual.reshape(flat.shape)[:, self._loose]
        flat[:, self._loose] += loose @ self._inverse
        return _CAUTION * flat.reshape(residual.shape)


def _stiffness(
    modes: Modes, component: int, order: int
) -> tuple[scipy.sparse.sparray, np.ndarray]:
    """Return a sparse stand-in for M⁻ᵀQM⁻¹, and its symbol divided by Q's."""
    ny, nx = modes.prior.shape
    penalty = modes.prior.local_matrix(component)
    # Modes that the gel all but hides say nothing about the stencil.
    seen = modes.gains[..., 1] > 1e-6 * modes.gains.max()
    power = 1 if order == 2 else 2
    shares = np.abs(modes.left[seen][:, component]) ** 2
    target = (shares / modes.gains[seen] ** power).sum(axis=-1)
    if order == 0:
        return np.median(target) * penalty, np.full(seen.shape, np.median(target))

    along_x = 2 - 2 * np.cos(2 * np.pi * scipy.fft.rfftfreq(nx))
    along_y = 2 - 2 * np.cos(2 * np.pi * scipy.fft.fftfreq(ny))[:, None]
    terms = np.stack(np.broadcast_arrays(1.0, along_x, along_y), axis=-1)
    fit = scipy.optimize.nnls(terms[seen] / target[:, None], np.ones(len(target)))[0]
    fit[0] = max(fit[0], 0.1 * target.min())
    eye = scipy.sparse.eye_array
    differences = [
        eye(ny * nx),
        scipy.sparse.kron(eye(ny), _periodic_difference(nx), format="csr"),
        scipy.sparse.kron(_periodic_difference(ny), eye(nx), format="csr"),
    ]
    parts = list(zip(fit, differences, strict=True))
    if order == 1:
        return sum(c * d.T @ penalty @ d for c, d in parts), terms @ fit
    stencil = sum(c * d.T @ d for c, d in parts)
    return stencil @ penalty @ stencil, (terms @ fit) ** 2


def _periodic_difference(n: int) -> scipy.sparse.sparray:
    return scipy.sparse.diags_array([1.0, -1, -1], offsets=[0, 1, 1 - n], shape=(n, n))
