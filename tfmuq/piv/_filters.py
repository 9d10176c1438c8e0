"""The filters that bring out spots in a float32 image on the host."""

import math

import numba
import numpy as np


def blurred(image: np.ndarray, sigma: float, reach: float = 3.0) -> np.ndarray:
    """Blur a float32 image, in which NaN and the outside count as zero.

    The kernel ends at `reach` σ. This is `scipy.ndimage.gaussian_filter`, but quicker.
    """
    radius = math.ceil(reach * sigma)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return _convolved(image, (weights / weights.sum()).astype(np.float32))


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _convolved(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
    (height, width), radius = image.shape, len(weights) // 2
    result = np.zeros_like(image)
    padded = np.zeros(width + 2 * radius, np.float32)
    line, zero = padded[radius : radius + width], np.float32(0)
    for row in range(height):
        line[:] = 0
        for j in range(max(row - radius, 0), min(row + radius + 1, height)):
            source, weight = image[j], weights[j - row + radius]
            for i in range(width):
                line[i] += weight * (source[i] if source[i] == source[i] else zero)
        target = result[row]
        for j in range(len(weights)):
            source, weight = padded[j:], weights[j]
            for i in range(width):
                target[i] += weight * source[i]
    return result


def band_passed(image: np.ndarray, band: np.ndarray) -> np.ndarray:
    """Sum blurs of `image`; the rows of `band` are their weights and variances."""
    result = np.zeros_like(image)
    for weight, variance in band.tolist():
        # The blurs all but cancel, so their tails count.
        result += weight * (blurred(image, variance**0.5, 5.0) if variance else image)
    return result


@numba.njit(cache=True, nogil=True, error_model="numpy")
def concavity(image: np.ndarray) -> np.ndarray:
    """Return minus the Laplacian of a float32 image, and zero on its outer ring."""
    result = np.zeros_like(image)
    for row in range(1, image.shape[0] - 1):
        above, line, below = image[row - 1], image[row], image[row + 1]
        target = result[row]
        for i in range(1, image.shape[1] - 1):
            around = line[i - 1] + line[i + 1] + above[i] + below[i]
            target[i] = np.float32(4) * line[i] - around
    return result


@numba.njit(cache=True, nogil=True, error_model="numpy")
def summits(image: np.ndarray, least: float) -> np.ndarray:
    """Return x, y and the height of each local maximum above `least`: shape (n, 3)."""
    found = []
    for row in range(1, image.shape[0] - 1):
        above, line, below = image[row - 1], image[row], image[row + 1]
        for i in range(1, image.shape[1] - 1):
            top = line[i]
            if (
                top > least
                and top > max(line[i - 1], above[i - 1], above[i], above[i + 1])
                and top >= max(line[i + 1], below[i - 1], below[i], below[i + 1])
            ):
                left, right, up, under = line[i - 1], line[i + 1], above[i], below[i]
                x = i + (right - left) / (2 * ((top - left) + (top - right)))
                y = row + (under - up) / (2 * ((top - up) + (top - under)))
                found.append((x, y, np.float64(top)))
    return np.array(found).reshape(-1, 3) if found else np.empty((0, 3))
