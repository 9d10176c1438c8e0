"""A coarse look at a whole pair of images: do they match, and where is the cell?"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from tfmuq._backend import Array, download
from tfmuq.errors import InputError
from tfmuq.piv._correlation import SUBPIXEL_FITS, WindowPairs
from tfmuq.piv._images import BeadImage
from tfmuq.piv._neighbours import is_stray, require_match
from tfmuq.piv._passes import predict_offsets
from tfmuq.piv._windows import WindowGrid

_SIZES = (64, 128, 256)  # px
_TREND = 3.0  # windows; broader motion is drift, a turn or the optics


def correlate_windows(
    reference: Array, deformed: Array, shift: np.ndarray, size: int, passes: int = 1
) -> tuple[WindowGrid, np.ndarray]:
    """Return plain shifts (2, ny, nx) in px, NaN where unlike their neighbours'.

    The windows overlap only in a small image. Raises InputError where a measurement
    in such windows would find that the beads do not match.
    """
    spacing = size if min(reference.shape) >= 6 * size else size // 2
    grid = WindowGrid.covering(reference.shape, size, spacing)
    offset = predict_offsets(reference, deformed, grid, shift, passes - 1)
    pairs = WindowPairs(reference, deformed, grid, offset)
    shifts = download(pairs.shifts(SUBPIXEL_FITS["gaussian"]))
    require_match(shifts, grid)
    return grid, np.where(is_stray(shifts, size / 6, scatters=0), np.nan, shifts)


@dataclass(frozen=True, eq=False)
class Survey:
    """Two images, their common `shift` (x, y), and coarse `shifts` beyond it, in px."""

    reference: BeadImage
    deformed: BeadImage
    shift: np.ndarray
    grid: WindowGrid
    shifts: np.ndarray

    @classmethod
    def of(cls, reference: BeadImage, deformed: BeadImage, *, align: bool) -> Self:
        """Use the first windows that match; raise InputError if none do."""
        shift = align * reference.thumbnail.shift_to(deformed.thumbnail)
        images, largest = (reference.voting, deformed.voting), min(reference.live.shape)
        for size in sorted({min(size, max(largest // 2, 8)) for size in _SIZES}):
            with suppress(InputError):
                grid, shifts = correlate_windows(*images, shift, size)
                if np.isfinite(shifts).any():
                    shifts -= shift[:, None, None]
                    return cls(reference, deformed, shift, grid, shifts)
        raise InputError("the images do not match")

    @cached_property
    def activity(self) -> np.ndarray:
        """The square of each window's own motion, shape (ny, nx), in px².

        It is a product with the neighbours' motion, in which noise averages to zero.
        """
        known = np.isfinite(self.shifts[0])
        ny, nx = known.shape
        basis = np.stack([np.ones((ny, nx)), *np.indices((ny, nx))], axis=-1)
        plane = np.linalg.lstsq(basis[known], self.shifts[:, known].T)[0]
        own = np.nan_to_num(self.shifts - np.moveaxis(basis @ plane, -1, 0))
        own -= known * ndimage.gaussian_filter(own, _TREND, axes=(1, 2))
        cross = np.array([[[0, 1, 0], [1, 0, 1], [0, 1, 0]]]) / 4
        return (own * ndimage.correlate(own, cross, mode="constant")).sum(axis=0)

    @property
    def motion(self) -> float:
        """The RMS over the image of the motion that the cell causes, in px."""
        return float(np.sqrt(max(self.activity.mean(), 0)))

    @property
    def reach(self) -> float:
        """How far all but the furthest windows moved, beyond `shift`, in px."""
        return float(np.nanquantile(np.hypot(*self.shifts), 0.99))

    def busiest_tiles(self, side: int) -> tuple[Array, Array]:
        """Cut about `side`² px from both images, where the gel is most deformed.

        The second tile is cut `shift` further on.
        """
        shift = self.shift[::-1]
        room = np.array(self.reference.live.shape) - abs(shift)
        shape = np.minimum(room, side**2 // np.minimum(room[::-1], side))
        width = shape / self.grid.spacing / 4
        busy = ndimage.gaussian_filter(self.activity, width, mode="constant")
        row, column = np.unravel_index(busy.argmax(), busy.shape)
        centre = np.array([self.grid.y[row], self.grid.x[column]])
        low = np.maximum(-shift, 0)
        corner = np.clip((centre - shape / 2).astype(int), low, low + room - shape)
        first, second = (
            image.live[top : top + shape[0], left : left + shape[1]]
            for image, (top, left) in [
                (self.reference, corner),
                (self.deformed, corner + shift),
            ]
        )
        return first, second
