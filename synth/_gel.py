"""The displacement of an unbounded gel under a load: no periodic images.

Short waves are applied by FFT, as their response dies out within the padding. Long
waves, which would feel the neighbouring periods, are applied through their real-space
response. That holds the uniform mode too, so a load may have a net force.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline, make_interp_spline
from scipy.special import j0, jv, roots_legendre

from synth._checks import finite_array, require_substrate
from synth._fields import Field, GridField, evaluate
from tfmuq.elasticity import Compliance, Substrate
from tfmuq.errors import InputError, require_positive

_LAYER_PLANES = 6  # between which a layer's displacement is interpolated
_SPLIT = 24.0  # the wavenumber between long and short, times the padding's width
_FEWEST_NODES = 32  # so that the grid resolves every long wave


def deform_gel(
    traction: Field, substrate: Substrate, *, bounds: ArrayLike, spacing: float
) -> GridField:
    """Return the displacement (µm) that `traction` (Pa) causes.

    Parameters
    ----------
    traction : function of (x, y)
        Taken as zero outside `bounds`.
    bounds : ((x_min, y_min), (x_max, y_max))
        In µm. Beyond them the displacement keeps its value at the edge.
    spacing : float
        Of the grid, in µm: at most half the sigma of the load's narrowest feature.
    """
    require_substrate(substrate)
    load, (ny, nx), low, spacing = _padded_load(traction, bounds, spacing)
    padded = load.shape[1], load.shape[2]

    split = _SPLIT / (spacing * min(nx, ny))
    kx = 2 * np.pi * scipy.fft.rfftfreq(padded[1], spacing)
    ky = 2 * np.pi * scipy.fft.fftfreq(padded[0], spacing)[:, None]
    spectrum = Compliance.on_grid(substrate, padded, spacing).spectrum
    spectrum *= 1 - _long_share(np.hypot(kx, ky), split)
    spectrum += _long_spectrum(substrate, split, padded, spacing)
    displacement = Compliance(spectrum).forward(load)[:, :ny, :nx]
    return GridField(displacement, spacing=spacing, origin=low)


def lift_gel(
    traction: Field, substrate: Substrate, *, bounds: ArrayLike, spacing: float
) -> GridField:
    """Return the vertical displacement (µm, into the gel) as a field's x component.

    The arguments are those of `deform_gel`, with beads at one depth. This only sets
    their focus, so the periodic images, a few percent of it, are left in.
    """
    load, (ny, nx), low, spacing = _padded_load(traction, bounds, spacing)
    kx = 2 * np.pi * scipy.fft.rfftfreq(load.shape[2], spacing)
    ky = 2 * np.pi * scipy.fft.fftfreq(load.shape[1], spacing)[:, None]
    k = np.maximum(np.hypot(kx, ky), min(kx[1], ky[1, 0]))
    table = np.geomspace(k.min(), k.max(), 400)
    response = np.interp(k, table, table * vertical_compliance(substrate, table)) / k
    along_x, along_y = scipy.fft.rfft2(load)
    modes = -1j * response * (kx * along_x + ky * along_y) / k
    lift = scipy.fft.irfft2(modes, load.shape[1:])[:ny, :nx]
    return GridField([lift, 0 * lift], spacing=spacing, origin=low)


def vertical_compliance(substrate: Substrate, wavenumber: np.ndarray) -> np.ndarray:
    """Return W (µm/Pa) such that a traction cos kx along x sinks beads by W sin kx.

    The solution is a wave (a + bδ)exp(-δ) that dies out from the surface, δ = kz, and
    its mirror image (c + dη)exp(-η) from the glass.
    """
    nu, (depth, _) = substrate.poisson, substrate.layer
    kappa = 3 - 4 * nu
    h = wavenumber * np.minimum(substrate.thickness, depth + 40 / wavenumber)
    one, echo = np.ones_like(h), np.exp(-h)
    conditions = [
        [one, (1 - 2 * nu) * one, -echo, -(h + 1 - 2 * nu) * echo],  # the shear on top
        [one, (2 - 2 * nu) * one, echo, (h + 2 - 2 * nu) * echo],  # no normal stress
        [echo, h * echo, one, 0 * one],  # no slip on the glass
        [-echo, -(h + kappa) * echo, one, kappa * one],  # and no lift
    ]
    a, b, c, d = np.linalg.inv(np.moveaxis(np.array(conditions), -1, 0))[..., 0].T
    delta = wavenumber * depth
    eta = h - delta
    sunk = (c + d * (eta + kappa)) * np.exp(-eta)
    sunk -= (a + b * (delta + kappa)) * np.exp(-delta)
    return sunk / (2 * substrate.shear_modulus * wavenumber)


@dataclass(frozen=True, eq=False)
class LoadedGel:
    """A gel under a load. Each plane is solved when it is first asked for.

    `solve(solver, gel)` applies `deform_gel` or `lift_gel` to that load.
    """

    substrate: Substrate
    solve: Callable[[Callable[..., GridField], Substrate], Field]

    def plane(self, depth: float) -> Field:
        """The displacement (µm) at one `depth` (µm)."""
        if depth not in self._planes:
            self._planes[depth] = self.solve(deform_gel, self.substrate.at_depth(depth))
        return self._planes[depth]

    def shift(self, x: np.ndarray, y: np.ndarray, share: np.ndarray) -> np.ndarray:
        """Of points (n,) that lie a `share` of the way down the layer: (2, n), µm."""
        top, bottom = self.substrate.layer
        if top == bottom:
            return evaluate(self.plane(top), x, y)
        # Fine detail dies out near the top, so the planes crowd there.
        roots = np.linspace(0, 1, _LAYER_PLANES)
        planes = [
            evaluate(self.plane(top + (bottom - top) * r**2), x, y) for r in roots
        ]
        weights = make_interp_spline(roots, np.eye(len(roots)), k=5)(np.sqrt(share))
        return np.einsum("pcn,np->cn", planes, weights)

    @cached_property
    def lift(self) -> Field:
        """As `lift_gel`, amid the layer."""
        return self.solve(
            lift_gel, self.substrate.at_depth(sum(self.substrate.layer) / 2)
        )

    @cached_property
    def _planes(self) -> dict[float, Field]:
        return {}


def _padded_load(
    traction: Field, bounds: ArrayLike, spacing: float
) -> tuple[np.ndarray, tuple[int, int], np.ndarray, float]:
    """Return the load amid as many zeros, its own shape, its origin and its spacing."""
    require_positive("spacing (µm)", spacing)
    low, high = finite_array("bounds", bounds, (2, 2))
    if (high <= low).any():
        raise InputError("bounds must be ((x_min, y_min), (x_max, y_max)), in µm")
    spacing = min(spacing, (high - low).min() / _FEWEST_NODES)
    nx, ny = np.ceil((high - low) / spacing).astype(int) + 1
    x, y = low[0] + spacing * np.arange(nx), low[1] + spacing * np.arange(ny)
    padded = (2 * scipy.fft.next_fast_len(n, real=True) for n in (ny, nx))
    load = np.zeros((2, *padded))
    load[:, :ny, :nx] = evaluate(traction, x, y[:, None])
    return load, (ny, nx), low, spacing


def _long_share(wavenumber: np.ndarray, split: float) -> np.ndarray:
    # Flat near zero, so that what is left for the FFT falls off as 1/r⁵.
    return np.exp(-np.square(np.square(wavenumber / split)))


def _long_spectrum(
    substrate: Substrate, split: float, shape: tuple[int, int], spacing: float
) -> np.ndarray:
    """Transform the long waves' response to a point force, cut off at half a period.

    Both sides of `shape` are even. The result is laid out as `Compliance.spectrum`.
    """
    # The response is even or odd in x and in y, so one quadrant holds all of it.
    y, x = (spacing * np.arange(n // 2 + 1) for n in shape)
    y = y[:, None]
    distance = np.hypot(x, y)
    radii = np.arange(0, distance.max() + 1 / split, 0.15 / split)
    k_max = 2.3 * split
    nodes, weights = roots_legendre(int(k_max * radii[-1]) + 64)
    k = k_max * (nodes + 1) / 2
    weights = weights * k_max / 2 * k * _long_share(k, split) / (4 * np.pi)
    along, across = substrate.compliances(k)
    phase = np.outer(radii, k)
    profiles = [
        j0(phase) @ (weights * (along + across)),
        jv(2, phase) @ (weights * (across - along)),
    ]
    isotropic, directed = CubicSpline(radii, profiles, axis=1)(distance)
    directed /= np.maximum(distance, spacing) ** 2
    stretch, coupling = directed * (x**2 - y**2), directed * 2 * x * y
    xx, yy = (scipy.fft.dctn(isotropic + s, type=1) for s in (stretch, -stretch))
    xy = -np.pad(scipy.fft.dstn(coupling[1:-1, 1:-1], type=1), 1)
    upper = spacing**2 * np.array([[xx, xy], [xy, yy]])
    parity = np.array([[1, -1], [-1, 1]])[..., None, None]
    return np.concatenate([upper, parity * upper[..., -2:0:-1, :]], axis=-2)
