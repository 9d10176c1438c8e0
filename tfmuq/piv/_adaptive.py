"""The adaptive method's measurement: every bead's shift, then each window's."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tfmuq._rigid import fit_rigid_motion
from tfmuq.piv._images import BeadImage
from tfmuq.piv._tiles import smooth_field, window_vectors
from tfmuq.piv._tracking import Tracker
from tfmuq.piv._vectors import FrameMeasurer, Vectors, WindowMethod
from tfmuq.piv._windows import WindowGrid

_WINDOW = 32  # px


@dataclass(frozen=True, kw_only=True)
class AdaptivePiv(WindowMethod):
    window: int = _WINDOW

    def against(self, reference: BeadImage, grid: WindowGrid) -> FrameMeasurer:
        return partial(_measure, Tracker.of(reference), grid)


def _measure(
    tracker: Tracker,
    grid: WindowGrid,
    deformed: BeadImage,
    shift: np.ndarray | None,
    rng: np.random.Generator,
) -> Vectors:
    beads, shape = tracker.track(deformed, shift), deformed.live.shape
    field = smooth_field(beads, shape, min(grid.size, _WINDOW) / 2)
    shifts, std = window_vectors(beads, field, grid)

    # The drift comes off the beads too, so it is fitted in windows of a fixed size.
    size = min(_WINDOW, min(shape) // 2)
    fixed, rigid = WindowGrid.covering(shape, size, size // 2), shifts
    if (fixed.size, fixed.spacing) != (grid.size, grid.spacing):
        rigid, _ = window_vectors(beads, smooth_field(beads, shape, size / 2), fixed)
    drift, turn = fit_rigid_motion(rigid, np.isfinite(rigid[0]), fixed.x, fixed.y)

    names = "bead_x", "bead_y", "bead_ux", "bead_uy", "bead_std", "bead_sigma"
    columns = np.vstack(
        [beads.position, beads.shift - drift[:, None], beads.std, beads.sigma]
    )
    return Vectors(
        shifts=shifts - drift[:, None, None],
        std=std,
        valid=np.isfinite(shifts[0]),
        drift=drift,
        rotation=turn,
        lengths=dict(zip(names, columns.astype(np.float32), strict=True)),
        # Rounded, or the last bits would tell one device's settings from another's.
        settings={
            "bead_spacing": round(tracker.bead_spacing, 2),
            "bead_width": round(tracker.bead_width, 2),
        },
    )
