"""From beads to light, and from light to counts."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike
from scipy import ndimage

from synth._beads import PEAK
from synth._checks import discs, require_between
from synth._fields import View
from synth._render import add_shot_noise, draw_airy_beads, draw_beads
from tfmuq.errors import require_choice, require_count, require_positive

_PATCH_BLUR = 6.0  # px, in the middle of a defocused patch
_HAZE_WAVES = 8
_SPOTS: dict[str, Callable] = {"gaussian": draw_beads, "airy": draw_airy_beads}
_TEXTURES = 0.3, 1.5  # µm; the σ of the grain in a cell's own fluorescence


@dataclass(frozen=True, eq=False, kw_only=True)
class Optics:
    """The light that reaches the camera.

    Attributes
    ----------
    spot : {"gaussian", "airy"}
        The shape of a bead's image.
    defocus_rate : float
        The blur's σ for each unit of a bead's distance from the focal plane, which
        lies at the top of the relaxed beads' layer. An objective has about 0.3.
    focus_change : float
        How far the focal plane moves after the reference, as a blur in px.
    defocused : list of (x, y, radius) in µm
        Patches of gel that are out of focus in every image.
    bleaching : float
        The share of the light that is lost from each image to the next.
    vignetting : float
        The share of the illumination that is lost in the darkest corner.
    haze : float
        The mean of an uneven background, in bead heights.
    ceiling : float
        The level at which overlapping beads are clipped, before any noise.
    cell_glow : float
        The mean of the cell's own, textured fluorescence, in bead heights. Like the
        cell, it is gone from the reference.
    line_wander, wander_rows : float
        The standard deviation, in px, of each scan line's shift along x, anew in every
        image; and the σ, in rows, of the blur that makes neighbouring lines agree.
    """

    spot: str = "gaussian"
    defocus_rate: float = 0.0
    focus_change: float = 0.0
    defocused: ArrayLike = ()
    bleaching: float = 0.0
    vignetting: float = 0.0
    haze: float = 0.0
    ceiling: float = math.inf
    cell_glow: float = 0.0
    line_wander: float = 0.0
    wander_rows: float = 3.0

    def __post_init__(self) -> None:
        require_choice("spot", self.spot, _SPOTS)
        require_between("defocus_rate", self.defocus_rate, 0, 2)
        require_between("cell_glow", self.cell_glow, 0)
        require_between("line_wander (px)", self.line_wander, 0, 5)
        require_between("wander_rows", self.wander_rows, 0)
        require_between("focus_change (px)", self.focus_change, -20, 20)
        discs("defocused", self.defocused)
        require_between("bleaching", self.bleaching, 0, 1)
        require_between("vignetting", self.vignetting, 0, 1)
        require_between("haze", self.haze, 0)
        if self.ceiling != math.inf:
            require_positive("ceiling", self.ceiling)

    def draw(
        self,
        beads: np.ndarray,
        positions: np.ndarray,
        defocus: np.ndarray,
        bead_sigma: float,
        view: View,
        exposure: int,
    ) -> np.ndarray:
        """Draw `beads` at `positions` (2, n) in µm, each blurred by its `defocus` px.

        The reference is exposure 0.
        """
        defocus = defocus - (self.focus_change if exposure else 0)
        for x, y, radius in discs("defocused", self.defocused):
            distance = np.hypot(beads["x"] - x, beads["y"] - y)
            defocus = defocus + _PATCH_BLUR * np.exp(-((distance / radius) ** 4))
        sigma = np.hypot(bead_sigma, defocus)
        peak = beads["peak"] * (bead_sigma / sigma) ** 2  # blur keeps the flux
        x, y = positions / view.pixel_size
        return _SPOTS[self.spot](view.shape, x, y, sigma, peak)

    def glow(
        self, cell: np.ndarray, view: View, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw the fluorescence of a `cell` (ny, nx)."""
        grains = [
            ndimage.gaussian_filter(rng.normal(size=view.shape), size / view.pixel_size)
            for size in _TEXTURES
        ]
        texture = np.exp(sum(0.3 * grain / grain.std() for grain in grains))
        body = ndimage.gaussian_filter(1.0 * cell, _TEXTURES[0] / view.pixel_size)
        return self.cell_glow * PEAK * body * texture / texture[cell].mean()

    def scan(self, light: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Shift each row of a float32 image by its own wander."""
        if not self.line_wander:
            return light
        wander = rng.normal(size=len(light))
        wander = ndimage.gaussian_filter(wander, self.wander_rows, mode="wrap")
        wander *= self.line_wander / wander.std()
        mirrored = scipy.fft.rfft(np.hstack([light, light[:, ::-1]]))
        turn = np.outer(wander, scipy.fft.rfftfreq(2 * light.shape[1]))
        shifted = scipy.fft.irfft(mirrored * np.exp(-2j * np.pi * turn))
        return shifted[:, : light.shape[1]].astype(np.float32)

    def background(self, view: View, rng: np.random.Generator) -> np.ndarray | float:
        """Draw the haze, which is the same in every image of a scene."""
        if not self.haze:
            return 0.0
        orders = np.arange(_HAZE_WAVES)
        down, across = (
            np.cos(np.pi * np.outer(np.linspace(0, 1, n), orders)) for n in view.shape
        )
        weights = rng.normal(size=(_HAZE_WAVES,) * 2)
        weights /= 2 + np.hypot(orders, orders[:, None]) ** 2
        relief = (down @ weights @ across.T).astype(np.float32)
        relief = np.exp(0.3 * relief / relief.std())
        return self.haze * PEAK * relief / relief.mean()

    def light(
        self,
        image: np.ndarray,
        background: np.ndarray | float,
        view: View,
        exposure: int,
    ) -> np.ndarray:
        """Add haze to a float32 `image` and dim it, in place."""
        np.minimum(image, self.ceiling, out=image)
        image += background
        image *= (1 - self.bleaching) ** exposure
        if self.vignetting:
            # A lamp is never quite centred.
            (x, y), (width, height) = view.pixels, view.extent
            across, down = (x / width - 0.42) ** 2, (y / height - 0.55) ** 2
            loss = self.vignetting / (across.max() + down.max())
            image *= np.subtract(1 - loss * across, loss * down, dtype=np.float32)
        return image


@dataclass(frozen=True, kw_only=True)
class Camera:
    """The sensor.

    Attributes
    ----------
    snr : float
        20 log10(1000 / σ) for Gaussian pixel noise of deviation σ; `inf` for none.
    photons : float
        Photoelectrons in a pixel as bright as a bead's peak; `inf` for no shot noise.
    gain, offset : float
        Counts are `gain` times the noisy light, plus `offset`.
    bit_depth : int or None
        Round and saturate at this many bits, up to 16. None keeps float32.
    fixed_pattern : float
        The standard deviation of each pixel's own offset, the same in every image, in
        bead heights.
    """

    snr: float = 50.0
    photons: float = math.inf
    gain: float = 1.0
    offset: float = 0.0
    bit_depth: int | None = None
    fixed_pattern: float = 0.0

    def __post_init__(self) -> None:
        require_between("fixed_pattern", self.fixed_pattern, 0)
        if self.snr != math.inf:
            require_between("snr (dB)", self.snr, -100)
        if self.photons != math.inf:
            require_between("photons", self.photons, 1e-3, 1e9)
        require_positive("gain", self.gain)
        require_between("offset", self.offset)
        if self.bit_depth is not None:
            require_count("bit_depth", self.bit_depth, 1)
            require_between("bit_depth", self.bit_depth, 1, 16)

    def pattern(self, view: View, rng: np.random.Generator) -> np.ndarray | float:
        """Draw the pixels' own offsets."""
        if not self.fixed_pattern:
            return 0.0
        return self.fixed_pattern * PEAK * rng.standard_normal(view.shape, np.float32)

    def expose(
        self, light: np.ndarray, pattern: np.ndarray | float, rng: np.random.Generator
    ) -> np.ndarray:
        """Turn C-ordered float32 `light` into counts, overwriting it."""
        if self.photons != math.inf:
            add_shot_noise(light.ravel(), self.photons / PEAK, rng)
        if self.snr != math.inf:
            noise = rng.standard_normal(light.shape, np.float32)
            noise *= PEAK * 10 ** (-self.snr / 20)
            light += noise
        light += pattern
        light *= self.gain
        light += self.offset
        if self.bit_depth is None:
            return light
        full = 2**self.bit_depth - 1
        return np.clip(np.rint(light), 0, full).astype(np.min_scalar_type(full))
