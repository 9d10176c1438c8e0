"""Scenes from any displacement, traction or image."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from synth._beads import Beads
from synth._checks import Size, finite_array, image_shape, require_substrate
from synth._fields import Field, GridField, View
from synth._gel import LoadedGel
from synth._microscope import Camera, Optics
from synth._motion import Motion
from synth._scene import Scene, Setup, Truth
from tfmuq._runtime import Seed
from tfmuq.elasticity import Substrate
from tfmuq.errors import InputError, require_choice, require_count

FAULTS = MappingProxyType(
    {
        "photons": 500.0,
        "gain": 1.5,
        "offset": 400.0,
        "bit_depth": 12,
        "brightness_spread": 0.35,
        "depth_spread": 1.0,
        "vanishing": 0.03,
        "vignetting": 0.35,
        "bleaching": 0.08,
        "focus_change": 0.4,
        "ceiling": math.inf,
        "drift": (1.1, -0.7),
    }
)
"""The options that `faults=True` stands for."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Series:
    """The deformed frames. Each setting is one value for all, or one a frame.

    Attributes
    ----------
    n_frames : int
    amplitudes : float or shape (n_frames,)
        Multiplies the truth. By default it starts at 1 and swings by a quarter, with
        a period of 8 frames.
    drift : (x, y) or shape (n_frames, 2)
        The stage's shift from the reference, in µm.
    rotation : float or shape (n_frames,)
        The stage's turn about the image's centre, from x towards y, in degrees.
    magnification, shear : float or shape (n_frames,)
        The optics' change from the reference, about the image's centre: 0.002 is 0.2%
        larger; a shear moves x by that share of y.
    """

    n_frames: int = 1
    amplitudes: ArrayLike | None = None
    drift: ArrayLike = (0.0, 0.0)
    rotation: ArrayLike = 0.0
    magnification: ArrayLike = 0.0
    shear: ArrayLike = 0.0

    def __post_init__(self) -> None:
        require_count("n_frames", self.n_frames, 1)

    def motion(self, truth: Truth) -> Motion:
        n = self.n_frames
        swing = 1 + np.sin(np.pi / 4 * np.arange(n)) / 4
        amplitudes = swing if self.amplitudes is None else self.amplitudes
        return Motion(
            view=truth.view,
            field=truth.displacement,
            amplitudes=finite_array("amplitudes", amplitudes, (n,)),
            drift=finite_array("drift", self.drift, (n, 2)),
            rotation=finite_array("rotation", self.rotation, (n,)),
            magnification=finite_array("magnification", self.magnification, (n,)),
            shear=finite_array("shear", self.shear, (n,)),
        )


_PARTS: tuple[Any, ...] = (Beads, Optics, Camera, Series)
IMAGING_OPTIONS = ("faults", "image", *(f.name for p in _PARTS for f in fields(p)))
_NEED_BEADS = {
    *("focus_change", "defocused", "spot", "defocus_rate"),
    *(f.name for f in fields(Beads)),
}


def from_displacement(
    displacement: Field | ArrayLike,
    *,
    size: Size | None = None,
    pixel_size: float = 1.0,
    rng: Seed = 0,
    **options: Any,
) -> Scene:
    """Image a gel that moves by `displacement`.

    Parameters
    ----------
    displacement : function of (x, y) in µm, or array of shape (2, rows, columns)
        In µm. An array of any shape is stretched over the image.
    size : int or (ny, nx)
        In px; by default 1024, or the shape of `image`.
    pixel_size : float
        In µm.
    **options
        As for `scene`.
    """
    view = view_of(size, pixel_size, options)
    if not callable(displacement):
        displacement = GridField.covering(displacement, view, zero_outside=False)
    return shoot(Truth(view=view, displacement=displacement), rng, {}, options)


def from_traction(
    traction: Field | ArrayLike,
    *,
    substrate: Substrate,
    pixel_size: float,
    size: Size | None = None,
    spacing: float | None = None,
    mask: ArrayLike | None = None,
    rng: Seed = 0,
    **options: Any,
) -> Scene:
    """Image a gel that is loaded by `traction`.

    Parameters
    ----------
    traction : function of (x, y) in µm, or array of shape (2, rows, columns)
        In Pa. An array is stretched over the image and is zero outside it. A function
        acts beyond each edge too, by a quarter of the image but 160 to 256 px.
    spacing : float
        Of the elastic solution's grid, in µm; 2 px by default. Keep it below half the
        sigma of the load's narrowest feature.
    mask : array of shape (ny, nx)
        The cell's outline, which the scene hands back.
    pixel_size, size, **options
        As for `from_displacement`.
    """
    view = view_of(size, pixel_size, options)
    if not callable(traction):
        traction = GridField.covering(traction, view, zero_outside=True)
    if mask is not None:
        mask = finite_array("mask", mask, view.shape) != 0
    spacing = 2 * pixel_size if spacing is None else spacing
    truth = replace(loaded_gel(traction, view, substrate, spacing), mask=mask)
    return shoot(truth, rng, {}, options)


def view_of(size: Size | None, pixel_size: float, options: dict[str, Any]) -> View:
    image = options.get("image")
    if image is None:
        return View(image_shape(1024 if size is None else size), pixel_size)
    shape = np.shape(image)
    if len(shape) != 2 or (size is not None and image_shape(size) != shape):
        raise InputError(
            f"image must be one grey frame, and sets the size; got shape {shape}"
        )
    return View(shape, pixel_size)


def surroundings(view: View) -> np.ndarray:
    """The bounds within which a load acts and its displacement is known, in µm."""
    margin = np.clip(view.extent / 4, 160 * view.pixel_size, 256 * view.pixel_size)
    half = view.extent / 2 + margin
    return np.array([view.centre - half, view.centre + half])


def loaded_gel(
    traction: Field, view: View, substrate: Substrate, spacing: float
) -> Truth:
    def solve(solver: Callable[..., GridField], gel: Substrate) -> Field:
        return solver(traction, gel, bounds=surroundings(view), spacing=spacing)

    return truth_of(LoadedGel(substrate, solve), traction, view)


def truth_of(gel: LoadedGel, traction: Field, view: View) -> Truth:
    require_substrate(gel.substrate)
    middle = gel.plane(sum(gel.substrate.layer) / 2)
    return Truth(view=view, displacement=middle, traction=traction, gel=gel)


def shoot(
    truth: Truth, rng: Seed, defaults: dict[str, Any], options: dict[str, Any]
) -> Scene:
    """Image `truth`. `options` override the faults, which override `defaults`."""
    for name in options:
        require_choice("an option", name, IMAGING_OPTIONS)
    image = options.get("image")
    if image is not None:
        image = finite_array("image", image)
        if unusable := sorted({*_NEED_BEADS, "faults"} & options.keys()):
            raise InputError(f"an image has its own beads: drop {', '.join(unusable)}")
        # A real image has its noise and haze already.
        defaults = {"snr": math.inf}
    settings = {**defaults, **(FAULTS if options.get("faults") else {}), **options}
    beads, optics, camera, series = (
        part(**{f.name: settings[f.name] for f in fields(part) if f.name in settings})
        for part in _PARTS
    )
    if truth.mask is None and (beads.swallowed or optics.cell_glow):
        raise InputError("swallowed and cell_glow need a scene with a cell's outline")
    return Setup(
        truth=truth,
        motion=series.motion(truth),
        beads=beads,
        optics=optics,
        camera=camera,
        image=image,
    ).shoot(rng)
