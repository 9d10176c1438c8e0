"""The traction at the scale that the data resolve, where it stands out from noise."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tfmuq._smoothing import gaussian_average
from tfmuq.results import Traction

_FWHM = np.sqrt(8 * np.log(2))  # of a Gaussian, in σ
_FEWEST_DRAWS, _MOST_DRAWS = 16, 48


@dataclass(frozen=True, eq=False)
class Resolved:
    """Maps without the outermost nodes, which stand in for all that lies beyond.

    Vectors are complex, x + iy. `snr` is 0 where a mask allows no traction, and `free`
    marks the other nodes.
    """

    place: np.ndarray
    force: np.ndarray
    snr: np.ndarray
    free: np.ndarray

    @classmethod
    def of(cls, t: Traction) -> Self:
        force, std = t.tx[0] + 1j * t.ty[0], t.std[0]
        free = std > 0
        width = np.nan if t.resolution is None else t.resolution[0]
        if np.isfinite(width) and t.tx_draws.shape[1] >= _FEWEST_DRAWS:
            across, down = (
                gaussian_average(len(nodes), width / _FWHM / step).astype(np.float32)
                for nodes, step in zip((t.x, t.y), t.spacing, strict=True)
            )
            mean = down @ np.array([t.tx[0], t.ty[0]]) @ across.T
            draws = np.stack(
                [t.tx_draws[0, :_MOST_DRAWS], t.ty_draws[0, :_MOST_DRAWS]], 1
            )
            squares = (down @ draws @ across.T - mean) ** 2
            force, std = mean[0] + 1j * mean[1], np.sqrt(squares.sum(1).mean(0))
        snr = free * abs(force) / np.maximum(std, 1e-9)
        maps = t.x + 1j * t.y[:, None], force, snr, free
        return cls(*(one[1:-1, 1:-1] for one in maps))
