"""Following every bead: correlate coarsely, pair the spots, then fit their shifts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from tfmuq._backend import download
from tfmuq.errors import InputError
from tfmuq.piv._coarse import correlate_field, first_guess, voting
from tfmuq.piv._detection import find_fine_spots, find_spots, on_fine_scales
from tfmuq.piv._drift import Thumbnail
from tfmuq.piv._filters import band_passed
from tfmuq.piv._gaussians import PLACE
from tfmuq.piv._glow import find_glow, fine_band
from tfmuq.piv._images import BeadImage
from tfmuq.piv._pairing import pair_spots
from tfmuq.piv._pattern import pattern_variance, without_pattern
from tfmuq.piv._scale import binned, choose_binning, spot_width
from tfmuq.piv._screening import followed
from tfmuq.piv._shifts import fit_shifts
from tfmuq.piv._spots import SpotImage
from tfmuq.piv._warp import Warp

_LEAST_BLUR = 0.4  # px
_OVERLAP = 12  # σ, by which the part that glows reaches into the rest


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
    """The reference, binned by `factor`, and its spots.

    `sharpness` is their σ in px by `spot_width`, to compare other images by.
    """

    image: BeadImage
    factor: int
    sharpness: float
    reference: SpotImage

    @classmethod
    def of(cls, reference: BeadImage) -> Self:
        factor, width = choose_binning(reference)
        image = binned(reference, factor)
        return cls(image, factor, width, find_spots(download(image.live), width))

    @property
    def bead_spacing(self) -> float:
        """The side of the square that holds one spot on average, in unbinned px."""
        return self.factor * self.reference.spacing

    @property
    def bead_width(self) -> float:
        """A typical spot's σ, in unbinned px and without the blur of binning."""
        binning = (self.factor**2 - 1) / 12
        return float(np.sqrt((self.factor * self.reference.width) ** 2 - binning))

    def track(self, deformed: BeadImage, shift: np.ndarray | None) -> BeadShifts:
        """Follow the beads, whose common motion is `shift` px; None if unsought."""
        factor, width = self.factor, self.reference.width
        image = binned(deformed, factor)
        # The reference's spots cannot be fitted to an image that shows more detail.
        blur = np.sqrt(max(self.sharpness**2 - spot_width(image) ** 2, 0))
        blur *= blur > _LEAST_BLUR
        reference, pattern = self.reference, 0.0
        loaded = find_spots(download(image.live), width, blur)
        if not blur:
            reference, loaded, pattern = without_pattern(reference, loaded)
        pictures = [self.image.beads, image.beads]
        drift = (
            np.zeros(2, int) if shift is None else np.rint(shift / factor).astype(int)
        )
        if pattern:
            pictures = [one.without_background() for one in (reference, loaded)]
            drift = drift if shift is None else _common_motion(pictures)
        glow = find_glow(reference, loaded, drift)
        if glow is not None:
            bare = (one.without_background() for one in (reference, loaded))
            pictures = [band_passed(one, fine_band(width)) for one in bare]
            drift = drift if shift is None else _common_motion(pictures)

        first, second = (voting(one, width) for one in pictures)
        field = correlate_field(first, second, drift)
        if glow is None:
            beads = _follow(reference, loaded, field, pattern)
        else:
            beads = _follow_through_glow(reference, loaded, field, pattern, glow)
        x, y, ux, uy, std = factor * beads
        return BeadShifts(np.array([x, y]) + (factor - 1) / 2, np.array([ux, uy]), std)


def _common_motion(pictures: list[np.ndarray]) -> np.ndarray:
    first, second = map(Thumbnail.of, pictures)
    return first.shift_to(second)


def _follow(
    reference: SpotImage, deformed: SpotImage, field: Warp, pattern: float
) -> np.ndarray:
    """Return the rows x, y, ux, uy and error of the beads that were followed."""
    places = reference.spots[:, PLACE]
    pairing = pair_spots(reference, deformed, *first_guess(field, places))
    fits = fit_shifts(reference, deformed, pairing)
    std = np.sqrt(
        fits.variance + pattern_variance(reference.spots, pairing.shift, pattern)
    )
    kept = followed(reference, deformed, pairing, fits)
    return np.vstack([places.T, fits.shift.T, std])[:, kept]


def _follow_through_glow(
    reference: SpotImage,
    deformed: SpotImage,
    field: Warp,
    pattern: float,
    glow: np.ndarray,
) -> np.ndarray:
    """Follow the beads under the `glow` on the finest scales, and the rest as usual."""
    width, band = reference.width, fine_band(reference.width)
    wider = ndimage.maximum_filter(glow, 2 * round(_OVERLAP * width) + 1)
    inside, outside = (
        np.where(part, deformed.live, np.float32(np.nan)) for part in (wider, ~glow)
    )
    first = on_fine_scales(
        reference.with_spots(reference.spots[reference.certain]), band
    )
    second = find_fine_spots(inside, first.width, band)
    under = _follow(first, second, field, pattern)
    try:
        beside = _follow(reference, find_spots(outside, width), field, pattern)
    except InputError:
        return under
    apart, _ = KDTree(beside[:2].T).query(under[:2].T)
    return np.hstack([beside, under[:, apart > 1.5 * width]])
