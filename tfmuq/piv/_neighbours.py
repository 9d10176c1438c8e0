"""Judging and filling vectors by the vectors around them.

Shifts have shape (2, ny, nx), are in px, and are NaN where a window has none.
"""

import numpy as np
from scipy import ndimage

from tfmuq.errors import InputError
from tfmuq.piv._windows import WindowGrid


def _around(shifts: np.ndarray, step: int = 1) -> np.ndarray:
    """Stack the eight vectors `step` nodes away along a new last axis."""
    ny, nx = shifts.shape[1:]
    padded = np.pad(
        shifts, [(0, 0), (step, step), (step, step)], constant_values=np.nan
    )
    starts = (0, step, 2 * step)
    return np.stack(
        [
            padded[:, row : row + ny, column : column + nx]
            for row in starts
            for column in starts
            if (row, column) != (step, step)
        ],
        axis=-1,
    )


def _median(values: np.ndarray) -> np.ndarray:
    """Median over the last axis without NaN; far quicker than `nanmedian` here."""
    ordered = np.sort(values)
    count = np.isfinite(ordered).sum(axis=-1, keepdims=True)
    middle = np.concatenate([np.maximum(count - 1, 0) // 2, count // 2], axis=-1)
    return np.take_along_axis(ordered, middle, axis=-1).mean(axis=-1)


def fill_by_median(shifts: np.ndarray) -> np.ndarray:
    """Give each missing vector its neighbours' median; holes take their rim's."""
    filled = np.where(np.isnan(shifts), _median(_around(shifts)), shifts)
    hole = np.isnan(filled[0])
    if hole.any():
        row, column = ndimage.distance_transform_edt(
            hole, return_distances=False, return_indices=True
        )
        filled = filled[:, row, column]
    return filled


def is_stray(shifts: np.ndarray, tolerance: float, scatters: float = 3) -> np.ndarray:
    """Find vectors far from their neighbours' median, given how those scatter.

    This is the normalised median test, for differences above `tolerance` px.
    """
    around = _around(shifts)
    centre = _median(around)
    scatter = _median(np.hypot(*(around - centre[..., None])))
    return np.hypot(*(shifts - centre)) > tolerance + scatters * scatter


def require_match(shifts: np.ndarray, grid: WindowGrid) -> None:
    """Refuse vectors that could have come from two unrelated images."""
    # Overlapping windows share their false peaks, so compare those that do not.
    step = min(-(-grid.size // grid.spacing), max(grid.shape) - 1)
    gap = np.hypot(*(_around(shifts, step) - shifts[..., None]))
    compared = np.isfinite(gap).sum()
    agreeing = (gap < max(grid.size / 8, 1.5)).sum()
    found = np.isfinite(shifts[0])
    if found.mean() < 0.02 or agreeing < max(0.45 * compared, min(8, found.size)):
        raise InputError(
            f"the beads do not match between the images in {grid.size} px windows. "
            "Check that both show the same place in focus; if they do, try a larger "
            "window"
        )
