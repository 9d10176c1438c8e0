"""The experiment of the paper's section 3.2: four islands, and Tikhonov's answers."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import brentq

import synth
import tfmuq
from tfmuq.errors import TfmWarning
from tfmuq.inference import TikhonovTraction
from tfmuq.results import Displacement, Result
from validation._methods import gel_of, measure
from validation._metrics import length, stress
from validation._study import Run

DENSITIES = {"D": (0.02, 0.001), "L": 0.02, "H": 0.001}
"""In beads/px², under the paper's letters for differential, low and high noise."""


@dataclass(frozen=True, eq=False)
class LCurve:
    """Laplacian Tikhonov at its own λ, which is a true corner only if `has_corner`."""

    traction: TikhonovTraction

    @property
    def has_corner(self) -> bool:
        return bool(self.traction.has_corner[0])

    @property
    def strength(self) -> float:
        return float(self.traction.strength[0])


def describe(size: int) -> str:
    return (
        f"Our choices: {size}² px at 0.325 µm, a 100 µm gel with no periodic images, "
        f"0.02 falling to 0.001 beads/px², and {_window(size)} px windows."
    )


def shoot(
    run: Run, seed: int, noise: str = "D", method: str = "paper"
) -> tuple[synth.Scene, Displacement]:
    """Image the islands at one of the `DENSITIES`, and measure them."""
    scene = synth.scene("islands", size=run.size, density=DENSITIES[noise], rng=seed)
    options = _as_published(run.size) if method == "paper" else {}
    return scene, measure(scene, method, seed, **options)


def made_periodic(scene: synth.Scene, seed: int) -> Displacement:
    """Measure the same islands on a gel that repeats beyond the image's edges.

    The paper's model assumes such a gel, so this control removes its edge errors.
    """
    size, step, rim = len(scene.reference), 4, 16  # px, px and nodes
    spacing = step * scene.pixel_size
    x = spacing * np.arange(size // step)
    gel = tfmuq.Compliance.on_grid(gel_of(scene), (len(x), len(x)), spacing)
    period = gel.forward(scene.traction(x, x[:, None]))
    field = synth.GridField(
        np.pad(period, ((0, 0), (rim, rim), (rim, rim)), "wrap"),
        spacing=spacing,
        origin=(-rim * spacing,) * 2,
    )
    setup = scene.setup
    repeated = replace(setup, motion=replace(setup.motion, field=field)).shoot(seed)
    return measure(repeated, "paper", seed, **_as_published(size))


def _as_published(size: int) -> dict[str, Any]:
    return {"window": _window(size), "background": "raw"}


def _window(size: int) -> int:
    return 64 if size >= 1024 else 48  # a smaller image has smaller islands


def l_curve(scene: synth.Scene, displacement: Displacement) -> LCurve:
    with warnings.catch_warnings(action="ignore", category=TfmWarning):
        return LCurve(tfmuq.tikhonov(displacement, gel_of(scene)))


def l_curves(run: Run, seed: int) -> dict[str, LCurve]:
    """Choose λ_D, λ_L and λ_H, each from images of that density."""
    return {noise: l_curve(*shoot(run, seed, noise)) for noise in DENSITIES}


def match_identity(
    scene: synth.Scene, displacement: Displacement, laplacian: TikhonovTraction
) -> TikhonovTraction:
    """Solve with L = I, at the λ that gives `laplacian`'s 95th percentile of |t|."""

    def solve(exponent: float) -> TikhonovTraction:
        return tfmuq.tikhonov(
            displacement, gel_of(scene), prior="identity", strength=10**exponent
        )

    def high(traction: TikhonovTraction) -> float:
        return np.percentile(length(stress(traction)), 95)

    around = np.log10(laplacian.strength[0])
    return solve(
        brentq(lambda e: high(solve(e)) - high(laplacian), around - 6, around + 4)
    )


def sides(grid: Result) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns of the left (dense) and right (sparse) fifths."""
    columns = np.array_split(np.arange(len(grid.x)), 5)
    return columns[0], columns[-1]


def rise(grid: Result, std: np.ndarray) -> float:
    """Return the median of a map on the sparse side over that on the dense side."""
    left, right = (np.nanmedian(std[:, columns]) for columns in sides(grid))
    return float(right / left)


def island_excess(std: np.ndarray, on_island: np.ndarray) -> float:
    """Return a map on the islands over the rest of the same columns, as a median."""
    columns = on_island.any(axis=0)
    rest = np.nanmedian(np.where(on_island, np.nan, std)[:, columns], axis=0)
    return float(np.nanmedian((std[:, columns] / rest)[on_island[:, columns]]))
