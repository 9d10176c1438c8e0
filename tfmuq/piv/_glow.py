"""The cell's own fluorescence: where it lies, and the band in which beads outshine it.

Its grain is coarser than a bead. Over all scales it drowns the beads, but they keep
the finest ones to themselves.
"""

import numpy as np
from scipy import ndimage

from tfmuq.piv._filters import blurred
from tfmuq.piv._gaussians import passed, squared
from tfmuq.piv._spots import SpotImage

_EXCESS = 2.0  # times the reference's power; a cell hardly packs beads more closely
_LEAST_AREA = 0.02  # of the image; less is debris, whose few beads can be spared
_BLUR = 0.8  # σ
_ORDER = 4  # of the high-pass; a lower one lost beads under synth's brightest glow


def find_glow(
    reference: SpotImage, deformed: SpotImage, shift: np.ndarray
) -> np.ndarray | None:
    """Return the pixels (ny, nx) at which the deformed image glows; None for none.

    There, it varies far more than the reference over a few beads' widths. `shift` is
    the images' common motion in px.
    """
    side = max(round(3 * reference.width), 2)
    reach = max(2 * reference.spacing / side, 4)
    before, after = (_power(one.live, side, reach) for one in (reference, deformed))
    before = ndimage.shift(before, np.rint(shift[::-1] / side), order=0, mode="nearest")
    known = (before > 0) & (after > 0)
    if not known.any() or not reference.typical_flux * deformed.typical_flux:
        return None
    # Glow may cover the whole image, and then only the beads tell the gain.
    gain = min(
        np.percentile(after[known] / before[known], 25),
        1.5 * (deformed.typical_flux / reference.typical_flux) ** 2,
    )
    excess = known * after / (gain * np.maximum(before, np.median(before[known])))
    if np.mean(excess > _EXCESS) < _LEAST_AREA:
        return None
    glowing = ndimage.binary_propagation(excess > _EXCESS, mask=excess > _EXCESS**0.5)
    glowing = ndimage.binary_dilation(ndimage.binary_fill_holes(glowing), iterations=2)
    rows, columns = (
        np.minimum(np.arange(length) // side, blocks - 1)
        for length, blocks in zip(deformed.live.shape, glowing.shape, strict=True)
    )
    return glowing[np.ix_(rows, columns)]


def _power(live: np.ndarray, side: int, reach: float) -> np.ndarray:
    """The mean square of the contrast of blocks of `side` px, over `reach` blocks.

    It is zero where the image is dead.
    """
    rows, columns = (length // side for length in live.shape)
    strips = live[: rows * side].reshape(rows, side, -1).sum(axis=1)
    sums = sum(strips[:, start::side][:, :columns] for start in range(side))
    contrast = abs(ndimage.laplace(sums, mode="nearest"))
    known = np.isfinite(contrast).astype(np.float32)
    # A mean of sizes, as one clump would rule a mean of squares.
    return (known * blurred(contrast, reach) / (blurred(known, reach) + 1e-6)) ** 2


def fine_band(width: float) -> np.ndarray:
    """The high-pass (1 - G)⁴, where G is a Gaussian blur a little finer than the spots.

    It is scaled so that white noise is as strong under it as least squares assumes.
    """
    weights = np.polynomial.polynomial.polypow([1, -1], _ORDER)
    band = np.column_stack([weights, (_BLUR * width) ** 2 * np.arange(_ORDER + 1)])
    return band * [passed(band, width, 0) / passed(squared(band), width, 0), 1]
