"""Cubic B-spline fields, seen at scattered points."""

from dataclasses import dataclass
from typing import Self

import numba
import numpy as np


def cubic_weights(position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first of the four nodes that act at each position, and their weights.

    Positions have shape (n,) and count node spacings; the weights have shape (n, 4).
    """
    node = np.floor(position)
    t = position - node
    s = 1 - t
    weights = [s**3, 3 * t * t * (t - 2) + 4, 3 * s * s * (s - 2) + 4, t**3]
    return node.astype(np.int64) - 1, np.stack(weights, axis=-1) / 6


@dataclass(frozen=True, eq=False)
class SplineSites:
    """The matrix S from a spline's coefficients (ny, nx) to its values at n points."""

    shape: tuple[int, int]
    corner: np.ndarray
    across: np.ndarray
    down: np.ndarray

    @classmethod
    def at(cls, position: np.ndarray, shape: tuple[int, int]) -> Self:
        """`position` has shape (2, n), holds (x, y) and counts node spacings."""
        (left, across), (top, down) = map(cubic_weights, position)
        inside = (
            (left >= 0) & (left + 4 <= shape[1]) & (top >= 0) & (top + 4 <= shape[0])
        )
        if not inside.all():
            raise ValueError("a point lies outside the spline's grid")
        return cls(shape, top * shape[1] + left, across, down)

    def sample(self, coefficients: np.ndarray) -> np.ndarray:
        """Apply S to shape (..., ny, nx), giving (..., n)."""
        flat = np.ascontiguousarray(coefficients, float).reshape(
            -1, np.prod(self.shape)
        )
        values = _sample(flat, self.corner, self.across, self.down, self.shape[1])
        return values.reshape(*coefficients.shape[:-2], -1)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Apply Sᵀ to shape (..., n), giving (..., ny, nx)."""
        flat = np.ascontiguousarray(values, float).reshape(-1, len(self.corner))
        fields = np.zeros((len(flat), np.prod(self.shape)))
        _spread(flat, self.corner, self.across, self.down, self.shape[1], fields)
        return fields.reshape(*values.shape[:-1], *self.shape)

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """Return Sᵀ diag(weights) S as a stencil of radius 3."""
        ny, nx = self.shape
        entries = _gram(weights, self.corner, self.across, self.down, ny, nx)
        return np.ascontiguousarray(entries.reshape(ny, nx, 7, 7).transpose(0, 2, 3, 1))


@numba.njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})
def _sample(
    fields: np.ndarray,
    corner: np.ndarray,
    across: np.ndarray,
    down: np.ndarray,
    nx: int,
) -> np.ndarray:
    values = np.empty((len(fields), len(corner)))
    for index in range(len(fields)):
        field = fields[index]
        for point in range(len(corner)):
            total = 0.0
            for row in range(4):
                line = 0.0
                for column in range(4):
                    node = np.uint64(corner[point] + row * nx + column)
                    line += across[point, column] * field[node]
                total += down[point, row] * line
            values[index, point] = total
    return values


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _spread(
    values: np.ndarray,
    corner: np.ndarray,
    across: np.ndarray,
    down: np.ndarray,
    nx: int,
    fields: np.ndarray,
) -> None:
    for index in range(len(fields)):
        field = fields[index]
        for point in range(len(corner)):
            for row in range(4):
                share = values[index, point] * down[point, row]
                for column in range(4):
                    node = np.uint64(corner[point] + row * nx + column)
                    field[node] += share * across[point, column]


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _gram(
    weights: np.ndarray,
    corner: np.ndarray,
    across: np.ndarray,
    down: np.ndarray,
    ny: int,
    nx: int,
) -> np.ndarray:
    entries = np.zeros(ny * nx * 49)
    basis = np.empty((4, 4))
    for point in range(len(corner)):
        for row in range(4):
            for column in range(4):
                basis[row, column] = down[point, row] * across[point, column]
        for row in range(4):
            for column in range(4):
                share = weights[point] * basis[row, column]
                node = corner[point] + row * nx + column
                first = node * 49 + (3 - row) * 7 + 3 - column
                for other_row in range(4):
                    for other_column in range(4):
                        entry = np.uint64(first + other_row * 7 + other_column)
                        entries[entry] += share * basis[other_row, other_column]
    return entries
