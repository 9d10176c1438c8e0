"""A cell that pulls through small, sharp-edged focal adhesions."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from synth._checks import require_between
from synth._compose import surroundings, truth_of
from synth._fields import Field, GridField, View, evaluate
from synth._gel import LoadedGel
from synth._scene import Truth
from synth._truths import balanced, hull
from tfmuq.elasticity import Substrate
from tfmuq.errors import require_count

_GEL = Substrate(young=8e3, poisson=0.45, thickness=math.inf)
_NODES_ACROSS = 8  # an adhesion's width, on the grid near the cell
_COARSER = 4  # the grid far from it
_NEAR = 12  # coarse nodes


@dataclass(frozen=True, eq=False)
class Ellipses:
    """Patches of even traction. Vectors are complex, x + iy, of shape (n,).

    Attributes
    ----------
    centres : ndarray
        In µm.
    axes : ndarray
        From the centre to the end of the long axis, in µm.
    half_widths : ndarray
        In µm.
    stresses : ndarray
        In Pa.
    softness : float
        The σ of the edges' blur, in µm, which lets a grid hold them.
    """

    centres: np.ndarray
    axes: np.ndarray
    half_widths: np.ndarray
    stresses: np.ndarray
    softness: float = 1e-9

    def __call__(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        x, y = np.broadcast_arrays(x, y)
        total = np.zeros(x.shape, complex)
        for centre, axis, half_width, stress in zip(
            self.centres, self.axes, self.half_widths, self.stresses, strict=True
        ):
            reach = abs(axis) + 5 * self.softness
            near = abs(x - centre.real) < reach
            near[near] = abs(y[near] - centre.imag) < reach
            place = (x[near] + 1j * y[near] - centre) * abs(axis) / axis + 1e-12
            a, b = abs(axis), half_width
            level = np.hypot(place.real / a, place.imag / b)
            slope = np.hypot(place.real / a**2, place.imag / b**2) / level
            # Blurring a curved edge adds area, which is taken off again.
            area = 1 + self.softness**2 * (a**-2 + b**-2) / 2
            total[near] += stress * ndtr((1 - level) / slope / self.softness) / area
        return np.array([total.real, total.imag])


def focal_adhesions(
    view: View,
    *,
    layout: int,
    substrate: Substrate = _GEL,
    n_adhesions: int = 36,
    adhesion_length: float = 3.0,
    adhesion_width: float = 1.0,
    stress: float = 1500.0,
    stress_spread: float = 0.7,
    radius: float = 22.0,
) -> Truth:
    """Radial ellipses (µm) near the rim of a cell, with no net force or torque.

    Their stresses are log-normal, of median `stress` Pa. The cell's `radius` (µm)
    shrinks where it would not fit.
    """
    require_count("n_adhesions", n_adhesions, 3)
    require_between("adhesion_width (µm)", adhesion_width, 0.2)
    require_between("adhesion_length (µm)", adhesion_length, adhesion_width)
    require_between("stress (Pa)", stress, 0)
    require_between("stress_spread", stress_spread, 0, 3)
    require_between("radius (µm)", radius, 1)
    shape = adhesion_length, adhesion_width
    patches = lay_out(view, layout, n_adhesions, shape, stress_spread, radius)
    patches = replace(patches, stresses=stress * patches.stresses)
    centres = np.column_stack([patches.centres.real, patches.centres.imag])
    gel = LoadedGel(substrate, _solver(patches, centres, view))
    outline = hull(centres, np.full(n_adhesions, adhesion_length / 2 + 0.5), view)
    spacing = adhesion_width / _NODES_ACROSS
    return replace(truth_of(gel, patches, view), mask=outline, spacing=spacing)


def lay_out(
    view: View,
    layout: int,
    n: int,
    shape: tuple[float, float],
    spread: float,
    radius: float,
) -> Ellipses:
    """Place `n` adhesions of one `shape` (length, width), of median stress 1 Pa."""
    rng, (length, width) = np.random.default_rng(layout), shape
    bearings = 2 * np.pi * (np.arange(n) + rng.uniform(-0.4, 0.4, n)) / n
    places = np.cos(bearings) + 1j * rng.uniform(0.7, 1.0) * np.sin(bearings)
    places *= min(radius, 0.36 * view.extent.min()) * rng.uniform(0.65, 1.0, n)
    places *= np.exp(2j * np.pi * rng.random())
    inward = -places / abs(places) * np.exp(1j * rng.normal(0, 0.15, n))
    stresses = inward * rng.lognormal(0, spread, n)
    return Ellipses(
        complex(*view.centre) + places,
        inward * length / 2,
        np.full(n, width / 2),
        balanced(stresses, places, np.ones(n)),
    )


def _solver(
    patches: Ellipses, centres: np.ndarray, view: View
) -> Callable[[Callable[..., GridField], Substrate], Field]:
    """Solve on a fine grid around the cell, and on a coarse one for the rest."""
    fine = 2 * patches.half_widths.min() / _NODES_ACROSS
    coarse = max(_COARSER * fine, 2 * view.pixel_size)
    margin = abs(patches.axes).max() + _NEAR * coarse
    low, high = centres.min(axis=0) - margin, centres.max(axis=0) + margin
    soft = replace(patches, softness=0.4 * fine)
    x, y = (np.arange(a, b, fine) for a, b in zip(low, high, strict=True))
    # Sharing each fine node among four coarse ones keeps the force and its moments.
    across, down = (
        np.maximum(
            1 - abs(nodes - np.arange(nodes[0], nodes[-1], coarse)[:, None]) / coarse, 0
        )
        for nodes in (x, y)
    )
    shared = down @ evaluate(soft, x, y[:, None]) @ across.T * (fine / coarse) ** 2
    blurred = GridField(shared, spacing=coarse, origin=low, zero_outside=True)
    start, end = surroundings(view)
    start = low - coarse * np.ceil(np.maximum(low - start, 0) / coarse)

    def solve(solver: Callable[..., GridField], gel: Substrate) -> Field:
        near = solver(soft, gel, bounds=(low, high), spacing=fine)
        far = solver(
            blurred, gel, bounds=(start, np.maximum(end, high)), spacing=coarse
        )

        def field(x: np.ndarray, y: np.ndarray) -> np.ndarray:
            inside = np.minimum.reduce(
                [x - low[0], high[0] - x, y - low[1], high[1] - y]
            )
            share = np.clip(inside / (_NEAR / 2 * coarse), 0, 1)
            return share * near(x, y) + (1 - share) * far(x, y)

        return field

    return solve
