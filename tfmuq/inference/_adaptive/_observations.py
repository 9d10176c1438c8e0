"""What the model is fitted to: displacements at points, and their noise."""

from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import Self

import numpy as np

from tfmuq._backend import Array, download, upload
from tfmuq.errors import InputError
from tfmuq.inference._measurement import Measurement, without_turn
from tfmuq.inference._normals import Streams, standard_normal
from tfmuq.results import Displacement

_FEWEST_BEADS = 4
_UNSHARED = 0.25  # of a window's variance, that its overlapping neighbours do not share


@dataclass(frozen=True, eq=False)
class Observations:
    """Beads, or failing those the vectors of windows. Lengths are in µm.

    Attributes
    ----------
    points, shifts : ndarray, shape (2, n)
    std : ndarray, shape (n,)
        Only a guide: the noise is inferred.
    gap : float
        The typical distance between independent points.
    averaging : float
        The width of the box that each point is a mean over.
    pixel_size : float or None
        Known only for beads, which alone can show single lines of the image.
    sigma : ndarray, shape (n,), or None
        The widths of the beads' spots, on the host.
    on_grid : ndarray of bool, shape (ny, nx), or None for beads
        Which windows the points are.
    overlap : tuple
        A window's width in steps of that grid, along y and x; at least 1.
    is_nodal : bool
        Whether the vectors are values at the points of a square grid.
    """

    points: Array
    shifts: Array
    std: Array
    gap: float
    averaging: float = 0.0
    pixel_size: float | None = None
    sigma: np.ndarray | None = None
    on_grid: np.ndarray | None = None
    overlap: tuple[float, float] = (1.0, 1.0)
    is_nodal: bool = False

    @classmethod
    def of_frame(cls, displacement: Displacement, frame: int) -> Self:
        if displacement.bead_std is not None:
            names = "x", "y", "ux", "uy", "std", "sigma"
            stored = (getattr(displacement, f"bead_{name}") for name in names)
            columns = np.array([one[frame] for one in stored if one is not None], float)
            columns = columns[:, np.isfinite(columns).all(axis=0)]
            columns = columns[:, _in_valid_window(columns[:2], displacement, frame)]
            if columns.shape[1] < _FEWEST_BEADS:
                raise InputError("too few beads lie in valid windows")
            points = columns[:2]
            shifts = without_turn(
                columns[2:4], points[0], points[1], displacement, frame
            )
            gap = np.sqrt(np.ptp(points, axis=1).prod() / points.shape[1])
            pixel_size = float(displacement.settings.get("pixel_size", 0)) or None
            sigma = columns[5] if len(columns) > 5 else None
            return cls(points, shifts, columns[4], gap, 0, pixel_size, sigma)

        window = displacement.window_width
        gap = max(window / 2, *displacement.spacing)
        vectors = Measurement.of_frame(displacement, frame)
        used = vectors.observed[0] & displacement.valid[frame].astype(bool)
        shifts = vectors.u[:, used]
        if vectors.std.any():
            std = np.sqrt((vectors.positive_std("") ** 2).mean(axis=0))[used]
        else:
            std = np.full(used.sum(), 0.05 * shifts.std() or 1e-6 * gap)
        dx, dy = displacement.spacing
        points = np.array(np.meshgrid(displacement.x, displacement.y))[:, used]
        nodal = not window and bool(np.isclose(dx, dy, rtol=1e-4))
        overlap = max(window / dy, 1), max(window / dx, 1)
        return cls(
            points,
            shifts,
            std,
            gap,
            window,
            on_grid=used,
            overlap=overlap,
            is_nodal=nodal,
        )

    def moved_to(self, xp: ModuleType) -> Self:
        """Return these with `points`, `shifts` and `std` as arrays of `xp`."""
        points, shifts, std = map(xp.asarray, (self.points, self.shifts, self.std))
        return replace(self, points=points, shifts=shifts, std=std)

    def within(self, bounds: np.ndarray) -> Array:
        """Return the indices of the points in [(left, top), (right, bottom)]."""
        (x, y), ((left, top), (right, bottom)) = self.points, bounds.tolist()
        return np.flatnonzero((x >= left) & (x <= right) & (y >= top) & (y <= bottom))

    def of_points(self, chosen: Array) -> Self:
        """Keep the beads with these indices."""
        points, shifts = self.points[:, chosen], self.shifts[:, chosen]
        sigma = None if self.sigma is None else self.sigma[download(chosen)]
        return replace(
            self, points=points, shifts=shifts, std=self.std[chosen], sigma=sigma
        )

    @property
    def redundancy(self) -> float:
        """How many points tell as much about a broad feature as one lone one would."""
        return _UNSHARED + (1 - _UNSHARED) * float(np.prod(self.overlap))

    def unit_noise(self, count: int, streams: Streams) -> Array:
        """Draw `count` errors from each stream, of variance 1, correlated as the data.

        The result has shape (n_streams · count, 2, n).
        """
        own = standard_normal(streams, (count, *self.shifts.shape), self.shifts)
        own = own.reshape(-1, *self.shifts.shape)
        if self.on_grid is None:
            return own
        down, across, used = self._sharing
        white = standard_normal(streams, (count, 2, *self.on_grid.shape), own)
        shared = (down @ white @ across.T).reshape(len(own), 2, -1).take(used, axis=2)
        return np.sqrt(_UNSHARED) * own + np.sqrt(1 - _UNSHARED) * shared

    @cached_property
    def _sharing(self) -> list[Array]:
        """Roots of the errors' correlation along y and x, and the points' windows."""
        assert self.on_grid is not None
        # Two windows' errors correlate as the area that they share.
        roots = []
        for n, width in zip(self.on_grid.shape, self.overlap, strict=True):
            apart = abs(np.arange(n) - np.arange(n)[:, None])
            roots.append(np.linalg.cholesky(np.maximum(1 - apart / width, 0)))
        return [upload(one, self.std) for one in (*roots, np.flatnonzero(self.on_grid))]


def _in_valid_window(
    points: np.ndarray, displacement: Displacement, frame: int
) -> np.ndarray:
    column, row = (
        np.rint((place - nodes[0]) / step).astype(int).clip(0, len(nodes) - 1)
        for place, nodes, step in zip(
            points, (displacement.x, displacement.y), displacement.spacing, strict=True
        )
    )
    return displacement.valid[frame].astype(bool)[row, column]
