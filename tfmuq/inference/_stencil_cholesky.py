"""Sparse Cholesky factorisation of a stencil matrix on the host, front by front.

SuperLU is many times slower on wide stencils. `_level_cholesky` is the GPU's twin.
"""

from dataclasses import dataclass
from typing import Self

import numba
import numpy as np

from tfmuq._runtime import thread_map
from tfmuq.errors import SolverError
from tfmuq.inference._dissection import INDEFINITE, Front, dissect

_LEAF_NODES = 64

_Block = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A front's nodes, the inverse of its own Cholesky factor, and its rows of Lᵀ."""


@dataclass(frozen=True, eq=False)
class StencilCholesky:
    """Solves A x = b for a symmetric positive definite stencil matrix."""

    blocks: list[_Block]

    @classmethod
    def of(cls, stencil: np.ndarray) -> Self:
        ny, width, _, nx = stencil.shape
        blocks: list[_Block] = []
        root = dissect((ny, nx), width // 2, _LEAF_NODES)
        try:
            _eliminate(root, stencil, np.zeros(ny * nx, np.int64), blocks, fork=True)
        except np.linalg.LinAlgError as error:
            raise SolverError(INDEFINITE) from error
        return cls(blocks)

    def solve(self, fields: np.ndarray) -> np.ndarray:
        """Solve for each field of shape (..., ny, nx)."""
        values = fields.reshape(-1, fields.shape[-2] * fields.shape[-1]).T.astype(
            np.float32, order="C"
        )
        for nodes, inverse, coupling in self.blocks:
            _forward(nodes, inverse, coupling, values)
        for nodes, inverse, coupling in reversed(self.blocks):
            _backward(nodes, inverse, coupling, values)
        return values.T.astype(float, order="C").reshape(fields.shape)


def _eliminate(
    front: Front,
    stencil: np.ndarray,
    place: np.ndarray,
    blocks: list[_Block],
    *,
    fork: bool,
) -> np.ndarray:
    """Append the subtree's blocks, and return what it takes from its border's matrix.

    `place` is scratch space. With `fork`, the first two halves get a thread each.
    """
    if fork and len(front.children) == 2:
        parts: list[list[_Block]] = [[], []]
        updates = thread_map(
            lambda i: _eliminate(
                front.children[i], stencil, place.copy(), parts[i], fork=False
            ),
            range(2),
        )
        blocks += parts[0] + parts[1]
    else:
        updates = [
            _eliminate(child, stencil, place, blocks, fork=fork)
            for child in front.children
        ]
    rows = _gather(stencil, front.nodes, front.size, place)
    for child, update in zip(front.children, updates, strict=True):
        _add_rows(rows, place[child.nodes[child.size :]], update)
    inverse = np.linalg.inv(np.linalg.cholesky(rows[:, : front.size]))
    coupling = inverse @ rows[:, front.size :]
    # Single precision halves the time of a solve, and a preconditioner needs no more.
    blocks.append(
        (front.nodes, inverse.astype(np.float32), coupling.astype(np.float32))
    )
    loss = coupling.T @ coupling
    for child, update in zip(front.children, updates, strict=True):
        _add_border(loss, place[child.nodes[child.size :]] - front.size, update)
    return loss


@numba.njit(cache=True, nogil=True)
def _gather(
    stencil: np.ndarray, nodes: np.ndarray, size: int, place: np.ndarray
) -> np.ndarray:
    """Return the matrix's rows for a front's own nodes, noting each node's place."""
    ny, width, _, nx = stencil.shape
    for index, node in enumerate(nodes):
        place[node] = index
    rows = np.zeros((size, len(nodes)))
    for index in range(size):
        y, x = divmod(nodes[index], nx)
        for down in range(width):
            line = (y + down - width // 2) % ny * nx
            for right in range(width):
                other = line + (x + right - width // 2) % nx
                # Nodes eliminated earlier have stale places.
                if place[other] < len(nodes) and nodes[place[other]] == other:
                    rows[index, place[other]] += stencil[y, down, right, x]
    return rows


@numba.njit(cache=True, nogil=True)
def _add_rows(rows: np.ndarray, places: np.ndarray, loss: np.ndarray) -> None:
    for i in range(len(places)):
        if places[i] < len(rows):
            target, source = rows[places[i]], loss[i]
            for j in range(len(places)):
                target[np.uint64(places[j])] -= source[j]


@numba.njit(cache=True, nogil=True)
def _add_border(total: np.ndarray, places: np.ndarray, loss: np.ndarray) -> None:
    kept = np.flatnonzero(places >= 0).astype(np.uint32)
    targets = places[kept].astype(np.uint32)
    for i in range(len(kept)):
        target, source = total[targets[i]], loss[kept[i]]
        for j in range(len(kept)):
            target[targets[j]] += source[kept[j]]


@numba.njit(cache=True, nogil=True)
def _rows(values: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    taken = np.empty((len(nodes), values.shape[1]), values.dtype)
    for index, node in enumerate(nodes):
        target, source = taken[index], values[node]
        for column in range(len(source)):
            target[column] = source[column]
    return taken


@numba.njit(cache=True, nogil=True)
def _put(
    values: np.ndarray, nodes: np.ndarray, rows: np.ndarray, subtract: bool
) -> None:
    for index, node in enumerate(nodes):
        target, source = values[node], rows[index]
        for column in range(len(source)):
            target[column] = (
                target[column] - source[column] if subtract else source[column]
            )


@numba.njit(cache=True, nogil=True)
def _forward(
    nodes: np.ndarray, inverse: np.ndarray, coupling: np.ndarray, values: np.ndarray
) -> None:
    own = nodes[: len(inverse)]
    solved = inverse @ _rows(values, own)
    _put(values, own, solved, False)
    if coupling.size:
        _put(values, nodes[len(own) :], coupling.T @ solved, True)


@numba.njit(cache=True, nogil=True)
def _backward(
    nodes: np.ndarray, inverse: np.ndarray, coupling: np.ndarray, values: np.ndarray
) -> None:
    own = nodes[: len(inverse)]
    known = _rows(values, own)
    if coupling.size:
        known -= coupling @ _rows(values, nodes[len(own) :])
    _put(values, own, inverse.T @ known, False)
