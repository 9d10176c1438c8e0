"""Score the default method on cells with focal adhesions, through a real microscope."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from tfmuq.errors import InputError, SolverError, require_count
from validation._maps import Maps
from validation._study import Run
from validation.cells._beads import count_movers
from validation.cells._kinds import CELL, KINDS, NAMES, PATTERN, QUICK, RESEEDED, SPIKES
from validation.cells._outcome import Cells, Picture
from validation.cells._scoring import find, score, seed_effect
from validation.cells._spikes import assess_spikes

_FIRST_UNSEEN = 1000  # the method is tuned on scenes with lower seeds
_SPIKE_SCENES = 3


def compute(
    run: Run, only: Sequence[str] | None = None, scenes: int | None = None
) -> Cells:
    if scenes is not None:
        require_count("--scenes", scenes, 1)
    rows: list[dict[str, Any]] = []
    pictures: dict[str, Picture] = {}
    for name in only or run.pick(NAMES, QUICK):
        usual = KINDS[name].count if name in KINDS else _SPIKE_SCENES
        for index in range(scenes or run.pick(usual, 1)):
            rng = (
                _FIRST_UNSEEN * (1 + run.seed) + NAMES.index(name) + len(NAMES) * index
            )
            row: dict[str, Any] = {"kind": name, "rng": rng, "failure": ""}
            try:
                if name == SPIKES:
                    row |= {"group": SPIKES} | assess_spikes(rng)
                else:
                    row["group"] = KINDS[name].group
                    numbers, picture = _assess(name, rng, run, first=index == 0)
                    row |= numbers
                    pictures.setdefault(name, picture)
            except (InputError, SolverError) as error:
                row["failure"] = str(error)
            rows.append(row)
    return Cells(pd.DataFrame(rows), pictures)


def _assess(
    name: str, rng: int, run: Run, *, first: bool
) -> tuple[dict[str, float], Picture]:
    kind = KINDS[name]
    if run.quick and kind.group != PATTERN and not kind.random:
        # One layout keeps the gate's tolerances narrow.
        kind = replace(kind, options=kind.options | {"layout": _FIRST_UNSEEN})
    scene = kind.scene(rng)
    found = find(scene, kind.told, rng)
    numbers = score(scene, found)
    if kind.group == CELL:
        numbers |= count_movers(scene, found.analysis.displacement)
    if first and name in RESEEDED and not run.quick:
        numbers |= seed_effect(found, find(scene, kind.told, rng + 1))
    t = found.analysis.traction
    return numbers, Picture(t.x, t.y, Maps.at_nodes(scene, t))
