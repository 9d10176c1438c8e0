"""Circular cross-correlation by FFT, and the position of its peak."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.fft

from tfmuq._runtime import thread_map
from tfmuq.piv._windows import WindowGrid, cut_windows


def correlate(reference: np.ndarray, deformed: np.ndarray) -> np.ndarray:
    """Return sum over p of deformed(p) · reference(p - lag), lag 0 first.

    Both have shape (..., ny, nx) and broadcast; `deformed` has the full shape.
    """
    spectrum = scipy.fft.rfft2(deformed)
    template = scipy.fft.rfft2(reference)
    spectrum *= np.conjugate(template, out=template)
    # In two steps, because irfft2 would copy its input.
    spectrum = scipy.fft.ifft(spectrum, axis=-2, overwrite_x=True)
    return scipy.fft.irfft(spectrum, deformed.shape[-1])


def _gaussian(stencil: np.ndarray) -> np.ndarray:
    """Three points along each axis; fails where one of them is not positive."""
    return np.log(np.array([stencil[..., 1, :], stencil[..., :, 1]]))


def _polynomial(stencil: np.ndarray) -> np.ndarray:
    """Least squares of ax² + bx + cy² + dy + e, which sums the stencil's lines."""
    return np.array([stencil.sum(axis=-2), stencil.sum(axis=-1)])


@dataclass(frozen=True)
class SubpixelFit:
    """Reduces a 3×3 stencil to the two profiles whose parabolas give the peak."""

    profiles: Callable[[np.ndarray], np.ndarray]
    uses_corners: bool


SUBPIXEL_FITS = {
    "gaussian": SubpixelFit(_gaussian, uses_corners=False),
    "polynomial": SubpixelFit(_polynomial, uses_corners=True),
}


def refine_peaks(
    peak: np.ndarray, stencil: np.ndarray, shape: tuple[int, ...], fit: SubpixelFit
) -> np.ndarray:
    """Turn whole-pixel peaks into shifts.

    Parameters
    ----------
    peak : ndarray of int, shape (...)
        Flat index of the maximum in a correlation plane of `shape`.
    stencil : ndarray, shape (..., 3, 3)
        The correlation around it.

    Returns
    -------
    ndarray, shape (2, ...)
        In px. NaN where the fit fails or the lag is too long for its sign to be known.
    """
    period = np.reshape(shape[::-1], (2,) + (1,) * peak.ndim)
    lag = (np.array(np.divmod(peak, shape[1])[::-1]) + period // 2) % period
    lag -= period // 2
    with np.errstate(divide="ignore", invalid="ignore"):
        before, top, after = np.moveaxis(fit.profiles(stencil), -1, 0)
        curvature = before - 2 * top + after
        offset = (before - after) / (2 * curvature)
    found = (curvature < 0) & (abs(offset) <= 1) & (2 * abs(lag) + 2 < period)
    return np.where(found.all(axis=0), lag + offset, np.nan)


def locate_peaks(planes: np.ndarray, fit: SubpixelFit) -> np.ndarray:
    """Return the shift (2, n), in px, that each plane of (n, ny, nx) peaks at."""
    count, height, width = planes.shape
    peak = planes.reshape(count, -1).argmax(axis=1)
    row, column = np.divmod(peak[:, None, None], width)
    step = np.arange(-1, 2)
    stencil = planes[
        np.arange(count)[:, None, None],
        (row + step[:, None]) % height,
        (column + step) % width,
    ]
    return refine_peaks(peak, stencil, (height, width), fit)


@dataclass(frozen=True, eq=False)
class WindowPairs:
    """Windows of the reference, and their shifted partners in the deformed image.

    `offset` has shape (2, ny * nx) and is in whole px.
    """

    reference: np.ndarray
    deformed: np.ndarray
    grid: WindowGrid
    offset: np.ndarray

    def map(self, work: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """Measure every pair of windows, in batches.

        `work` takes zero-mean reference windows and deformed windows, each of shape
        (n, size, size), and returns shifts of shape (..., 2, n). The result includes
        the offset and has shape (..., 2, ny, nx), with NaN where most of the
        deformed window lies outside its image.
        """
        size, corners = self.grid.size, self.grid.corners
        moved = corners + self.offset

        def measure(batch: slice) -> np.ndarray:
            return work(
                cut_windows(self.reference, corners[:, batch], size, centred=True),
                cut_windows(self.deformed, moved[:, batch], size),
            )

        shifts = np.concatenate(thread_map(measure, self.grid.batches()), axis=-1)
        limit = np.array(self.deformed.shape[::-1])[:, None]
        inside = np.clip(moved + size, 0, limit) - np.clip(moved, 0, limit)
        shifts += np.where(2 * inside.prod(axis=0) > size**2, self.offset, np.nan)
        return shifts.reshape(*shifts.shape[:-1], *self.grid.shape)

    def shifts(self, fit: SubpixelFit) -> np.ndarray:
        """Run one plain PIV pass; the result has shape (2, ny, nx) and is in px."""
        return self.map(
            lambda first, second: locate_peaks(correlate(first, second), fit)
        )
