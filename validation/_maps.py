"""A traction beside its truth, at its nodes or smoothed."""

from typing import NamedTuple, Self

import numpy as np

from synth import Scene
from tfmuq.results import Result, Traction
from validation import _metrics as metrics
from validation._truth import Load, gaussian_weights


class Maps(NamedTuple):
    """Each has shape (2, ny, nx), in Pa."""

    truth: np.ndarray
    mean: np.ndarray
    std: np.ndarray

    @classmethod
    def at_nodes(cls, scene: Scene, t: Traction) -> Self:
        truth = metrics.true_stress(scene, t)
        return cls(truth, metrics.stress(t), metrics.stress_std(t))

    @classmethod
    def smoothed(cls, load: Load, t: Traction, sigma: float) -> Self:
        return cls(load.smoothed(t, sigma), *smooth(t, t, sigma))

    def held(self, where: np.ndarray, level: float = 0.95) -> float:
        error = self.mean - self.truth
        return metrics.coverage(error[:, where], self.std[:, where], level)


def smooth(t: Traction, grid: Result, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and σ (2, ny, nx) on `grid`, under a Gaussian of `sigma` µm."""
    across = gaussian_weights(grid.x, t.x, sigma)
    down = gaussian_weights(grid.y, t.y, sigma)
    mean = down @ metrics.stress(t) @ across.T
    draws = down @ np.array([t.tx_draws[0], t.ty_draws[0]]) @ across.T
    return mean, np.sqrt(np.mean((draws - mean[:, None]) ** 2, axis=1))
