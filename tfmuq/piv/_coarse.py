"""A first guess at each bead's shift, by correlating ever smaller windows."""

from dataclasses import replace

import numpy as np

from tfmuq._backend import Array, backend_of, download, on_device, upload
from tfmuq.piv._correlation import SUBPIXEL_FITS, WindowPairs
from tfmuq.piv._filters import blurred
from tfmuq.piv._gaps import without_nan
from tfmuq.piv._neighbours import fill_by_median, without_strays
from tfmuq.piv._passes import predict_offsets, resample
from tfmuq.piv._warp import Warp
from tfmuq.piv._windows import WindowGrid

_FIT = SUBPIXEL_FITS["gaussian"]
_FINEST = 32  # px


def correlate_field(first: Array, second: Array, shift: np.ndarray) -> Warp:
    """Return the field between two `voting` images to about a pixel, on the host.

    `shift` is the beads' common motion, roughly, in whole px.
    """
    shape = first.shape
    coarse, fine = (
        WindowGrid.covering(shape, size, size // 2)
        for factor in (2, 1)
        for size in [min(factor * _FINEST, min(shape) // 2)]
    )
    offset = predict_offsets(first, second, coarse, shift, 1)
    shifts = WindowPairs(first, second, coarse, offset).shifts(_FIT)
    shifts = without_strays(shifts, 1.0)
    # Whether the images match is left to the pairing, which can grow from a poor start.
    shifts = np.where(np.isnan(shifts).all(), offset.reshape(shifts.shape), shifts)
    warp = Warp.uniform(shape, _FINEST / 2, shift)
    nodes = resample(fill_by_median(shifts), coarse, *warp.nodes)
    warp = replace(warp, coefficients=nodes)

    pulled = without_nan(warp.pull_back(second))
    still = np.zeros_like(fine.corners)
    rest = WindowPairs(first, pulled, fine, still).shifts(_FIT)
    rest = without_strays(rest, 1.0).reshape(2, -1)
    found = np.flatnonzero(np.isfinite(rest[0]))
    if len(found):
        sites = warp.sites(upload(fine.centres, rest).take(found, axis=1))
        total = sites.sample(warp.coefficients) + rest.take(found, axis=1)
        warp = warp.fitted(sites, total, np.full_like(total[0], 0.3))
    return replace(warp, coefficients=download(warp.coefficients))


def first_guess(warp: Warp, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the shift (n, 2) at `places` (n, 2), and a component's variance (n,)."""
    sites = warp.sites(np.clip(places, 0, np.array(warp.image_shape)[::-1] - 1).T)
    # A window averages the field, and so errs most where that is steep.
    steps = np.square(np.gradient(warp.coefficients, axis=(1, 2))).sum(axis=(0, 1))
    variance = 0.5**2 * (1 + sites.sample(steps[None])[0])
    return sites.sample(warp.coefficients).T, variance


def voting(beads: Array, width: float) -> Array:
    """Blur away what is finer than a bead; the root keeps dust from outvoting them."""
    blur = 0.7 * width
    if on_device(beads):
        radius = int(np.ceil(3 * blur))
        ndimage = backend_of(beads).ndimage
        smooth = ndimage.gaussian_filter(beads, blur, mode="constant", radius=radius)
    else:
        smooth = blurred(beads, blur)
    return np.sqrt(np.maximum(smooth, 0))
