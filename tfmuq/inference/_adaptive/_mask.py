"""A cell's outline, outside which there is no traction."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from tfmuq.errors import InputError
from tfmuq.results import Displacement


@dataclass(frozen=True, eq=False)
class CellMask:
    """`frames` has shape (1 or n_frames, ny, nx), in the loaded images' pixels."""

    frames: np.ndarray
    pixel_size: float
    displacement: Displacement

    @classmethod
    def of(cls, mask: ArrayLike, displacement: Displacement) -> Self:
        frames = np.asarray(mask)
        if frames.ndim not in (2, 3) or frames.dtype.kind not in "buif":
            raise InputError(
                "the mask must be an array of shape (ny, nx) or (n_frames, ny, nx), "
                f"got {frames.dtype} of shape {frames.shape}"
            )
        frames = frames.reshape(-1, *frames.shape[-2:]) > 0
        if len(frames) not in (1, displacement.n_frames):
            raise InputError(
                f"the mask has {len(frames)} frames and the displacement "
                f"{displacement.n_frames}; give one mask, or one for each frame"
            )
        if not frames.any(axis=(1, 2)).all():
            raise InputError(
                "a frame of the mask is empty; the cell must be above zero"
            )
        if frames.all() and len(np.unique(mask)) > 255:
            raise InputError(
                "the mask looks like a photograph; it must be zero off the cells"
            )
        settings = displacement.settings
        if "pixel_size" not in settings:
            raise InputError("a mask needs a displacement that records its pixel size")
        pixel_size = float(settings["pixel_size"])
        _, height, width = frames.shape
        image = settings.get("image_width", width), settings.get("image_height", height)
        last = np.array([displacement.x[-1], displacement.y[-1]]) / pixel_size
        if image != (width, height) or (last >= (width, height)).any():
            raise InputError(
                f"the mask is {width}×{height} px, which is not the bead images' size"
            )
        return cls(frames, pixel_size, displacement)

    def distance(self, frame: int, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return how far (µm) the nodes `x` by `y` are from a cell; 0 out of view.

        The outline was drawn on the loaded gel, so it is widened by as much as the
        gel has moved.
        """
        u = self.displacement
        cell = self.frames[frame % len(self.frames)]
        height, width = cell.shape
        column, row = (
            np.rint((nodes + drift[frame]) / self.pixel_size).astype(int)
            for nodes, drift in ((x, u.drift_x), (y, u.drift_y))
        )
        seen = np.outer((row >= 0) & (row < height), (column >= 0) & (column < width))
        at_nodes = np.ix_(row.clip(0, height - 1), column.clip(0, width - 1))
        distance = ndimage.distance_transform_edt(~cell, self.pixel_size)[at_nodes]
        moved = np.nanpercentile(np.hypot(u.ux[frame], u.uy[frame]), 99.5)
        return seen * np.maximum(distance - moved, 0)
