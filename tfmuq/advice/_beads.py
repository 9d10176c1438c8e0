"""What the beads' own shifts say of the field, whatever the window."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tfmuq.advice._spectra import Rings, cutoff
from tfmuq.piv._warp import Warp
from tfmuq.results import Displacement

_NODE_SPACING = 8  # px
_LEAST_STD = 0.03  # px; no bead may bend the field on its own
_STIFFENING = 3.0
_SIGNIFICANT = 6.0  # standard deviations of a ring's power under noise alone


@dataclass(frozen=True, eq=False)
class Beads:
    """Places and shifts (2, n), and errors (n,), in px, in an image of `shape`."""

    shape: tuple[int, int]
    places: np.ndarray
    shifts: np.ndarray
    std: np.ndarray

    @classmethod
    def of(cls, displacement: Displacement) -> Self:
        """Take them from the adaptive method's measurement, with the drift put back."""
        u, settings = displacement, displacement.settings
        names = "x", "y", "ux", "uy", "std"
        rows = np.array([getattr(u, f"bead_{name}")[0] for name in names], float)
        rows[2:4] += [u.drift_x, u.drift_y]
        rows /= float(settings["pixel_size"])
        shape = int(settings["image_height"]), int(settings["image_width"])
        return cls(shape, rows[:2], rows[2:4], rows[4])

    @property
    def reach(self) -> float:
        """How far all but the furthest beads moved, in px."""
        return float(np.quantile(np.hypot(*self.shifts), 0.99))

    def field(self, which: slice = slice(None)) -> Warp:
        """Lay a thin plate through some of the beads."""
        shifts = self.shifts[:, which]
        std = _STIFFENING * np.hypot(self.std[which], _LEAST_STD)
        warp = Warp.uniform(self.shape, _NODE_SPACING, np.median(shifts, axis=1))
        sites = warp.sites(self.places[:, which])
        # One fit is a brief search, meant for a start close by.
        return warp.fitted(sites, shifts, std).fitted(sites, shifts, std)

    def feature_size(self) -> float:
        """The σ (px) of the Gaussian spots that would give the strain's spectrum.

        Each half of the beads is fitted: they share the signal, and not the noise. NaN
        if noise hides all of it.
        """
        first, second = (_strain(self.field(slice(i, None, 2))) for i in (0, 1))
        rings = Rings.on_grid(first.shape[1:], _NODE_SPACING)
        noise = rings.power((first - second) / 2)
        signal = rings.power((first + second) / 2) - noise
        # Noise lies unevenly, so only about a quarter of the modes are independent.
        if not np.any(signal * np.sqrt(rings.count) > _SIGNIFICANT * 2 * noise + 1e-9):
            return np.nan
        seen = ~(rings.wavelength < cutoff(rings.wavelength, signal, noise / 3))
        k2 = (2 * np.pi / rings.wavelength[seen]) ** 2
        return float(np.average(k2, weights=signal[seen].clip(0)) ** -0.5)


def _strain(warp: Warp) -> np.ndarray:
    """Return its three components, whose squares add up to its norm's."""
    u = warp.coefficients[:, 1:-2, 1:-2]
    across, down = np.diff(u, axis=2), np.diff(u, axis=1)
    (xx, yx), (xy, yy) = across[:, 1:] + across[:, :-1], down[..., 1:] + down[..., :-1]
    return np.array([xx, yy, (xy + yx) / np.sqrt(2)]) / (2 * warp.spacing)
