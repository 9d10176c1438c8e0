"""An image as a background, round Gaussian spots and a residual."""

import itertools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tfmuq.piv._background import block_floors, block_levels, subtract_levels
from tfmuq.piv._filters import band_passed
from tfmuq.piv._gaps import without_nan
from tfmuq.piv._gaussians import ALL_PASS, FLUX, SIGMA, add_spots, passed, refine

MAD_TO_STD = 1.4826

# The prior on a spot of which nothing is known, in typical σ and then relative.
_PLACE_SPREAD, _FLUX_SPREAD, _SIGMA_SPREAD = 1.0, 3.0, 0.1


@dataclass(frozen=True, eq=False)
class SpotImage:
    """An image taken apart.

    To spare copies, `joined_by`, `without` and `refine` work on the residual in place,
    which spoils the instance that they were called on.

    Attributes
    ----------
    live : ndarray, shape (ny, nx)
        The image, with NaN where it holds nothing.
    spots : ndarray, shape (n, 4)
        x, y, flux and σ; lengths are in px.
    residual : ndarray, shape (ny, nx)
        The image less its background and its spots.
    width, noise : float
        A typical spot's σ in px, and a pixel's standard error.
    area : int
        The count of live pixels.
    band : ndarray, shape (k, 2)
        The filter that the residual has passed; see `_gaussians`.
    """

    live: np.ndarray
    spots: np.ndarray
    residual: np.ndarray
    width: float
    noise: float
    area: int
    band: np.ndarray

    @classmethod
    def without_spots(
        cls, live: np.ndarray, width: float, band: np.ndarray = ALL_PASS
    ) -> Self:
        noise = _pixel_noise(live)
        bare = subtract_levels(live, block_floors(live, noise), np.nan)
        residual = bare if band is ALL_PASS else band_passed(bare, band)
        area = int(np.count_nonzero(live == live))
        spots = np.empty((0, 4))
        return cls(live, spots, residual, width, noise, area, band)

    @property
    def typical_flux(self) -> float:
        return typical_flux(self.spots)

    @property
    def height(self) -> float:
        """That of a typical spot."""
        return self.typical_flux / (2 * np.pi * self.width**2)

    @property
    def spacing(self) -> float:
        """The side of the square that holds one spot on average, in px."""
        return float(np.sqrt(self.area / max(int(self.certain.sum()), 1)))

    @property
    def certain(self) -> np.ndarray:
        """Which spots (n,) are too bright to be peaks of noise."""
        return self.spots[:, FLUX] > 4.5 * self.flux_error

    @property
    def flux_error(self) -> np.ndarray:
        """The standard error (n,) of each spot's flux, at its given σ."""
        share = passed(self.band, self.width, 0)
        return np.sqrt(4 * np.pi / share) * self.spots[:, SIGMA] * self.noise

    def shows(self, places: np.ndarray, margin: float = 1) -> np.ndarray:
        """Tell whether all is live within `margin` σ of each of `places` (n, 2)."""
        height, width = self.live.shape
        seen = np.ones(len(places), bool)
        for corner in set(itertools.product((-margin, margin), repeat=2)):
            x, y = np.rint(places + self.width * np.array(corner)).astype(int).T
            seen &= (x >= 0) & (x < width) & (y >= 0) & (y < height)
            seen &= np.isfinite(self.live[y % height, x % width])
        return seen

    def without_background(self) -> np.ndarray:
        """Return the spots and the residual together, with zero for NaN."""
        return without_nan(self.with_spots(self.spots[:0]).residual)

    def with_spots(self, spots: np.ndarray) -> Self:
        """Explain the image by other `spots`, over the same background."""
        residual = self.residual.copy()
        add_spots(residual, self.spots, 1.0, self.band)
        add_spots(residual, spots, -1.0, self.band)
        return replace(self, spots=spots, residual=residual)

    def joined_by(self, spots: np.ndarray) -> Self:
        add_spots(self.residual, spots, -1.0, self.band)
        return replace(self, spots=np.concatenate([self.spots, spots]))

    def without(self, which: np.ndarray) -> Self:
        add_spots(self.residual, self.spots[which], 1.0, self.band)
        return replace(self, spots=self.spots[~which])

    def levelled(self) -> Self:
        """Estimate the background anew, now that the spots do not raise it."""
        bare = self.live.copy()
        add_spots(bare, self.spots, -1.0, ALL_PASS)
        return replace(self, residual=subtract_levels(bare, block_levels(bare), np.nan))

    def refine(
        self,
        expected: np.ndarray | None = None,
        spread: np.ndarray | None = None,
        target: np.ndarray | None = None,
        *,
        noise: float,
        tolerance: float,
        sweeps: int,
    ) -> None:
        """Fit the spots; the arguments are those of `_gaussians.refine`.

        `expected` and `target` (m, 4), and `spread` (4,), are for the first m spots.
        The others are only expected to be of the typical width.
        """
        centres, targets = self.spots.copy(), np.zeros_like(self.spots)
        centres[:, SIGMA] = self.width
        place = _PLACE_SPREAD * self.width
        scales = np.tile([place, place, _FLUX_SPREAD, _SIGMA_SPREAD], (len(centres), 1))
        if expected is not None:
            known = slice(len(expected))
            centres[known], scales[known], targets[known] = expected, spread, target
        prior = centres, scales, targets
        refine(self.residual, self.spots, *prior, self.band, noise, tolerance, sweeps)


def typical_flux(spots: np.ndarray) -> float:
    """The median, with less say for faint peaks of noise and none more for dust."""
    if not len(spots):
        return 0.0
    flux = np.sort(spots[:, FLUX])
    below = np.cumsum(np.minimum(flux, flux[int(0.9 * len(flux))]))
    return float(flux[np.searchsorted(below, below[-1] / 2)])


def robust_std(deviations: np.ndarray) -> float:
    """The standard deviation of normal `deviations` from zero, by their median."""
    return MAD_TO_STD * float(np.median(abs(deviations)))


def _pixel_noise(live: np.ndarray) -> float:
    """From second differences along both axes, to which spots add little."""
    rows = live[:-2:3] - 2 * live[1:-1:3] + live[2::3]
    both = rows[:, :-2:3] - 2 * rows[:, 1:-1:3] + rows[:, 2::3]
    both = both[np.isfinite(both)]
    # The image is scaled to order one, so the floor only serves one without noise.
    return max(robust_std(both) / 6, 1e-4) if both.size else 1.0
