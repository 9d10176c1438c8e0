"""Least squares for an image that is a sum of round Gaussian spots.

Spots are the rows of an array (n, 4): x and y in px, flux, and σ in px. The kernels
work on the residual, which is the image less its spots, with NaN where it is dead.

The residual may have been high-pass filtered, which makes the fit generalised least
squares. The filter, a `band`, is a sum of Gaussian blurs: rows of weight and variance.
"""

import math

import numba
import numpy as np

X, Y, FLUX, SIGMA = range(4)
PLACE = slice(2)
ELONGATION, SHAPE, SEEN = slice(4, 6), slice(4, 10), 10
"""Columns of `moments`, after the four that belong to a spot's own parameters."""
ORDERS = np.array([1, 1, 0, 2, 2, 2, 3, 3, 3, 3])
"""The order of the derivative that each column of `moments` before `SEEN` is."""

NARROWEST = 0.6
"""The least σ, in px; pixels are too coarse for sums over a narrower spot."""

ALL_PASS = np.array([[1.0, 0.0]])

_REACH = 3.5  # σ; a spot has fallen to 0.2% of its height there
_BAND_REACH = 4.5  # σ; the parts of a high-pass all but cancel, so their tails count
_LONGEST = 96  # px, the side of a spot's patch
_CELL = 4  # px, of the map that says where the residual has changed
# Unsigned indices and NumPy's error model spare the checks that would halve the speed.
_FAST = {"contract", "reassoc", "arcp", "nsz"}


def squared(band: np.ndarray) -> np.ndarray:
    """Return the filter that applies `band` twice."""
    weights, variances = band.T
    pairs = np.outer(weights, weights), np.add.outer(variances, variances)
    return np.reshape(pairs, (2, -1)).T


def passed(band: np.ndarray, sigma: float, order: int) -> float:
    """The share of the power in a spot's derivative of `order` that `band` passes."""
    weights, variances = band.T
    return float(weights @ (1 + variances / (2 * sigma**2)) ** -(order + 1))


@numba.njit(
    cache=True, nogil=True, fastmath=_FAST, error_model="numpy", inline="always"
)
def _profile(
    centre: float, sigma: float, reach: float, length: int, values: np.ndarray
) -> tuple[int, int]:
    """Fill `values` with a Gaussian; return its first pixel and their count."""
    reach = min(reach * sigma, _LONGEST / 2 - 1)
    first = max(math.ceil(centre - reach), 0)
    count = min(math.floor(centre + reach) + 1, length) - first
    rate, offset = -0.5 / (sigma * sigma), first - centre
    value, ratio = math.exp(rate * offset**2), math.exp(rate * (2 * offset + 1))
    growth = math.exp(2 * rate)
    for i in range(count):
        values[np.uint64(i)] = value
        value *= ratio
        ratio *= growth
    return first, count


@numba.njit(
    cache=True, nogil=True, fastmath=_FAST, error_model="numpy", inline="always"
)
def _add(
    image: np.ndarray,
    x: float,
    y: float,
    flux: float,
    sigma: float,
    band: np.ndarray,
    across: np.ndarray,
    down: np.ndarray,
) -> None:
    reach = _REACH if len(band) == 1 else _BAND_REACH
    for part in range(len(band)):
        variance = sigma * sigma + band[part, 1]
        left, columns = _profile(x, math.sqrt(variance), reach, image.shape[1], across)
        top, rows = _profile(y, math.sqrt(variance), reach, image.shape[0], down)
        height = np.float32(band[part, 0] * flux / (2 * math.pi * variance))
        for j in range(rows):
            row, level = np.uint64(top + j), height * down[np.uint64(j)]
            for i in range(columns):
                image[row, np.uint64(left + i)] += level * across[np.uint64(i)]


@numba.njit(cache=True, nogil=True, fastmath=_FAST, error_model="numpy")
def add_spots(
    image: np.ndarray, spots: np.ndarray, sign: float, band: np.ndarray
) -> None:
    """Add `sign` times the `spots` to a float32 `image`, in place."""
    across, down = np.empty(_LONGEST, np.float32), np.empty(_LONGEST, np.float32)
    for n in range(len(spots)):
        x, y, flux, sigma = spots[n, X], spots[n, Y], spots[n, FLUX], spots[n, SIGMA]
        _add(image, x, y, sign * flux, sigma, band, across, down)


@numba.njit(cache=True, nogil=True, fastmath=_FAST, error_model="numpy")
def moments(residual: np.ndarray, spots: np.ndarray) -> np.ndarray:
    """Expand the residual under each spot in Gauss-Hermite functions: shape (n, 11).

    The first four are its projections on the spot's derivatives, in units of flux. The
    six of `SHAPE` are orthogonal to those and to each other, and white pixel noise of
    variance 1 gives each a variance of 4πσ². `SEEN` is the spot's share in live pixels.
    """
    result = np.zeros((len(spots), 11))
    across, down = np.empty(_LONGEST, np.float32), np.empty(_LONGEST, np.float32)
    for n in range(len(spots)):
        x, y, sigma = spots[n, X], spots[n, Y], spots[n, SIGMA]
        left, columns = _profile(x, sigma, _REACH, residual.shape[1], across)
        top, rows = _profile(y, sigma, _REACH, residual.shape[0], down)
        m00 = m10 = m20 = m30 = m01 = m11 = m21 = m02 = m12 = m03 = seen = 0.0
        for j in range(rows):
            s0 = s1 = s2 = s3 = live = 0.0
            for i in range(columns):
                value = residual[np.uint64(top + j), np.uint64(left + i)]
                if value == value:
                    t, term = (left + i - x) / sigma, value * across[np.uint64(i)]
                    s0, s1, s2 = s0 + term, s1 + term * t, s2 + term * t * t
                    s3, live = s3 + term * t * t * t, live + across[np.uint64(i)]
            v, w = (top + j - y) / sigma, 2.0 * down[np.uint64(j)]
            m00, m10, m20, m30 = m00 + w * s0, m10 + w * s1, m20 + w * s2, m30 + w * s3
            m01, m11, m21 = m01 + w * v * s0, m11 + w * v * s1, m21 + w * v * s2
            m02, m12 = m02 + w * v * v * s0, m12 + w * v * v * s1
            m03, seen = m03 + w * v * v * v * s0, seen + w * live
        row = result[n]
        row[X], row[Y], row[FLUX], row[SIGMA] = m10, m01, m00, m20 + m02 - 2 * m00
        row[4], row[5] = m20 - m02, 2 * m11
        row[6], row[7] = m30 + m12 - 2 * m10, m03 + m21 - 2 * m01
        row[8], row[9] = (m30 - 3 * m12) / 3**0.5, (m03 - 3 * m21) / 3**0.5
        row[SEEN] = seen / (4 * math.pi * sigma * sigma)
    return result


@numba.njit(
    cache=True, nogil=True, fastmath=_FAST, error_model="numpy", inline="always"
)
def _project(
    residual: np.ndarray,
    x: float,
    y: float,
    sigma: float,
    across: np.ndarray,
    down: np.ndarray,
) -> tuple[float, float, float, float]:
    """The first four of `moments`, which are all that a step needs."""
    left, columns = _profile(x, sigma, _REACH, residual.shape[1], across)
    top, rows = _profile(y, sigma, _REACH, residual.shape[0], down)
    m00 = m10 = m01 = m2 = 0.0
    for j in range(rows):
        s0 = s1 = s2 = 0.0
        for i in range(columns):
            value = residual[np.uint64(top + j), np.uint64(left + i)]
            if value == value:
                t, term = left + i - x, value * across[np.uint64(i)]
                s0, s1, s2 = s0 + term, s1 + term * t, s2 + term * t * t
        v, w = top + j - y, 2.0 * down[np.uint64(j)]
        m00, m10, m01 = m00 + w * s0, m10 + w * s1, m01 + w * v * s0
        m2 += w * (s2 + v * v * s0)
    return m10 / sigma, m01 / sigma, m00, m2 / (sigma * sigma) - 2 * m00


@numba.njit(cache=True, nogil=True, fastmath=_FAST, error_model="numpy")
def refine(
    residual: np.ndarray,
    spots: np.ndarray,
    expected: np.ndarray,
    spread: np.ndarray,
    target: np.ndarray,
    band: np.ndarray,
    noise: float,
    tolerance: float,
    sweeps: int,
) -> None:
    """Take Gauss-Newton steps on one spot after another, updating the residual.

    The prior on the spots has the centre `expected` and the scale `spread`, both
    (n, 4). That scale is in px for x and y, and relative for flux and σ, which have
    Student's tails. The steps bring the first four `moments` to `target` (n, 4).
    `noise` is a pixel's. A spot rests while its step is under `tolerance` standard
    errors and no neighbour moves.
    """
    height, width = residual.shape
    across, down = np.empty(_LONGEST, np.float32), np.empty(_LONGEST, np.float32)
    changed = np.zeros((height // _CELL + 1, width // _CELL + 1), np.int8)
    # Under a high-pass, a wide spot could hide any flux.
    widest = 2.5 if len(band) == 1 else 1.15
    for sweep in range(sweeps):
        for n in range(len(spots)):
            x, y, flux, sigma = (
                spots[n, X],
                spots[n, Y],
                spots[n, FLUX],
                spots[n, SIGMA],
            )
            row = int(min(max(y, 0), height - 1)) // _CELL
            column = int(min(max(x, 0), width - 1)) // _CELL
            if changed[row, column] < sweep:
                continue
            mx, my, mf, ms = _project(residual, x, y, sigma, across, down)
            mx, my = mx - target[n, X], my - target[n, Y]
            mf, ms = mf - target[n, FLUX], ms - target[n, SIGMA]
            # The Gram matrix of a Gaussian's derivatives is known in closed form.
            q1 = q2 = q3 = 0.0
            for part in range(len(band)):
                q = sigma * sigma / (sigma * sigma + band[part, 1] / 2)
                q1, q2 = q1 + band[part, 0] * q, q2 + band[part, 0] * q * q
                q3 += band[part, 0] * q * q * q
            variance = 4 * math.pi * (sigma * noise) ** 2

            slope = flux / sigma
            curvature, pull = q2 * slope**2 / 2, variance / spread[n, X] ** 2
            dx = (slope * mx + pull * (expected[n, X] - x)) / (curvature + pull)
            dy = (slope * my + pull * (expected[n, Y] - y)) / (curvature + pull)
            brake = min(1.0, 0.6 * sigma / (math.sqrt(dx * dx + dy * dy) + 1e-12))
            dx, dy = brake * dx, brake * dy

            flux_gap = expected[n, FLUX] - flux
            sigma_gap = expected[n, SIGMA] / sigma - 1
            flux_pull = variance / (
                (spread[n, FLUX] * expected[n, FLUX]) ** 2 + flux_gap**2 / 4
            )
            sigma_pull = variance / (spread[n, SIGMA] ** 2 + sigma_gap**2 / 4)
            ff, fs, ss = q1 + flux_pull, -q2 * flux, 2 * q3 * flux**2 + sigma_pull
            bf, bs = mf + flux_pull * flux_gap, flux * ms + sigma_pull * sigma_gap
            ds = (ff * bs - fs * bf) / (ff * ss - fs * fs)
            ds = min(max(ds, -0.2), 0.2)
            ds = min(
                max(ds, NARROWEST / sigma - 1), widest * expected[n, SIGMA] / sigma - 1
            )
            df = max((bf - fs * ds) / ff, -0.9 * flux)

            gain = curvature * (dx * dx + dy * dy)
            gain += ff * df * df + 2 * fs * df * ds + ss * ds * ds
            if gain < tolerance**2 * variance:
                continue
            _add(residual, x, y, flux, sigma, band, across, down)
            x, y, flux, sigma = x + dx, y + dy, flux + df, sigma * (1 + ds)
            _add(residual, x, y, -flux, sigma, band, across, down)
            spots[n, X], spots[n, Y], spots[n, FLUX], spots[n, SIGMA] = (
                x,
                y,
                flux,
                sigma,
            )
            cells = int(_REACH * sigma / _CELL + 0.5)
            for j in range(max(row - cells, 0), min(row + cells + 1, len(changed))):
                for i in range(
                    max(column - cells, 0), min(column + cells + 1, changed.shape[1])
                ):
                    changed[j, i] = sweep + 1
