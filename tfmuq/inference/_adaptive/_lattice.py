"""The padded, periodic grid on which the model lives, and the gel's response there.

The unknown is the displacement, as the coefficients c of a cubic spline. Traction
follows from it by a Fourier filter, except for its mean, which moves the gel as drift
does and so is known from the prior alone.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.fft
from scipy import ndimage
from scipy.interpolate import make_interp_spline

from tfmuq._splines import SplineSites
from tfmuq.elasticity import Compliance, Substrate, isotropic_spectrum

_FAINTEST = 0.1  # response below the surface, relative to that on it
_PADDING = 12  # nodes, at least; traction there stands for all that lies outside


@dataclass(frozen=True, eq=False)
class Lattice:
    """`shape` (ny, nx) nodes, `spacing` µm apart, the first at `origin` (x, y).

    `averaging` is the width, in µm, of the box that the data have been averaged over.
    """

    substrate: Substrate
    shape: tuple[int, int]
    spacing: float
    origin: np.ndarray
    bounds: np.ndarray
    averaging: float

    @classmethod
    def around(
        cls, bounds: np.ndarray, spacing: float, substrate: Substrate, averaging: float
    ) -> Self:
        """Cover `bounds`, [(left, top), (right, bottom)] in µm, with room to spare."""
        inside = np.ceil(np.ptp(bounds, axis=0) / spacing).astype(int) + 1
        nx, ny = (scipy.fft.next_fast_len(n + _PADDING, real=True) for n in inside)
        origin = bounds.mean(axis=0) - spacing * (np.array([nx, ny]) - 1) / 2
        return cls(substrate, (ny, nx), spacing, origin, bounds, averaging)

    @cached_property
    def nodes(self) -> list[np.ndarray]:
        """The nodes' x and y, in µm."""
        return [
            start + self.spacing * np.arange(n)
            for start, n in zip(self.origin, self.shape[::-1], strict=True)
        ]

    @cached_property
    def in_view(self) -> np.ndarray:
        """Which nodes lie within the bounds, shape (ny, nx)."""
        across, down = (
            (nodes >= low - self.spacing / 2) & (nodes <= high + self.spacing / 2)
            for nodes, low, high in zip(self.nodes, *self.bounds, strict=True)
        )
        return np.outer(down, across)

    @cached_property
    def waves(self) -> tuple[np.ndarray, np.ndarray]:
        """kx and ky of each `rfft2` mode, in rad per node."""
        ny, nx = self.shape
        return (
            2 * np.pi * scipy.fft.rfftfreq(nx),
            2 * np.pi * scipy.fft.fftfreq(ny)[:, None],
        )

    @cached_property
    def roughness(self) -> np.ndarray:
        """The symbol of minus the five-point Laplacian."""
        kx, ky = self.waves
        return 4 - 2 * np.cos(kx) - 2 * np.cos(ky)

    @cached_property
    def multiplicity(self) -> np.ndarray:
        """How many modes of the full spectrum each `rfft2` mode stands for."""
        kx, _ = self.waves
        return np.where((kx == 0) | (kx == np.pi), 1.0, 2.0) + 0 * self.roughness

    @cached_property
    def smooth_stiffness(self) -> np.ndarray:
        """Nearly the filter from c to traction, shape (2, 2, ...), in Pa/µm.

        The prior is put on this. It has sixth-order differences in place of kx and ky,
        as the true filter jumps at the Nyquist lines and so reaches across the grid,
        where no sparse preconditioner can follow it.
        """
        (xx, x), (yy, y) = (
            (
                second * (1 + second / 12 + second**2 / 90),
                np.sin(k) * (1 + second / 6 + second**2 / 30),
            )
            for k in self.waves
            for second in [2 - 2 * np.cos(k)]
        )
        spectrum = isotropic_spectrum(
            lambda k: np.abs(self._stiffnesses(k / self.spacing)), xx, yy, x * y
        )
        return spectrum * self._sharpening(self.roughness)

    def _stiffnesses(self, wavenumber: np.ndarray) -> np.ndarray:
        """Invert the compliances along and across a wave, in Pa/µm.

        Beads below the surface hardly feel short waves, and one not at all, so the
        inverse is bounded.
        """
        felt = np.array(self.substrate.compliances(wavenumber))
        surface = np.array(
            replace(self.substrate, bead_depth=0).compliances(wavenumber)
        )
        share = ((felt / surface) ** 4 + _FAINTEST**4) ** 0.25
        return np.copysign(1 / (share * surface), felt)

    def _sharpening(self, squared_wavenumber: np.ndarray) -> np.ndarray:
        """Undo the averaging, as a Gaussian of the same variance."""
        return np.exp(squared_wavenumber * (self.averaging / self.spacing) ** 2 / 24)

    @cached_property
    def _periodic(self) -> Compliance:
        return Compliance.on_grid(self.substrate, self.shape, self.spacing)

    @cached_property
    def _stiffness(self) -> Compliance:
        kx, ky = self.waves
        # This term changes sign across the Nyquist lines, which would leave streaks.
        mixed = kx * (1 - (kx / np.pi) ** 12) ** 2 * ky * (1 - (ky / np.pi) ** 12) ** 2
        spectrum = isotropic_spectrum(
            lambda k: self._stiffnesses(k / self.spacing), kx**2, ky**2, mixed
        )
        spline = (2 + np.cos(kx)) * (2 + np.cos(ky)) / 9
        return Compliance(spectrum * spline * self._sharpening(kx**2 + ky**2))

    @cached_property
    def _isolated(self) -> Compliance:
        ny, nx = self.shape
        return Compliance.on_grid(self.substrate, (3 * ny, 3 * nx), self.spacing)

    def traction(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the traction at the nodes, less its mean, in Pa."""
        return self._stiffness.forward(coefficients)

    def wrap_error(self, traction: np.ndarray) -> np.ndarray:
        """Return the displacement (µm) that the periodic images of the view add.

        Left in the data, it would have to be explained by traction that is not there.
        """
        ny, nx = self.shape
        seen = traction * self.in_view
        alone = self._isolated.forward(np.pad(seen, [(0, 0), (0, 2 * ny), (0, 2 * nx)]))
        return self._periodic.forward(seen) - alone[:, :ny, :nx]

    def filter(self, fields: np.ndarray, symbol: np.ndarray) -> np.ndarray:
        return scipy.fft.irfft2(symbol * scipy.fft.rfft2(fields), self.shape)

    def sites(self, points: np.ndarray) -> SplineSites:
        return SplineSites.at(
            (points - self.origin[:, None]) / self.spacing, self.shape
        )

    def resampled(self, field: np.ndarray, other: "Lattice") -> np.ndarray:
        """Carry a smooth scalar `field` over to another lattice."""
        x, y = (
            (nodes - start) / self.spacing
            for nodes, start in zip(other.nodes, self.origin, strict=True)
        )
        index = np.meshgrid(y, x, indexing="ij")
        return ndimage.map_coordinates(field, index, order=1, mode="grid-wrap")

    def interpolation(self, x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        """Return matrices X and Y such that Y @ field @ X.T holds it at `x` by `y`."""
        return [
            make_interp_spline(nodes, np.eye(len(nodes)), k=5)(wanted)
            for nodes, wanted in zip(self.nodes, (x, y), strict=True)
        ]
