"""Scattered points and their nearest neighbours."""

import math

import numba
import numpy as np


@numba.njit(cache=True, nogil=True, error_model="numpy")
def nearest(
    places: np.ndarray, known: np.ndarray, asked: np.ndarray, count: int
) -> np.ndarray:
    """For each of `asked`, find the `count` nearest others among `known`.

    Both index `places` (n, 2), and `known` must hold `count` others. The result
    has shape (len(asked), count), nearest first. It is quicker than SciPy's tree.
    """
    left, top = places[:, 0].min(), places[:, 1].min()
    width, height = places[:, 0].max() - left + 1, places[:, 1].max() - top + 1
    side = math.sqrt(width * height / len(known) * count / 4)
    columns, rows = int(width / side) + 1, int(height / side) + 1
    cells = np.empty(len(known), np.int64)
    starts = np.zeros(rows * columns + 2, np.int64)
    for i, n in enumerate(known):
        row, column = (
            int((places[n, 1] - top) / side),
            int((places[n, 0] - left) / side),
        )
        cells[i] = row * columns + column
        starts[cells[i] + 2] += 1
    starts = np.cumsum(starts)
    members, xs, ys = np.empty_like(cells), np.empty(len(known)), np.empty(len(known))
    for i, n in enumerate(known):
        slot = starts[cells[i] + 1]
        members[slot], xs[slot], ys[slot] = n, places[n, 0], places[n, 1]
        starts[cells[i] + 1] += 1

    result = np.empty((len(asked), count), np.int64)
    best = np.empty(count)
    for a, n in enumerate(asked):
        x, y = places[n, 0], places[n, 1]
        radius, found = 1.4 * side, 0
        while found < count:
            found, limit = 0, radius * radius
            first = max(int((x - radius - left) / side), 0)
            last = min(int((x + radius - left) / side), columns - 1)
            for row in range(
                max(int((y - radius - top) / side), 0),
                min(int((y + radius - top) / side) + 1, rows),
            ):
                for slot in range(
                    starts[row * columns + first], starts[row * columns + last + 1]
                ):
                    distance = (xs[slot] - x) ** 2 + (ys[slot] - y) ** 2
                    if distance >= limit or members[slot] == n:
                        continue
                    i = min(found, count - 1)
                    while i > 0 and best[i - 1] > distance:
                        best[i], result[a, i] = best[i - 1], result[a, i - 1]
                        i -= 1
                    best[i], result[a, i] = distance, members[slot]
                    found += 1
                    if found >= count:
                        limit = best[count - 1]
            if found < count and not radius < width + height:
                raise ValueError("too few points are known")
            radius *= 1.6
    return result


def nearest_to(places: np.ndarray, known: np.ndarray, count: int) -> np.ndarray:
    """For each of `places` (m, 2), index the `count` nearest of `known` (n, 2)."""
    both = np.vstack([known, places])
    return nearest(both, np.arange(len(known)), np.arange(len(known), len(both)), count)


def medians(values: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Return the median (m,) of `values` (n,) over each row of `neighbours` (m, k)."""
    ordered, k = np.sort(values[neighbours]), neighbours.shape[1]
    return (ordered[:, (k - 1) // 2] + ordered[:, k // 2]) / 2
