"""Following every bead: correlate coarsely, pair the spots, then fit their shifts."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tfmuq._backend import download
from tfmuq.piv._coarse import coarse_shifts
from tfmuq.piv._detection import find_spots
from tfmuq.piv._gaussians import PLACE
from tfmuq.piv._images import BeadImage
from tfmuq.piv._pairing import pair_spots
from tfmuq.piv._scale import binned, choose_binning
from tfmuq.piv._screening import followed
from tfmuq.piv._shifts import fit_shifts
from tfmuq.piv._spots import SpotImage


@dataclass(frozen=True, eq=False)
class BeadShifts:
    """Beads' positions (2, n), shifts (2, n) and the error of each component (n,).

    All are in px. The errors come from the beads' own residuals and are right only up
    to a common factor.
    """

    position: np.ndarray
    shift: np.ndarray
    std: np.ndarray


@dataclass(frozen=True, eq=False)
class Tracker:
    """The reference, binned by `factor`, and its spots."""

    image: BeadImage
    factor: int
    reference: SpotImage

    @classmethod
    def of(cls, reference: BeadImage) -> Self:
        factor, width = choose_binning(reference)
        image = binned(reference, factor)
        return cls(image, factor, find_spots(download(image.live), width))

    @property
    def bead_spacing(self) -> float:
        """The side of the square that holds one spot on average, in unbinned px."""
        return self.factor * self.reference.spacing

    @property
    def bead_width(self) -> float:
        """A typical spot's σ, in unbinned px and without the blur of binning."""
        binning = (self.factor**2 - 1) / 12
        return float(np.sqrt((self.factor * self.reference.width) ** 2 - binning))

    def track(self, deformed: BeadImage, shift: np.ndarray) -> BeadShifts:
        """Follow the beads, whose common motion is roughly `shift` px."""
        factor, reference = self.factor, self.reference
        image = binned(deformed, factor)
        guess = coarse_shifts(
            self.image,
            image,
            np.rint(shift / factor).astype(np.int64),
            reference.spots[:, PLACE].T,
            reference.width,
        )
        loaded = find_spots(download(image.live), reference.width)
        pairing = pair_spots(reference, loaded, *guess)
        fits = fit_shifts(reference, loaded, pairing)
        kept = np.flatnonzero(followed(reference, loaded, pairing, fits))
        return BeadShifts(
            factor * reference.spots[:, PLACE].T.take(kept, axis=1) + (factor - 1) / 2,
            factor * fits.shift.T.take(kept, axis=1),
            factor * np.sqrt(fits.variance[kept]),
        )
