"""The kinds of scene. Unless said, each is `focal_adhesions` with one thing changed."""

from dataclasses import dataclass, field, replace
from typing import Any

import synth
from synth._catalogue import default_substrate

SIZE = 512  # px
CELL, FAULT, BARE, SHEET, PATTERN = "cell", "fault", "bare", "sheet", "pattern"


@dataclass(frozen=True)
class Kind:
    """`options` go to `synth.scene`; `count` scenes are drawn in a full run.

    The analysis gets the beads' depth or the cell's outline only if it is `told` it.
    """

    group: str
    options: dict[str, Any] = field(default_factory=dict)
    count: int = 4
    told: str = ""
    random: bool = False

    def scene(self, rng: int) -> synth.Scene:
        options: dict[str, Any] = {"name": "focal_adhesions", "size": SIZE, "rng": rng}
        options |= self.options
        if self.random:
            options |= synth.random_options(rng, size=SIZE)
        return synth.scene(**options)


_LAYER = replace(default_substrate("focal_adhesions"), bead_depth=(0.0, 1.0))
_OPTICS: dict[str, dict[str, Any]] = {
    "magnification": {"magnification": 0.002},
    "shear": {"shear": 0.002},
    "line-wander": {"line_wander": 0.15},
    "fixed-pattern": {"fixed_pattern": 0.2, "drift": (0.083, -0.062)},  # 0.8 px
}
_NOISY = {"snr": 8.0, "offset": 2000.0}  # beads 2.5 times the noise, which is not cut
_NO_CELL = {"amplitudes": 0.0}
_PATTERN = {"name": "micropattern", "size": 256, "pixel_size": 0.4, "density": 0.004}

KINDS = {
    "reference": Kind(CELL, count=6),
    "faint": Kind(CELL, {"stress": 150.0}),
    "sparse": Kind(CELL, {"density": 0.003}),
    "sparsest": Kind(CELL, {"density": 0.001}),
    "noisy": Kind(CELL, _NOISY),
    "strong": Kind(CELL, {"stress": 5000.0}),
    "bleed-through": Kind(CELL, {"cell_glow": 2.0}),
    "large-beads": Kind(CELL, {"bead_sigma": 8.0, "density": 0.001}, 3),
    "masked": Kind(CELL, count=2, told="mask"),
    "random": Kind(CELL, count=8, random=True),
    **{name: Kind(FAULT, options, 3) for name, options in _OPTICS.items()},
    "swallowed": Kind(FAULT, {"swallowed": 0.4}, 3),
    "layer": Kind(FAULT, {"substrate": _LAYER}, 3),
    "layer-given": Kind(FAULT, {"substrate": _LAYER}, 2, told="depth"),
    **{f"bare-{n}": Kind(BARE, _NO_CELL | more, 2) for n, more in _OPTICS.items()},
    "bare-noisy": Kind(BARE, _NO_CELL | _NOISY, 1),
    "monolayer": Kind(SHEET, {"name": "monolayer"}, 2),
    "rough-monolayer": Kind(SHEET, {"name": "rough_monolayer"}, 2),
    "magnified-monolayer": Kind(
        SHEET, {"name": "rough_monolayer"} | _OPTICS["magnification"], 1
    ),
    "micropattern": Kind(PATTERN, _PATTERN, 3),
    "micropattern-1": Kind(PATTERN, _PATTERN | {"rng": 1}, 1),
}
SPIKES = "spikes"  # vectors without images, so not a `Kind`
NAMES = (*KINDS, SPIKES)
QUICK = (  # those that the accuracy gate scores
    *("reference", "faint", "sparse", "noisy", "strong", "bleed-through"),
    *("magnification", "layer", "rough-monolayer", SPIKES),
)
RESEEDED = ("reference", "sparse", "bleed-through")  # whose first scene is run twice
