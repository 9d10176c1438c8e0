"""A lab's imaging setup, and what it hopes to see."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

import synth
from tfmuq.elasticity import Substrate
from tfmuq.quality import ImageStatistics

FWHM = math.sqrt(8 * math.log(2))
"""A Gaussian's full width at half height, over its σ."""

_FAULTS: dict[str, Any] = dict(synth.FAULTS)
_CLEANEST = 80.0  # dB; stands for an image with no measurable noise
_PHOTONS = 1e-3, 1e9  # what `synth` takes
_ENOUGH_BEADS = 400
_NARROWEST = 0.3  # px; the least σ that `synth` takes


@dataclass(frozen=True, kw_only=True)
class Imaging:
    """How the beads look. All but `jitter` are options of `synth`, in px.

    `jitter` is how far a bead seems to move on its own between two images, along each
    axis, as a share of its σ. Aberrations and thermal motion do that in real images.
    """

    density: float
    bead_sigma: float
    snr: float
    photons: float = math.inf
    depth_spread: float = _FAULTS["depth_spread"]
    brightness_spread: float = _FAULTS["brightness_spread"]
    focus_change: float = _FAULTS["focus_change"]
    vanishing: float = _FAULTS["vanishing"]
    bleaching: float = _FAULTS["bleaching"]
    jitter: float = 0.08

    @classmethod
    def like(cls, seen: ImageStatistics) -> Self:
        """Imitate an image that has beads."""
        return cls(
            density=seen.density,
            bead_sigma=max(seen.bead_sigma, _NARROWEST),
            snr=min(seen.snr, _CLEANEST),
            photons=seen.photons if seen.photons < _PHOTONS[1] else math.inf,
            depth_spread=seen.depth_spread,
            brightness_spread=seen.brightness_spread,
        )

    @property
    def roomy_side(self) -> float:
        """The side of an image with enough beads for steady statistics, in px."""
        return math.sqrt(_ENOUGH_BEADS / self.density)

    def steady(self) -> Self:
        """Return these beads, with nothing but the gel changing between the images."""
        return replace(self, focus_change=0, vanishing=0, bleaching=0, jitter=0)

    def with_snr(self, snr: float) -> Self:
        """Change the light, taking all noise for that of photons: 6 dB is 4 times."""
        photons = max(self.photons * 10 ** ((snr - self.snr) / 10), _PHOTONS[0])
        return replace(
            self, snr=snr, photons=photons if photons < _PHOTONS[1] else math.inf
        )

    def photograph(
        self, field: Callable[..., Any], side: int, pixel_size: float, seed: int
    ) -> synth.Scene:
        """Image a gel that moves by `field(x, y)`, in µm, on `side` px squared."""
        options = asdict(self)
        spread = options.pop("jitter") * self.bead_sigma * pixel_size

        def jittered(x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
            own = np.random.default_rng([seed, 1]).normal(0, spread, (2, *x.shape))
            return [part + extra for part, extra in zip(field(x, y), own, strict=True)]

        return synth.from_displacement(
            jittered, size=side, pixel_size=pixel_size, rng=seed, **options
        )


@dataclass(frozen=True, kw_only=True)
class Lab:
    """A setup, and the cell that is expected in it.

    Attributes
    ----------
    pixel_size : float
        In µm.
    traction, feature : float
        A feature's peak traction in Pa, and its width at half that height in µm.
    """

    pixel_size: float
    imaging: Imaging
    gel: Substrate
    traction: float
    feature: float
    method: str

    @property
    def beads_per_100_um2(self) -> float:
        return 100 * self.imaging.density / self.pixel_size**2
