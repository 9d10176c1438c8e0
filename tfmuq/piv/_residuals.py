"""How far each bead still is from its partner, once the image has been pulled back.

The difference D between the images is regressed on their mean's gradient, bead by
bead. What the light did in between (an offset, a gain, a change of focus) is fitted
over many beads at once, and taken out first.
"""

from dataclasses import dataclass

import numba
import numpy as np
from scipy import ndimage

from tfmuq._runtime import thread_map
from tfmuq.piv._beads import BeadMap

# The columns of the regression. The sums of their products make a Gram matrix.
_GRADIENT, _LIGHT, _DIFFERENCE = slice(0, 2), slice(2, 5), 5
_UPPER = np.triu_indices(6)
_MISMATCH, _MOMENT, _N_SUMS = 21, slice(22, 24), 24
_STRIP = 128  # rows
_REGION = 32  # px
# The neighbourhood's noise counts as this many samples in each bead's own.
_POOLED_SAMPLES = 6


@dataclass(frozen=True, eq=False)
class BeadShifts:
    """Beads' positions (2, n), shifts (2, n) and the error of each component (n,).

    All are in px. The errors come from each bead's own residual and are right only up
    to a common factor.
    """

    position: np.ndarray
    shift: np.ndarray
    std: np.ndarray


def residual_shifts(beads: BeadMap, pulled_back: np.ndarray) -> BeadShifts:
    """Take one Gauss-Newton step for each bead that can be seen in both images."""
    sums = _sums(beads, pulled_back)
    energy = sums[0] + sums[6]
    seen = (sums[11] >= 6) & (energy > 1.5 * sums[_MISMATCH])
    sums, energy = sums[:, seen], energy[seen]
    gram = np.empty((6, 6, len(energy)))
    gram[_UPPER] = gram[_UPPER[::-1]] = sums[:_MISMATCH]
    position = sums[_MOMENT] / energy
    # The gradient's energy in one image alone is inflated by noise; the product of
    # both images' gradients is not.
    shared = 1 - sums[_MISMATCH] / energy
    area = gram[2, 2].copy()

    region = (position[::-1] // _REGION).astype(np.int64)
    shape = tuple(-(-length // _REGION) for length in pulled_back.shape)
    inverse = _inverse(gram[_GRADIENT, _GRADIENT])
    coupling = gram[_GRADIENT, 2:]
    steps = np.einsum("ijn,jkn->ikn", inverse, coupling)
    rest = gram[2:, 2:] - np.einsum("ikn,iln->kln", coupling, steps)

    def pool(values: np.ndarray) -> np.ndarray:
        cells = np.bincount(np.ravel_multi_index(region, shape), values, np.prod(shape))
        return ndimage.gaussian_filter(cells.reshape(shape), 0.8, mode="constant")

    def at_beads(cells: np.ndarray) -> np.ndarray:
        index = position[::-1] / _REGION - 0.5
        return ndimage.map_coordinates(cells, index, order=1, mode="nearest")

    pooled = np.array([[pool(entry * shared**4) for entry in row] for row in rest[:3]])
    normal = np.moveaxis(pooled[:, :3], (0, 1), (-2, -1))
    normal = normal + np.diag(1e-3 * normal.mean(axis=(0, 1)).diagonal())
    light = np.linalg.solve(normal, np.moveaxis(pooled[:, 3], 0, -1)[..., None])[..., 0]
    mix = np.array([*(-at_beads(light[..., i]) for i in range(3)), np.ones(len(area))])
    shift = -np.einsum("ikn,kn->in", steps, mix) / shared
    # On a Gaussian bead, a step overshoots by 3δ²/8σ² of its length δ.
    shift /= np.sqrt(1 + 0.75 * (shift**2).sum(axis=0) / beads.width**2)
    squares = np.maximum(np.einsum("kn,kln,ln->n", mix, rest, mix), 0)

    # Smoothing leaves one independent sample in this many pixels.
    footprint = 4 * np.pi * beads.blur**2
    samples = np.maximum(area / footprint - 1, 0.5)
    own = np.log(squares / samples + 1e-12)
    usual = np.exp(at_beads(pool(own * samples)) / at_beads(pool(samples)))
    noise = (_POOLED_SAMPLES * usual + squares) / (_POOLED_SAMPLES + samples)
    std = np.sqrt(noise * (inverse[0, 0] + inverse[1, 1]) / 2) / shared
    kept = std < 1.2 * beads.blur
    return BeadShifts(position[:, kept], shift[:, kept], std[kept])


def _inverse(matrices: np.ndarray) -> np.ndarray:
    (xx, xy), (_, yy) = matrices
    ridge = 1e-6 * (xx + yy)
    xx, yy = xx + ridge, yy + ridge
    return np.array([[yy, -xy], [-xy, xx]]) / (xx * yy - xy**2)


def _sums(beads: BeadMap, pulled_back: np.ndarray) -> np.ndarray:
    """Return each bead's sums over its pixels, shape (_N_SUMS, n_beads)."""
    height = len(pulled_back)
    strips = thread_map(
        lambda first: _sum_strip(
            beads.image,
            pulled_back,
            beads.labels,
            first,
            min(first + _STRIP, height - 2),
        ),
        range(2, height - 2, _STRIP),
    )
    sums = np.zeros((beads.count, _N_SUMS))
    for lowest, part in strips:
        sums[lowest : lowest + len(part)] += part
    return sums.T


@numba.njit(cache=True, nogil=True, inline="always")
def _slope(a: np.float32, b: np.float32, c: np.float32, d: np.float32) -> np.float32:
    """The derivative amid samples at -2, -1, 1 and 2."""
    return np.float32(2 / 3) * (c - b) + np.float32(1 / 12) * (a - d)


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _sum_strip(
    reference: np.ndarray,
    deformed: np.ndarray,
    labels: np.ndarray,
    first: int,
    end: int,
) -> tuple[int, np.ndarray]:
    width = reference.shape[1]
    lowest, highest = 2**31, 0
    for label in labels[first:end].ravel():
        lowest = min(lowest, label if label >= 0 else lowest)
        highest = max(highest, label)
    sums = np.zeros((max(highest + 1 - lowest, 0), _N_SUMS))
    half = np.float32(0.5)
    means = np.empty((end - first + 4, width), np.float32)
    gaps = np.empty_like(means)
    for row in range(len(means)):
        one, other = reference[first - 2 + row], deformed[first - 2 + row]
        mean, gap = means[row], gaps[row]
        for column in range(width):
            mean[column] = half * (one[column] + other[column])
            gap[column] = other[column] - one[column]
    slopes = np.empty((2, 2, width - 4), np.float32)
    for row in range(end - first):
        for which, part in enumerate((means, gaps)):
            line, along, down = part[row + 2], slopes[which, 0], slopes[which, 1]
            a, b, c, d = part[row], part[row + 1], part[row + 3], part[row + 4]
            for i in range(width - 4):
                along[i] = _slope(line[i], line[i + 1], line[i + 3], line[i + 4])
                down[i] = _slope(a[i + 2], b[i + 2], c[i + 2], d[i + 2])
        above, mean, below = means[row + 1], means[row + 2], means[row + 3]
        gap, owners = gaps[row + 2], labels[first + row]
        for i in range(width - 4):
            gx, gy, m = slopes[0, 0, i], slopes[0, 1, i], mean[i + 2]
            if owners[i + 2] < 0 or np.isnan(gx + gy + m):
                continue
            blur = (
                above[i + 2]
                + below[i + 2]
                + mean[i + 1]
                + mean[i + 3]
                - np.float32(4) * m
            )
            columns = (gx, gy, np.float32(1), m, blur, gap[i + 2])
            target = sums[np.uint64(owners[i + 2] - lowest)]
            entry = 0
            for j in range(6):
                for k in range(6):
                    if k >= j:
                        target[entry] += np.float64(columns[j]) * columns[k]
                        entry += 1
            energy = gx * gx + gy * gy
            target[21] += 0.25 * (slopes[1, 0, i] ** 2 + slopes[1, 1, i] ** 2)
            target[22] += energy * (i + 2)
            target[23] += energy * (first + row)
    return lowest, sums
