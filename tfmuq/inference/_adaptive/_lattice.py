"""The padded, periodic grid on which the model lives, and the gel's response there.

The unknown is the displacement, as the coefficients c of a cubic spline. Traction
follows from it by a Fourier filter, except for its mean, which moves the gel as drift
does and so is known from the prior alone.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import Self

import numpy as np
import scipy.fft
from scipy.interpolate import make_interp_spline

from tfmuq._backend import Array, backend_of
from tfmuq._splines import SplineSites
from tfmuq.elasticity import Substrate
from tfmuq.inference._adaptive._spectra import Spectra, shared_spectra
from tfmuq.inference._card import current_card
from tfmuq.inference._normals import Streams, standard_normal

PADDING = 12  # nodes, at least; traction there stands for all that lies outside


@dataclass(frozen=True, eq=False)
class Lattice:
    """`shape` (ny, nx) nodes, `spacing` µm apart, the first at `origin` (x, y).

    Fields on it are arrays of `xp`.
    """

    spectra: Spectra
    shape: tuple[int, int]
    spacing: float
    origin: np.ndarray
    bounds: np.ndarray
    xp: ModuleType

    @classmethod
    def around(
        cls,
        bounds: np.ndarray,
        spacing: float,
        substrate: Substrate,
        averaging: float,
        xp: ModuleType = np,
        nodal: bool = False,
    ) -> Self:
        """Cover `bounds`, [(left, top), (right, bottom)] in µm, with room to spare.

        `averaging` is the width, in µm, of the box that the data are means over.
        If they are `nodal`, values at the nodes, then c is the displacement itself, and
        the prior is spared the spline's blur.
        """
        inside = np.ceil(np.ptp(bounds, axis=0) / spacing - 1e-6).astype(int) + 1
        nx, ny = (scipy.fft.next_fast_len(n + PADDING, real=True) for n in inside)
        origin = bounds[0] - spacing * ((np.array([nx, ny]) - inside) // 2)
        card = current_card(xp)
        spectra = shared_spectra(
            substrate, (ny, nx), spacing, averaging, nodal, xp, card
        )
        return cls(spectra, (ny, nx), spacing, origin, bounds, xp)

    def on(self, substrate: Substrate) -> Self:
        """Return the same nodes on another gel."""
        data = self.spectra.averaging, self.xp, self.spectra.nodal
        return self.around(self.bounds, self.spacing, substrate, *data)

    @cached_property
    def nodes(self) -> list[np.ndarray]:
        """The nodes' x and y, in µm."""
        return [
            start + self.spacing * np.arange(n)
            for start, n in zip(self.origin, self.shape[::-1], strict=True)
        ]

    @cached_property
    def in_view(self) -> Array:
        """Which nodes lie within the bounds, shape (ny, nx)."""
        across, down = (
            (nodes >= low - self.spacing / 2) & (nodes <= high + self.spacing / 2)
            for nodes, low, high in zip(self.nodes, *self.bounds, strict=True)
        )
        return self.xp.asarray(np.outer(down, across))

    def traction(self, coefficients: Array) -> Array:
        """Return the traction at the nodes, less its mean, in Pa."""
        return self.spectra.stiffness.forward(coefficients)

    def wrap_error(self, traction: Array) -> Array:
        """Return the displacement (µm) that the periodic images of the view add.

        Left in the data, it would have to be explained by traction that is not there.
        """
        ny, nx = self.shape
        padded = self.xp.zeros((2, 3 * ny, 3 * nx))
        padded[:, :ny, :nx] = seen = traction * self.in_view
        alone = self.spectra.isolated.forward(padded)
        return self.spectra.periodic.forward(seen) - alone[:, :ny, :nx]

    def depth_variance(self, traction: Array) -> Array:
        """Return the variance (µm²) of a component of displacement over the layer."""
        if len(self.spectra.planes) == 1:
            return 0 * traction[0]
        shifts = np.stack([one.forward(traction) for one in self.spectra.departures])
        return (shifts**2).mean(axis=(0, 1))

    def filter(self, fields: Array, symbol: Array) -> Array:
        fft = backend_of(fields).fft
        return fft.irfft2(symbol * fft.rfft2(fields), s=self.shape, overwrite_x=True)

    def white_noise(self, count: int, streams: Streams) -> Array:
        """Draw `count` fields from each stream, shape (n, 2, ny, nx)."""
        noise = standard_normal(streams, (count, 2, *self.shape), self.in_view)
        return noise.reshape(-1, 2, *self.shape)

    def sites(self, points: Array) -> SplineSites:
        origin = self.xp.asarray(self.origin[:, None])
        places = (points - origin) / self.spacing
        if not self.spectra.nodal:
            return SplineSites.at(places, self.shape)
        sites = SplineSites.at(np.rint(places), self.shape)
        own = np.rint(sites.across)
        return replace(sites, across=own, down=own)

    def resampled(self, field: Array, other: "Lattice") -> Array:
        """Carry a smooth scalar `field` over to another lattice."""
        x, y = (
            self.xp.asarray((nodes - start) / self.spacing)
            for nodes, start in zip(other.nodes, self.origin, strict=True)
        )
        index = np.stack(np.meshgrid(y, x, indexing="ij"))
        ndimage = backend_of(field).ndimage
        return ndimage.map_coordinates(field, index, order=1, mode="grid-wrap")

    def interpolation(self, x: np.ndarray, y: np.ndarray) -> list[Array]:
        """Return matrices X and Y such that Y @ field @ X.T holds it at `x` by `y`."""
        return [
            self.xp.asarray(make_interp_spline(nodes, np.eye(len(nodes)), k=5)(wanted))
            for nodes, wanted in zip(self.nodes, (x, y), strict=True)
        ]


def smooth(fields: Array, sigma: float) -> Array:
    """Blur periodic fields (..., ny, nx) by a Gaussian `sigma` nodes wide."""
    ndimage = backend_of(fields).ndimage
    axes = fields.ndim - 2, fields.ndim - 1
    return ndimage.gaussian_filter(fields, sigma, mode="wrap", axes=axes)
