"""One frame's displacement, made ready to invert."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tfmuq.errors import InputError
from tfmuq.results import Displacement

_FEWEST_WINDOWS = 4


@dataclass(frozen=True, eq=False)
class Measurement:
    """Displacement without rigid motion. Every array has shape (2, ny, nx).

    Attributes
    ----------
    u, std : ndarray
        In µm, and finite. `std` is 0 throughout if there are no error bars.
    observed : ndarray of bool
        False where there is no value to fit. There `u` is 0 and `std` the largest.
    """

    u: np.ndarray
    std: np.ndarray
    observed: np.ndarray

    @classmethod
    def of_frame(cls, displacement: Displacement, frame: int) -> Self:
        u = np.array([displacement.ux[frame], displacement.uy[frame]], float)
        std = np.array([displacement.ux_std[frame], displacement.uy_std[frame]], float)
        if (std < 0).any():
            raise InputError("a displacement's standard deviation cannot be negative")
        usable = np.isfinite(u).all(axis=0) & ~np.isinf(std).any(axis=0)
        valid = usable & displacement.valid[frame].astype(bool)
        if valid.sum() < _FEWEST_WINDOWS:
            raise InputError(
                f"only {valid.sum()} windows hold a valid displacement, and at least "
                f"{_FEWEST_WINDOWS} are needed; try larger windows"
            )
        largest = np.nan_to_num(std[:, valid]).max(axis=1)[:, None, None]
        # A filled window counts only if its error bar says that it was filled.
        observed = valid | (usable & (std > largest).all(axis=0))
        std = np.where(observed & np.isfinite(std), std, largest)

        u = without_turn(
            u, displacement.x, displacement.y[:, None], displacement, frame
        )
        u -= np.median(u[:, valid], axis=1)[:, None, None]
        return cls(np.where(observed, u, 0), std, np.array([observed, observed]))

    def positive_std(self, needed_by: str) -> np.ndarray:
        """Return `std` with zeros raised to the smallest real error bar, in µm."""
        if not self.std.any():
            raise InputError(
                f"{needed_by} needs error bars, and this displacement has none"
            )
        # Identical replicates leave a rounding error rather than a zero.
        real = self.std > 1e-9 * self.std.max()
        return np.maximum(self.std, self.std[real].min())


def without_turn(
    u: np.ndarray, x: np.ndarray, y: np.ndarray, displacement: Displacement, frame: int
) -> np.ndarray:
    """Turn the loaded image back by a frame's rotation; `u` (2, ...) is at `x`, `y`."""
    place = x - displacement.x.mean() + 1j * (y - displacement.y.mean())
    turned = (place + u[0] + 1j * u[1]) * np.exp(-1j * displacement.rotation[frame])
    return np.array([(turned - place).real, (turned - place).imag])
