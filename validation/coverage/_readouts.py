"""Strain energy, total force and the other readouts against the truth."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import synth
import tfmuq
from validation._methods import METHODS, analyse, gel_of, infer
from validation._panels import page
from validation._study import Claim, Outcome, Run
from validation._truth import Load, true_readouts

_AMPLITUDES = {"strong": 1.0, "weak": 0.25, "faint": 0.1}
_CELLS = [
    f"{name}, {strength}"
    for name in ("adhesions", "micropattern", "islands", "monolayer")
    for strength in ("strong", "weak")
]
_FAINT, _BARE = "adhesions, faint", "no cell"  # outside the claim, and on their own
_QUICK = ["adhesions, weak", "monolayer, strong", _BARE]
_MAIN = {"strain_energy": "strain energy", "total_force": "total force"}
_KEYS = ["method", "quantity", "scene", "region"]
_LARGEST_ERROR, _LEAST_COVERAGE = 0.1, 0.9
_ROUNDING = 1e-4  # of a fraction whose true value is zero
_REASONS = {
    "paper": "One smooth prior on a coarse, periodic grid flattens adhesions, and "
    "leaves ripples around them that its error bars do not cover.",
    "adaptive": "Weak adhesions are only partly resolved.",
}


def compute(run: Run) -> "Readouts":
    labels = run.pick([*_CELLS, _FAINT, _BARE], _QUICK)
    rows = []
    for label, seed in product(labels, run.seeds(run.pick(4, 1))):
        name, _, strength = label.partition(", ")
        options: dict[str, Any] = {"amplitudes": _AMPLITUDES.get(strength, 1.0)}
        if run.quick and strength:  # one layout keeps the gate's tolerances narrow
            options["layout"] = 0
        scene = synth.scene(
            name.replace(" ", "_"), size=run.size, rng=seed, faults=True, **options
        )
        for method in METHODS:
            which = {"method": method, "scene": label, "seed": seed}
            rows += [which | row for row in assess(scene, method, seed)]
    return Readouts(pd.DataFrame(rows), run.size)


def assess(scene: synth.Scene, method: str, seed: int) -> Iterator[dict[str, Any]]:
    """Yield rows for the field with no mask, and for the cell as the command does."""
    analysis = analyse(scene, method, seed)
    d, t = analysis.displacement, analysis.traction
    tables = {"field": tfmuq.compute_readouts(t, d)}
    if scene.mask is not None:
        if method == "adaptive":
            t = infer(d, gel_of(scene), mask=scene.mask, rng=seed)
        tables["cell"] = tfmuq.compute_readouts(t, d, mask=scene.mask)
    load = Load.under(scene, t)
    for region, table in tables.items():
        found = table[table["region"] == region].set_index("quantity")
        for quantity, truth in true_readouts(scene, load, region).items():
            values = found.loc[quantity, ["mean", "lower", "upper", "unit"]]
            yield {"region": region, "quantity": quantity, "truth": truth, **values}


@dataclass(frozen=True, eq=False)
class Readouts(Outcome):
    values: pd.DataFrame
    size: int

    title = "Readouts against the truth"

    def setting(self) -> str:
        return (
            f"Readouts are from {self.values['seed'].nunique()} pairs of {self.size}² "
            "px from each scene, all with camera faults. Weak and faint scenes have a "
            "quarter and a tenth of the usual traction. The field is analysed with no "
            "mask, and the cell with its outline. The claims leave out the faint scene."
        )

    @cached_property
    def scored(self) -> pd.DataFrame:
        """With error and half-width as shares of the truth, or plain for a fraction."""
        v = self.values
        plain = (v["unit"] == "1") | (v["scene"] == _BARE)
        scale, slack = v["truth"].abs().mask(plain, 1), _ROUNDING * (v["unit"] == "1")
        return v.assign(
            error=(v["mean"] - v["truth"]) / scale,
            half_width=(v["upper"] - v["lower"]) / 2 / scale,
            held=v["truth"].between(v["lower"] - slack, v["upper"] + slack),
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self.scored.groupby(_KEYS, sort=False).agg(
            mean_error=("error", "mean"),
            least_error=("error", "min"),
            most_error=("error", "max"),
            coverage=("held", "mean"),
            half_width=("half_width", "median"),
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "coverage_readouts": self.summary.sort_index().reset_index(),
            "coverage_readouts_seeds": self.values,
        }

    def _rows(self, method: str, quantity: str, scenes: list[str]) -> pd.DataFrame:
        v = self.scored
        chosen = (v["method"] == method) & (v["quantity"] == quantity)
        return v[chosen & v["scene"].isin(scenes)]

    def scores(self) -> dict[str, float]:
        scores = {}
        for method, (quantity, name) in product(METHODS, _MAIN.items()):
            rows = self._rows(method, quantity, _CELLS)
            for scene, own in rows.groupby("scene"):
                prefix = f"{method} {str(scene).partition(',')[0]} {name}"
                scores[f"{prefix} found/true"] = 1 + own["error"].mean()
                scores[f"{prefix} half-width"] = own["half_width"].mean()
        return scores

    def claims(self) -> list[Claim]:
        return [
            claim
            for method, quantity in product(METHODS, _MAIN)
            for claim in self._claims(method, quantity)
        ]

    def _claims(self, method: str, quantity: str) -> Iterator[Claim]:
        subject = f"`{method}`: {_MAIN[quantity]}"
        rows, bare = (self._rows(method, quantity, s) for s in (_CELLS, [_BARE]))
        error = rows["error"].abs()
        worst, close = rows.loc[error.idxmax()], error <= _LARGEST_ERROR
        yield Claim(
            statement=f"{subject} is near the truth",
            test=f"within {_LARGEST_ERROR:.0%} on every pair",
            found=f"{close.sum()} of {len(rows)}; median {error.median():.1%}, worst "
            f"{worst['error']:+.1%} ({worst['scene']})",
            holds=close.all(),
            why_not=_REASONS[method],
        )
        yield Claim(
            statement=f"{subject} has true 95% intervals",
            test=f"at least {_LEAST_COVERAGE:.0%} hold the truth",
            found=f"{rows['held'].sum()} of {len(rows)}, at a median half-width of "
            f"{rows['half_width'].median():.1%}",
            holds=rows["held"].mean() >= _LEAST_COVERAGE,
            why_not=_REASONS[method] if method == "paper" else "",
        )
        unit = bare["unit"].iloc[0]
        yield Claim(
            statement=f"{subject} is not found where there is no cell",
            test="every interval reaches zero",
            found=f"{bare['held'].sum()} of {len(bare)}; at most "
            f"{bare['mean'].max():.2g} {unit}, with bounds up to "
            f"{bare['upper'].max():.2g} {unit}",
            holds=bare["held"].all(),
        )

    def figures(self) -> dict[str, Figure]:
        figure, axes = page(len(METHODS), 2 * len(_MAIN), self.title)
        panels = product(METHODS, _MAIN, ("field", "cell"))
        for ax, (method, quantity, region) in zip(axes.flat, panels, strict=True):
            rows = self._rows(method, quantity, [*_CELLS, _FAINT])
            rows = rows[rows["region"] == region]
            place, scenes = pd.factorize(rows["scene"])
            turn = rows.groupby("scene").cumcount().to_numpy()
            x = place + 0.7 * ((turn + 0.5) / (turn.max() + 1) - 0.5)
            found, lower, upper = (
                rows[column] / rows["truth"] for column in ("mean", "lower", "upper")
            )
            colours = np.where(rows["held"], "C0", "C3")
            ax.axhspan(1 - _LARGEST_ERROR, 1 + _LARGEST_ERROR, color="0.92")
            ax.axhline(1, color="black", linewidth=0.8)
            ax.vlines(x, lower, upper, colours, linewidth=0.8)
            ax.scatter(x, found, 5, colours, zorder=3)
            labels = [f"{scene[:3]}.\n{scene.partition(', ')[2]}" for scene in scenes]
            ax.set_xticks(range(len(scenes)), labels, size=6)
            ax.set_title(f"{method}: {_MAIN[quantity]}, {region}")
            ax.set_ylabel("found / true (red: interval misses)")
        return {"coverage_readouts": figure}
