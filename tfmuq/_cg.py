"""Preconditioned conjugate gradients for a batch of systems."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tfmuq.errors import SolverError

LinearMap = Callable[[np.ndarray], np.ndarray]


class Solution(NamedTuple):
    x: np.ndarray
    iterations: int


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Inner products of two arrays of shape (n, ...), shape (n,)."""
    return np.vecdot(a.reshape(len(a), -1), b.reshape(len(b), -1))


def conjugate_gradients(
    apply: LinearMap,
    precondition: LinearMap,
    rhs: np.ndarray,
    *,
    atol: float = 0.0,
    rtol: float = 0.0,
    max_iterations: int = 5000,
) -> Solution:
    """Solve A x = rhs from zero, for symmetric positive definite A.

    Parameters
    ----------
    apply, precondition : callable
        A, and an approximation of its inverse. Each maps a whole batch to a new array.
    rhs : ndarray, shape (n_systems, ...)
        Its dtype is the working precision.
    atol, rtol : float
        A system is left alone once its estimated error, in the norm √(eᵀAe), is below
        `atol`, or below `rtol` times the first estimate. Where A is the precision of
        a Gaussian, that norm counts standard deviations.

    Raises
    ------
    SolverError
        If any system misses the tolerance.
    """
    each = (slice(None),) + (None,) * (rhs.ndim - 1)
    x = np.zeros_like(rhs)
    residual = rhs.copy()
    direction = precondition(residual).copy()
    energy = dot(residual, direction)
    target = np.maximum(atol**2, rtol**2 * energy)
    longest_step = np.ones_like(energy)
    active = np.ones(len(rhs), bool)

    for iteration in range(max_iterations + 1):
        # Long steps reveal directions whose error the preconditioner understates.
        active &= ~(np.abs(energy) * longest_step <= target)
        if not active.any():
            return Solution(x, iteration)
        image = apply(direction)
        curvature = np.where(active, dot(direction, image), 1)
        if not (curvature > 0).all():
            raise SolverError(
                "the linear system is not finite and positive definite; with a custom "
                "operator, check that adjoint is the transpose of forward"
            )
        step = active * energy / curvature
        longest_step = np.maximum(longest_step, step)
        x += step[each] * direction
        residual -= step[each] * image
        corrected = precondition(residual)
        previous, energy = np.where(active, energy, 1), dot(residual, corrected)
        direction *= (active * energy / previous)[each]
        direction += corrected

    raise SolverError(
        f"conjugate gradients did not converge in {max_iterations} iterations; "
        "check the error bars for extreme values"
    )
