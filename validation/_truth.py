"""A scene's traction on a fine grid, and readouts that share no code with tfmuq's."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from synth import Scene
from tfmuq.results import Result

_AROUND_CELL = 0.15  # of its width: room for the tails of Gaussian adhesions


@dataclass(frozen=True, eq=False)
class Load:
    """The true `stress` (2, ny, nx) in Pa, amid tiles at `x` by `y` in µm.

    `field` holds the least and greatest x and y of the map that it is compared with.
    """

    x: np.ndarray
    y: np.ndarray
    stress: np.ndarray
    field: np.ndarray

    @classmethod
    def under(cls, scene: Scene, grid: Result) -> Self:
        """Sample the tiles of `grid`'s nodes, as far as they may bear traction."""
        half = np.array(grid.spacing)[:, None] / 2
        field = np.array([grid.x[[0, -1]], grid.y[[0, -1]]]) + half * [-1, 1]
        spans = field
        if scene.mask is not None:
            cell = [np.flatnonzero(scene.mask.any(axis=a))[[0, -1]] for a in (0, 1)]
            spans = scene.pixel_size * np.array(cell)
            spans = spans + _AROUND_CELL * np.diff(spans) * [-1, 1]
            spans = spans.clip(field[:, :1], field[:, 1:])
        counts = np.ceil(np.diff(spans)[:, 0] / scene.traction_spacing).astype(int)
        x, y = (
            low + (high - low) * (np.arange(count) + 0.5) / count
            for (low, high), count in zip(spans, counts, strict=True)
        )
        return cls(x, y, scene.traction(x, y[:, None]), field)

    @property
    def tile(self) -> float:
        """In µm²."""
        return (self.x[1] - self.x[0]) * (self.y[1] - self.y[0])

    def smoothed(self, grid: Result, sigma: float) -> np.ndarray:
        """Return the mean under a Gaussian of `sigma` µm at each node of `grid`."""
        across, down = (
            gaussian_weights(nodes, tiles, sigma)
            for nodes, tiles in ((grid.x, self.x), (grid.y, self.y))
        )
        return down @ self.stress @ across.T


def gaussian_weights(nodes: np.ndarray, tiles: np.ndarray, sigma: float) -> np.ndarray:
    """Return the (n_nodes, n_tiles) matrix that smooths along one axis.

    There is taken to be nothing beyond the tiles.
    """

    def bell(offsets: np.ndarray) -> np.ndarray:
        return np.exp(-0.5 * (offsets / sigma) ** 2)

    step = tiles[1] - tiles[0]
    reach = np.ceil(6 * sigma / step)
    return (
        bell(nodes[:, None] - tiles) / bell(step * np.arange(-reach, reach + 1)).sum()
    )


def true_readouts(scene: Scene, load: Load, region: str) -> dict[str, float]:
    """Integrate over the "field", or over the "cell", which bears all the traction."""
    stress, tile = load.stress, load.tile
    if not stress.any():
        return {"strain_energy": 0.0, "total_force": 0.0}
    area = np.diff(load.field).prod()
    if region == "cell" and scene.mask is not None:
        area = scene.mask.sum() * scene.pixel_size**2
    loaded = np.hypot(*stress) > 1e-6 * abs(stress).max()
    x, y = np.meshgrid(load.x, load.y)
    # Vectors are complex numbers x + iy here.
    t, u, r = (
        first + 1j * second
        for first, second in (
            stress[:, loaded],
            scene.displacement(x[loaded], y[loaded], depth=0.0),
            (x[loaded], y[loaded]),
        )
    )
    r -= np.average(r, weights=abs(t) ** 2)
    trace, torque = np.vdot(r, t).real, np.vdot(r, t).imag
    split = abs(r @ t)
    return {
        "strain_energy": 1e-6 * tile * np.vdot(u, t).real / 2,
        "total_force": 1e-3 * tile * abs(t).sum(),
        "contractility": -1e-3 * tile * np.vdot(np.exp(1j * np.angle(r)), t).real,
        "net_moment": 1e-6 * tile * trace,
        "polarisation": split / max(split, abs(trace)),
        "rms_traction": np.sqrt(tile * np.sum(abs(t) ** 2) / area),
        "peak_traction": abs(t).max(),
        "force_imbalance": abs(t.sum()) / abs(t).sum(),
        "torque_imbalance": abs(torque) / abs(r * t).sum(),
    }
