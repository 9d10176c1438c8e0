"""From a setup to a window, its detection limits and the gain from each remedy."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from tfmuq._runtime import thread_map
from tfmuq.advice._pair import quietly
from tfmuq.errors import InputError
from validation._study import Run
from validation.window_size._lab import Lab
from validation.window_size._limits import Limit, find_limit
from validation.window_size._precision import sigma_table
from validation.window_size._trial import (
    CLEAR,
    FEATURE_RANGE,
    USUAL_WINDOW,
    Cell,
    Trial,
)

LINEAR = 0.2
"""The strain up to which a gel counts as linear, as in tfmuq's quality checks."""
USABLE = 0.85
"""The largest relative error at which a window is recommended; a blank map has 1."""
NOTABLE = 0.1
"""A smaller change of the error is within the scatter of a simulation."""

_TIE = 1.05
_MOST_STRAIN = 1.0
_LEAST_SOFTENING = 1.2
_SNRS = 5.0, 10.0, 15.0, 20.0, 30.0, 45.0
_ISOLINE_WINDOWS = 16, 32, 64, 128


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    """What the simulations of one setup found.

    Attributes
    ----------
    lab : Lab
        As asked for. `cell.lab` has narrower features if those do not fit.
    trials : list of Trial
        One for each candidate window.
    best : Trial
        The recommended one if it `works`, and otherwise the one that comes closest.
    sigma : DataFrame
        The displacement's σ in px, with SNRs down and windows across.
    remedies : dict of Trial
        By name. A softer gel is left out if it would not stay linear.
    """

    lab: Lab
    cell: Cell
    trials: list[Trial]
    best: Trial
    sigma: pd.DataFrame
    limits: list[Limit]
    remedies: dict[str, Trial]

    @property
    def window(self) -> int | None:
        """The recommended window in px; None if none works."""
        return self.best.window if works(self.best) else None

    @property
    def best_sigma(self) -> float:
        """The displacement's σ at the `best` trial's window, in px."""
        return float(self.sigma.loc[self.lab.imaging.snr].loc[self.best.window])

    def gain(self, remedy: Trial) -> float:
        """Return the share of the error that a remedy removes; a failure errs by 1."""
        after, before = np.fmin([remedy.error, self.best.error], 1)
        return float(1 - after / before)


def make_plan(lab: Lab, *, seed: int = 0) -> Plan:
    """Simulate `lab`'s experiment. The result does not depend on the thread count."""
    cell = simulated_cell(lab)
    seeds = Run(seed=seed).seeds(4)
    with quietly():
        trials = try_windows(cell, seeds[0])
        best = choose(trials)
        limits = _limits(cell, best, seeds)
        changed = _remedies(cell)
        outcomes = thread_map(partial(_retry, best, seeds[0]), changed.values())
        snr = lab.imaging.snr
        snrs = {snr, *(other for other in _SNRS if abs(other - snr) > 1)}
        windows = {best.window, *_ISOLINE_WINDOWS}
        sigma = sigma_table(lab.imaging, lab.method, snrs, windows, seeds[0])
    return Plan(
        lab=lab,
        cell=cell,
        trials=trials,
        best=best,
        sigma=sigma,
        limits=limits,
        remedies=dict(zip(changed, outcomes, strict=True)),
    )


def simulated_cell(lab: Lab) -> Cell:
    """Lay out `lab`'s cell, or refuse one that cannot be simulated."""
    narrowest, widest = lab.pixel_size * np.array(FEATURE_RANGE)
    if lab.feature < narrowest:
        raise InputError(
            f"no window can show features {lab.feature:g} µm wide: that is under "
            f"{FEATURE_RANGE[0]:g} pixels, or {narrowest:.2g} µm; magnify more, or "
            "look for wider features"
        )
    cell = Cell.of(replace(lab, feature=min(lab.feature, float(widest))))
    if cell.strain > _MOST_STRAIN:
        raise InputError(
            f"no window can work: {lab.traction:g} Pa would strain a gel of "
            f"{lab.gel.young:g} Pa by {cell.strain:.0%}; check that both are in Pa, or "
            f"use a gel of at least {lab.gel.young * cell.strain / LINEAR:.0f} Pa"
        )
    return cell


def try_windows(cell: Cell, seed: int) -> list[Trial]:
    return thread_map(partial(cell.attempt, seed=seed), cell.windows)


def works(trial: Trial) -> bool:
    return trial.detected and trial.error <= USABLE


def choose(trials: list[Trial]) -> Trial:
    """Return the trial of least error among those that work, or else the clearest."""
    usable = [trial for trial in trials if works(trial)]
    if not usable:
        return max(trials, key=lambda t: (not t.failure, t.clarity, t.window))
    least = min(trial.error for trial in usable)
    # Near equals differ by chance, and the extreme ones are the first to fail.
    equals = [trial for trial in usable if trial.error <= _TIE * least]
    return min(equals, key=lambda trial: abs(np.log(trial.window / USUAL_WINDOW)))


def _limits(cell: Cell, best: Trial, seeds: list[int]) -> list[Limit]:
    lab = cell.lab
    strongest = float(f"{lab.traction * LINEAR / cell.strain:.2g}")
    if lab.traction > strongest:
        best = Cell.of(replace(lab, traction=strongest)).attempt(best.window, seeds[0])
    firsts = {"traction": best, "feature": best}
    if not (best.detected or best.failure):
        # Where nothing is detected, the clearest window is not the one to search with.
        needed = lab.traction * max(CLEAR / max(best.clarity, 0.1), 2)
        stronger = replace(lab, traction=min(float(f"{needed:.2g}"), strongest))
        firsts["traction"] = choose(try_windows(Cell.of(stronger), seeds[0]))
    narrowest, widest = (lab.pixel_size * width for width in FEATURE_RANGE)
    bounds = {"traction": (0.0, strongest), "feature": (narrowest, widest)}
    return thread_map(
        lambda name: find_limit(firsts[name], name, bounds[name], seeds), bounds
    )


def _remedies(cell: Cell) -> dict[str, Lab]:
    """Three changes, each of which would halve the error if nothing else limited it."""
    lab, imaging = cell.lab, cell.lab.imaging
    crowded = replace(imaging, density=min(4 * imaging.density, 1.0))
    changed = {
        "more beads": replace(lab, imaging=crowded),
        "more light": replace(lab, imaging=imaging.with_snr(imaging.snr + 6)),
    }
    softening = min(2.0, LINEAR / cell.strain)
    if softening >= _LEAST_SOFTENING:
        gel = replace(lab.gel, young=float(f"{lab.gel.young / softening:.3g}"))
        changed["a softer gel"] = replace(lab, gel=gel)
    return changed


def _retry(best: Trial, seed: int, lab: Lab) -> Trial:
    """Try a changed setup on the same cell, with the window that then does best."""
    # The layout follows the density, and must stay for the errors to compare.
    layout = Cell.of(replace(lab, imaging=best.lab.imaging))
    cell = replace(layout, lab=lab)
    # The best window may shrink with the noise, or have to grow with the displacement.
    larger = lab.gel != best.lab.gel
    place = cell.windows.index(best.window) if best.window in cell.windows else 0
    windows = cell.windows[max(place - 1, 0) : place + larger + 1]
    return choose([cell.attempt(window, seed) for window in windows])
