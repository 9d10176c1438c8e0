"""How wide the beads are, and binning the images in which they are very wide."""

import numpy as np
import scipy.fft

from tfmuq._backend import backend_of, download, upload
from tfmuq.piv._background import subtract_levels
from tfmuq.piv._images import BeadImage, prepare
from tfmuq.piv._windows import WindowGrid, cut_windows

_BLURS = 0.5**0.5 * 1.25 ** np.arange(9)  # px
_WIDEST = 2.6  # px; a bead of half this σ is still well sampled
_SMALLEST_IMAGE = 48  # px


def choose_binning(image: BeadImage) -> tuple[int, float]:
    """Return the pixels to bin along each axis, and the beads' σ in binned px."""
    factor, width = 1, spot_width(image)
    while width > _WIDEST and min(image.live.shape) >= 2 * factor * _SMALLEST_IMAGE:
        factor *= 2
        width = spot_width(binned(image, factor))
    return factor, width


def binned(image: BeadImage, factor: int) -> BeadImage:
    """Average squares of `factor` px, from the first pixel on."""
    if factor == 1:
        return image
    rows, columns = (length // factor for length in image.live.shape)
    whole = image.live[: rows * factor, : columns * factor]
    means = whole.reshape(rows, factor, columns, factor).mean(axis=(1, 3))
    return prepare(means, "the binned image")


def spot_width(image: BeadImage) -> float:
    """The beads' σ in px, from the spectrum under the blur that best shows them."""
    # Only the broadest shading comes off, as wide beads are part of the finer levels.
    ndimage = backend_of(image.live).ndimage
    shading = ndimage.gaussian_filter(image.levels, 2.0, mode="nearest")
    beads = subtract_levels(image.live, shading, 0)
    size = min(64, min(beads.shape) // 2)
    spacing = min(max(size, int(np.sqrt(beads.size) / 16)), min(beads.shape) - size)
    corners = WindowGrid.covering(beads.shape, size, spacing).corners
    taper = upload(np.hanning(size).astype(np.float32), beads)
    windows = cut_windows(beads, corners, size, centred=True) * taper * taper[:, None]
    spectra = backend_of(beads).fft.rfft2(windows)
    power = download(np.mean(abs(spectra) ** 2, axis=0, dtype=float))
    k2 = (2 * np.pi) ** 2 * (
        scipy.fft.rfftfreq(size) ** 2 + scipy.fft.fftfreq(size)[:, None] ** 2
    )
    noise = np.median(power[k2 > 2.6**2])
    passed = np.exp(-k2 * _BLURS[:, None, None] ** 2)
    signal = np.maximum(np.sum(k2 * passed * (power - noise), axis=(1, 2)), 1e-30)
    variance = np.sum(k2 * passed**2 * (2 * power - noise), axis=(1, 2)) / signal**2
    best = np.argmin(variance)
    curvature = np.sum(k2**2 * passed[best] * (power - noise)) / signal[best]
    width2 = 2 / max(curvature, 0.01) - _BLURS[best] ** 2
    # Rounded, so that every device starts the fit from the same number.
    return round(float(np.sqrt(max(width2, 0.3))), 2)
