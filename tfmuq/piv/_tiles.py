"""From beads' shifts to one vector, with an error bar, for each window."""

from dataclasses import replace

import numba
import numpy as np

from tfmuq.piv._kriging import NEIGHBOURS, krige
from tfmuq.piv._points import nearest
from tfmuq.piv._tracking import BeadShifts
from tfmuq.piv._warp import Warp
from tfmuq.piv._windows import WindowGrid

# The image's usual scatter counts as this many degrees of freedom in each window's.
_POOLED_FREEDOM = 14


def smooth_field(beads: BeadShifts, shape: tuple[int, ...], spacing: float) -> Warp:
    """Lay a thin plate through the beads, with nodes `spacing` px apart."""
    # No bead may bend the plate on its own.
    std, n = np.hypot(beads.std, 0.03), len(beads.std)
    field = Warp.uniform(shape, spacing, np.zeros(2))
    # The fit is brief, and so needs a good start, above all where there are no beads.
    nodes = np.reshape(np.meshgrid(*field.nodes), (2, -1))
    places = np.hstack([beads.position, nodes]).T.copy()
    known, asked = np.split(np.arange(len(places)), [n])
    around = nearest(places, known, asked, min(NEIGHBOURS, n - 1))
    start, _ = krige(places, beads.shift.T.copy(), std**2, asked, around)
    field = replace(
        field, coefficients=start.T.reshape(field.coefficients.shape).copy()
    )
    return field.fitted(field.sites(beads.position), beads.shift, std)


def window_vectors(
    beads: BeadShifts, warp: Warp, grid: WindowGrid
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a plane to each window's beads; return its centre value and that value's σ.

    A plain mean would describe wherever the beads happen to lie. The error bar comes
    from the beads' scatter about the plane, so it holds what pixel noise cannot
    explain. Both results have shape (2, ny, nx), are in px, and are NaN where a window
    has no bead.
    """
    # Beads that stand apart from the smooth field lose weight.
    misfit = ((beads.shift - warp.at(beads.position)) ** 2).sum(axis=0) / beads.std**2
    weight = beads.std**-2 / np.maximum(1, misfit / (10 * np.median(misfit) + 1e-6))
    centres = grid.centres
    guess = warp.at(centres)
    sums, count = _window_sums(
        beads.position - centres[:, :1],
        beads.shift,
        weight,
        guess,
        grid.size,
        grid.spacing,
        *grid.shape,
    )
    # A window whose centre has left the view could only be guessed from its rim.
    ends = centres + guess
    wanted = ((ends >= 0) & (ends < np.array(warp.image_shape)[::-1, None])).all(axis=0)
    column, row = np.rint((beads.position - centres[:, :1]) / grid.spacing).astype(int)
    wanted[np.ravel_multi_index((row, column), grid.shape, mode="clip")] = True
    seen = np.flatnonzero(count * wanted)
    sums = sums[seen]
    normal, moments, squares = sums[:, :3, :3], sums[:, :3, 3:], sums[:, 3:, 3:]

    # The smooth field's slope stands in where too few beads fix it.
    across = grid.size - 1
    steps = across / 2 * np.eye(2)[..., None] * [1, -1]
    edges = centres.take(seen, axis=1)[:, None, None] + steps[..., None]
    ends = warp.at(edges.reshape(2, -1)).reshape(edges.shape)
    slope = (ends[:, :, 0] - ends[:, :, 1]).transpose(2, 1, 0) / across
    doubt = (slope**2).mean(axis=(1, 2), keepdims=True) + 1e-12
    doubt = (doubt + np.median(doubt)) / 4  # it may be off by half
    ridge = np.diag([0.0, 1, 1]) / doubt
    inverse = np.linalg.inv(normal + ridge)
    # That slope has seen these beads' noise, so their scatter is judged without it.
    plane = inverse @ moments
    residual = squares - 2 * plane.mT @ moments + plane.mT @ normal @ plane
    scatter = np.maximum(np.trace(residual, axis1=1, axis2=2), 0)
    hat = inverse @ normal
    freedom = 2 * (count[seen] - np.trace(2 * hat - hat @ hat, axis1=1, axis2=2))
    usual = _usual_scatter(scatter, freedom)
    # Less 2, for the variance of Student's t: the scale is itself uncertain.
    scale = (_POOLED_FREEDOM * usual + scatter) / (_POOLED_FREEDOM + freedom - 2)

    shifts, std = np.full((2, *guess.shape), np.nan)
    centre = (plane + inverse @ ridge[..., 1:] @ slope)[:, 0].T
    shifts[:, seen] = guess.take(seen, axis=1) + centre
    std[:, seen] = np.sqrt(scale * inverse[:, 0, 0])
    return shifts.reshape(2, *grid.shape), std.reshape(2, *grid.shape)


def _usual_scatter(scatter: np.ndarray, freedom: np.ndarray) -> np.ndarray | float:
    """The beads' variance in units of their own error bars, robustly."""
    enough = np.flatnonzero(freedom > 1.5)
    if len(enough) < 4:
        return 1.0
    # The median of χ² falls short of its degrees of freedom by about 2/3.
    return np.median(scatter[enough] / (freedom[enough] - 0.65))


@numba.njit(cache=True, nogil=True)
def _window_sums(
    position: np.ndarray,
    shift: np.ndarray,
    weight: np.ndarray,
    guess: np.ndarray,
    size: int,
    spacing: int,
    ny: int,
    nx: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Sum the weighted products of (1, x, y, ux, uy), about each window's centre.

    `position` counts from the first centre. Also returns each window's count of beads.
    """
    sums = np.zeros((ny * nx, 5, 5))
    count = np.zeros(ny * nx, np.int64)
    for bead in range(len(weight)):
        x, y = position[0, bead], position[1, bead]
        left, right = int((x - size / 2) // spacing), int((x + size / 2) // spacing)
        top, bottom = int((y - size / 2) // spacing), int((y + size / 2) // spacing)
        for row in range(max(top + 1, 0), min(bottom + 1, ny)):
            for column in range(max(left + 1, 0), min(right + 1, nx)):
                index = row * nx + column
                terms = (
                    1.0,
                    x - column * spacing,
                    y - row * spacing,
                    shift[0, bead] - guess[0, index],
                    shift[1, bead] - guess[1, index],
                )
                count[index] += 1
                for i in range(5):
                    for j in range(5):
                        sums[index, i, j] += weight[bead] * terms[i] * terms[j]
    return sums, count
