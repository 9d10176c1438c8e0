"""One scene's analysis against its truth."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

import tfmuq
from synth import Scene
from validation import _metrics as metrics
from validation._maps import Maps
from validation._methods import Analysis, gel_of, infer, measure
from validation._truth import Load, true_readouts

SMOOTHING = 2.0  # µm
READOUTS = {
    "strain_energy": "energy",
    "total_force": "force",
    "net_moment": "moment",
    "peak_traction": "peak",
}


class Found(NamedTuple):
    """An analysis, and the field's readouts by quantity."""

    analysis: Analysis
    readouts: pd.DataFrame


def find(scene: Scene, told: str, rng: int) -> Found:
    """Analyse with the defaults, and with the "mask" or the "depth" if `told` it."""
    gel = gel_of(scene) if told == "depth" else replace(gel_of(scene), bead_depth=None)
    mask = scene.mask if told == "mask" else None
    displacement = measure(scene, "adaptive", rng)
    traction = infer(displacement, gel, mask=mask, rng=rng)
    table = tfmuq.compute_readouts(traction, displacement, mask=mask)
    field = table[table["region"] == "field"].set_index("quantity")
    return Found(Analysis(displacement, traction), field)


def score(scene: Scene, found: Found) -> dict[str, float]:
    t = found.analysis.traction
    load, nodes = Load.under(scene, t), Maps.at_nodes(scene, t)
    everywhere = np.ones(nodes.mean.shape[1:], bool)
    numbers = {"held_everywhere": nodes.held(everywhere)}
    if load.stress.any():
        for suffix, maps in (
            ("", nodes),
            ("_smoothed", Maps.smoothed(load, t, SMOOTHING)),
        ):
            seen, true = map(metrics.foreground, (maps.mean, maps.truth))
            numbers |= {
                f"error{suffix}": metrics.relative_error(maps.mean, maps.truth),
                f"held_estimate{suffix}": maps.held(seen),
                f"held_estimate_68{suffix}": maps.held(seen, 0.68),
                f"held_truth{suffix}": maps.held(true),
            }
    truths = true_readouts(scene, load, "field")
    for quantity, name in READOUTS.items():
        numbers[f"{name}_truth"] = truths.get(quantity, 0.0)
        for column in "mean", "lower", "upper":
            numbers[f"{name}_{column}"] = found.readouts.loc[quantity, column]
    return numbers


def seed_effect(first: Found, second: Found) -> dict[str, float]:
    """How far another seed moves log σ (RMS), and the readouts (at most, in σ)."""
    one, two = (found.analysis.traction.std[0] for found in (first, second))
    rows = [found.readouts.loc[list(READOUTS)] for found in (first, second)]
    return {
        "seed_log_std": metrics.rms(np.log(one / two)),
        "seed_readouts": (
            abs(rows[0]["mean"] - rows[1]["mean"]) / rows[0]["std"]
        ).max(),
    }
