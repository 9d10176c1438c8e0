"""Which fitted spots are beads that were truly followed."""

import numpy as np
from scipy import ndimage

from tfmuq.piv._gaussians import FLUX, PLACE
from tfmuq.piv._pairing import Pairing, require_beads
from tfmuq.piv._points import medians
from tfmuq.piv._spot_errors import SpotChanges
from tfmuq.piv._spots import SpotImage

_REGION = 3  # bead spacings
_FAR = 12  # χ² of two degrees of freedom, which one true bead in 400 exceeds


def followed(
    reference: SpotImage, deformed: SpotImage, pairing: Pairing, changes: SpotChanges
) -> tuple[np.ndarray, int]:
    """Tell which of the reference's spots (n,) to report.

    Also counts those that were left out because their whole region does not match.
    """
    flux, paired = reference.spots[:, FLUX], pairing.partner >= 0
    # The limits on brightness pass a bead that defocuses, but not half of a pair.
    there = (
        (changes.seen > 0.85)  # its centre is about one σ from dead pixels
        & (changes.significance > 3)
        & (abs(changes.brightening) < np.hypot(0.3, 3 * changes.brightening_error))
        & (changes.brightening > np.log(0.4))
        & (changes.variance < deformed.width**2 / 2)
    )
    # A bead may depart from its neighbours only if there is no doubt that it is a bead.
    bright = flux / medians(flux, pairing.neighbours)
    clear = paired & (changes.significance > 5) & (bright > 0.3)
    clear &= (changes.misfit < 4) | (changes.variance < (deformed.width / 6) ** 2)
    clear &= abs(changes.brightening) < np.hypot(0.2, 2 * changes.brightening_error)
    # Dust on the optics is as clear, but stays where it was.
    clear &= (changes.shift**2).sum(axis=1) > _FAR * changes.variance
    gap = ((changes.shift - pairing.shift) ** 2).sum(axis=1)
    near = gap < _FAR * (pairing.variance + changes.variance)
    # Without a partner, a spot may settle on any bead that its neighbours allow.
    foretold = (pairing.variance < (deformed.width / 3) ** 2) & (bright > 0.5)
    kept = there & (clear | near & (paired | foretold))
    require_beads(int(kept.sum()))

    places = reference.spots[:, PLACE]
    due = deformed.shows(places + pairing.shift) & (flux > np.median(flux[kept]) / 2)
    lost = _in_unmatched_regions(places / reference.spacing, kept & paired, due)
    due &= reference.certain
    require_beads(int(np.sum(kept & paired & due & ~lost)), int(due.sum()))
    return kept & ~lost, int(np.sum(lost & due))


def _in_unmatched_regions(
    places: np.ndarray, found: np.ndarray, due: np.ndarray
) -> np.ndarray:
    """Tell around which spots far fewer of those `due` were `found` than is usual.

    Among unrelated beads, a few always lie close enough to pass for partners.
    `places` (n, 2) are in bead spacings.
    """
    where = np.maximum(places.T, 0) / _REGION
    cells = where.astype(int)
    maps = np.zeros((2, *cells.max(axis=1) + 1))
    for one, weights in zip(maps, (found & due, due), strict=True):
        np.add.at(one, tuple(cells), 1.0 * weights)
    hits, count = (
        ndimage.map_coordinates(one, where - 0.5, order=1, mode="nearest")
        for one in ndimage.gaussian_filter(maps, (0, 0.8, 0.8), mode="constant")
    )
    usual = np.percentile((hits / (count + 1e-9))[due], 70)
    # Half a usual bead in each region spares the sparse ones. The limit lies between
    # what is lost on the strongest adhesions and what is found among strangers.
    return (hits + usual / 2) / (count + 1 / 2) < 0.55 * usual
