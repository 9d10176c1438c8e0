"""The displacement of an unbounded gel under a load: no periodic images.

Short waves are applied by FFT, as their response dies out within the padding. Long
waves, which would feel the neighbouring periods, are applied through their real-space
response. That holds the uniform mode too, so a load may have a net force.
"""

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline
from scipy.special import j0, jv, roots_legendre

from synth._checks import finite_array, require_substrate
from synth._fields import Field, GridField, evaluate
from tfmuq.elasticity import Compliance, Substrate
from tfmuq.errors import InputError, require_positive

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
    require_positive("spacing (µm)", spacing)
    low, high = finite_array("bounds", bounds, (2, 2))
    if (high <= low).any():
        raise InputError("bounds must be ((x_min, y_min), (x_max, y_max)), in µm")
    spacing = min(spacing, (high - low).min() / _FEWEST_NODES)
    nx, ny = np.ceil((high - low) / spacing).astype(int) + 1
    x, y = low[0] + spacing * np.arange(nx), low[1] + spacing * np.arange(ny)
    padded = (
        2 * scipy.fft.next_fast_len(ny, real=True),
        2 * scipy.fft.next_fast_len(nx, real=True),
    )
    load = np.zeros((2, *padded))
    load[:, :ny, :nx] = evaluate(traction, x, y[:, None])

    split = _SPLIT / (spacing * min(nx, ny))
    kx = 2 * np.pi * scipy.fft.rfftfreq(padded[1], spacing)
    ky = 2 * np.pi * scipy.fft.fftfreq(padded[0], spacing)[:, None]
    spectrum = Compliance.on_grid(substrate, padded, spacing).spectrum
    spectrum *= 1 - _long_share(np.hypot(kx, ky), split)
    spectrum += _long_spectrum(substrate, split, padded, spacing)
    displacement = Compliance(spectrum).forward(load)[:, :ny, :nx]
    return GridField(displacement, spacing=spacing, origin=low)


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
