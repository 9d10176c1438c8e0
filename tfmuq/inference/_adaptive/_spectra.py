"""The tables of a lattice that do not depend on where it lies, so frames share them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from types import ModuleType

import numpy as np
import scipy.fft
from scipy.sparse import csr_array

from tfmuq._backend import Array, download
from tfmuq.elasticity import Compliance, Substrate, isotropic_spectrum

_FAINTEST = 0.1  # response below the surface, relative to that on it
_PLANES = 4  # that sample a layer of beads
_RING_WIDTH = 0.1  # rad per node
_PULL = 1e-4  # holds the mean of a field whose roughness is penalised


@dataclass(frozen=True, eq=False)
class Spectra:
    """Tables over the `rfft2` modes. An `Array` is one of `xp`, on the GPU `card`."""

    substrate: Substrate
    shape: tuple[int, int]
    spacing: float
    averaging: float
    nodal: bool
    xp: ModuleType
    card: int | None

    @cached_property
    def host_roughness(self) -> np.ndarray:
        """The symbol of minus the five-point Laplacian."""
        kx, ky = self._waves
        return 4 - 2 * np.cos(kx) - 2 * np.cos(ky)

    @cached_property
    def roughness(self) -> Array:
        return self.xp.asarray(self.host_roughness)

    @cached_property
    def rings(self) -> tuple[np.ndarray, np.ndarray, csr_array]:
        """Rings of like modes: their roughness, their share, and a matrix of means."""
        flat = self.host_roughness.ravel()
        _, ring = np.unique(
            (np.sqrt(flat) / _RING_WIDTH).astype(int), return_inverse=True
        )
        copies = np.resize(download(self.multiplicity), len(flat))
        count = np.bincount(ring, copies)
        members = csr_array((copies / count[ring], (np.arange(len(flat)), ring)))
        return flat @ members, count / count.sum(), members

    @cached_property
    def bending(self) -> Array:
        """Roughness, made positive."""
        return self.roughness + _PULL

    @cached_property
    def bending_stencil(self) -> Array:
        kernel = self.xp.asarray([[0, -1, 0], [-1, 4 + _PULL, -1], [0, -1, 0]])
        return kernel[..., None] * self.xp.ones((self.shape[0], 1, 1, self.shape[1]))

    @cached_property
    def neighbours(self) -> Array:
        """Flat indices of the 3×3 nodes around each, shape (3, 3, ny, nx)."""
        ny, nx = self.shape
        rows, columns = ((np.arange(n) + np.c_[-1:2]) % n for n in (ny, nx))
        return self.xp.asarray(nx * rows[:, None, :, None] + columns[:, None])

    @cached_property
    def multiplicity(self) -> Array:
        """How many modes of the full spectrum each stands for, shape (nx // 2 + 1,)."""
        kx, _ = self._waves
        return self.xp.asarray(np.where((kx == 0) | (kx == np.pi), 1.0, 2.0))

    @cached_property
    def smooth_stiffness(self) -> Array:
        """Nearly the filter from c to traction, shape (2, 2, ...), in Pa/µm.

        The prior is put on this. It has sixth-order differences in place of kx and ky,
        as the true filter jumps at the Nyquist lines and so reaches across the grid,
        where no sparse preconditioner can follow it.
        """
        return self.xp.asarray(self._smooth_stiffness)

    @cached_property
    def smooth_determinant(self) -> np.ndarray:
        (xx, xy), (_, yy) = self._smooth_stiffness
        return xx * yy - xy**2

    @cached_property
    def stiffness(self) -> Compliance:
        """From c to traction."""
        kx, ky = self._waves
        # This term changes sign across the Nyquist lines, which would leave streaks.
        mixed = kx * (1 - (kx / np.pi) ** 12) ** 2 * ky * (1 - (ky / np.pi) ** 12) ** 2
        spectrum = isotropic_spectrum(
            lambda k: self._stiffnesses(k / self.spacing), kx**2, ky**2, mixed
        )
        spline = 1 if self.nodal else (2 + np.cos(kx)) * (2 + np.cos(ky)) / 9
        return Compliance(spectrum * spline * self._sharpening(kx**2 + ky**2))

    @cached_property
    def periodic(self) -> Compliance:
        return Compliance.on_grid(self.substrate, self.shape, self.spacing)

    @cached_property
    def isolated(self) -> Compliance:
        """The response on a grid three times as wide."""
        ny, nx = self.shape
        return Compliance.on_grid(self.substrate, (3 * ny, 3 * nx), self.spacing)

    @cached_property
    def planes(self) -> list[Substrate]:
        """The gel at depths that each stand for as many beads."""
        top, bottom = self.substrate.layer
        shares = (np.arange(_PLANES) + 0.5) / _PLANES if bottom > top else [0]
        return [self.substrate.at_depth(top + (bottom - top) * s) for s in shares]

    @cached_property
    def departures(self) -> list[Compliance]:
        """How each of the `planes` moves, less the layer as a whole."""
        spectra = [
            Compliance.on_grid(plane, self.shape, self.spacing).spectrum
            for plane in self.planes
        ]
        return [Compliance(one - np.mean(spectra, axis=0)) for one in spectra]

    @cached_property
    def _waves(self) -> tuple[np.ndarray, np.ndarray]:
        """kx and ky, in rad per node."""
        ny, nx = self.shape
        return (
            2 * np.pi * scipy.fft.rfftfreq(nx),
            2 * np.pi * scipy.fft.fftfreq(ny)[:, None],
        )

    @cached_property
    def _smooth_stiffness(self) -> np.ndarray:
        (xx, x), (yy, y) = (
            (
                second * (1 + second / 12 + second**2 / 90),
                np.sin(k) * (1 + second / 6 + second**2 / 30),
            )
            for k in self._waves
            for second in [2 - 2 * np.cos(k)]
        )
        spectrum = isotropic_spectrum(
            lambda k: np.abs(self._stiffnesses(k / self.spacing)), xx, yy, x * y
        )
        return spectrum * self._sharpening(self.host_roughness)

    def _stiffnesses(self, wavenumber: np.ndarray) -> np.ndarray:
        """Invert the compliances along and across a wave, in Pa/µm.

        Beads below the surface hardly feel short waves, and one not at all, so the
        inverse is bounded.
        """
        felt = np.array(self.substrate.compliances(wavenumber))
        surface = np.array(self.substrate.at_depth(0).compliances(wavenumber))
        share = ((felt / surface) ** 4 + _FAINTEST**4) ** 0.25
        return np.copysign(1 / (share * surface), felt)

    def _sharpening(self, squared_wavenumber: np.ndarray) -> np.ndarray:
        """Undo the averaging, as a Gaussian of the same variance."""
        return np.exp(squared_wavenumber * (self.averaging / self.spacing) ** 2 / 24)


shared_spectra = lru_cache(maxsize=8)(Spectra)
