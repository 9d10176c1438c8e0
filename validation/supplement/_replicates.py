"""Fig D: how σ settles as bootstrap replicates are added."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import synth
from validation._methods import measure
from validation._metrics import length, motion_std
from validation._panels import page, plain_log
from validation._study import Claim, Outcome, Run

_WINDOW = 128
_TARGET = 0.1
_PUBLISHED = {"raw": 48, "subtract": 7}  # replicates that reach the target


def compute(run: Run) -> "Replicates":
    first, *repeats = run.seeds(1 + run.pick(30, 5))
    scene = synth.scene("micropattern", size=run.size, rng=first)
    counts = run.pick((5, 7, 15, 30, 50, 100), (5, 15, 100))
    rows = []
    for background, count in product(_PUBLISHED, counts):
        options = {"window": _WINDOW, "background": background, "n_bootstrap": count}
        runs = [measure(scene, "paper", seed, **options) for seed in repeats]
        stds = np.ma.masked_invalid([length(motion_std(one)) for one in runs])
        variation = np.ma.median(stds.std(axis=0, ddof=1) / stds.mean(axis=0))
        forecasts = [one.std_variation for one in runs if one.std_variation is not None]
        rows.append((background, count, variation, np.mean(forecasts, axis=0)[0, -1]))
    columns = ["background", "replicates", "variation", "forecast"]
    return Replicates(pd.DataFrame(rows, columns=columns), len(repeats))


@dataclass(frozen=True, eq=False)
class Replicates(Outcome):
    values: pd.DataFrame
    repeats: int

    title = "Convergence of σ (Fig D)"

    def setting(self) -> str:
        return (
            f"The images of `fig8`, bootstrapped {self.repeats} times over with "
            f"{_WINDOW} px windows. The coefficient of variation of σ between those "
            "repeats is a median over windows. The forecast is what one run reports."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"supplement_replicates": self.values}

    def claims(self) -> list[Claim]:
        claims = []
        for background, one in self.values.groupby("background"):
            slope, level = np.polyfit(
                np.log(one["variation"]), np.log(one["replicates"] - 1), 1
            )
            needed = 1 + np.exp(level) * _TARGET**slope
            published = _PUBLISHED[background]
            kind = "Raw" if background == "raw" else "Background-subtracted"
            claims.append(
                Claim(
                    statement=f"{kind} images need about {published} replicates for σ "
                    f"to vary by {_TARGET:.0%}",
                    test="within a factor of 1.5, from a power law through our points",
                    found=f"{needed:.0f} replicates",
                    holds=abs(np.log(needed / published)) <= np.log(1.5),
                    why_not="Gaussian replicates give a variation of 1/√(4(n − 1)) "
                    "however wide they spread, which is 10% at n = 26. Image quality "
                    "matters only where it changes their tails.",
                )
            )
        return claims

    def figures(self) -> dict[str, Figure]:
        figure, axes = page(1, 2, self.title)
        groups = self.values.groupby("background")
        for ax, (background, one) in zip(axes[0], groups, strict=True):
            counts = one["replicates"]
            ax.plot(counts, 100 * one["variation"], "o", label="between repeats")
            ax.plot(counts, 100 * one["forecast"], label="one run's forecast")
            ax.plot(counts, 50 / np.sqrt(counts - 1), "k:", label="Gaussian replicates")
            ax.plot(
                _PUBLISHED[background], 100 * _TARGET, "*", ms=10, label="published"
            )
            plain_log(ax, "x", [5, 10, 20, 50, 100])
            title = "Raw" if background == "raw" else "Background subtracted"
            ax.set(title=title, xlabel="bootstrap replicates", ylim=(0, 35))
            ax.set_ylabel("coefficient of variation of σ (%)")
            ax.legend()
        return {"supplement_replicates": figure}
