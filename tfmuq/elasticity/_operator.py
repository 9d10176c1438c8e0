"""The response operator M on a periodic grid."""

from dataclasses import dataclass
from typing import Protocol, Self, runtime_checkable

import numpy as np
import scipy.fft

from tfmuq.elasticity._substrate import Substrate


@runtime_checkable
class Operator(Protocol):
    """A linear map from traction (Pa) to displacement (µm).

    Both fields have shape (..., 2, ny, nx), with components (x, y) and any leading
    batch axes.
    """

    def forward(self, traction: np.ndarray) -> np.ndarray: ...

    def adjoint(self, displacement: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Compliance:
    """A periodic `Operator`, applied by FFT.

    Attributes
    ----------
    spectrum : ndarray, shape (2, 2, ny, nx // 2 + 1)
        The response of each `rfft2` mode, in µm/Pa.
    """

    spectrum: np.ndarray

    @classmethod
    def on_grid(
        cls,
        substrate: Substrate,
        shape: tuple[int, int],
        spacing: float | tuple[float, float],
    ) -> Self:
        """Build a substrate's response on a grid of `shape` (ny, nx).

        `spacing` is the distance between nodes in µm, one number or (x, y). The
        uniform mode is removed, because it cannot be told from drift.
        """
        ny, nx = shape
        dx, dy = np.broadcast_to(spacing, 2)
        kx = 2 * np.pi * scipy.fft.rfftfreq(nx, dx)
        ky = 2 * np.pi * scipy.fft.fftfreq(ny, dy)[:, None]
        k = np.hypot(kx, ky)
        k[0, 0] = 1.0
        along, across = substrate.compliances(k)
        excess = (along - across) / k**2
        coupling = excess * kx * ky
        # A Nyquist wave has no sign of k, so a term odd in it must vanish there.
        if nx % 2 == 0:
            coupling[:, -1] = 0
        if ny % 2 == 0:
            coupling[ny // 2] = 0
        spectrum = np.array(
            [[across + excess * kx**2, coupling], [coupling, across + excess * ky**2]]
        )
        spectrum[..., 0, 0] = 0
        return cls(spectrum)

    def forward(self, traction: np.ndarray) -> np.ndarray:
        return _convolve(self.spectrum, traction)

    def adjoint(self, displacement: np.ndarray) -> np.ndarray:
        return _convolve(self.spectrum.conj().swapaxes(0, 1), displacement)


def _convolve(spectrum: np.ndarray, field: np.ndarray) -> np.ndarray:
    modes = scipy.fft.rfft2(field)
    mixed = (
        spectrum[:, 0] * modes[..., :1, :, :] + spectrum[:, 1] * modes[..., 1:, :, :]
    )
    # Without s, an odd width would come back one column short.
    return scipy.fft.irfft2(mixed, s=field.shape[-2:], overwrite_x=True)
