"""How often the maps' 50, 68 and 95% intervals hold the truth."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import synth
from validation import _metrics as metrics
from validation._methods import METHODS, Analysis, analyse
from validation._panels import page
from validation._study import Claim, Outcome, Run

LEVELS = (0.5, 0.68, 0.95)
_SCENES: dict[str, dict[str, Any]] = {
    "islands": {"name": "islands"},
    "adhesions": {"name": "adhesions"},
    "adhesions with faults": {"name": "adhesions", "faults": True},
    "monolayer": {"name": "monolayer"},
    "micropattern": {"name": "micropattern"},
}
_QUICK_SCENES = ("adhesions with faults", "monolayer")
_UNITS = {"displacement": "µm", "traction": "Pa"}
_PARTS = ("foreground", "background")
_KEYS = ["method", "quantity", "part", "region", "level", "scene"]
_HONEST = (0.9, 0.99)
_REASONS = {
    "displacement": "The bootstrap sees noise and not bias. One pass of correlation "
    "shortens each vector, and follows the beads' mean rather than the window's.",
    "traction": "One prior scale serves the whole field, and the model leaves out the "
    "windows' averaging and whatever lies beyond the edges.",
}


def compute(run: Run) -> "Maps":
    rows = []
    seeds = run.seeds(run.pick(4, 2))
    for label, seed in product(run.pick(tuple(_SCENES), _QUICK_SCENES), seeds):
        options = _SCENES[label]
        if run.quick:  # one layout keeps the gate's tolerances narrow
            options = options | {"layout": 0}
        scene = synth.scene(size=run.size, rng=seed, **options)
        for method in METHODS:
            which = {"method": method, "scene": label, "seed": seed}
            rows += [which | row for row in assess(scene, analyse(scene, method, seed))]
    return Maps(pd.DataFrame(rows), run.size)


def assess(scene: synth.Scene, analysis: Analysis) -> Iterator[dict[str, Any]]:
    """Yield a row for each quantity, part of the field, region and level."""
    d, t = analysis.displacement, analysis.traction
    for quantity, grid, found, truth, std in (
        (
            "displacement",
            d,
            metrics.motion(d),
            metrics.true_motion(scene, d),
            metrics.motion_std(d),
        ),
        (
            "traction",
            t,
            metrics.stress(t),
            metrics.true_stress(scene, t),
            metrics.stress_std(t),
        ),
    ):
        strong = metrics.foreground(metrics.true_stress(scene, grid))
        parts = zip(_PARTS, (strong, ~strong), strict=True)
        for (part, inside), (region, kept), level in product(
            parts, metrics.regions(grid).items(), LEVELS
        ):
            error, spread = (found - truth)[:, inside & kept], std[:, inside & kept]
            yield {
                "quantity": quantity,
                "part": part,
                "region": region,
                "level": level,
                "coverage": metrics.coverage(error, spread, level),
                "width": np.nanmedian(metrics.interval_width(spread, level)),
                "rms_error": metrics.rms(metrics.length(error)),
                "valid": np.isfinite(error).mean(),
            }


@dataclass(frozen=True, eq=False)
class Maps(Outcome):
    values: pd.DataFrame
    size: int

    title = "How often the maps' intervals hold the truth"
    from_paper = False

    def setting(self) -> str:
        return (
            f"Each method with its defaults, on {self.values['seed'].nunique()} "
            f"pairs of {self.size}² px from each scene. An interval is mean ± zσ for "
            "one component. The true displacement is the window's mean with the drift, "
            "and bad windows are left out. The foreground is where the true |t| is at "
            "least its RMS. Cells read the 50 / 68 / 95% intervals' coverage over the "
            "whole field, then the 95% interval's median width."
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        groups = self.values.drop(columns="seed").groupby(_KEYS)
        return groups.mean().assign(coverage_std=groups["coverage"].std())

    def tables(self) -> dict[str, pd.DataFrame]:
        table = self.summary.reset_index()
        return {"coverage": table.assign(unit=table["quantity"].map(_UNITS))}

    def digest(self) -> pd.DataFrame:
        rows = []
        for method, scene in product(METHODS, self.values["scene"].unique()):
            row = {"Method": method, "Scene": scene}
            for (quantity, unit), part in product(_UNITS.items(), _PARTS):
                cell = self.summary.loc[method, quantity, part, "whole", :, scene]
                shares = " / ".join(f"{100 * share:.0f}" for share in cell["coverage"])
                width = f"{cell['width'].iloc[-1]:.3g} {unit}"
                row[f"{quantity.capitalize()}, {part}"] = f"{shares}; {width}"
            rows.append(row)
        return pd.DataFrame(rows)

    def scores(self) -> dict[str, float]:
        scores = {}
        for method, quantity, part in product(METHODS, _UNITS, _PARTS):
            name = f"{method} {quantity} {part}"
            cell = self.summary.loc[method, quantity, part, "inner"]
            means = cell.groupby("level").mean()
            for level in 0.68, 0.95:
                scores[f"{name} {level:.0%} coverage"] = means.loc[level, "coverage"]
            scores[f"{name} 95% width"] = means.loc[0.95, "width"]
            scores[f"{name} rms_error"] = means.loc[0.95, "rms_error"]
        return scores

    def claims(self) -> list[Claim]:
        claims = []
        for method, quantity, part in product(METHODS, _UNITS, _PARTS):
            held = self.summary.loc[method, quantity, part, "whole", 0.95]["coverage"]
            claims.append(
                Claim(
                    statement=f"`{method}`: 95% intervals of {quantity} are true on "
                    f"the {part}",
                    test="coverage is from {:.0%} to {:.0%} in every scene".format(
                        *_HONEST
                    ),
                    found=f"{held.min():.1%} ({held.idxmin()}) to "
                    f"{held.max():.1%} ({held.idxmax()})",
                    holds=held.between(*_HONEST).all(),
                    why_not=_REASONS[quantity] if method == "paper" else "",
                )
            )
        return claims

    def figures(self) -> dict[str, Figure]:
        figure, axes = page(len(METHODS), 4, self.title)
        panels = product(METHODS, _UNITS, _PARTS)
        for ax, (method, quantity, part) in zip(axes.flat, panels, strict=True):
            cell = 100 * self.summary.loc[method, quantity, part, "whole"]
            ax.axline((0, 0), slope=1, color="black", linewidth=0.8, label="true")
            for scene, marker in zip(
                self.values["scene"].unique(), "osD^v", strict=False
            ):
                held = cell.xs(scene, level="scene")
                ax.errorbar(
                    100 * held.index,
                    held["coverage"],
                    held["coverage_std"],
                    marker=marker,
                    markersize=4,
                    linewidth=1,
                    label=scene,
                )
            ax.set(title=f"{method}: {quantity}, {part}", xlim=(45, 100), ylim=(0, 102))
            ax.set(xlabel="interval (%)", xticks=100 * np.array(LEVELS))
            ax.set_ylabel("holds the truth (% ± σ over seeds)")
        axes[0, -1].legend(loc="lower right")
        return {"coverage": figure}
