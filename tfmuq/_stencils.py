"""Symmetric matrices that couple each node of a periodic grid to those near it.

A stencil has shape (ny, 2r + 1, 2r + 1, nx): entry [y, r + dy, r + dx, x] couples
node (y, x) to node (y + dy, x + dx).
"""

from collections.abc import Sequence

import numba
import numpy as np


def apply_stencil(stencil: np.ndarray, fields: np.ndarray) -> np.ndarray:
    """Multiply fields of shape (..., ny, nx) by the matrix."""
    batch = np.ascontiguousarray(fields, float).reshape(-1, *fields.shape[-2:])
    return _apply(stencil, batch).reshape(fields.shape)


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _apply(stencil: np.ndarray, fields: np.ndarray) -> np.ndarray:
    count, ny, nx = fields.shape
    width = stencil.shape[1]
    radius = width // 2
    wrapped = np.empty((count, ny, nx + 2 * radius))
    for index in range(count):
        for row in range(ny):
            source, target = fields[index, row], wrapped[index, row, radius:]
            for column in range(nx):
                target[column] = source[column]
            for column in range(radius):
                wrapped[index, row, column] = source[(column - radius) % nx]
                target[nx + column] = source[column % nx]
    products = np.zeros(fields.shape)
    for row in range(ny):
        for index in range(count):
            target = products[index, row]
            for down in range(width):
                line = wrapped[index, (row + down - radius) % ny]
                for right in range(width):
                    entries, source = stencil[row, down, right], line[right:]
                    for column in range(nx):
                        target[column] += entries[column] * source[column]
    return products


def penalty_stencil(kernels: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Return the matrix of the sum over kernels and nodes of weight · (kernel ⋆ u)².

    The kernels are square and of one size, r + 1; `weights` has shape (ny, nx) and
    belongs to a kernel's middle, entry [r // 2, r // 2].
    """
    size = len(kernels[0])
    pairs = np.zeros((size, size, 2 * size - 1, 2 * size - 1))
    shifted = np.empty((len(weights), size * size, weights.shape[1]))
    for index, (row, column) in enumerate(np.ndindex(size, size)):
        reach = pairs[row, column, size - 1 - row :, size - 1 - column :]
        reach[:size, :size] = sum(kernel[row, column] * kernel for kernel in kernels)
        shift = row - (size - 1) // 2, column - (size - 1) // 2
        shifted[:, index] = np.roll(weights, shift, axis=(0, 1))
    stencil = pairs.reshape(size * size, -1).T @ shifted
    return stencil.reshape(len(weights), *pairs.shape[2:], -1)


def add_stencils(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Add the matrices, whose stencils may differ in radius."""
    narrow, wide = sorted((first, second), key=np.size)
    margin = (wide.shape[1] - narrow.shape[1]) // 2
    middle = slice(margin, wide.shape[1] - margin)
    total = wide.copy()
    total[:, middle, middle] += narrow
    return total
