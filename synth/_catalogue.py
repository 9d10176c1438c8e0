"""The named scenes."""

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from synth import _truths
from synth._beads import PEAK
from synth._checks import Size
from synth._compose import IMAGING_OPTIONS, shoot, view_of
from synth._fields import View
from synth._focal_adhesions import focal_adhesions
from synth._scene import Scene, Truth
from tfmuq._runtime import Seed, resolve_seed
from tfmuq.elasticity import Substrate
from tfmuq.errors import InputError, require_choice


class _Recipe(NamedTuple):
    truth: Callable[..., Truth]
    pixel_size: float
    imaging: dict[str, Any]


_PAPER = {"snr": 50.0, "ceiling": PEAK}
_WIDE_FIELD = {
    "snr": 35.0,
    "density": 0.012,
    "bead_sigma": 1.5,
    "brightness_spread": 0.25,
    "depth_spread": 1.0,
    "haze": 1.5,
    "vignetting": 0.3,
    "photons": 2000.0,
    "offset": 100.0,
    "bit_depth": 16,
}
_LAB = {
    "spot": "airy",
    "defocus_rate": 0.3,
    "density": 0.012,
    "bead_sigma": 1.3,
    "brightness_spread": 0.25,
    "haze": 0.2,
    "photons": 500.0,
    "snr": 40.0,
    "offset": 100.0,
    "bit_depth": 16,
}
_RECIPES = {
    "uniform": _Recipe(_truths.uniform, 1.0, _PAPER),
    "shear": _Recipe(_truths.shear, 1.0, _PAPER),
    "sinusoid": _Recipe(_truths.sinusoid, 1.0, {"snr": 50.0}),
    "islands": _Recipe(_truths.islands, 0.325, {**_PAPER, "density": (0.02, 0.001)}),
    "adhesions": _Recipe(_truths.adhesions, 0.325, {"snr": 25.0}),
    "monolayer": _Recipe(_truths.monolayer, 0.325, {"snr": 25.0}),
    "micropattern": _Recipe(_truths.micropattern, 0.1625, _WIDE_FIELD),
    "focal_adhesions": _Recipe(focal_adhesions, 0.13, _LAB),
    "rough_monolayer": _Recipe(_truths.rough_monolayer, 0.325, _LAB),
    "no_cell": _Recipe(
        _truths.no_cell, 0.325, {"snr": 25.0, "drift": (0.8, -0.5), "focus_change": 0.4}
    ),
}
SCENES = tuple(_RECIPES)
"""The names that `scene` takes."""


def scene(
    name: str,
    *,
    rng: Seed = 0,
    size: Size | None = None,
    pixel_size: float | None = None,
    **options: Any,
) -> Scene:
    """Generate one of the named `SCENES`.

    Parameters
    ----------
    rng : int, Generator or None
        Seeds the beads and the noise. It also lays out the scenes that are random,
        unless the option `layout` gives them a seed of their own.
    size : int or (ny, nx)
        In px; by default 1024, or the shape of `image`.
    pixel_size : float
        In µm; each scene has its default.
    **options
        Any attribute of `Beads`, `Optics`, `Camera` or `Series`; `faults=True` for
        `FAULTS`; `image`, a real frame to warp in place of beads; and the scene's own
        options, such as `substrate` and `peak`.
    """
    require_choice("the scene", name, SCENES)
    recipe, seed = _RECIPES[name], resolve_seed(rng)
    _, *own_names = inspect.signature(recipe.truth).parameters
    for option in options.keys() - {*own_names, *IMAGING_OPTIONS}:
        known = ", ".join([*own_names, *IMAGING_OPTIONS])
        raise InputError(f"the scene {name} has no option {option}; it takes {known}")
    own = {key: _hashable(options.pop(key)) for key in own_names if key in options}
    if "layout" in own_names:
        own["layout"] = resolve_seed(own.get("layout", seed))
    pixel_size = recipe.pixel_size if pixel_size is None else pixel_size
    truth = _cached_truth(name, view_of(size, pixel_size, options), **own)
    return shoot(truth, seed, recipe.imaging, options)


def default_substrate(name: str) -> Substrate:
    require_choice("the scene", name, SCENES)
    options = inspect.signature(_RECIPES[name].truth).parameters
    if "substrate" not in options:
        raise InputError(f"the scene {name} has no substrate; drop the gel's options")
    return options["substrate"].default


def _hashable(value: Any) -> Any:
    return tuple(np.ravel(value)) if isinstance(value, list | np.ndarray) else value


@lru_cache(maxsize=4)
def _cached_truth(name: str, view: View, **own: Any) -> Truth:
    truth = _RECIPES[name].truth(view, **own)
    if truth.mask is not None:
        truth.mask.flags.writeable = False  # later scenes share it
    return truth
