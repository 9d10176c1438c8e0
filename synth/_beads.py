"""Where the beads lie in the relaxed gel, and how they look."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from synth._checks import discs, finite_array, require_between
from synth._fields import View
from tfmuq.errors import InputError

PEAK = 1000.0
"""The height of a typical bead in focus, to which the SNR refers."""

_CLUMP_DENSITY = 0.5  # beads/px²
_BEAD = np.dtype([(name, float) for name in ("x", "y", "peak", "level", "luck")])


@dataclass(frozen=True, eq=False, kw_only=True)
class Beads:
    """The beads in the gel.

    Attributes
    ----------
    density : float, (left, right), 2-D array or function of (x, y) in µm
        Beads per px². A pair is graded linearly along x; an array of any shape is
        stretched over the image. Outside the image the edge's density holds.
    bead_sigma : float
        The Gaussian width of a bead in focus, in px.
    brightness_spread : float
        The standard deviation of the logarithm of a bead's brightness.
    depth_spread : float
        Beads lie evenly on both sides of the focal plane, out to this blur in px. How
        they move is set by the substrate's `bead_depth`.
    vanishing : float
        The share of the beads that is missing from the deformed images.
    swallowed, swallowed_shift : float
        The share of the beads under the cell that it takes up, and how far it carries
        them towards its centre, in px, besides the gel's own motion.
    clumps : list of (x, y, radius) in µm
        Aggregates of beads, which move with the gel.
    """

    density: ArrayLike | Callable[[np.ndarray, np.ndarray], ArrayLike] = 0.02
    bead_sigma: float = 1.2
    brightness_spread: float = 0.0
    depth_spread: float = 0.0
    vanishing: float = 0.0
    swallowed: float = 0.0
    swallowed_shift: float = 2.0
    clumps: ArrayLike = ()

    def __post_init__(self) -> None:
        require_between("bead_sigma (px)", self.bead_sigma, 0.3, 20)
        require_between("brightness_spread", self.brightness_spread, 0, 3)
        require_between("depth_spread (px)", self.depth_spread, 0, 20)
        require_between("vanishing", self.vanishing, 0, 1)
        require_between("swallowed", self.swallowed, 0, 1)
        require_between("swallowed_shift (px)", self.swallowed_shift)
        discs("clumps", self.clumps)
        if not callable(self.density):
            density = _checked_density(self.density)
            if density.shape not in {(), (2,)} and density.ndim != 2:
                raise InputError(
                    "density must be a number, (left, right), a 2-D array or a "
                    f"function; got shape {density.shape}"
                )

    def scatter(
        self, view: View, margin: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw the beads within `margin` µm of the image, as a record array.

        Those in the image have their own stream: for one seed they are the same
        whatever the motion, and so the margin, may be.
        """
        inner_rng, outer_rng, clump_rng = rng.spawn(3)
        half = view.extent / 2
        most = self._density_at(*view.pixels, view).max()

        def sow(half_width: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            count = rng.poisson(most * 4 * half_width.prod() / view.pixel_size**2)
            x, y = (view.centre + half_width * rng.uniform(-1, 1, (count, 2))).T
            kept = most * rng.random(count) < self._density_at(x, y, view)
            return self._dress(x[kept], y[kept], rng)

        outer = sow(half + margin, outer_rng)
        offsets = np.stack([outer["x"], outer["y"]], -1) - view.centre
        groups = [sow(half, inner_rng), outer[(abs(offsets) > half).any(axis=1)]]
        for x0, y0, radius in discs("clumps", self.clumps):
            count = int(_CLUMP_DENSITY * np.pi * (radius / view.pixel_size) ** 2) + 1
            x, y = clump_rng.normal((x0, y0), radius / 2, (count, 2)).T
            groups.append(self._dress(x, y, clump_rng))
        return np.concatenate(groups)

    def uptake(self, beads: np.ndarray, cell: np.ndarray, view: View) -> np.ndarray:
        """Return how far the `cell` (ny, nx) carries each bead: (2, n), in µm."""
        place = np.array([beads["y"], beads["x"]]) / view.pixel_size
        under = ndimage.map_coordinates(cell.view(np.uint8), place, order=0) > 0
        inward = np.array(ndimage.center_of_mass(cell))[:, None] - place
        taken = under & (beads["luck"] > 1 - self.swallowed)
        length = taken * self.swallowed_shift * view.pixel_size
        return length * inward[::-1] / (np.hypot(*inward) + 1e-9)

    def _dress(
        self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        beads = np.empty(len(x), _BEAD)
        beads["x"], beads["y"] = x, y
        beads["peak"] = PEAK * rng.lognormal(0, self.brightness_spread, len(x))
        beads["level"] = rng.random(len(x))  # the share of the way down their layer
        beads["luck"] = rng.random(len(x))  # if low it vanishes; if high, is swallowed
        return beads

    def _density_at(self, x: np.ndarray, y: np.ndarray, view: View) -> np.ndarray:
        right, bottom = 2 * view.centre
        x, y = np.clip(x, 0, right), np.clip(y, 0, bottom)
        if callable(self.density):
            return _checked_density(self.density(*np.broadcast_arrays(x, y)))
        density = np.asarray(self.density, float)
        if density.ndim == 0:
            return density
        if density.ndim == 1:
            return np.interp(x, (0, right), density)
        cell_x, cell_y = view.extent / density.shape[::-1]
        edge = view.pixel_size / 2
        return density[
            ((y + edge) / cell_y).astype(int), ((x + edge) / cell_x).astype(int)
        ]


def _checked_density(density: ArrayLike) -> np.ndarray:
    density = finite_array("density", density)
    for value in density.min(initial=0), density.max(initial=0):
        require_between("density (beads/px²)", float(value), 0, 1)
    return density
