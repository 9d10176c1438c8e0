"""Predicting a bead's shift, and how far off that may be, from its neighbours'.

This is ordinary kriging in a moving neighbourhood (Cressie, Statistics for Spatial
Data, 1993), with a Matérn 3/2 covariance. Its amplitude is fitted to each
neighbourhood, so a prediction is loose beside an adhesion and tight on quiet gel.
"""

import math

import numba
import numpy as np

NEIGHBOURS = 12
_RANGE = 3.0  # of the covariance, in distances to the furthest neighbour
# Beads at different depths move differently: this much of the variance is their own.
_NUGGET = 1e-3
_FAST = {"contract", "reassoc", "arcp", "nsz"}


@numba.njit(
    cache=True, nogil=True, fastmath=_FAST, error_model="numpy", inline="always"
)
def _matern(distance: float) -> float:
    """(1 + d) exp(-d), by a Padé approximant that is good to 1e-6 below d = 1."""
    d = distance
    even, odd = 120 + 12 * d * d, d * (60 + d * d)
    return (1 + d) * (even - odd) / (even + odd)


@numba.njit(cache=True, nogil=True, fastmath=_FAST, error_model="numpy")
def krige(
    places: np.ndarray,
    shifts: np.ndarray,
    variances: np.ndarray,
    asked: np.ndarray,
    neighbours: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the shift (m, 2) at each of `asked` (m,), and a component's variance (m,).

    `neighbours` (m, k) index the `places` and `shifts` (n, 2) to predict from, whose
    errors have the `variances` (n,).
    """
    m, k = neighbours.shape
    mean, variance = np.empty((m, 2)), np.empty(m)
    # Under the covariance go the rows that its Cholesky factor is to whiten.
    table = np.empty((k + 4, k))
    for a in range(m):
        x, y = places[asked[a], 0], places[asked[a], 1]
        last = neighbours[a, k - 1]
        rate = 1 / (
            _RANGE * math.hypot(places[last, 0] - x, places[last, 1] - y) + 1e-9
        )
        steps = expected = noise = 0.0
        for i in range(k):
            p = neighbours[a, i]
            for j in range(i):
                q = neighbours[a, j]
                dx, dy = places[p, 0] - places[q, 0], places[p, 1] - places[q, 1]
                table[i, j] = _matern(rate * math.sqrt(dx * dx + dy * dy))
                steps += (shifts[p, 0] - shifts[q, 0]) ** 2
                steps += (shifts[p, 1] - shifts[q, 1]) ** 2
                expected += 4 * (1 - table[i, j])
            dx, dy = places[p, 0] - x, places[p, 1] - y
            table[k, i] = _matern(rate * math.sqrt(dx * dx + dy * dy))
            table[k + 1, i] = 1
            table[k + 2, i], table[k + 3, i] = shifts[p, 0], shifts[p, 1]
            noise += 2 * (k - 1) * variances[p]
        # The variogram gives the amplitude well enough to weigh the errors against.
        amplitude = max(steps - noise, 0.2 * noise) / (expected + 1e-12) + 1e-12
        for i in range(k):
            table[i, i] = 1 + _NUGGET + variances[neighbours[a, i]] / amplitude
        for j in range(k):
            total = table[j, j]
            for c in range(j):
                total -= table[j, c] ** 2
            inverse = 1 / math.sqrt(max(total, _NUGGET))
            for i in range(j + 1, k + 4):
                total = table[i, j]
                for c in range(j):
                    total -= table[i, c] * table[j, c]
                table[i, j] = total * inverse
        cross, one = table[k], table[k + 1]
        weight = overlap = explained = scatter = 0.0
        for i in range(k):
            weight += one[i] ** 2
            overlap += one[i] * cross[i]
            explained += cross[i] ** 2
        for axis in range(2):
            data = table[k + 2 + axis]
            level = local = 0.0
            for i in range(k):
                level += one[i] * data[i] / weight
            for i in range(k):
                local += cross[i] * (data[i] - level * one[i])
                scatter += (data[i] - level * one[i]) ** 2
            mean[a, axis] = level + local
        share = 1 + _NUGGET - explained + (1 - overlap) ** 2 / weight
        variance[a] = max(share, _NUGGET) * scatter / (2 * k - 2)
    return mean, variance
