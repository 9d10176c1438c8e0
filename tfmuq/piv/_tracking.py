"""Following every bead: coarse correlation, then Gauss-Newton steps on the residual."""

import warnings
from dataclasses import replace

import numpy as np

from tfmuq.errors import TfmWarning
from tfmuq.piv._beads import BeadMap, smooth_to
from tfmuq.piv._correlation import SUBPIXEL_FITS, WindowPairs
from tfmuq.piv._images import BeadImage
from tfmuq.piv._neighbours import fill_by_median, is_stray, require_match
from tfmuq.piv._passes import predict_offsets, resample
from tfmuq.piv._residuals import BeadShifts, residual_shifts
from tfmuq.piv._warp import Warp
from tfmuq.piv._windows import WindowGrid

_SMALLEST_SEARCH = 32  # px; a smaller window holds too few beads to correlate
_MUCH_UNMATCHED = 0.02
_MAX_STEPS = 10
# A step is exact to second order, so a warp this close (px) needs no further one.
_SETTLED = 0.2


def track_beads(
    reference: BeadImage,
    beads: BeadMap,
    deformed: BeadImage,
    shift: np.ndarray,
    window: int,
) -> tuple[BeadShifts, Warp]:
    """Return each bead's whole shift, and a smooth field through them.

    `shift` is the beads' common motion, roughly, and `window` the finest detail that
    the field need follow, both in px.
    """
    warp = _correlate(reference, deformed, shift, window)
    smoothed = smooth_to(deformed.evened, beads.blur)
    for _ in range(_MAX_STEPS):
        found = residual_shifts(beads, warp.pull_back(smoothed))
        before = warp.at(found.position)
        # A bead moves whole, so its residual is to the warp's mean over it.
        total = warp.blurred(beads.width).at(found.position) + found.shift
        # A long step is a rough one, and no bead may bend the warp on its own.
        std = np.sqrt(found.std**2 + 0.03**2 + 0.02 * (found.shift**2).sum(axis=0))
        warp = warp.fitted(found.position, total, std)
        moved = np.hypot(*(warp.at(found.position) - before))
        if np.count_nonzero(moved > _SETTLED + found.std) <= 2e-4 * len(moved):
            break
    if found.unmatched > _MUCH_UNMATCHED:
        warnings.warn(
            f"{found.unmatched:.0%} of the beads lie in regions that do not match "
            "between the images, and were left out. If the cell is there, it may "
            "move them too far",
            TfmWarning,
            stacklevel=2,
        )
    return replace(found, shift=total), warp


def _correlate(
    reference: BeadImage, deformed: BeadImage, shift: np.ndarray, window: int
) -> Warp:
    """Find the field to about a pixel, with windows that halve in size."""
    shape, fit = reference.live.shape, SUBPIXEL_FITS["gaussian"]
    coarse, fine = (
        WindowGrid.covering(shape, size, size // 2)
        for factor in (2, 1)
        for size in [min(factor * max(window, _SMALLEST_SEARCH), min(shape) // 2)]
    )
    offset = predict_offsets(reference.voting, deformed.voting, coarse, shift, 1)
    shifts = WindowPairs(reference.voting, deformed.voting, coarse, offset).shifts(fit)
    require_match(shifts, coarse)
    shifts[:, is_stray(shifts, 1.0)] = np.nan
    warp = Warp.uniform(shape, min(window, _SMALLEST_SEARCH) / 2, shift)
    nodes = resample(fill_by_median(shifts), coarse, *warp.nodes)
    warp = replace(warp, coefficients=nodes)

    pulled = np.nan_to_num(warp.pull_back(deformed.voting), copy=False)
    still = np.zeros_like(fine.corners)
    rest = WindowPairs(reference.voting, pulled, fine, still).shifts(fit)
    found = np.isfinite(rest[0]) & ~is_stray(rest, 1.0)
    points = np.array(np.meshgrid(fine.x, fine.y))[:, found]
    total = warp.at(points) + rest[:, found]
    return warp.fitted(points, total, np.full(found.sum(), 0.3))
