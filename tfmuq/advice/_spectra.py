"""How much of a field lies at each wavelength."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.fft

from tfmuq.results import Traction

_RINGS_PER_OCTAVE = 4
_HALVED_WAVELENGTH = 1.657  # windows; sinc(1 / 1.657) = 1/2
_FADE = 0.12  # of each side


@dataclass(frozen=True, eq=False)
class Rings:
    """The Fourier modes of a grid, in rings of like wavelength, the longest first.

    `wavelength` is each ring's, in the unit of the grid's spacing, and `count` its
    number of modes. Only waves that the grid shows in every direction are counted.
    """

    wavelength: np.ndarray
    count: np.ndarray
    ring: np.ndarray
    taper: np.ndarray

    @classmethod
    def on_grid(cls, shape: tuple[int, ...], spacing: float) -> Self:
        fy, fx = map(scipy.fft.fftfreq, shape)
        frequency = np.hypot(fx, fy[:, None])
        frequency[0, 0] = 1
        steps = np.floor(-_RINGS_PER_OCTAVE * np.log2(2 * frequency) + 1e-9)
        levels = np.unique(steps[steps >= 0])[::-1]
        ring = np.where(steps >= 0, np.searchsorted(-levels, -steps), len(levels))
        return cls(
            wavelength=2 * spacing * 2 ** ((levels + 0.5) / _RINGS_PER_OCTAVE),
            count=np.bincount(ring.ravel())[:-1],
            ring=ring.ravel(),
            taper=np.outer(*map(_faded_ends, shape)),
        )

    def power(self, fields: np.ndarray) -> np.ndarray:
        """Each ring's part of the mean square of `fields`, shape (..., ny, nx).

        It is summed over the leading axes. The edges are faded out first, as a jump
        between opposite ones would pass for fine detail.
        """
        centred = fields - fields.mean(axis=(-2, -1), keepdims=True)
        modes = abs(scipy.fft.fft2(centred * self.taper, norm="ortho")) ** 2
        total = modes.reshape(-1, self.ring.size).sum(axis=0)
        return np.bincount(self.ring, total)[:-1] / np.sum(self.taper**2)


def _faded_ends(length: int) -> np.ndarray:
    inward = 0.5 - abs((np.arange(length) + 0.5) / length - 0.5)
    return np.sin(np.pi / 2 * np.minimum(inward / _FADE, 1)) ** 2


def _traction_spectra(traction: Traction) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return wavelengths (µm), and the power (Pa²) of the mean and of its error."""
    mean = np.array([traction.tx[0], traction.ty[0]])
    draws = np.stack([traction.tx_draws[0], traction.ty_draws[0]], axis=1)[:32]
    rings = Rings.on_grid(mean.shape[1:], max(traction.spacing))
    return rings.wavelength, rings.power(mean), rings.power(draws - mean) / len(draws)


def cutoff(wavelength: np.ndarray, signal: np.ndarray, error: np.ndarray) -> float:
    """Return the wavelength below which `signal` falls under `error`.

    The search starts at the ring where the signal leads by most. NaN if it never leads.
    """
    if not np.any(signal > error):
        return np.nan
    lead = np.log(np.maximum(signal, 1e-12 * signal.max()) / (error + 1e-300))
    start = np.argmax(signal - error)
    lost = start + np.flatnonzero(lead[start:] <= 0)
    if not lost.size:
        return float(wavelength[-1] / 2 ** (0.5 / _RINGS_PER_OCTAVE))
    pair = [lost[0], lost[0] - 1]
    return float(np.exp(np.interp(0, lead[pair], np.log(wavelength[pair]))))


def resolution(traction: Traction, window: float = 0.0) -> float:
    """Return the traction's own resolution in µm, or else an estimate of it.

    That is half the shortest wavelength at which traction outweighs its error, and NaN
    if none does. A mean over a `window` (µm) that the model does not undo is a limit
    too, at the wavelength that it halves.
    """
    if traction.resolution is not None:
        return float(traction.resolution[0])
    shortest = cutoff(*_traction_spectra(traction))
    return float(np.maximum(shortest, _HALVED_WAVELENGTH * window)) / 2
