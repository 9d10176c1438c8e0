"""The camera's fixed pattern: an offset of each pixel, the same in both images.

One image cannot tell it from noise. It shows as what the two have in common once
their spots are taken out.
"""

from dataclasses import replace

import numpy as np

from tfmuq.piv._detection import find_spots
from tfmuq.piv._gaps import without_nan
from tfmuq.piv._gaussians import FLUX, SIGMA
from tfmuq.piv._spots import SpotImage, robust_std

# In bead heights. A smaller pattern shortens shifts by under 1%, and could be no more
# than the misfit of beads that stood still.
_LEAST_SIZE = 0.08
_LEAST_CORRELATION = 0.5  # below this, taking it out adds more noise than it removes


def without_pattern(
    reference: SpotImage, deformed: SpotImage
) -> tuple[SpotImage, SpotImage, float]:
    """Return both images less their fixed pattern, and its standard deviation.

    That is in the reference's units, and zero if the images show no pattern.
    """
    # Diagonal steps lose the haze, but keep the stripes of rows and of columns.
    steps = np.array(
        [
            (one.residual[1::5, 1::5] - one.residual[:-1:5, :-1:5]).ravel()
            for one in (reference, deformed)
        ]
    )
    steps = steps[:, np.isfinite(steps).all(axis=0)]
    if not steps.size:
        return reference, deformed, 0.0
    sizes = np.array([robust_std(one) + 1e-12 for one in steps])
    first, second = steps / sizes[:, None]
    common, apart = robust_std(first + second) ** 2, robust_std(first - second) ** 2
    correlation = (common - apart) / (common + apart + 1e-12)
    size = float(sizes[0] * np.sqrt(max(correlation, 0) / 2))
    if correlation < _LEAST_CORRELATION or size <= _LEAST_SIZE * reference.height:
        return reference, deformed, 0.0

    # All that the reference's beads leave over is taken for the pattern.
    beads = reference.with_spots(reference.spots[reference.certain])
    pattern = np.float32(sizes[1] / sizes[0]) * without_nan(beads.residual)
    clean = replace(
        beads, live=beads.live - beads.residual, residual=0 * beads.residual
    )
    return clean, find_spots(deformed.live - pattern, deformed.width), size


def pattern_variance(spots: np.ndarray, shift: np.ndarray, size: float) -> np.ndarray:
    """The variance (n,) that a pattern of `size` leaves in each component of `shift`.

    The part of it that looks like a step of a spot cannot be seen under that spot. It
    misplaces the bead in both images alike, until the bead has moved off it.
    """
    variance = 8 * np.pi * (size * spots[:, SIGMA] ** 2 / spots[:, FLUX]) ** 2
    return variance * -np.expm1(-(shift**2).sum(axis=1) / spots[:, SIGMA] ** 2)
