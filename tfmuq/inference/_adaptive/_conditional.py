"""The Gaussian posterior of the spline coefficients c, given the prior and the noise.

Its precision is SᵀWS + TᵀT: S samples the spline at the points, W holds their weights,
and T gives the prior's innovations. Three unknowns are integrated out: drift is c's
mean, which T does not see; what the optics did is projected out of W; and the mean
traction is projected out of T.
"""

from functools import cache

import numpy as np
import scipy.linalg
import scipy.optimize
from scipy import ndimage

from tfmuq._backend import Array, download, on_device, upload
from tfmuq._cg import conjugate_gradients
from tfmuq._splines import SplineSites
from tfmuq._stencils import add_stencils, penalty_stencil
from tfmuq.elasticity import Compliance
from tfmuq.inference._adaptive._optics import Optics
from tfmuq.inference._adaptive._prior import Prior
from tfmuq.inference._level_cholesky import LevelCholesky
from tfmuq.inference._stencil_cholesky import StencilCholesky

# A cell's share of the error must not grow with the empty field around it.
_MOST_SHARING = 2 * 144**2  # unknowns
_HIGHEST_DEGREE = 6  # of the preconditioner; a wider stencil costs more than it saves
_MAX_ITERATIONS = 500  # five are usual


class Conditional:
    """Solves for means and draws, in batches of shape (n, 2, ny, nx)."""

    def __init__(self, prior: Prior, sites: SplineSites, optics: Optics) -> None:
        self._lattice = prior.lattice
        self._sites, self._optics = sites, optics
        gram = sites.gram(optics.weights)
        self._whitening, self._scale = Compliance(prior.whitening), 1 / prior.amplitude
        factor = LevelCholesky if on_device(gram) else StencilCholesky
        self._factor = factor.of(add_stencils(gram, _sparse_penalty(prior)))

        # The innovation of a uniform traction is the scale itself.
        self._uniform_std = 1 / np.linalg.norm(self._scale)
        self._uniform = self._scale * self._uniform_std

        # Woodbury, or the optics' modes would be tiny eigenvalues that CG misses.
        loads = sites.spread(optics.weighted_modes)
        solved = self._factor.solve(loads).reshape(len(loads), -1)
        whole = download(optics.precision)
        followed = download(solved @ loads.reshape(len(loads), -1).T)
        left, axes = scipy.linalg.eigh(whole - followed, whole)
        self._loose = upload((axes / np.sqrt(np.maximum(left, 1e-10))).T, gram) @ solved

    def solve(
        self,
        shifts: Array,
        innovations: Array,
        tolerance: float,
        start: Array | None = None,
    ) -> Array:
        """Return the c that best fit `shifts` (n, 2, n_points) and `innovations`.

        `tolerance` is the error allowed each unknown, in posterior standard deviations.
        """
        if start is not None:
            # As a correction, so that a large mean costs no digits.
            shifts = shifts - self._sites.sample(start)
            innovations = innovations - self.innovations(start)
        rhs = self._pull(shifts)
        rhs += self._adjoint(innovations)
        atol = tolerance * np.sqrt(min(rhs[0].size, _MOST_SHARING))
        solved = conjugate_gradients(
            self._apply,
            self._precondition,
            rhs,
            atol=atol,
            max_iterations=_MAX_ITERATIONS,
        )
        return solved.x if start is None else start + solved.x

    def innovations(self, coefficients: Array) -> Array:
        return self._scale * self._whitening.forward(coefficients)

    def centred(self, innovations: Array) -> Array:
        """Take out what a uniform traction would explain."""
        return innovations - self._uniform * _component(innovations, self._uniform)

    def traction(self, coefficients: Array, innovations: Array | float = 0.0) -> Array:
        """Return the traction in Pa, with the mean that best fits `innovations`."""
        gap = innovations - self.innovations(coefficients)
        mean = self._uniform_std * _component(gap, self._uniform)
        return self._lattice.traction(coefficients) + mean

    def _pull(self, shifts: Array) -> Array:
        return self._sites.spread(
            self._optics.weights * self._optics.removed_from(shifts)
        )

    def _adjoint(self, innovations: Array) -> Array:
        # The filter is real and symmetric, so it is its own adjoint.
        return self._whitening.forward(self._scale * self.centred(innovations))

    def _apply(self, coefficients: Array) -> Array:
        product = self._adjoint(self.innovations(coefficients))
        product += self._pull(self._sites.sample(coefficients))
        return product

    def _precondition(self, residual: Array) -> Array:
        loose = residual.reshape(len(residual), -1) @ self._loose.T @ self._loose
        return self._factor.solve(residual) + loose.reshape(residual.shape)


def _component(batch: Array, vector: Array) -> Array:
    """The inner products of `vector` with the last axes, shaped to multiply it."""
    products = batch.reshape(-1, vector.size) @ vector.ravel()
    return products.reshape(*batch.shape[: -vector.ndim], *[1] * vector.ndim)


def _sparse_penalty(prior: Prior) -> Array:
    """Return a stencil close to TᵀT, the same for both components.

    The filter's determinant is fitted by a polynomial in the Laplacian, and each power
    becomes a difference that is weighted as the innovation is.
    """
    degree = min(int(np.ceil(prior.blur.order)) + 1, _HIGHEST_DEGREE)
    roughness = prior.lattice.spectra.host_roughness.ravel()[1:]
    target = prior.penalty.ravel()[1:]
    # Each octave counts alike.
    weight = 1 / np.sqrt(roughness)
    design = roughness[:, None] ** np.arange(degree + 1) * (weight / target)[:, None]
    norms = np.linalg.norm(design, axis=0)
    coefficients = scipy.optimize.nnls(design / norms, weight)[0] / norms
    kernels = [
        np.sqrt(coefficient) * kernel
        for power, coefficient in enumerate(coefficients)
        for kernel in _differences(power, degree)
    ]
    return penalty_stencil(kernels, prior.amplitude**-2)


@cache
def _differences(power: int, radius: int) -> list[np.ndarray]:
    """Kernels whose squares sum to (-Δ)^power, centred in squares of `radius` + 1."""
    kernel = np.zeros((radius + 1, radius + 1))
    kernel[radius // 2, radius // 2] = 1
    for _ in range(power // 2):
        kernel = ndimage.laplace(kernel, mode="constant")
    if power % 2 == 0:
        return [kernel]
    return [np.diff(kernel, axis=axis, prepend=0) for axis in (0, 1)]
