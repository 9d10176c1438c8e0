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
from tfmuq.errors import InputError
from tfmuq.piv._beads import BeadMap

# The regression's columns are the mean image's slopes along x and y, then 1, the mean
# image, its Laplacian, and D. A bead's sums start with their Gram matrix's upper half.
_UPPER = np.triu_indices(6)
_XX, _YY, _AREA = 0, 6, 11
_MISMATCH, _MOMENT, _N_SUMS = 21, slice(22, 24), 24
_FEWEST_BEADS = 10
_SHORTFALL = 0.43  # of a region's correlation, below the image's usual one
_STRIP = 128  # rows
_REGION = 32  # px
# The neighbourhood's noise counts as this many samples in each bead's own.
_POOLED_SAMPLES = 6


@dataclass(frozen=True, eq=False)
class BeadShifts:
    """Beads' positions (2, n), shifts (2, n) and the error of each component (n,).

    All are in px. The errors come from each bead's own residual and are right only up
    to a common factor. `unmatched` is the share of beads in regions that were dropped.
    """

    position: np.ndarray
    shift: np.ndarray
    std: np.ndarray
    unmatched: float


def residual_shifts(beads: BeadMap, pulled_back: np.ndarray) -> BeadShifts:
    """Take one Gauss-Newton step for each bead that can be seen in both images."""
    sums = _sums(beads, pulled_back)
    energy = sums[_XX] + sums[_YY]
    seen = (sums[_AREA] >= 6) & (energy > 1.5 * sums[_MISMATCH])
    _require_beads(seen)
    lost, unmatched = _in_unmatched_regions(sums, seen, pulled_back.shape)
    seen &= ~lost
    _require_beads(seen)
    sums, energy = sums[:, seen], energy[seen]
    gram = np.empty((6, 6, len(energy)))
    gram[_UPPER] = gram[_UPPER[::-1]] = sums[:_MISMATCH]
    position = sums[_MOMENT] / energy
    around = _Neighbourhoods(position, pulled_back.shape)
    # Noise inflates the gradient's energy, but not the part that the images share.
    shared = 1 - sums[_MISMATCH] / energy

    inverse = _inverse(gram[:2, :2])
    steps = np.einsum("ijn,jkn->ikn", inverse, gram[:2, 2:])
    rest = gram[2:, 2:] - np.einsum("ikn,iln->kln", gram[:2, 2:], steps)
    mix = _without_light(rest * shared**4, around)
    shift = -np.einsum("ikn,kn->in", steps, mix) / shared
    # On a Gaussian bead, a step overshoots by 3δ²/8σ² of its length δ.
    shift /= np.sqrt(1 + 0.75 * (shift**2).sum(axis=0) / beads.width**2)

    squares = np.maximum(np.einsum("kn,kln,ln->n", mix, rest, mix), 0)
    # Smoothing leaves one independent sample in 4π blur² pixels.
    samples = np.maximum(sums[_AREA] / (4 * np.pi * beads.blur**2) - 1, 0.5)
    logs = samples * np.log(squares / samples + 1e-12)
    total, count = (around.at_beads(around.total(one)) for one in (logs, samples))
    pooled = _POOLED_SAMPLES * np.exp(total / count)
    noise = (pooled + squares) / (_POOLED_SAMPLES + samples)
    std = np.sqrt(noise * (inverse[0, 0] + inverse[1, 1]) / 2) / shared
    # A patch of noise that happens to match is no more precise than this.
    kept = std < 1.2 * beads.blur
    _require_beads(kept)
    return BeadShifts(position[:, kept], shift[:, kept], std[kept], unmatched)


def _in_unmatched_regions(
    sums: np.ndarray, seen: np.ndarray, image_shape: tuple[int, ...]
) -> tuple[np.ndarray, float]:
    """Find the beads around which the images correlate far worse than elsewhere.

    Among unrelated beads, a few always lie close enough to pass for partners. Returns
    those beads, and the share of the bright beads that they are.
    """
    energy = sums[_XX] + sums[_YY] + 1e-30
    power = energy + sums[_MISMATCH]
    correlation = (energy - sums[_MISMATCH]) / power
    bright = power > np.average(power[seen], weights=correlation[seen] ** 4) / 4
    around = _Neighbourhoods(sums[_MOMENT] / energy, image_shape)
    usual = np.percentile(correlation[bright], 70)
    total, count = (around.total(bright * one) for one in (correlation, 1.0))
    # A quarter of a usual bead in each region spares the sparse ones.
    lost = around.at_beads((total + usual / 4) / (count + 1 / 4)) < usual - _SHORTFALL
    return lost, float(lost[bright].mean())


def _require_beads(found: np.ndarray) -> None:
    if found.sum() < _FEWEST_BEADS:
        raise InputError(
            f"only {found.sum()} beads can be matched between the images; check that "
            "both show the same place, in focus"
        )


class _Neighbourhoods:
    """Sums over nearby beads, by way of a coarse grid of regions."""

    def __init__(self, position: np.ndarray, image_shape: tuple[int, ...]) -> None:
        self._shape = tuple(-(-length // _REGION) for length in image_shape)
        self._place = position[::-1] / _REGION
        self._region = np.ravel_multi_index(tuple(self._place.astype(int)), self._shape)

    def total(self, values: np.ndarray) -> np.ndarray:
        cells = np.bincount(self._region, values, np.prod(self._shape))
        return ndimage.gaussian_filter(cells.reshape(self._shape), 0.8, mode="constant")

    def at_beads(self, cells: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(
            cells, self._place - 0.5, order=1, mode="nearest"
        )


def _without_light(gram: np.ndarray, around: _Neighbourhoods) -> np.ndarray:
    """Return the mix (4, n) of the last four columns that is D less the light's fit."""
    pooled = np.array([[around.total(entry) for entry in row] for row in gram[:3]])
    pooled = np.moveaxis(pooled, (0, 1), (-2, -1))
    normal = pooled[..., :3]
    ridge = np.diag(1e-3 * normal.mean(axis=(0, 1)).diagonal())
    light = np.linalg.solve(normal + ridge, pooled[..., 3:])[..., 0]
    fitted = [around.at_beads(light[..., column]) for column in range(3)]
    return np.vstack([np.negative(fitted), np.ones(gram.shape[-1])])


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
            target[_MISMATCH] += 0.25 * (slopes[1, 0, i] ** 2 + slopes[1, 1, i] ** 2)
            target[_MISMATCH + 1] += energy * (i + 2)
            target[_MISMATCH + 2] += energy * (first + row)
    return lowest, sums
