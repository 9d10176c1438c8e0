"""The study's tables and pictures."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from validation._maps import Maps
from validation._panels import draw_comparison, page
from validation._study import Claim, Outcome
from validation.cells import _claims, _summary
from validation.cells._kinds import BARE, CELL, FAULT, SHEET, SIZE, SPIKES
from validation.cells._scoring import READOUTS, SMOOTHING

_DRAWN = "reference", "sparse", "noisy", "strong", "bleed-through", "rough-monolayer"


class Picture(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    maps: Maps


@dataclass(frozen=True, eq=False)
class Cells(Outcome):
    values: pd.DataFrame
    pictures: dict[str, Picture]

    title = "Cells with focal adhesions, through a real microscope"
    from_paper = False

    def setting(self) -> str:
        return (
            f"The default method on {len(self.values)} scenes, most of {SIZE}² px, "
            "whose seeds it was not tuned on. The reference cell pulls through 36 "
            "sharp adhesions of 1 × 3 µm, at a median of 1.5 kPa on an 8 kPa gel, with "
            "0.012 beads/px² at 0.13 µm/px. Intervals are of 95%: mean ± 1.96σ for a "
            "map's components. A traction is large where it is at least its RMS. A "
            "map's cells read its relative error over the field, then its coverage "
            "where the estimate is large and where the truth is. A readout's cells "
            "read how many intervals held, then the median error and half-width."
        )

    @cached_property
    def scenes(self) -> pd.DataFrame:
        return _summary.with_verdicts(self.values)

    @cached_property
    def kinds(self) -> pd.DataFrame:
        return _summary.by_kind(self.scenes)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"cells": self.kinds.reset_index(), "cells_scenes": self.scenes}

    def claims(self) -> list[Claim]:
        return _claims.claims(self.scenes)

    def digest(self) -> pd.DataFrame:
        kinds = self.kinds[self.kinds["group"] != SPIKES]
        return pd.DataFrame([_in_words(row) for _, row in kinds.iterrows()])

    def scores(self) -> dict[str, float]:
        scenes, scores = self.scenes, {}
        cells = scenes[scenes["group"].isin([CELL, FAULT])]
        for suffix, where in ("", "nodes"), ("_smoothed", f"{SMOOTHING:g} µm"):
            for column, name in (
                ("error", "error"),
                # Errors at the edges of adhesions are far from Gaussian.
                ("held_estimate_68", "68% calibration" if suffix else "68% coverage"),
                ("held_estimate", "95% calibration"),
                ("held_truth", "95% coverage where the truth is large"),
            ):
                scores[f"{where} {name}"] = cells[column + suffix].mean(skipna=False)
        sheets = scenes[scenes["group"] == SHEET]
        return scores | {
            "energy found/true": 1 + cells["energy_error"].mean(skipna=False),
            "energy half-width": cells["energy_half_width"].median(),
            "force found/true": 1 + cells["force_error"].mean(skipna=False),
            "monolayer error": sheets["error"].mean(),
            "monolayer 95% calibration": sheets["held_everywhere"].mean(),
            "spikes error": scenes.loc[scenes["group"] == SPIKES, "error"].mean(),
        }

    def figures(self) -> dict[str, Figure]:
        few = len(self.pictures) <= len(_DRAWN)
        names = [name for name in self.pictures if few or name in _DRAWN]
        if not names:
            return {}
        figure, axes = page(len(names), 4, self.title)
        for row, name in zip(axes, names, strict=True):
            draw_comparison(row, *self.pictures[name], name)
        return {"cells": figure}


def _in_words(kind: pd.Series) -> dict[str, str]:
    bare = kind["group"] == BARE
    failed = f" ({kind['failed']} failed)" if kind["failed"] else ""
    words = {"Scenes": f"{kind['scenes']} {kind.name}{failed}"}
    for suffix, head in ("", "At nodes"), ("_smoothed", f"At {SMOOTHING:g} µm"):
        error, *held = (
            kind[name + suffix] for name in ("error", "held_estimate", "held_truth")
        )
        words[head] = "" if bare else "{:.1%}; {:.0%}, {:.0%}".format(error, *held)
    for name in READOUTS.values():
        held, mean, error, width = (
            kind[f"{name}_{part}"] for part in ("held", "mean", "error", "half_width")
        )
        found = f"mean {mean:.2g}" if bare else f"{error:+.0%} ± {width:.0%}"
        words[name.capitalize()] = f"{held}; {found}"
    return words
