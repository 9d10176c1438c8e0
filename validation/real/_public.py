"""The public image pairs, which are not part of tfmuq, and their calibrations."""

import math
from pathlib import Path
from typing import NamedTuple

import tfmuq
from tfmuq.errors import require_choice
from validation._methods import Pair


class _Set(NamedTuple):
    reference: str
    deformed: str
    pixel_size: float
    young: float
    poisson: float = 0.5
    thickness: float = math.inf
    mask: str = ""
    bare: tuple[int, int, int, int] | None = None
    smoothing: float | None = None


SETS = {
    "doublet": _Set("AK.tif", "BK.tif", 0.108, 19660, mask="masks.tif"),
    "imagej": _Set("ref.tif", "def.tif", 0.09, 5000),
    "monolayer": _Set("Ref.tif", "WithCells.tif", 0.64, 15000, smoothing=10),
    "edge": _Set(
        *("relaxed.tif", "loaded.tif", 0.65, 3700, 0.48, 100),
        bare=(890, 0, 1024, 500),
        smoothing=10,
    ),
    "axon": _Set("ref.tif", "def.tif", 0.769, 100),
}


def read_public(folder: Path) -> tuple[Pair, float | None]:
    """Return a set's first frame, and its usual smoothing in µm if it has one."""
    name = folder.resolve().name
    require_choice("the folder's name", name, SETS)
    s = SETS[name]
    pair = Pair(
        reference=tfmuq.read_image(folder / s.reference, frames=0),
        deformed=tfmuq.read_image(folder / s.deformed, frames=0),
        pixel_size=s.pixel_size,
        substrate=tfmuq.Substrate(
            young=s.young, poisson=s.poisson, thickness=s.thickness
        ),
        label=name,
        mask=tfmuq.read_image(folder / s.mask, frames=0) if s.mask else None,
        bare=s.bare,
    )
    return pair, s.smoothing
