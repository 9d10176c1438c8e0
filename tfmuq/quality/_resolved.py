"""The traction at the scale that the data resolve, where it stands out from noise."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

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
        resolution = getattr(t, "resolution", None)
        width = np.nan if resolution is None else resolution[0]
        if np.isfinite(width) and t.tx_draws.shape[1] >= _FEWEST_DRAWS:
            sigma = width / _FWHM / np.array(t.spacing[::-1])

            def smooth(maps: np.ndarray) -> np.ndarray:
                return ndimage.gaussian_filter(maps, sigma, truncate=3, axes=(-2, -1))

            draws = t.tx_draws[0, :_MOST_DRAWS] + 1j * t.ty_draws[0, :_MOST_DRAWS]
            errors = smooth((draws - force).astype(np.complex64))
            force, std = smooth(force), np.sqrt(np.mean(abs(errors) ** 2, axis=0))
        snr = free * abs(force) / np.maximum(std, 1e-9)
        maps = t.x + 1j * t.y[:, None], force, snr, free
        return cls(*(one[1:-1, 1:-1] for one in maps))
