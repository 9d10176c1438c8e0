"""Images together with their truth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from synth._beads import Beads
from synth._fields import Field, View, evaluate
from synth._microscope import Camera, Optics
from synth._motion import Motion
from synth._render import REACH
from tfmuq._runtime import Seed, resolve_seed, thread_map
from tfmuq.elasticity import Substrate
from tfmuq.errors import InputError


@dataclass(frozen=True, eq=False, kw_only=True)
class Truth:
    """What happens to the gel at amplitude 1, however it is imaged."""

    view: View
    displacement: Field
    traction: Field | None = None
    substrate: Substrate | None = None
    mask: np.ndarray | None = None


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
        if self.image is None:
            blur = self.beads.depth_spread + abs(optics.focus_change)
            glow = REACH * (self.beads.bead_sigma + blur) * view.pixel_size
            beads = self.beads.scatter(view, motion.reach() + glow, bead_rng)
            points = np.array([beads["x"], beads["y"]])
            shift = evaluate(motion.field, *points)

        def draw(exposure: int) -> np.ndarray:
            frame, sigma = exposure - 1, self.beads.bead_sigma
            if self.image is not None:
                relaxed = self.image.astype(np.float32, order="C")
                return motion.warp(relaxed, frame) if exposure else relaxed
            if exposure == 0:
                return optics.draw(beads, points, sigma, view, exposure)
            kept = beads["luck"] >= self.beads.vanishing
            moved = motion.move(points, shift, frame)
            return optics.draw(beads[kept], moved[:, kept], sigma, view, exposure)

        def expose(exposure: int) -> np.ndarray:
            light = optics.light(draw(exposure), background, view, exposure)
            return self.camera.expose(light, noise[exposure])

        reference, *deformed = thread_map(expose, range(n_images))
        return Scene(
            reference=reference, deformed=np.stack(deformed), seed=seed, setup=self
        )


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
    setup
        Holds the settings in force, as `beads`, `optics` and `camera`.
    """

    reference: np.ndarray
    deformed: np.ndarray
    seed: int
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
    def drift(self) -> np.ndarray:
        """The stage's shift (x, y) from the reference: shape (n_frames, 2), in µm."""
        return self.setup.motion.drift

    @property
    def rotation(self) -> np.ndarray:
        """The stage's turn about the image's centre, from x towards y.

        Shape (n_frames,), in degrees.
        """
        return self.setup.motion.rotation

    def displacement(self, x: ArrayLike, y: ArrayLike, frame: int = 0) -> np.ndarray:
        """Return the gel's displacement in µm, without drift and rotation.

        `x` and `y` are broadcastable positions in the reference image, in µm from the
        centre of its first pixel. The result has shape (2, ...).
        """
        return self._amplitude(frame) * evaluate(self.setup.truth.displacement, x, y)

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
