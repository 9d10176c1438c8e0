"""The compiled kernel that draws beads."""

import math

import numba
import numpy as np

REACH = 5.0
"""Sigmas from its centre at which a bead, now 4e-6 of its height, is cut off."""


@numba.njit(cache=True, nogil=True)
def draw_beads(
    shape: tuple[int, int],
    x: np.ndarray,
    y: np.ndarray,
    sigma: np.ndarray,
    peak: np.ndarray,
) -> np.ndarray:
    """Sum Gaussians, sampled at the pixel centres. Lengths are in px."""
    ny, nx = shape
    image = np.zeros((ny, nx), np.float32)
    profile = np.empty(nx, np.float32)
    for bead in np.argsort(y):  # from the top down, to stay in the cache
        reach = REACH * sigma[bead]
        left = max(math.ceil(x[bead] - reach), 0)
        right = min(math.floor(x[bead] + reach) + 1, nx)
        top = max(math.ceil(y[bead] - reach), 0)
        bottom = min(math.floor(y[bead] + reach) + 1, ny)
        rate = -0.5 / sigma[bead] ** 2
        for i in range(right - left):
            profile[i] = math.exp(rate * (left + i - x[bead]) ** 2)
        for row in range(top, bottom):
            height = np.float32(peak[bead] * math.exp(rate * (row - y[bead]) ** 2))
            line = image[row, left:right]
            for i in range(right - left):
                line[i] += height * profile[i]
    return image
