"""What the inversion found or assumed besides the traction, in words."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from tfmuq.results import Setting, Traction


class Fitted(NamedTuple):
    """`size` ranks the frames of a series."""

    label: str
    size: float
    text: str


def fitted(t: Traction) -> Iterator[Fitted]:
    """Describe a one-frame result's resolution, optics and bead depth."""
    resolution, scale, shear, wander, layer = (
        value_of(t, name)
        for name in (
            "resolution",
            "magnification",
            "shear",
            "line_wander",
            "bead_layer",
        )
    )
    if smoothing := float(t.settings.get("smoothing", 0)):
        yield Fitted("Smoothing", smoothing, f"a Gaussian of σ {smoothing:g} µm")
    if np.isfinite(resolution):
        yield Fitted("Resolution", resolution, f"{resolution:.2g} µm (FWHM)")
    if np.isfinite(scale + shear):
        text = f"magnification {scale:+z.3%}, shear {shear:+z.3%}"
        yield Fitted("Optics", np.hypot(scale, shear), f"{text}, both corrected")
    if wander > 0:
        yield Fitted("Scan lines", wander, f"wander by {wander:.2g} µm (σ), corrected")
    if "young" in t.settings:
        layer = np.nan_to_num(layer)
        yield Fitted("Beads", layer, bead_depth(t.settings, layer))


def bead_depth(settings: Mapping[str, Setting], layer: float) -> str:
    """Say where the beads lie; `layer` (µm) is the bottom of the one that was found."""
    if (given := settings.get("bead_depth")) is not None:
        depth = given.replace("-", " to ") if isinstance(given, str) else f"{given:g}"
        where = "at" if depth == "0" else f"{depth} µm below"
        return f"{where} the gel's surface, as given"
    if layer > 0:
        return f"in the top {layer:.2g} µm of the gel, as found from the images"
    return "at the gel's surface, by assumption"


def value_of(t: Traction | None, name: str) -> float:
    """A one-frame result's optional number; NaN if its method has none."""
    values = getattr(t, name, None)
    return np.nan if values is None else float(values[0])
