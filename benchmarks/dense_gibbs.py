"""One step of the hybrid Gibbs sampler as published (the paper's Fig 4), all dense."""

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.sparse

import tfmuq

RATE = 1e-5


class DenseGibbs:
    """Builds M and L once; `step` is what the paper repeats about 100 times."""

    def __init__(self, displacement, substrate):
        u = np.array([displacement.ux[0], displacement.uy[0]])
        self.u = (u - np.median(u, axis=(1, 2), keepdims=True)).ravel()
        self.variance = np.ravel([displacement.ux_std[0], displacement.uy_std[0]]) ** 2
        gel = tfmuq.Compliance.on_grid(substrate, u.shape[1:], displacement.spacing)
        units = np.eye(u.size).reshape(u.size, *u.shape)
        self.response = np.array([gel.forward(unit).ravel() for unit in units]).T
        along_y, along_x = (
            scipy.sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(n, n))
            for n in u.shape[1:]
        )
        laplacian = scipy.sparse.kronsum(along_x, along_y)
        self.laplacian = scipy.sparse.block_diag([laplacian, laplacian]).toarray()

    def step(self, alpha, beta, rng):
        """Return a draw of t, then of α and β."""
        weighted = self.response.T / (self.variance + 1 / beta)
        covariance = np.linalg.inv(weighted @ self.response + alpha * self.laplacian)
        covariance = (covariance + covariance.T) / 2
        root = scipy.linalg.cholesky(covariance, lower=True, check_finite=False)
        t = covariance @ (weighted @ self.u) + root @ rng.standard_normal(self.u.size)
        alpha = rng.gamma(t.size / 2 + 1, 1 / (t @ self.laplacian @ t / 2 + RATE))
        return t, alpha, self._draw_beta((self.u - self.response @ t) ** 2, rng)

    def _draw_beta(self, squares, rng):
        def cost(beta):
            total = self.variance + 1 / beta
            return np.sum(np.log(total) + squares / total) / 2 + RATE * beta

        search = scipy.optimize.minimize_scalar(
            lambda b: cost(np.exp(b)), bounds=(-9, 18)
        )
        mode = np.exp(search.x)
        bend = cost(0.99 * mode) - 2 * cost(mode) + cost(1.01 * mode)
        reach = 3 * 0.01 * mode / np.sqrt(bend)
        grid = np.linspace(max(mode - reach, mode / 100), mode + reach, 100)
        mass = np.cumsum([np.exp(cost(mode) - cost(beta)) for beta in grid])
        return np.interp(rng.uniform() * mass[-1], mass, grid)
