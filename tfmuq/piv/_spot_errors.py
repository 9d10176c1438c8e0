"""How precise each fitted spot's shift is, and how well the spot kept its looks.

Noise is read from the change in a spot's shape, which no shift, brightness or focus
can explain. Each spot gives six samples of it, and borrows more from others.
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
    passed,
    squared,
)
from tfmuq.piv._pairing import Pairing
from tfmuq.piv._points import medians, nearest
from tfmuq.piv._shifts import SpotFit
from tfmuq.piv._spots import MAD_TO_STD, SpotImage

_MEDIAN_OF_SIX = 0.891  # that of χ² with six degrees of freedom, over its mean
# The noise of similar and nearby spots counts as this many samples in a spot's own six.
_POOLED_SAMPLES = 10
_TILT = 0.4  # σ of error for each unit of stray brightness, as under a faint glow


@dataclass(frozen=True, eq=False)
class SpotChanges:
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


def spot_changes(
    reference: SpotImage, deformed: SpotImage, pairing: Pairing, fit: SpotFit
) -> SpotChanges:
    spots, after, expected = reference.spots, fit.spots, fit.expected[:, FLUX]
    around, change = pairing.neighbours, fit.moments - fit.target
    # What the band passes of a spot's derivatives, and of the noise in their moments.
    shares, noises = (
        np.array([passed(band, deformed.width, order) for order in range(4)])
        for band in (deformed.band, squared(deformed.band))
    )
    noises /= noises[ORDERS[SHAPE]].mean()

    # These are variances of a pixel, in both images together.
    area = 4 * np.pi * after[:, SIGMA] ** 2
    misfit = (change[:, SHAPE] ** 2).mean(axis=1) / area
    pooled = _usual_at(expected / area, misfit, pairing.partner >= 0)
    pooled *= (1 + 2 * medians(misfit / pooled, around) / _MEDIAN_OF_SIX) / 3
    pixel = (_POOLED_SAMPLES * pooled + 6 * misfit) / (_POOLED_SAMPLES + 6)

    # The Cramér-Rao bound of a lone, round spot, and then what others lose.
    flux = np.minimum(expected, after[:, FLUX]) * shares[1]
    widths = after[:, SIGMA] ** 4 + spots[:, SIGMA] ** 4
    variance = 4 * np.pi * pixel * noises[1] * widths / flux**2
    variance *= _crowding(after, fit.which)
    variance *= _flatness((fit.moments + fit.target) / 2, flux)

    # The prior holds up the fitted flux of a faint spot, even if the bead has gone.
    light = np.maximum(after[:, FLUX] + change[:, FLUX] / shares[0], 1e-3 * expected)
    brightening = np.log(light / expected)
    error = np.sqrt(2 * area * pooled * noises[0]) / (shares[0] * expected)
    error = np.hypot(error, fit.flux_spread)
    # Where brightness scatters by more than that, other light has come or gone. It
    # tilts the ground under the beads too, which their shapes hardly show.
    scatter = MAD_TO_STD * medians(abs(brightening), around)
    stray = np.maximum(scatter**2 - 2 * medians(error, around) ** 2, 0)

    seen = np.zeros(len(spots))
    seen[fit.which] = np.minimum(fit.target, fit.moments)[fit.which, SEEN]
    return SpotChanges(
        shift=(after - spots)[:, PLACE],
        variance=variance + (_TILT * deformed.width) ** 2 * stray,
        brightening=brightening,
        brightening_error=np.sqrt(error**2 + stray),
        significance=light / (deformed.noise * np.sqrt(area / shares[0])),
        misfit=misfit / pooled,
        seen=seen,
    )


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
