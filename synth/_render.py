"""The compiled kernels: beads, and the photons that they send."""

import math

import numba
import numpy as np
from scipy.special import j1

REACH = 5.0
"""Sigmas from its centre at which a bead, now 4e-6 of its height, is cut off."""

_MANY_PHOTONS = 30.0
_AIRY_REACH = 10.1735 / 2**0.5  # sigmas, to the third dark ring
_AIRY_STEPS = 4096  # of the squared radius


def draw_airy_beads(
    shape: tuple[int, int],
    x: np.ndarray,
    y: np.ndarray,
    sigma: np.ndarray,
    peak: np.ndarray,
) -> np.ndarray:
    """As `draw_beads`, with Airy patterns whose tops are as curved as the Gaussians."""
    phase = _AIRY_REACH * np.sqrt(2 * np.linspace(1e-12, 1, _AIRY_STEPS + 1))
    profile = (2 * j1(phase) / phase) ** 2
    return _draw_radial(shape, x, y, _AIRY_REACH * sigma, peak, profile)


@numba.njit(cache=True, nogil=True)
def _draw_radial(
    shape: tuple[int, int],
    x: np.ndarray,
    y: np.ndarray,
    reach: np.ndarray,
    peak: np.ndarray,
    profile: np.ndarray,
) -> np.ndarray:
    """`profile` is sampled evenly in the squared radius, out to `reach`."""
    image = np.zeros(shape, np.float32)
    last = len(profile) - 1
    for bead in np.argsort(y):
        x0, y0, radius = x[bead], y[bead], reach[bead]
        rate = last / radius**2
        left, right = math.ceil(x0 - radius), math.floor(x0 + radius) + 1
        top, bottom = math.ceil(y0 - radius), math.floor(y0 + radius) + 1
        for row in range(max(top, 0), min(bottom, shape[0])):
            for column in range(max(left, 0), min(right, shape[1])):
                place = rate * ((column - x0) ** 2 + (row - y0) ** 2)
                if place < last:
                    i = int(place)
                    value = profile[i] + (place - i) * (profile[i + 1] - profile[i])
                    image[row, column] += peak[bead] * value
    return image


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


@numba.njit(cache=True, nogil=True)
def add_shot_noise(light: np.ndarray, photons: float, rng: np.random.Generator) -> None:
    """Make a flat `light` Poisson, in place, at `photons` for each of its units.

    Small counts are exact. Large ones come from a skewed, rounded normal, which is
    several times faster than `rng.poisson` and within 1e-3 of its distribution.
    """
    for i in range(len(light)):
        mean = light[i] * photons
        count = 0.0
        if mean >= _MANY_PHOTONS:
            z = rng.standard_normal()
            # The skew and the rounding add 1/18 and 1/12 to the variance.
            count = np.rint(mean + math.sqrt(mean - 5 / 36) * z + (z * z - 1) / 6)
        elif mean > 0:
            left = rng.random()
            if left > 1 - mean:  # otherwise it is below exp(-mean) too
                chance = math.exp(-mean)
                while left > chance > 0:
                    left -= chance
                    count += 1
                    chance *= mean / count
        light[i] = count / photons
