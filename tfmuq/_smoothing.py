"""Averaging a map by a Gaussian, however narrow it is beside the nodes' spacing."""

import numpy as np
import scipy.fft


def gaussian_average(n_nodes: int, sigma: float) -> np.ndarray:
    """Return the (n, n) matrix for a σ in nodes; the map is mirrored at its edges."""
    waves = scipy.fft.dct(np.eye(n_nodes), axis=0, norm="ortho")
    gain = np.exp(-((np.pi * sigma * np.arange(n_nodes) / n_nodes) ** 2) / 2)
    weights = waves.T @ (gain[:, None] * waves)
    # A narrow Gaussian rings faintly across the whole map, which a mask would show.
    weights *= abs(np.arange(n_nodes) - np.arange(n_nodes)[:, None]) <= 4 * sigma + 2
    return weights / weights.sum(axis=1, keepdims=True)
