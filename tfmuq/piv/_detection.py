"""Finding an image's spots, one for each bead that can be told from the next."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from tfmuq.piv._filters import blurred, concavity, summits
from tfmuq.piv._gaussians import ELONGATION, FLUX, PLACE, SIGMA, moments, passed
from tfmuq.piv._points import medians, nearest, nearest_to
from tfmuq.piv._spots import SpotImage, typical_flux

# In standard errors. Noise gives many such peaks, but they find no partner.
_DETECTION = 2.6
_FAINTEST = 0.1  # of a typical spot; Airy rings that overlap stay below this
_CLOSEST = 1.4  # σ; two spots that are closer fit as well as one
# A bead's halo, as on real wide-field images: this share of its height, out to this
# many σ, and falling as the cube of the distance from there.
_HALO, _HALO_REACH = 0.25, 3.5
_MISFIT = 0.02  # of a spot's height; how far a Gaussian is from an Airy pattern
_GRAIN = 0.35  # of a typical spot; set on a glow twice as bright as a bead
_AROUND = 8  # spots that say what is usual in a place


def find_spots(live: np.ndarray, width: float, blur: float = 0) -> SpotImage:
    """Take apart an image (ny, nx) whose spots have a σ of roughly `width` px.

    That is after it has been blurred by `blur` px.
    """
    image = SpotImage.without_spots(live, width)
    if blur:
        known = np.isfinite(live)
        soft = blurred(live, blur) / np.where(
            known, blurred(known.astype("f"), blur), np.nan
        )
        # Blur hides the noise from single pixels, but hardly from a spot.
        image = replace(SpotImage.without_spots(soft, width), noise=image.noise)
    spots = _sharp_spots(image)
    if len(spots) < len(matched := _faint_spots(image)) / 2:
        spots = matched  # in heavy noise, only a matched filter sees most beads
    image = _fitted(image.joined_by(spots), 2)
    image = _fitted(image.levelled(), 1)
    image = _fitted(image.joined_by(_faint_spots(image)), 1)
    return _pruned(_fitted(_split(image), 3))


def find_fine_spots(live: np.ndarray, width: float, band: np.ndarray) -> SpotImage:
    """Do the same on the finest scales alone, which `band` passes."""
    image = SpotImage.without_spots(live, width, band)
    for _ in range(2):
        image = _fitted(image.joined_by(_faint_spots(image)), 3)
    # The glow's own grain leaves faint spots, which would pass for partners.
    image = _pruned(image)
    return image.without(image.spots[:, FLUX] < _GRAIN * image.typical_flux)


def on_fine_scales(image: SpotImage, band: np.ndarray) -> SpotImage:
    """Fit the same spots again, to what `band` passes of the image."""
    fine = SpotImage.without_spots(image.live, image.width, band)
    return _fitted(replace(fine, noise=image.noise).joined_by(image.spots), 4)


def _sharp_spots(image: SpotImage) -> np.ndarray:
    """Find the places where the image is most concave.

    That tells touching beads apart, and passes over their haloes.
    """
    blur = image.width / 2
    pixel = np.zeros((31, 31), np.float32)
    pixel[15, 15] = image.noise
    error = float(np.linalg.norm(concavity(blurred(pixel, blur))))
    # Shot noise is higher on a bead than this error says, hence the wider margin.
    peaks = summits(concavity(blurred(image.residual, blur)), 5 * error)
    spots = _as_spots(peaks, np.pi * (image.width**2 + blur**2) ** 2, image.width)
    bright = spots[:, FLUX] > _FAINTEST * typical_flux(spots)
    return spots[bright & image.shows(spots[:, PLACE], 0)]


def _faint_spots(image: SpotImage) -> np.ndarray:
    """Find the spots that are left in the residual, by a matched filter."""
    smooth = blurred(image.residual, image.width)
    area = 4 * np.pi * image.width**2
    share = passed(image.band, image.width, 0)
    error = image.noise * np.sqrt(share / area)
    peaks = summits(smooth, _DETECTION * error)
    if len(image.spots):
        # With most spots gone, the dips show how much haze and coloured noise pass.
        sample = smooth[::5, ::5][np.isfinite(image.live[::5, ::5])]
        peaks = peaks[peaks[:, 2] > -_DETECTION * np.percentile(sample, 16)]
    spots = _as_spots(peaks, area / share, image.width)
    everything = np.vstack([spots, image.spots])
    spots = spots[spots[:, FLUX] > _FAINTEST * typical_flux(everything)]
    return spots[~_in_halo(spots, image.spots)]


def _as_spots(peaks: np.ndarray, flux_per_height: float, width: float) -> np.ndarray:
    return np.column_stack(
        [peaks * [1, 1, flux_per_height], np.full(len(peaks), width)]
    )


def _in_halo(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    """Tell whether each `new` spot may be the skirt of a brighter `old` one."""
    if len(old) <= _AROUND:
        return np.zeros(len(new), bool)
    others, own = old[nearest_to(new[:, PLACE], old[:, PLACE], 3)], new[:, None]
    apart = np.linalg.norm((others - own)[..., PLACE], axis=2) / own[..., SIGMA]
    skirt = _HALO / np.maximum(apart / _HALO_REACH, 1) ** 3
    heights = [one[..., FLUX] / one[..., SIGMA] ** 2 for one in (own, others)]
    return (heights[0] < skirt * heights[1]).any(axis=1)


def _fitted(image: SpotImage, sweeps: int) -> SpotImage:
    """Fit roughly, which is enough, and learn the typical width."""
    spots = image.spots
    if not len(spots):
        return image
    noise = np.hypot(image.noise, _MISFIT * image.height)
    image.refine(noise=noise, tolerance=0.7, sweeps=sweeps)
    clear = spots[:, FLUX] >= image.typical_flux / 2
    return replace(image, width=float(np.median(spots[clear, SIGMA])))


def _split(image: SpotImage) -> SpotImage:
    """Put two spots in place of each that is longer and brighter than those near it."""
    spots, everyone = image.spots, np.arange(len(image.spots))
    if len(spots) <= _AROUND:
        return image
    flux, around = (
        spots[:, FLUX],
        nearest(spots[:, PLACE].copy(), everyone, everyone, _AROUND),
    )
    along, oblique = moments(image.residual, spots)[:, ELONGATION].T / flux
    # Astigmatism draws out all the spots of a region alike.
    long = along - medians(along, around) + 1j * (oblique - medians(oblique, around))
    gap = 4 * spots[:, SIGMA] * np.sqrt(abs(long))
    least = np.maximum(1.2 * image.flux_error / flux, medians(abs(long), around))
    double = (gap > _CLOSEST * image.width) & (abs(long) > least)
    double &= flux > 1.2 * medians(flux, around)

    parts = spots[double] * [1, 1, 0.5, 1]
    half = np.minimum(gap[double] / 2, parts[:, SIGMA])
    parts[:, SIGMA] = np.sqrt(parts[:, SIGMA] ** 2 - half**2 / 2)
    step, angle = np.zeros_like(parts), np.angle(long[double]) / 2
    step[:, PLACE] = (half * [np.cos(angle), np.sin(angle)]).T
    return image.without(double).joined_by(np.vstack([parts - step, parts + step]))


def _pruned(image: SpotImage) -> SpotImage:
    """Drop the spots that faded in the fit, and merge those that met."""
    least = np.maximum(_DETECTION * image.flux_error, _FAINTEST * image.typical_flux)
    image = image.without(image.spots[:, FLUX] < least)
    tree = KDTree(image.spots[:, PLACE], balanced_tree=False, compact_nodes=False)
    pairs = tree.query_pairs(_CLOSEST * image.width, output_type="ndarray")
    pairs = pairs[np.lexsort(pairs.T)]
    # Of a chain of close spots, only one pair is merged.
    first = np.zeros(pairs.size, bool)
    first[np.unique(pairs, return_index=True)[1]] = True
    pairs = pairs[first.reshape(-1, 2).all(axis=1)]
    both = image.spots[pairs]
    merged = (both * both[..., [FLUX]]).sum(axis=1) / both[..., [FLUX]].sum(axis=1)
    merged[:, FLUX] = both[..., FLUX].sum(axis=1)
    gone = np.zeros(len(image.spots), bool)
    gone[pairs] = True
    return image.without(gone).joined_by(merged)
