"""Each bead's exact shift, from fitting the reference's spots to the deformed image.

A Gaussian is not a bead's true shape, and a spot may be several beads. The fit
therefore does not minimise the residual, but makes it project on each spot as it did
in the reference. What the model gets wrong in both images then cancels.
"""

from dataclasses import dataclass

import numpy as np

from tfmuq.piv._gaussians import (
    ELONGATION,
    FLUX,
    ORDERS,
    PLACE,
    SEEN,
    SHAPE,
    SIGMA,
    moments,
    passed,
    squared,
)
from tfmuq.piv._pairing import Pairing
from tfmuq.piv._points import medians, nearest
from tfmuq.piv._spots import SpotImage, robust_std

_MEDIAN_OF_SIX = 0.891  # that of χ² with six degrees of freedom, over its mean
# The noise of similar and nearby spots counts as this many samples in a spot's own six.
_POOLED_SAMPLES = 10
_TILT = 0.4  # σ of error for each unit of stray brightness, as under a faint glow


@dataclass(frozen=True, eq=False)
class SpotFits:
    """What became of each of the reference's n spots.

    Attributes
    ----------
    shift, variance : ndarray, shape (n, 2) and (n,)
        In px, and that of a component.
    brightening, brightening_error : ndarray, shape (n,)
        The logarithm of its flux over what its neighbours' change would make it, and
        the spread of that among beads that are still there.
    significance : ndarray, shape (n,)
        Its flux in the deformed image, in standard errors.
    misfit : ndarray, shape (n,)
        The mean square of its change of shape, over that of similar spots nearby.
    seen : ndarray, shape (n,)
        Its share in live pixels of both images; zero if it was not fitted.
    """

    shift: np.ndarray
    variance: np.ndarray
    brightening: np.ndarray
    brightening_error: np.ndarray
    significance: np.ndarray
    misfit: np.ndarray
    seen: np.ndarray


def fit_shifts(reference: SpotImage, deformed: SpotImage, pairing: Pairing) -> SpotFits:
    """Fit each spot that has a partner, or whose place its neighbours foretell."""
    spots, paired, around = reference.spots, pairing.partner >= 0, pairing.neighbours
    partners, width = deformed.spots[pairing.partner], deformed.width
    expected = _as_neighbours(spots, partners, around)
    # A partner of another brightness is a part of the spot, or holds another bead too.
    whole = abs(np.log(partners[:, FLUX] / expected[:, FLUX])) < 0.2
    departs = (((partners - spots)[:, PLACE] - pairing.shift) ** 2).sum(axis=1)
    close = (width / 2) ** 2
    whole = paired & ((pairing.variance > close) | (whole & (departs > close)))
    expected[:, PLACE] = np.where(
        whole[:, None], partners[:, PLACE], spots[:, PLACE] + pairing.shift
    )
    fitted = np.flatnonzero(paired | (pairing.variance < width**2))

    image = deformed.with_spots(expected[fitted])
    # Spots that nobody claims would otherwise pull at their neighbours.
    unclaimed = deformed.certain
    unclaimed[pairing.partner[paired]] = False
    lone = deformed.spots[unclaimed]
    image = image.joined_by(lone[_unexplained(image, lone) > 0.7])

    after = expected.copy()
    spread = np.array([2 * width, 2 * width, 0.05, 0.03])
    for final in False, True:
        gain = np.median(expected[:, FLUX] / spots[:, FLUX])
        before = _moments_to_come(reference, expected)
        image.refine(
            expected[fitted],
            spread,
            before[fitted, :4],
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

    now = moments(image.residual, after)
    # What the band passes of a spot's derivatives, and of the noise in their moments.
    shares, noises = (
        np.array([passed(band, width, order) for order in range(4)])
        for band in (image.band, squared(image.band))
    )
    noises /= noises[ORDERS[SHAPE]].mean()
    area = 4 * np.pi * after[:, SIGMA] ** 2
    misfit = ((now - before)[:, SHAPE] ** 2).mean(axis=1) / area
    pooled = _usual_at(expected[:, FLUX] / area, misfit, paired)
    pooled *= (1 + 2 * medians(misfit / pooled, around) / _MEDIAN_OF_SIX) / 3
    pixel = (_POOLED_SAMPLES * pooled + 6 * misfit) / (_POOLED_SAMPLES + 6)
    flux = np.minimum(expected[:, FLUX], after[:, FLUX])
    # The prior holds the flux of a faint spot up, even if it has gone.
    light = np.maximum(
        after[:, FLUX] + (now - before)[:, FLUX] / shares[0], 1e-3 * flux
    )
    variance = 4 * np.pi * pixel * (after[:, SIGMA] ** 4 + spots[:, SIGMA] ** 4)
    variance *= noises[1] / shares[1] ** 2
    variance *= (
        _crowding(after, fitted)
        * _flatness((now + before) / 2, flux * shares[1])
        / flux**2
    )
    brightening = np.log(light / expected[:, FLUX])
    error = np.sqrt(2 * area * pooled * noises[0]) / shares[0] / expected[:, FLUX]
    error = np.hypot(error, spread[FLUX])
    # Where brightness scatters by more than that, other light has come or gone. It
    # tilts the ground under the beads too, which their shapes hardly show.
    scatter = 1.4826 * medians(abs(brightening), around)
    stray = np.maximum(scatter**2 - 2 * medians(error, around) ** 2, 0)
    seen = np.zeros(len(spots))
    seen[fitted] = np.minimum(before[fitted, SEEN], now[fitted, SEEN])
    return SpotFits(
        shift=(after - spots)[:, PLACE],
        variance=variance + (_TILT * width) ** 2 * stray,
        brightening=brightening,
        brightening_error=np.sqrt(error**2 + stray),
        significance=light / (deformed.noise * np.sqrt(area / shares[0])),
        misfit=misfit / pooled,
        seen=seen,
    )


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
    spots[:, SIGMA] = np.sqrt(np.maximum(twice, 0.6**2))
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
    result[:, SIGMA] = np.sqrt(np.maximum(before[:, SIGMA] ** 2 + blur, 0.6**2))
    return result


def _usual_at(height: np.ndarray, misfit: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The mean `misfit` of `chosen` spots of each `height`, which shot noise raises."""
    order = np.flatnonzero(chosen)[np.argsort(height[chosen])]
    groups = np.array_split(order, np.clip(len(order) // 100, 1, 8))
    heights, usual = ([np.median(one[g]) for g in groups] for one in (height, misfit))
    return np.interp(height, heights, usual) / _MEDIAN_OF_SIX + 1e-12


def _flatness(left: np.ndarray, flux: np.ndarray) -> np.ndarray:
    """How many times the variance of each spot's place grows as it is not round.

    A group of beads can slide along its length. `left` are the residual's `moments`.
    """
    wide, long = left[:, SIGMA] / flux, np.hypot(*left[:, ELONGATION].T) / flux
    curvatures = np.maximum([1 - wide - long, 1 - wide + long], 0.2)
    return np.mean(curvatures**-2, axis=0)


def _crowding(spots: np.ndarray, present: np.ndarray) -> np.ndarray:
    """How many times the variance of each spot's place grows by sharing its light."""
    places = spots[:, PLACE].copy()
    close = nearest(places, present, np.arange(len(spots)), 3)
    apart = ((places[:, None] - places[close]) ** 2).sum(axis=2)
    apart /= 2 * (spots[:, None, SIGMA] ** 2 + spots[close, SIGMA] ** 2)
    # The squared correlation of two spots' places, across and along the line between.
    shared = np.exp(-2 * apart) * (1 + (1 - 2 * apart) ** 2) / 2
    # Half as much again is lost to their fluxes and widths.
    return 1 / np.maximum(1 - 1.5 * shared.sum(axis=1), 0.1)
