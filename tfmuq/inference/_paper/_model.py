"""The paper's hierarchical model, with traction integrated out.

u = M t + e, where e has variance σ² + 1/β and t has precision αQ. So u has covariance
C = diag(σ² + 1/β) + M (αQ)⁻¹ Mᵀ, and the posterior of θ = (log α, log β) is its prior
times exp(-uᵀC⁻¹u / 2) / √|C|. The determinant is out of reach, but it is exactly what
integrating exp(-zᵀCz / 2) over an auxiliary z gives. Given z, the density of θ needs
only the *misfit* uᵀC⁻¹u and two numbers from z, its *moments*. And the solve that
draws t also yields a draw of z.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfmuq._cg import dot
from tfmuq.inference._measurement import Measurement
from tfmuq.inference._paper._system import TOLERANCE, System, per_field

HYPERPRIOR_RATE = 1e-5  # of the Gamma priors, whose shape is 1; assumes µm and Pa
_RELATIVE_TOLERANCE = 1e-5


class Fit(NamedTuple):
    """The conditional mean of t, (n, 2, ny, nx) in Pa, and the misfit, (n,)."""

    mean: np.ndarray
    misfit: np.ndarray


class Fluctuation(NamedTuple):
    """A draw of t less its conditional mean, (n, 2, ny, nx) in Pa, and z's moments.

    `moments` has shape (n, 2): zᵀCz is moments · (1/α, 1/β), plus a constant.
    """

    offset: np.ndarray
    moments: np.ndarray


def log_density(
    theta: np.ndarray, misfit: np.ndarray, moments: np.ndarray
) -> np.ndarray:
    """Log density of θ, shape (..., 2), given z, up to a constant."""
    values = np.exp(theta)
    return (theta - HYPERPRIOR_RATE * values - moments / (2 * values)).sum(
        -1
    ) - misfit / 2


class Model:
    """The conditional distributions for one frame; θ has shape (n, 2).

    Without the global error term, β is still carried along but touches nothing.

    The conditional means for all likely θ lie close to a space of few dimensions.
    `learn` builds it, and every later solve for a mean starts from there.
    """

    def __init__(self, system: System, data: Measurement, *, beta: bool) -> None:
        self.system = system
        self.data = data
        self.has_beta = beta
        self._variance = (data.std if beta else data.positive_std("beta=False")) ** 2
        # Rows are Q-orthonormal fields, and M and Q applied to them.
        self._basis = self._responses = self._penalties = np.empty((0, data.u.size))

    def weights(self, log_beta: np.ndarray) -> np.ndarray:
        """Return 1 / (σ² + 1/β), shape (n, 2, ny, nx), in µm⁻²."""
        shared = per_field(self.has_beta * np.exp(-log_beta))
        return self.data.observed / (self._variance + shared)

    def fluctuate(
        self, theta: np.ndarray, streams: Sequence[np.random.Generator]
    ) -> Fluctuation:
        """Draw t and z given θ, by least squares on pure noise."""
        system = self.system
        shape = (2, *self.data.u.shape)
        noise = np.stack(
            [stream.standard_normal(shape, np.float32) for stream in streams],
            axis=1,
            dtype=system.dtype,
        )
        alpha = np.exp(theta[:, 0])
        weights = self.weights(theta[:, 1]).astype(system.dtype)
        rhs = system.perturbation(weights, alpha, noise)
        offset = system.solve(weights, alpha, rhs, atol=TOLERANCE).x

        # The data's leftover noise gives z; the prior's, Mᵀz in whitened form.
        z = np.sqrt(weights) * noise[0] - weights * system.forward(offset)
        left = noise[1] - per_field(np.sqrt(alpha)) * system.prior.whiten(offset)
        moments = [alpha * dot(left, left), self.has_beta * dot(z, z)]
        return Fluctuation(offset, np.stack(moments, axis=1))

    def fit(self, theta: np.ndarray) -> Fit:
        """Solve for the conditional mean and the misfit."""
        start, correction, misfit, gain = self._solve_mean(theta)
        return Fit(start + correction, misfit - gain)

    def learn(self, theta: np.ndarray) -> None:
        """Widen the space of starting points to hold the mean at one θ, shape (2,)."""
        for _ in range(4):  # each pass gains what the working precision allows
            _, correction, _, gain = self._solve_mean(theta[None])
            if gain[0] <= TOLERANCE**2:
                return
            flat = correction.astype(float).ravel()
            for _ in range(2):
                flat -= (self._penalties @ flat) @ self._basis
            field = flat.reshape(correction.shape)
            field /= np.linalg.norm(self.system.prior.whiten(field))
            response = self.system.operator.forward(field)
            penalty = self.system.prior.apply(field)
            self._basis = np.vstack([self._basis, field.ravel()])
            self._responses = np.vstack([self._responses, response.ravel()])
            self._penalties = np.vstack([self._penalties, penalty.ravel()])
            if gain[0] * _RELATIVE_TOLERANCE**2 < TOLERANCE**2 / 100:
                return

    def misfit_table(self, log_alpha: np.ndarray, log_beta: np.ndarray) -> np.ndarray:
        """Approximate the misfit within the learnt space, shape (n_beta, n_alpha)."""
        table = np.empty((len(log_beta), len(log_alpha)))
        u = self.data.u.ravel()
        for row, value in enumerate(log_beta):
            weights = self.weights(value[None]).ravel()
            gram, projection = self._project(weights)
            strengths, directions = np.linalg.eigh(gram)
            shrunk = np.maximum(strengths, 0) + np.exp(log_alpha)[:, None]
            explained = ((projection @ directions) ** 2 / shrunk).sum(axis=1)
            table[row] = weights @ u**2 - explained
        return table

    def _project(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weighted = self._responses * weights
        return weighted @ self._responses.T, weighted @ self.data.u.ravel()

    def _solve_mean(self, theta: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the start, its correction, its misfit and how much that falls."""
        alpha = np.exp(theta[:, 0])
        weights = self.weights(theta[:, 1])
        grams, projections = zip(
            *(self._project(w.ravel()) for w in weights), strict=True
        )
        ridge = alpha[:, None, None] * np.eye(len(self._basis))
        amounts = np.linalg.solve(grams + ridge, np.array(projections)[..., None])[
            ..., 0
        ]

        residual = self.data.u - (amounts @ self._responses).reshape(weights.shape)
        weighted = weights * residual
        misfit = dot(weighted, residual) + alpha * dot(amounts, amounts)
        pull = (alpha[:, None] * amounts) @ self._penalties
        rhs = self.system.adjoint(weighted) - pull.reshape(weights.shape)
        correction = self.system.solve(
            weights, alpha, rhs, atol=TOLERANCE, rtol=_RELATIVE_TOLERANCE
        ).x
        start = (amounts @ self._basis).reshape(weights.shape)
        return start, correction, misfit, dot(rhs, correction)
