"""What a method of measurement provides, and its conversion to the public result."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfmuq._backend import Array, download
from tfmuq.errors import require_count
from tfmuq.piv._images import BeadImage
from tfmuq.piv._windows import WindowGrid
from tfmuq.results import Displacement, Setting


@dataclass(frozen=True, eq=False, kw_only=True)
class Vectors:
    """What a method measures in one frame, on the host or a GPU.

    Attributes
    ----------
    shifts, std : ndarray, shape (2, ny, nx)
        Displacement without the drift, and its standard deviation, in px.
    valid : ndarray of bool, shape (ny, nx)
    drift : ndarray, shape (2,)
        In px.
    rotation : float
        In rad.
    lengths, extras : mapping
        The method's own fields of `Displacement`: those in px, and the rest.
    settings : mapping
        What the method found in the reference, to be recorded with the settings.
    """

    shifts: Array
    std: Array
    valid: Array
    drift: Array
    rotation: float
    lengths: Mapping[str, Array] = field(default_factory=dict)
    extras: Mapping[str, Array] = field(default_factory=dict)
    settings: Mapping[str, Setting] = field(default_factory=dict)

    def calibrated(
        self, grid: WindowGrid, pixel_size: float, settings: Mapping[str, Setting]
    ) -> Displacement:
        """Return the result in µm, on the host."""
        (ux, uy), (ux_std, uy_std), (drift_x, drift_y) = (
            pixel_size * download(pair)[:, None]
            for pair in (self.shifts, self.std, self.drift)
        )
        extras: dict[str, Any] = {
            name: download(one)[None] for name, one in self.extras.items()
        }
        extras |= {
            name: float(pixel_size) * download(one)[None]
            for name, one in self.lengths.items()
        }
        return Displacement(
            x=pixel_size * grid.x,
            y=pixel_size * grid.y,
            ux=ux,
            uy=uy,
            ux_std=ux_std,
            uy_std=uy_std,
            valid=download(self.valid)[None],
            drift_x=drift_x,
            drift_y=drift_y,
            rotation=np.array([self.rotation]),
            failure=np.array([""]),
            settings={**settings, **self.settings},
            **extras,
        )


FrameMeasurer = Callable[[BeadImage, np.ndarray | None, np.random.Generator], Vectors]
"""Measures a deformed frame, given roughly how far (px) it has moved as a whole.

That is None where the images are not to be aligned.
"""


@dataclass(frozen=True, kw_only=True)
class WindowMethod(ABC):
    """A method, whose fields are its options of `measure_displacement`."""

    window: int
    spacing: int | None = None

    def __post_init__(self) -> None:
        require_count("window (px)", self.window, 8)
        if self.spacing is not None:
            require_count("spacing (px)", self.spacing, 1)

    def grid(self, image_shape: tuple[int, ...]) -> WindowGrid:
        spacing = self.spacing or self.window // 2
        return WindowGrid.covering(image_shape, self.window, spacing)

    @abstractmethod
    def against(self, reference: BeadImage, grid: WindowGrid) -> FrameMeasurer:
        """Do the work that all frames of a series share."""
