"""Images together with their truth."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from synth._beads import Beads
from synth._fields import Field, View, evaluate
from synth._gel import LoadedGel
from synth._microscope import Camera, Optics
from synth._motion import Motion
from synth._render import REACH
from tfmuq._runtime import Seed, resolve_seed, thread_map
from tfmuq.elasticity import Substrate
from tfmuq.errors import InputError


@dataclass(frozen=True, eq=False, kw_only=True)
class Truth:
    """What happens to the gel at amplitude 1, however it is imaged.

    `spacing` (µm) is given where the traction needs a grid finer than the pixels.
    """

    view: View
    displacement: Field
    traction: Field | None = None
    gel: LoadedGel | None = None
    mask: np.ndarray | None = None
    spacing: float = math.inf

    @property
    def substrate(self) -> Substrate | None:
        return None if self.gel is None else self.gel.substrate


@dataclass(frozen=True, eq=False, kw_only=True)
class Tracks:
    """Where each bead went, in µm; some lie outside the image.

    Attributes
    ----------
    start : ndarray, shape (2, n)
        Its x and y in the reference.
    end : ndarray, shape (n_frames, 2, n)
        The same in each deformed frame; NaN if it vanished.
    swallowed : ndarray of bool, shape (n,)
    """

    start: np.ndarray
    end: np.ndarray
    swallowed: np.ndarray


@dataclass(frozen=True, eq=False, kw_only=True)
class Setup:
    """Everything about a scene except its random beads and noise."""

    truth: Truth
    motion: Motion
    beads: Beads
    optics: Optics
    camera: Camera
    image: np.ndarray | None

    def shoot(self, rng: Seed) -> "Scene":
        seed = resolve_seed(rng)
        view, motion, optics = self.truth.view, self.motion, self.optics
        n_images = 1 + len(motion.amplitudes)
        bead_rng, haze_rng, *noise = np.random.default_rng(seed).spawn(2 + n_images)
        background = optics.background(view, haze_rng)
        pattern_rng, glow_rng = haze_rng.spawn(2)
        pattern = self.camera.pattern(view, pattern_rng)
        glow: np.ndarray | float = 0.0
        if optics.cell_glow and self.truth.mask is not None:
            glow = optics.glow(self.truth.mask, view, glow_rng)
        tracks = None
        if self.image is None:
            blur = self.beads.depth_spread + abs(optics.focus_change)
            halo = REACH * (self.beads.bead_sigma + blur) * view.pixel_size
            beads = self.beads.scatter(view, motion.reach() + halo, bead_rng)
            tracks, defocus = self._tracks(beads), self._defocus(beads)

        def draw(exposure: int) -> np.ndarray:
            if tracks is None:
                relaxed = np.array(self.image, np.float32, order="C")
                return motion.warp(relaxed, exposure - 1) if exposure else relaxed
            places = tracks.end[exposure - 1] if exposure else tracks.start
            kept = np.isfinite(places[0])
            shown = beads[kept], places[:, kept], defocus[exposure, kept]
            return optics.draw(*shown, self.beads.bead_sigma, view, exposure)

        def expose(exposure: int) -> np.ndarray:
            behind = background + glow if exposure else background
            light = optics.light(draw(exposure), behind, view, exposure)
            rng = noise[exposure]
            return self.camera.expose(optics.scan(light, rng), pattern, rng)

        reference, *deformed = thread_map(expose, range(n_images))
        return Scene(
            reference=reference,
            deformed=np.stack(deformed),
            seed=seed,
            tracks=tracks,
            setup=self,
        )

    def _tracks(self, beads: np.ndarray) -> Tracks:
        truth, start = self.truth, np.array([beads["x"], beads["y"]])
        if truth.gel is None:
            shift = evaluate(truth.displacement, *start)
        else:
            shift = truth.gel.shift(beads["x"], beads["y"], beads["level"])
        uptake = np.zeros_like(start)
        if self.beads.swallowed and truth.mask is not None:
            uptake = self.beads.uptake(beads, truth.mask, truth.view)
        frames = range(len(self.motion.amplitudes))
        end = np.array([self.motion.move(start + uptake, shift, f) for f in frames])
        end[..., beads["luck"] < self.beads.vanishing] = np.nan
        return Tracks(start=start, end=end, swallowed=np.hypot(*uptake) > 0)

    def _defocus(self, beads: np.ndarray) -> np.ndarray:
        """Each bead's blur in each image, signed, in px: shape (n_images, n)."""
        gel, amplitudes = self.truth.gel, np.r_[0, self.motion.amplitudes]
        below = np.zeros((len(amplitudes), len(beads)))
        if self.optics.defocus_rate and gel is not None:
            below += np.ptp(gel.substrate.layer) * beads["level"]
            below += np.outer(amplitudes, evaluate(gel.lift, beads["x"], beads["y"])[0])
        spread = self.beads.depth_spread * (2 * beads["level"] - 1)
        return spread + self.optics.defocus_rate * below / self.truth.view.pixel_size


@dataclass(frozen=True, eq=False, kw_only=True)
class Scene:
    """Images of a gel, and what truly happened to it.

    Attributes
    ----------
    reference : ndarray, shape (ny, nx)
    deformed : ndarray, shape (n_frames, ny, nx)
        float32, or unsigned integers where the camera has a bit depth.
    seed : int
        Of the beads and the noise.
    tracks : Tracks or None
        Each bead's true places; None for a warped image.
    setup
        Holds the settings in force, as `beads`, `optics` and `camera`.
    """

    reference: np.ndarray
    deformed: np.ndarray
    seed: int
    tracks: Tracks | None
    setup: Setup

    @property
    def pixel_size(self) -> float:
        """In µm."""
        return self.setup.truth.view.pixel_size

    @property
    def substrate(self) -> Substrate | None:
        """None where the displacement was prescribed, with no traction behind it."""
        return self.setup.truth.substrate

    @property
    def mask(self) -> np.ndarray | None:
        """Booleans of shape (ny, nx), true in the cell; None without an outline."""
        return self.setup.truth.mask

    @property
    def traction_spacing(self) -> float:
        """The spacing, in µm, of a grid that is fine enough to sum the traction on."""
        return min(self.setup.truth.spacing, 2 * self.pixel_size)

    @property
    def drift(self) -> np.ndarray:
        """The stage's shift (x, y) from the reference: shape (n_frames, 2), in µm."""
        return self.setup.motion.drift

    @property
    def rotation(self) -> np.ndarray:
        """The stage's turn about the image's centre, from x towards y.

        Shape (n_frames,), in degrees.
        """
        return self.setup.motion.rotation

    def displacement(
        self, x: ArrayLike, y: ArrayLike, frame: int = 0, *, depth: float | None = None
    ) -> np.ndarray:
        """Return the gel's displacement in µm, without drift and rotation.

        `x` and `y` are broadcastable positions in the reference image, in µm from the
        centre of its first pixel. The result has shape (2, ...). It holds amid the
        beads' layer, or `depth` µm below the surface.
        """
        truth = self.setup.truth
        field = truth.displacement
        if depth is not None and truth.gel is not None:
            field = truth.gel.plane(depth)
        return self._amplitude(frame) * evaluate(field, x, y)

    def traction(self, x: ArrayLike, y: ArrayLike, frame: int = 0) -> np.ndarray:
        """Return the traction in Pa, with positions and shape as for `displacement`."""
        if self.setup.truth.traction is None:
            raise InputError(
                "this scene prescribes a displacement and has no traction; "
                "choose a scene with a substrate"
            )
        return self._amplitude(frame) * evaluate(self.setup.truth.traction, x, y)

    def resample(self, rng: Seed) -> "Scene":
        """Image the same truth again, with new beads and new noise."""
        return self.setup.shoot(rng)

    def _amplitude(self, frame: int) -> float:
        n_frames = len(self.deformed)
        if not -n_frames <= frame < n_frames:
            raise InputError(f"frame must be from 0 to {n_frames - 1}, got {frame}")
        return self.setup.motion.amplitudes[frame]
