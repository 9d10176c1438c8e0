"""Set the planner's window for the paper's method beside the best, on unseen cells."""

from typing import Any

import numpy as np
import pandas as pd

import synth
from tfmuq._runtime import thread_map
from tfmuq.advice._errors import traction_at
from tfmuq.advice._pair import LADDER, quietly
from tfmuq.errors import InputError
from validation._cli import Parser
from validation._methods import gel_of
from validation._metrics import rms
from validation.window_size._lab import FWHM, Lab
from validation.window_size._plan import choose, simulated_cell, try_windows, works
from validation.window_size._setup import imaging_like
from validation.window_size._trial import recover

# Feature width (px), peak traction (Pa), beads/px² and SNR (dB), on a 5 kPa gel.
_SETUPS = (
    (18, 900, 0.025, 32),
    (28, 500, 0.008, 17),
    (34, 600, 0.003, 28),
    (44, 150, 0.015, 24),
    (64, 500, 0.006, 19),
)
_FEATURE = 3.25 * FWHM  # µm; of the `adhesions` scene's mean spot
_MEAN_PEAK = 0.75  # of its strongest
_WINDOWS_ACROSS = 4, 48


def compare_windows(
    width: float, peak: float, density: float, snr: float, seed: int
) -> dict[str, Any]:
    """Plan from one image of a scene, and score every window on two others."""
    pixel_size, side = _FEATURE / width, max(384, 11 * round(width))
    options: dict[str, Any] = {"peak": peak, "density": density, "snr": snr}
    scene = synth.scene(
        "adhesions", size=side, pixel_size=pixel_size, faults=True, rng=seed, **options
    )
    others = [scene.resample(seed + step) for step in (100, 200)]
    nodes = side * pixel_size * np.linspace(0.1, 0.9, 100)
    truth = scene.traction(nodes, nodes[:, None])
    windows = [
        w for w in LADDER if _WINDOWS_ACROSS[0] <= side / w <= _WINDOWS_ACROSS[1]
    ]
    lab = Lab(
        pixel_size=pixel_size,
        imaging=imaging_like(scene.reference, "the scene"),
        gel=gel_of(scene),
        traction=_MEAN_PEAK * peak,
        feature=_FEATURE,
        method="paper",
    )

    def error(window: int) -> float:
        try:
            results = [recover(one, lab, window, 0) for one in others]
        except InputError:
            return np.nan
        maps = np.array([traction_at(t, nodes, nodes) for t in results])
        return rms(maps - truth) / rms(truth)

    errors = pd.Series(thread_map(error, windows), windows)
    planned = choose(try_windows(simulated_cell(lab), seed))
    return {"width": width, **options} | {
        "planned": planned.window if works(planned) else None,
        "best": errors.idxmin(),
        "foreseen_error": planned.error,
        "error": errors.get(planned.window),
        "least_error": errors.min(),
    }


def main() -> None:
    Parser(
        prog="python -m validation.window_size.unseen", description=__doc__
    ).parse_args()
    with quietly():
        rows = [compare_windows(*setup, seed) for seed, setup in enumerate(_SETUPS, 11)]
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
