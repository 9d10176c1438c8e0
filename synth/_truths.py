"""The displacement or traction of each named scene.

A function's keyword-only parameters are its scene's own options.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import scipy.fft
from scipy import ndimage

from synth._checks import finite_array, require_between
from synth._compose import loaded_gel, surroundings, truth_of
from synth._fields import GridField, Spots, View
from synth._gel import LoadedGel
from synth._scene import Truth
from tfmuq.elasticity import Substrate
from tfmuq.errors import require_count, require_positive

_PAPER_GEL = Substrate(young=5e3, poisson=0.45, thickness=100.0)
_PATTERN_GEL = Substrate(young=8e3, poisson=0.45, thickness=150.0)
_PAPER_SIZE = 1024  # px
_PAPER_EXTENT = _PAPER_SIZE * 0.325  # µm
_OUTLINE = 3.0  # sigmas from an adhesion's centre to the cell's edge


def uniform(view: View, *, shift: tuple[float, float] = (2.0, 0.6)) -> Truth:
    """Eq. 13's u₁: the same `shift` (px) everywhere."""
    ux, uy = view.pixel_size * finite_array("shift", shift, (2,))
    return Truth(view=view, displacement=lambda x, y: (ux, uy))


def shear(view: View, *, angle: float = 45.0, g: float = 20.0) -> Truth:
    """Eq. 13's u₂. An image under 1024 px shows its middle, at the same strain."""
    require_between("angle (degrees)", angle)
    require_between("g", g)
    sin, cos = np.sin(np.radians(angle)), np.cos(np.radians(angle))
    matrix = np.array([[sin, g * cos**2], [cos, g * sin**2]])
    gradient = 2 * matrix / (max(_PAPER_SIZE, *view.shape) - 1)
    x0, y0 = view.centre
    return Truth(
        view=view, displacement=lambda x, y: np.tensordot(gradient, [x - x0, y - y0], 1)
    )


def sinusoid(view: View, *, amplitude: float = 2.0, wavelength: float = 256.0) -> Truth:
    """uₓ is a wave along y, and u_y one along x. Both lengths are in px."""
    require_between("amplitude (px)", amplitude)
    require_positive("wavelength (px)", wavelength)
    height, k = amplitude * view.pixel_size, 2 * np.pi / (wavelength * view.pixel_size)
    return Truth(view=view, displacement=lambda x, y: height * np.sin([k * y, k * x]))


def no_cell(view: View, *, substrate: Substrate = _PAPER_GEL) -> Truth:
    """A gel with no load."""

    def zero(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
        return 0.0, 0.0

    return truth_of(LoadedGel(substrate, lambda *_: zero), zero, view)


def islands(
    view: View, *, substrate: Substrate = _PAPER_GEL, peak: float = 500.0
) -> Truth:
    """Eq. 14: an island amid each quadrant, pulling towards the vertical axis."""
    require_between("peak (Pa)", peak)
    sigma = 15.0 * min(1.0, view.extent.min() / _PAPER_EXTENT)
    corners = _corners()
    spots = Spots(
        view.centre + corners * view.extent / 4,
        np.full(4, sigma),
        -peak * corners * (1, 0),
    )
    return loaded_gel(spots, view, substrate, sigma / 3)


def micropattern(
    view: View, *, substrate: Substrate = _PATTERN_GEL, peak: float = 700.0
) -> Truth:
    """A square cell, 75 µm wide where that fits, pulling inward at its corners."""
    require_between("peak (Pa)", peak)
    side = min(75.0, 0.7 * view.extent.min())
    sigma = 4.0 * side / 75.0
    corners = _corners()
    spots = Spots(
        view.centre + corners * (side / 2 - _OUTLINE * sigma),
        np.full(4, sigma),
        -peak * corners / np.sqrt(2),
    )
    (x, y), (x0, y0) = view.pixels, view.centre
    mask = (abs(x - x0) <= side / 2) & (abs(y - y0) <= side / 2)
    return replace(loaded_gel(spots, view, substrate, sigma / 2), mask=mask)


def adhesions(
    view: View,
    *,
    layout: int,
    substrate: Substrate = _PAPER_GEL,
    peak: float = 700.0,
    n_adhesions: int = 12,
) -> Truth:
    """A contractile cell with no net force or torque; `peak` is its strongest spot."""
    require_between("peak (Pa)", peak)
    require_count("n_adhesions", n_adhesions, 3)
    rng, n = np.random.default_rng(layout), n_adhesions
    room = view.extent.min()
    sigmas = rng.uniform(2.5, 4.0, n) * min(1.0, room / 80.0)
    radius = min(70.0, 0.47 * room - _OUTLINE * sigmas.max(), 0.33 * room)
    # Positions and forces are complex numbers x + iy here.
    bearings = 2 * np.pi * (np.arange(n) + rng.uniform(-0.25, 0.25, n)) / n
    places = np.cos(bearings) + 1j * rng.uniform(0.7, 1.0) * np.sin(bearings)
    places *= radius * rng.uniform(0.8, 1.0, n) * np.exp(2j * np.pi * rng.random())
    pulls = -places / abs(places) * rng.uniform(0.5, 1.0, n)
    pulls *= np.exp(1j * rng.uniform(-0.3, 0.3, n))

    pulls = balanced(pulls, places, sigmas**2)
    pulls *= peak / abs(pulls).max()

    spots = Spots(
        view.centre + np.column_stack([places.real, places.imag]),
        sigmas,
        np.column_stack([pulls.real, pulls.imag]),
    )
    truth = loaded_gel(spots, view, substrate, sigmas.min() / 1.8)
    return replace(truth, mask=hull(spots.centres, _OUTLINE * sigmas, view))


def monolayer(
    view: View,
    *,
    layout: int,
    substrate: Substrate = _PAPER_GEL,
    rms: float = 120.0,
    smoothness: float = 8.0,
    detail: float | None = None,
) -> Truth:
    """White noise under a Gaussian of sigma `smoothness` µm, out past the edges.

    `rms` is the root mean square of its magnitude in the image, in Pa. With `detail`,
    each octave of sigma from there (µm) up to `smoothness` holds as much of it.
    """
    require_between("rms (Pa)", rms, 0)
    require_between("smoothness (µm)", smoothness, 2 * view.pixel_size)
    detail = smoothness if detail is None else detail
    require_between("detail (µm)", detail, view.pixel_size, smoothness)
    low, high = surroundings(view)
    spacing = min(detail / 3, view.extent.min() / 8, 8 * view.pixel_size)
    x, y = (np.arange(a, b + spacing, spacing) for a, b in zip(low, high, strict=True))
    rng, load = np.random.default_rng(layout), np.zeros((2, len(y), len(x)))
    octaves = 1 + round(np.log2(smoothness / detail))
    for sigma in np.geomspace(detail, smoothness, octaves) / spacing:
        modes = ndimage.fourier_gaussian(
            scipy.fft.rfft2(rng.normal(size=load.shape)), (0, sigma, sigma), len(x)
        )
        load += sigma * scipy.fft.irfft2(modes, load.shape[1:])
    # It fades out over the outer half of the margin, so that it ends smoothly.
    (fade_x, seen_x), (fade_y, seen_y) = (
        _fade(abs(nodes - middle), extent / 2, edge - middle)
        for nodes, middle, extent, edge in zip(
            (x, y), view.centre, view.extent, high, strict=True
        )
    )
    load *= rms / np.sqrt(2 * np.mean(load[:, seen_y][..., seen_x] ** 2))
    load *= np.outer(fade_y, fade_x)
    traction = GridField(load, spacing=spacing, origin=low, zero_outside=True)
    return loaded_gel(traction, view, substrate, spacing)


rough_monolayer = partial(monolayer, rms=300.0, detail=1.0)


def _fade(
    distance: np.ndarray, image_edge: float, outer_edge: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return a window that ends at `outer_edge`, and which nodes are in the image."""
    inward = np.clip(2 * (outer_edge - distance) / (outer_edge - image_edge), 0, 1)
    return np.sin(np.pi / 2 * inward) ** 2, distance <= image_edge


def _corners() -> np.ndarray:
    return np.array([[-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0], [1.0, 1.0]])


def balanced(pulls: np.ndarray, places: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Take the net force and torque out of stresses; vectors are complex, x + iy."""
    arms = places - np.average(places, weights=areas)
    pulls = pulls - np.average(pulls, weights=areas)
    torque = areas @ (arms.conj() * pulls).imag
    return pulls - 1j * arms * torque / (areas @ abs(arms) ** 2)


def hull(centres: np.ndarray, radii: np.ndarray, view: View) -> np.ndarray:
    """Mask the convex outline around discs (µm), one span of columns a row."""
    angles = 2 * np.pi * (np.arange(128) + 0.5) / 128  # no edge is quite horizontal
    cos, sin = np.cos(angles), np.sin(angles)
    support = (centres @ [cos, sin] + radii[:, None]).max(0)
    x, y = view.pixels
    crossings = (support - y * sin) / cos
    left = crossings[:, cos < 0].max(axis=1, keepdims=True)
    right = crossings[:, cos > 0].min(axis=1, keepdims=True)
    return (left <= x) & (x <= right)
