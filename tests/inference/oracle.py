"""The paper's model in dense matrices, written without the library's solver."""

import numpy as np
import scipy.linalg

import tfmuq

RATE = 1e-5
SPACING = 4.0
GEL = tfmuq.Substrate(young=5e3, poisson=0.45, thickness=30)


def displacement_of(u, std, **changes):
    """Wrap fields of shape (2, ny, nx), or a stack of them, as a Displacement."""
    u = np.array(u, ndmin=4)
    std = np.broadcast_to(std, u.shape)
    n, _, ny, nx = u.shape
    fields = {
        "x": 7 + SPACING * np.arange(nx),
        "y": 3 + SPACING * np.arange(ny),
        "failure": np.full(n, ""),
        "ux": u[:, 0],
        "uy": u[:, 1],
        "ux_std": std[:, 0],
        "uy_std": std[:, 1],
        "valid": np.ones((n, ny, nx), bool),
        "drift_x": np.zeros(n),
        "drift_y": np.zeros(n),
        "rotation": np.zeros(n),
    }
    return tfmuq.Displacement(**fields | changes)


def gel_on(shape):
    return tfmuq.Compliance.on_grid(GEL, shape, SPACING)


def matrix_of(operator, shape):
    size = 2 * shape[0] * shape[1]
    return operator.forward(np.eye(size).reshape(size, 2, *shape)).reshape(size, -1).T


def prior_matrix(shape, prior="laplacian", force_balance=False, std=None):
    rows, columns = np.indices(shape).reshape(2, -1)
    distance = abs(rows - rows[:, None]) + abs(columns - columns[:, None])
    block = np.eye(len(rows))
    if prior != "identity":
        block = 4 * block - (distance == 1)
    matrix = scipy.linalg.block_diag(block, block)
    if prior == "heteroskedastic":
        scale = np.median(std) / std.ravel()
        matrix = scale[:, None] * matrix * scale
    return matrix + force_balance * np.kron(np.eye(2), np.ones_like(block))


def simulate(shape, rng, *, alpha=1e-4, beta=2e3, typical_std=0.02):
    """Draw traction from the prior; return it, its noisy displacement and σ."""
    root = np.linalg.cholesky(alpha * prior_matrix(shape))
    t = np.linalg.solve(root.T, rng.normal(size=len(root))).reshape(2, *shape)
    std = typical_std * rng.lognormal(0, 0.5, t.shape)
    return t, gel_on(shape).forward(t) + rng.normal(0, np.sqrt(std**2 + 1 / beta)), std


def centred(u):
    return u - np.nanmedian(u, axis=(1, 2), keepdims=True)


def exact_posterior(u, std, response, penalty, *, beta=True):
    """Integrate over a grid of α and β; return (mean, std) of t, log α and log β."""
    seen = np.isfinite(u).ravel()
    u, variance, response = u.ravel()[seen], std.ravel()[seen] ** 2, response[seen]
    log_alpha = np.linspace(-20, -2, 181)
    log_beta = np.linspace(2, 15, 105) if beta else np.zeros(1)
    alpha = np.exp(log_alpha)[:, None]
    scores, means, variances = [], [], []
    for value in log_beta:
        w = 1 / (variance + beta * np.exp(-value))
        values, vectors = scipy.linalg.eigh(response.T * w @ response, penalty)
        pull = (w * u) @ response @ vectors
        total = np.maximum(values, 0) + alpha
        misfit = w @ u**2 - (pull**2 / total).sum(axis=1)
        log_det = np.log(total / alpha).sum(axis=1) - np.log(w).sum()
        prior = log_alpha + value - RATE * (alpha[:, 0] + np.exp(value))
        scores.append(prior - (misfit + log_det) / 2)
        means.append((pull / total) @ vectors.T)
        variances.append((1 / total) @ vectors.T**2)
    mass = np.exp(scores - np.max(scores))
    mass /= mass.sum()

    def moments(values, extra=0.0):
        mean = np.tensordot(mass, values)
        return mean, np.sqrt(np.tensordot(mass, (values - mean) ** 2 + extra))

    grids = np.meshgrid(log_alpha, log_beta)
    return moments(np.array(means), np.array(variances)), *map(moments, grids)
