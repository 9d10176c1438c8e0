"""Run the paper's method in every window, and every rule, on each scene."""

import time
import warnings
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

import synth
from tfmuq import InputError, TfmWarning
from tfmuq.advice import advise, choose_window
from tfmuq.advice._api import SHORT_CHAINS
from tfmuq.advice._table import mean_snr
from tfmuq.results import Traction
from validation._methods import gel_of, infer, measure
from validation._study import Run
from validation.advice._outcome import FIXED, WindowStudy
from validation.advice._scenes import Setup, relative_error

_WINDOWS = 16, 24, 32, 48, 64, 96, 128
_METHOD = "paper"  # the adaptive method's traction does not depend on the window
_SIZES = (448,) * 36 + (1344,) * 4
# The gate changes only the beads and the noise, so that its bounds can be narrow.
_GATE = Setup(
    seed=0,
    size=192,
    kind="adhesions",
    feature_px=11,
    strain=0.15,
    density=0.015,
    bead_sigma=1.3,
    snr=30,
    faults=True,
    blemished=False,
)
_Result = TypeVar("_Result")
Row = dict[str, Any]


def compute(run: Run) -> WindowStudy:
    if not run.quick:  # so that no scene is charged for loading compiled code
        score(_GATE, replace(run, quick=True))
    return assemble([score(setup, run) for setup in setups(run)])


def setups(run: Run) -> list[Setup]:
    if run.quick:
        return [replace(_GATE, seed=run.seeds(1)[0])]
    return list(map(Setup.drawn, run.seeds(len(_SIZES)), _SIZES))


def assemble(scored: list[tuple[Row, list[Row]]]) -> WindowStudy:
    return WindowStudy(
        choices=pd.DataFrame([choice for choice, _ in scored]),
        errors=pd.DataFrame([row for _, rows in scored for row in rows]),
    )


def score(setup: Setup, run: Run) -> tuple[Row, list[Row]]:
    """Return a row of the rules' choices, and one for each window."""
    with warnings.catch_warnings(action="ignore", category=TfmWarning):
        choice, rows = _score(setup.scene(), run)
    return asdict(setup) | choice, [{"seed": setup.seed} | row for row in rows]


def _score(scene: synth.Scene, run: Run) -> tuple[Row, list[Row]]:
    images, gel = (scene.reference, scene.deformed), gel_of(scene)
    shared: dict[str, Any] = {"method": _METHOD, "device": run.device}

    def analyse(window: int, **options: Any) -> Traction | None:
        try:
            u = measure(scene, _METHOD, 0, window=window)
            return infer(u, gel, method=_METHOD, **options)
        except InputError:
            return None

    fixed, run_s = _timed(partial(analyse, FIXED))
    (quick, _), quick_s = _timed(partial(choose_window, *images, **shared))
    advice, advise_s = _timed(
        partial(advise, *images, pixel_size=scene.pixel_size, substrate=gel, **shared)
    )

    known = dict(advice.tractions) | ({FIXED: fixed} if fixed else {})
    rows = []
    tried = run.pick(_WINDOWS, (16, 32, 64))
    for window in sorted({*tried, quick, advice.window or quick}):
        traction = known.get(window) or analyse(window, **SHORT_CHAINS)
        rows.append({"window": window, "error": np.inf, "snr": np.nan})
        if traction is not None:
            rows[-1] |= {
                "error": relative_error(scene, traction),
                "snr": mean_snr(traction),
            }
    choice = {
        "advise": advice.window,
        "quick": quick,
        "run_s": run_s if fixed else np.nan,
        "advise_s": advise_s,
        "quick_s": quick_s,
    }
    return choice, rows


def _timed(work: Callable[[], _Result]) -> tuple[_Result, float]:
    start = time.process_time()
    return work(), time.process_time() - start
