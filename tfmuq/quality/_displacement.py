"""Checks of one frame's displacement."""

from collections.abc import Iterator

import numpy as np

from tfmuq.quality._finding import Finding
from tfmuq.quality._peak import peak_findings
from tfmuq.quality._strain import strain_findings
from tfmuq.results import Displacement, Traction

_FEW_VALID = 0.8
_FEW_WITH_BEADS = 0.5
_MOST_LOST = 0.1  # of the field of view
_MOST_TURN = 1.0  # degrees


def displacement_findings(u: Displacement, t: Traction | None) -> Iterator[Finding]:
    yield _valid_fraction(u)
    yield _drift(u)
    yield _rotation(u)
    yield from strain_findings(u, t)
    yield from peak_findings(u)


def _valid_fraction(u: Displacement) -> Finding:
    share = np.mean(u.valid & np.isfinite(u.ux + u.uy))
    remedy = ""
    if u.bead_std is None and share < _FEW_VALID:
        remedy = "Traction in the gaps is uncertain; a larger window may help."
    elif share < _FEW_WITH_BEADS:
        remedy = (
            "Traction where no bead was followed may be missed; check that the beads "
            "are dense and in focus under the cells."
        )
    found = f"{share:.1%} of the windows gave a measurement."
    return Finding.of("valid_fraction", share, "fraction", found, remedy)


def _drift(u: Displacement) -> Finding:
    drift = np.abs([u.drift_x[0], u.drift_y[0]])
    extent = np.multiply(u.spacing, (len(u.x) + 1, len(u.y) + 1))
    lost = 1 - np.prod(np.maximum(1 - drift / extent, 0))
    length = np.hypot(*drift)
    found = f"The whole image drifted by {length:.2f} µm, which was corrected."
    remedy = (
        f"It took {lost:.0%} of the field out of view; check that the cells are in "
        "the part that both images share."
    )
    return Finding.of("drift", length, "µm", found, remedy if lost > _MOST_LOST else "")


def _rotation(u: Displacement) -> Finding:
    turn = np.degrees(u.rotation[0])
    found = f"The sample turned by {abs(turn):.2f}°, which gives no traction."
    remedy = "The dish has moved and may also have tilted; clamp it to the stage."
    moved = abs(turn) > _MOST_TURN
    return Finding.of("rotation", turn, "deg", found, remedy if moved else "")
