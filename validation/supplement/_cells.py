"""Fig F: telling differences between cells from the noise of measuring them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import synth
from validation._methods import analyse
from validation._metrics import rank_correlation, rms
from validation._panels import page
from validation._study import Claim, Outcome, Run

_PEAK = 700.0
_SPREADS = {"identical": 0.0, "varied": 0.3}  # of the logarithm of the peak


def compute(run: Run) -> "Cells":
    count = run.pick(12, 3)
    seeds = np.reshape(run.seeds(2 * count), (2, count)).tolist()
    size = run.pick(704, 384)  # the smallest that holds the whole 75 µm cell
    rows = []
    for (group, spread), members in zip(_SPREADS.items(), seeds, strict=True):
        for seed in members:
            peak = _PEAK * np.random.default_rng(seed).lognormal(sigma=spread)
            scene = synth.scene("micropattern", size=size, peak=peak, rng=seed)
            t = analyse(scene, "paper", seed).traction
            peaks = np.hypot(t.tx_draws[0], t.ty_draws[0]).max(axis=(1, 2))
            rows.append((group, peak, peaks.mean(), peaks.std(ddof=1)))
    return Cells(pd.DataFrame(rows, columns=["group", "true_pa", "peak_pa", "std_pa"]))


@dataclass(frozen=True, eq=False)
class Cells(Outcome):
    values: pd.DataFrame

    title = "Cell-to-cell against measurement variance (Fig F)"

    def setting(self) -> str:
        kept = (self.values["peak_pa"] / self.values["true_pa"]).mean()
        return (
            f"Two groups of {len(self.values) // 2} synthetic micropatterned cells "
            "stand in for the paper's real ones. In one the true peak stress varies by "
            f"{_SPREADS['varied']:.0%}; in the other only the beads and noise differ. "
            "A cell's peak and its σ come from the largest |t| of each posterior draw. "
            f"The windows blur the peaks to {kept:.0%} of the truth, a bias not in σ."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"supplement_cells": self.values}

    def claims(self) -> list[Claim]:
        same, varied = (
            (one["peak_pa"].std(), rms(one["std_pa"].to_numpy()))
            for _, one in self.values.groupby("group", sort=False)
        )
        cells = self.values[self.values["group"] == "varied"]
        link = rank_correlation(cells["peak_pa"].to_numpy(), cells["std_pa"].to_numpy())
        found = "scatter {:.0f} Pa, σ {:.0f} Pa"
        return [
            Claim(
                statement="Differences between cells stand out from the error bars",
                test="varied cells scatter by over twice their RMS σ",
                found=found.format(*varied),
                holds=varied[0] > 2 * varied[1],
            ),
            Claim(
                statement="The error bars account for the scatter of like cells",
                test="identical cells scatter within a factor of 2 of their RMS σ",
                found=found.format(*same),
                holds=0.5 <= same[0] / same[1] <= 2,
            ),
            Claim(
                statement="A peak's σ is unrelated to its height",
                test="rank correlation among the varied cells is within ±0.5",
                found=f"{link:.2f}",
                holds=abs(link) <= 0.5,
                why_not="Our cells differ in strength alone. A stronger one strains "
                "each window more, and is given a weaker prior; both widen σ.",
            ),
        ]

    def figures(self) -> dict[str, Figure]:
        figure, ((peaks, stds),) = page(1, 2, self.title)
        for group, one in self.values.groupby("group"):
            style = {"markersize": 3, "label": f"{group} cells"}
            peaks.errorbar(
                one.index + 1, one["peak_pa"], one["std_pa"], fmt="o", **style
            )
            stds.plot(one["peak_pa"], one["std_pa"], "o", **style)
        peaks.plot(self.values.index + 1, self.values["true_pa"], "k_", label="truth")
        peaks.set(xlabel="cell", ylabel="peak stress ± σ (Pa)", ylim=(0, None))
        stds.set(xlabel="peak stress (Pa)", ylabel="its σ (Pa)", ylim=(0, None))
        for ax in peaks, stds:
            ax.legend(loc="lower left")
        return {"supplement_cells": figure}
