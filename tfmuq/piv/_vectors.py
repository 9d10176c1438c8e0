"""One frame's measurement in pixels, and its conversion to the public result."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfmuq.piv._windows import WindowGrid
from tfmuq.results import Displacement, Setting


@dataclass(frozen=True, eq=False, kw_only=True)
class Vectors:
    """What a method measures in one frame.

    Attributes
    ----------
    shifts, std : ndarray, shape (2, ny, nx)
        Displacement without the drift, and its standard deviation, in px.
    valid : ndarray of bool, shape (ny, nx)
    drift : ndarray, shape (2,)
        In px.
    rotation : float
        In rad.
    extras : mapping
        The method's own fields of `Displacement`, none of which has a length unit.
    """

    shifts: np.ndarray
    std: np.ndarray
    valid: np.ndarray
    drift: np.ndarray
    rotation: float
    extras: Mapping[str, np.ndarray]

    def calibrated(
        self, grid: WindowGrid, pixel_size: float, settings: Mapping[str, Setting]
    ) -> Displacement:
        (ux, uy), (ux_std, uy_std), (drift_x, drift_y) = (
            pixel_size * pair[:, None] for pair in (self.shifts, self.std, self.drift)
        )
        extras: dict[str, Any] = {name: one[None] for name, one in self.extras.items()}
        return Displacement(
            x=pixel_size * grid.x,
            y=pixel_size * grid.y,
            ux=ux,
            uy=uy,
            ux_std=ux_std,
            uy_std=uy_std,
            valid=self.valid[None],
            drift_x=drift_x,
            drift_y=drift_y,
            rotation=np.array([self.rotation]),
            failure=np.array([""]),
            settings=settings,
            **extras,
        )
