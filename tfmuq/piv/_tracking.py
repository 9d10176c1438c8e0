"""Following every bead: correlate coarsely, pair the spots, then fit their shifts."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from tfmuq._backend import download
from tfmuq.errors import InputError, TfmWarning
from tfmuq.piv._coarse import correlate_field, first_guess, voting
from tfmuq.piv._detection import find_fine_spots, find_spots, on_fine_scales
from tfmuq.piv._drift import Thumbnail
from tfmuq.piv._filters import band_passed
from tfmuq.piv._gaussians import PLACE, SIGMA
from tfmuq.piv._glow import find_glow, fine_band
from tfmuq.piv._images import BeadImage
from tfmuq.piv._pairing import pair_spots
from tfmuq.piv._pattern import pattern_variance, without_pattern
from tfmuq.piv._points import nearest_to
from tfmuq.piv._scale import binned, choose_binning, spot_width
from tfmuq.piv._screening import followed
from tfmuq.piv._shifts import fit_shifts
from tfmuq.piv._spot_errors import spot_changes
from tfmuq.piv._spots import SpotImage
from tfmuq.piv._warp import Warp

_MUCH_UNMATCHED = 0.02
_LEAST_BLUR = 0.4  # px; a finer one does next to nothing on a grid of pixels
_OVERLAP = 12  # σ, by which the part that glows reaches into the rest


@dataclass(frozen=True, eq=False)
class BeadShifts:
    """Beads' positions (2, n), shifts (2, n) and the error of each component (n,).

    All are in px. The errors come from the beads' own residuals and are right only up
    to a common factor. `sigma` (n,) is each spot's width in the reference. `unmatched`
    counts the beads of regions that were left out.
    """

    position: np.ndarray
    shift: np.ndarray
    std: np.ndarray
    sigma: np.ndarray
    unmatched: int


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
        if not blur:  # which would have smeared a pattern
            reference, loaded, pattern = without_pattern(reference, loaded)
        drift = np.zeros(2, int)
        if shift is not None:
            drift = np.rint(shift / factor).astype(int)
        glow = find_glow(reference, loaded, drift)

        pictures = [self.image.beads, image.beads]
        if pattern or glow is not None:
            pictures = [one.without_background() for one in (reference, loaded)]
            if glow is not None:
                pictures = [band_passed(one, fine_band(width)) for one in pictures]
            if shift is not None:  # either may have misled that search
                drift = Thumbnail.of(pictures[0]).shift_to(Thumbnail.of(pictures[1]))
        first, second = (voting(one, width) for one in pictures)
        field = correlate_field(first, second, drift)
        if glow is None:
            beads = _follow(reference, loaded, field, pattern)
        else:
            beads = _follow_through_glow(reference, loaded, field, pattern, glow)
        share = beads.unmatched / (beads.unmatched + len(beads.std))
        if share > _MUCH_UNMATCHED:
            warnings.warn(
                f"{share:.0%} of the beads lie in regions that do not match between "
                "the images, and were left out. If the cell is there, it may move "
                "them too far",
                TfmWarning,
                stacklevel=2,
            )
        return replace(
            beads,
            position=factor * beads.position + (factor - 1) / 2,
            shift=factor * beads.shift,
            std=factor * beads.std,
            sigma=factor * beads.sigma,
        )


def _follow(
    reference: SpotImage, deformed: SpotImage, field: Warp, pattern: float
) -> BeadShifts:
    """Go on from a rough `field`; `pattern` is the size of one that was taken out."""
    spots = reference.spots
    pairing = pair_spots(reference, deformed, *first_guess(field, spots[:, PLACE]))
    fit = fit_shifts(reference, deformed, pairing)
    changes = spot_changes(reference, deformed, pairing, fit)
    kept, unmatched = followed(reference, deformed, pairing, changes)
    # By the neighbours' shift, or a bead that erred towards zero would gain weight.
    variance = changes.variance + pattern_variance(spots, pairing.shift, pattern)
    position, shift = spots[kept, PLACE].T.copy(), changes.shift[kept].T.copy()
    std = np.sqrt(variance[kept])
    return BeadShifts(position, shift, std, spots[kept, SIGMA], unmatched)


def _follow_through_glow(
    reference: SpotImage,
    deformed: SpotImage,
    field: Warp,
    pattern: float,
    glow: np.ndarray,
) -> BeadShifts:
    """Follow the beads under the `glow` on the finest scales, and the rest as usual."""
    width, band = reference.width, fine_band(reference.width)
    wider = ndimage.maximum_filter(glow, 2 * round(_OVERLAP * width) + 1)
    inside, outside = (
        np.where(part, deformed.live, np.float32(np.nan)) for part in (wider, ~glow)
    )
    fine = on_fine_scales(
        reference.with_spots(reference.spots[reference.certain]), band
    )
    try:
        under = _follow(fine, find_fine_spots(inside, fine.width, band), field, pattern)
    except InputError:
        return _follow(reference, deformed, field, pattern)
    # The filter changes a spot's fitted width, which would pass for defocus.
    same = nearest_to(under.position.T, reference.spots[:, PLACE], 1)[:, 0]
    under = replace(under, sigma=reference.spots[same, SIGMA])
    try:
        beside = _follow(reference, find_spots(outside, width), field, pattern)
    except InputError:  # the glow leaves no room beside it
        return under
    new = KDTree(beside.position.T).query(under.position.T)[0] > width
    return BeadShifts(
        np.hstack([beside.position, under.position[:, new]]),
        np.hstack([beside.shift, under.shift[:, new]]),
        np.hstack([beside.std, under.std[new]]),
        np.hstack([beside.sigma, under.sigma[new]]),
        beside.unmatched + under.unmatched,
    )
