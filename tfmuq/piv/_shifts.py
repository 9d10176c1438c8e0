"""Each bead's exact shift, from fitting the reference's spots to the deformed image.

A Gaussian is not a bead's true shape, and a spot may be several beads. The fit
therefore does not minimise the residual, but makes it project on each spot as it did
in the reference. What the model gets wrong in both images then cancels.
"""

from dataclasses import dataclass

import numpy as np

from tfmuq.piv._gaussians import (
    FLUX,
    NARROWEST,
    ORDERS,
    PLACE,
    SEEN,
    SIGMA,
    moments,
    passed,
)
from tfmuq.piv._pairing import Pairing
from tfmuq.piv._points import medians
from tfmuq.piv._spots import SpotImage, robust_std


@dataclass(frozen=True, eq=False)
class SpotFit:
    """The reference's n spots, as they are in the deformed image.

    Attributes
    ----------
    which : ndarray of int
        Those that were fitted.
    spots, expected : ndarray, shape (n, 4)
        The result, and the centre of its prior.
    flux_spread : float
        The prior's relative scale for the flux, which was learnt from all the spots.
    moments, target : ndarray, shape (n, 11)
        Those of the residual, and what the reference's residual led one to expect.
    """

    which: np.ndarray
    spots: np.ndarray
    expected: np.ndarray
    flux_spread: float
    moments: np.ndarray
    target: np.ndarray


def fit_shifts(reference: SpotImage, deformed: SpotImage, pairing: Pairing) -> SpotFit:
    """Fit each spot that has a partner, or whose place its neighbours foretell."""
    spots, paired, around = reference.spots, pairing.partner >= 0, pairing.neighbours
    partners, width = deformed.spots[pairing.partner], deformed.width
    expected = _as_neighbours(spots, partners, around)
    # The neighbours give the better start, unless they are unsure or the partner lies
    # elsewhere. One of another brightness is a part of the spot, or holds another bead.
    foretold, close = spots[:, PLACE] + pairing.shift, (width / 2) ** 2
    whole = abs(np.log(partners[:, FLUX] / expected[:, FLUX])) < 0.2
    elsewhere = ((partners[:, PLACE] - foretold) ** 2).sum(axis=1) > close
    own = paired & ((pairing.variance > close) | (whole & elsewhere))
    expected[:, PLACE] = np.where(own[:, None], partners[:, PLACE], foretold)
    fitted = np.flatnonzero(paired | (pairing.variance < width**2))

    image = deformed.with_spots(expected[fitted])
    # Spots that nobody claims would otherwise pull at their neighbours.
    unclaimed = deformed.certain
    unclaimed[pairing.partner[paired]] = False
    lone = deformed.spots[unclaimed]
    image = image.joined_by(lone[_unexplained(image, lone) > 0.7])

    after = expected.copy()
    # Places are all but free, so that no shift is drawn towards its neighbours'.
    spread = np.array([2 * width, 2 * width, 0.05, 0.03])
    for final in False, True:
        gain = np.median(expected[:, FLUX] / spots[:, FLUX])
        target = _moments_to_come(reference, expected)
        image.refine(
            expected[fitted],
            spread,
            target[fitted, :4],
            noise=np.hypot(deformed.noise, gain * reference.noise),
            tolerance=0.15 if final else 0.3,
            sweeps=12 if final else 3,
        )
        after[fitted] = image.spots[: len(fitted)]
        if not final:
            # How much beads change in brightness and focus is learnt from them all.
            expected[:, FLUX:] = _as_neighbours(spots, after, around)[:, FLUX:]
            change = (after / expected)[paired, FLUX:] - 1
            spread[FLUX:] = [robust_std(one) + 1e-3 for one in change.T]

    left = moments(image.residual, after)
    return SpotFit(fitted, after, expected, spread[FLUX], left, target)


def _unexplained(image: SpotImage, spots: np.ndarray) -> np.ndarray:
    """The light that the residual holds in the shape of `spots`, over their own."""
    share = passed(image.band, image.width, 0)
    return moments(image.residual, spots)[:, FLUX] / (share * spots[:, FLUX])


def _moments_to_come(reference: SpotImage, expected: np.ndarray) -> np.ndarray:
    """The `moments` of the reference's residual, once dimmed and blurred as `expected`.

    Blurring the residual and projecting it on a blurred spot is the same as projecting
    it on a spot that was blurred twice.
    """
    spots = reference.spots.copy()
    twice = 2 * expected[:, SIGMA] ** 2 - spots[:, SIGMA] ** 2
    spots[:, SIGMA] = np.sqrt(np.maximum(twice, NARROWEST**2))
    result = moments(reference.residual, spots)
    narrowing = expected[:, [SIGMA]] / spots[:, [SIGMA]]
    result[:, :SEEN] *= (
        expected[:, [FLUX]] / spots[:, [FLUX]] * narrowing ** (2 + ORDERS)
    )
    return result


def _as_neighbours(
    before: np.ndarray, after: np.ndarray, around: np.ndarray
) -> np.ndarray:
    """Dim and blur each of the spots `before` as those `around` it were."""
    result = before.copy()
    result[:, FLUX] *= medians(after[:, FLUX] / before[:, FLUX], around)
    blur = medians(after[:, SIGMA] ** 2 - before[:, SIGMA] ** 2, around)
    result[:, SIGMA] = np.sqrt(np.maximum(before[:, SIGMA] ** 2 + blur, NARROWEST**2))
    return result
