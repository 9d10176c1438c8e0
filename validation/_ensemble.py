"""PIV-UQ on many images of one field, and the statistics over them."""

from dataclasses import dataclass

import numpy as np

import synth
from tfmuq.results import Displacement
from validation._methods import measure
from validation._metrics import (
    length,
    motion,
    motion_std,
    rms,
    true_motion,
)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Statistics over images of one field, in px, from their valid windows."""

    grid: Displacement
    truth: np.ndarray
    mean: np.ndarray
    scatter: np.ndarray
    bootstrap: np.ndarray
    error: float
    valid: float

    @classmethod
    def of(cls, scene: synth.Scene, members: list[Displacement]) -> "Ensemble":
        truth = true_motion(scene, members[0])
        found = np.ma.masked_invalid([motion(one) for one in members])
        stated = np.ma.masked_invalid([motion_std(one) for one in members])
        return cls(
            members[0],
            truth,
            mean=found.mean(axis=0).filled(np.nan),
            scatter=length(found.std(axis=0, ddof=1).filled(np.nan)),
            bootstrap=length(np.sqrt((stated**2).mean(axis=0).filled(np.nan))),
            error=np.sqrt(2) * rms(found.filled(np.nan) - truth),
            valid=found.count() / found.size,
        )


def measure_member(
    scene: synth.Scene, windows: tuple[int, ...], seed: int
) -> list[Displacement]:
    """Measure new images of `scene` with each window size.

    The paper does not align the images first. Under shear that shift would differ from
    image to image, and add to the ensemble's scatter.
    """
    images = scene.resample(seed)
    # Overlap would cost four times as much and add no independent window.
    return [
        measure(
            images, "paper", seed, window=w, spacing=w, background="raw", align=False
        )
        for w in windows
    ]
