"""Cells drawn at random from the range of setups that labs use."""

import math
from typing import Any

import numpy as np

from synth._checks import image_shape
from synth._fields import View
from synth._focal_adhesions import Ellipses, lay_out
from tfmuq._runtime import Seed, resolve_seed
from tfmuq.elasticity import Substrate

# The strongest adhesion's stress over the modulus, at which the strain is about 100%.
_MOST_LOAD = 0.7
_MOST_CELLS = 500  # few can move their beads by tens of pixels


def random_options(rng: Seed = 0, *, size: int = 512) -> dict[str, Any]:
    """Draw the options of a `focal_adhesions` scene, for `scene`.

    The peak shift, of about 0.3 to 45 px, and the 0.001 to 0.04 beads/px² are even on a
    log scale. So are the 0.06 to 0.65 µm/px and the adhesions' length of 0.5 to 5 µm,
    but they are drawn again until the gel can bear the strain of that shift.
    """
    seed = resolve_seed(rng)
    draw = np.random.default_rng([seed, 1])

    def between(low: float, high: float) -> float:
        return float(np.exp(draw.uniform(np.log(low), np.log(high))))

    shift = between(0.3, 45)
    gel = Substrate(
        young=between(2e3, 3e4),
        poisson=float(draw.uniform(0.4, 0.5)),
        thickness=float(draw.choice([40, 100, math.inf])),
    )
    for _ in range(_MOST_CELLS):
        pixel_size, length = between(0.06, 0.65), between(0.5, 5)
        count, shape = (
            round(between(12, 80)),
            (length, max(length / between(1.5, 4), 0.5)),
        )
        spread = float(draw.uniform(0.3, 0.9))
        radius = between(15, 25) * max(1, pixel_size / 0.3)
        view = View(image_shape(size), pixel_size)
        patches = lay_out(view, seed, count, shape, spread, radius)
        stress = shift * pixel_size / _peak_shift(patches, gel)
        bearable = _MOST_LOAD * gel.young / abs(patches.stresses).max()
        if stress <= bearable:
            break
    return {
        "rng": seed,
        "size": size,
        "pixel_size": pixel_size,
        "substrate": gel,
        "n_adhesions": count,
        "adhesion_length": shape[0],
        "adhesion_width": shape[1],
        "stress": float(min(stress, bearable)),
        "stress_spread": spread,
        "radius": radius,
        "density": between(0.001, 0.04),
        "bead_sigma": float(np.hypot(between(0.9, 1.3), 0.1 / pixel_size)),
        "photons": between(100, 2000),
        "drift": tuple((pixel_size * draw.normal(0, 2, 2)).tolist()),
    }


def _peak_shift(patches: Ellipses, gel: Substrate) -> float:
    """Roughly how far the gel moves at most, in µm, without solving for it.

    Each adhesion is Cerruti's point force, capped so that its own centre moves as
    that of a disc of its area does.
    """
    radii2 = abs(patches.axes) * patches.half_widths
    forces, nu = np.pi * radii2 * patches.stresses, gel.poisson
    arms = patches.centres[:, None] - patches.centres
    distance2 = np.maximum(abs(arms) ** 2, radii2 / 4)
    responses = (2 - nu) * forces + nu * forces.conj() * arms**2 / distance2
    shifts = (responses / np.sqrt(distance2)).sum(axis=1)
    return float(abs(shifts).max() / (4 * np.pi * gel.shear_modulus))
