"""Cells drawn at random from the range of setups that labs use."""

import math
from typing import Any

import numpy as np

from synth._catalogue import scene
from tfmuq._runtime import Seed, resolve_seed
from tfmuq.elasticity import Substrate

# The strongest adhesion's stress over the modulus, at which the strain is about 100%.
_MOST_LOAD = 0.7


def random_options(rng: Seed = 0, *, size: int = 512) -> dict[str, Any]:
    """Draw the options of a `focal_adhesions` scene, for `scene`.

    Each of these is even on a log scale: 0.06 to 0.65 µm/px, 0.001 to 0.04 beads/px²,
    adhesions 0.5 to 5 µm long, and a peak shift of 0.3 to 45 px. A shift that would
    take more strain than a gel can bear is cut back to what it can.
    """
    seed = resolve_seed(rng)
    draw = np.random.default_rng([seed, 1])

    def between(low: float, high: float) -> float:
        return float(np.exp(draw.uniform(np.log(low), np.log(high))))

    pixel_size, length = between(0.06, 0.65), between(0.5, 5)
    gel = Substrate(
        young=between(2e3, 3e4),
        poisson=float(draw.uniform(0.4, 0.5)),
        thickness=float(draw.choice([40, 100, math.inf])),
    )
    truth: dict[str, Any] = {
        "rng": seed,
        "size": size,
        "pixel_size": pixel_size,
        "n_adhesions": round(between(12, 80)),
        "adhesion_length": length,
        "adhesion_width": max(length / between(1.5, 4), 0.5),
        "stress_spread": float(draw.uniform(0.3, 0.9)),
        "radius": between(15, 25) * max(1, pixel_size / 0.3),
    }
    trial = scene("focal_adhesions", substrate=gel, stress=1.0, density=0.0, **truth)
    patches: Any = trial.setup.truth.traction
    shift = np.hypot(*trial.displacement(patches.centres.real, patches.centres.imag))
    stress = min(
        between(0.3, 45) * pixel_size / shift.max(),
        _MOST_LOAD * gel.young / abs(patches.stresses).max(),
    )
    return truth | {
        "substrate": gel,
        "stress": float(stress),
        "density": between(0.001, 0.04),
        "bead_sigma": float(np.hypot(between(0.9, 1.3), 0.1 / pixel_size)),
        "photons": between(100, 2000),
        "drift": tuple((pixel_size * draw.normal(0, 2, 2)).tolist()),
    }
