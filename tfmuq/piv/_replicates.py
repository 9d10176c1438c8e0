"""What a window's bootstrap replicates say: whether it is bad, and its spread.

Replicates have shape (n_replicates, 2, ...), are in px, and are NaN where they failed.
"""

import math

import numba
import numpy as np

from tfmuq._angles import circular_std

_MAX_LOST = 0.3
_ENOUGH_FOR_A_MEDIAN = 500  # windows


def is_one_cluster(replicates: np.ndarray, radius: float) -> np.ndarray:
    """Apply the paper's DBSCAN test, with ε = `radius`, to every window.

    A window passes if its replicates form one cluster and at most 30% of them are
    outliers or failed.
    """
    count = len(replicates)
    points = replicates.reshape(count, 2, -1)
    # Replicates within one radius of each other pass without a search.
    passed = np.hypot(*np.ptp(points, axis=0)) <= radius
    spread = np.ascontiguousarray(points[..., ~passed].transpose(2, 0, 1))
    passed[~passed] = _dbscan_passes(spread, radius, math.ceil(count / 10))
    return passed.reshape(replicates.shape[2:])


@numba.njit(cache=True, nogil=True)
def _dbscan_passes(windows: np.ndarray, radius: float, min_points: int) -> np.ndarray:
    n_windows, count, _ = windows.shape
    passed = np.zeros(n_windows, np.bool_)
    near = np.empty((count, count), np.bool_)
    core = np.empty(count, np.bool_)
    for index in range(n_windows):
        points = windows[index]
        for i in range(count):
            neighbours = 0
            for j in range(count):
                dx, dy = points[i, 0] - points[j, 0], points[i, 1] - points[j, 1]
                near[i, j] = dx * dx + dy * dy <= radius * radius
                neighbours += near[i, j]
            core[i] = neighbours >= min_points
        # Grow one cluster; a core point left outside it would start a second.
        reached = np.zeros(count, np.bool_)
        frontier = [i for i in range(count) if core[i]][:1]
        while frontier:
            i = frontier.pop()
            for j in range(count):
                if near[i, j] and not reached[j]:
                    reached[j] = True
                    if core[j]:
                        frontier.append(j)
        lost, one_cluster = 0, True
        for i in range(count):
            if not reached[i]:
                lost += 1
                one_cluster = one_cluster and not core[i]
        passed[index] = one_cluster and lost <= _MAX_LOST * count
    return passed


def _deviations(replicates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre the replicates, with failed ones at zero, and count the others."""
    found = np.isfinite(replicates)
    count = np.maximum(found[:, 0].sum(axis=0), 2)
    mean = np.where(found, replicates, 0).sum(axis=0) / count
    return np.where(found, replicates - mean, 0), count


def replicate_std(replicates: np.ndarray) -> np.ndarray:
    """Return each component's standard deviation, shape (2, ...), in px."""
    deviations, count = _deviations(replicates)
    return np.sqrt(np.einsum("b...,b...->...", deviations, deviations) / (count - 1))


def direction_std(replicates: np.ndarray) -> np.ndarray:
    """Return the circular standard deviation of direction, shape (...), in rad."""
    length = np.sqrt(np.einsum("bi...,bi...->b...", replicates, replicates))
    pointing = (length > 0)[:, None]
    unit = np.divide(
        replicates, length[:, None], out=np.zeros_like(replicates), where=pointing
    )
    count = np.maximum(pointing.sum(axis=(0, 1)), 1)
    return circular_std(np.hypot(*unit.sum(axis=0)) / count)


def std_variation(replicates: np.ndarray, up_to: int) -> np.ndarray:
    """Return how much σ would vary between runs with 1, 2, ... `up_to` replicates.

    This is the coefficient of variation of √(σx² + σy²), from the replicates' second
    and fourth moments, as the median over windows. `replicates` has shape
    (n_replicates, 2, n_windows). One replicate gives no σ, so the first entry is NaN.
    """
    stride = max(1, replicates.shape[-1] // _ENOUGH_FOR_A_MEDIAN)
    deviations, count = _deviations(replicates[..., ::stride])
    squared = np.einsum("biw,biw->bw", deviations, deviations)
    total = np.maximum(squared.sum(axis=0) / count, 1e-30)
    tails = (squared**2).sum(axis=0) / count / total**2 - 1
    covariance = np.einsum("biw,bjw->ijw", deviations, deviations) / count / total
    n = np.arange(2, up_to + 1)
    pairs = np.median((covariance**2).sum(axis=(0, 1)))
    variance = max(np.median(tails), 0) / n + 2 * pairs / (n * (n - 1))
    return np.concatenate([[np.nan], np.sqrt(variance) / 2])
