"""Running summary of traction draws, in memory that does not grow with their number."""

import numpy as np
from numpy.typing import ArrayLike

from tfmuq._angles import circular_std
from tfmuq._backend import Array, backend_of, download, sum_products, upload
from tfmuq._smoothing import gaussian_average


class DrawSummary:
    """Accumulates moments of all draws, and keeps `n_kept` of them, evenly spaced.

    Parameters
    ----------
    centre : ndarray, shape (2, ny, nx)
        Any field near the mean, in Pa. Sums are taken about it, to keep their digits.
    smoothing : shape (2,)
        The σ of a Gaussian that averages the centre and every draw, in nodes along x
        and y.
    """

    def __init__(self, centre: Array, n_kept: int, smoothing: ArrayLike = 0.0) -> None:
        self.count = 0
        self._averages = [
            upload(gaussian_average(n, sigma), centre)
            for n, sigma in zip(
                centre.shape[:0:-1], np.broadcast_to(smoothing, 2), strict=True
            )
            if sigma
        ]
        self.centre = self._smoothed(centre)
        self._n_kept = n_kept
        xp = backend_of(centre).xp
        self._sum, self._squares, self._directions = xp.zeros((3, *centre.shape))
        self._kept: list[Array] = []
        self._batches = 0
        self._stride = 1

    def add(self, draws: Array) -> None:
        """Take in a batch of shape (n, 2, ny, nx), in Pa, such as one draw a chain."""
        draws = self._smoothed(draws)
        offsets = draws - self.centre
        self.count += len(draws)
        self._sum += offsets.sum(axis=0)
        self._squares += sum_products(offsets, offsets)
        single = draws.astype(np.float32)
        length = np.sqrt(np.square(single).sum(axis=1, keepdims=True))
        self._directions += (single / np.maximum(length, 1e-30)).sum(axis=0)

        if self._batches % self._stride == 0:
            self._kept.append(single)
            if sum(map(len, self._kept[::2])) > self._n_kept:
                self._kept = self._kept[::2]
                self._stride *= 2
        self._batches += 1

    def fields(self) -> dict[str, np.ndarray]:
        """Return the maps and draws of a `Traction`, with a frame axis of length 1."""
        shift = self._sum / self.count
        mean = self.centre + shift
        std = np.sqrt((self._squares - self.count * shift**2) / (self.count - 1))
        pool = [draw for batch in self._kept for draw in batch]
        n_kept = min(self._n_kept, len(pool))
        draws = np.stack([pool[i * len(pool) // n_kept] for i in range(n_kept)], axis=1)
        maps = {
            "tx": mean[0],
            "ty": mean[1],
            "tx_std": std[0],
            "ty_std": std[1],
            "angle_std": circular_std(np.hypot(*self._directions) / self.count),
            "tx_draws": draws[0],
            "ty_draws": draws[1],
        }
        return {name: download(values)[None] for name, values in maps.items()}

    def _smoothed(self, fields: Array) -> Array:
        if not self._averages:
            return fields
        across, down = self._averages
        return down @ fields @ across.T
