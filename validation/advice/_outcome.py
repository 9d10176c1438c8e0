"""Each rule's error beside the best window's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from validation._panels import page, plain_log
from validation._study import Claim, Outcome

FIXED = 64
"""The default window of the paper's method, in px."""
_RULES = {
    "advise": "`advise`",
    "quick": "`choose_window`",
    "snr": "highest SNR_t",
    "fixed": "default window",
    "hindsight": "best fixed window",
}
_NEAR, _MOSTLY = 1.15, 0.9
_BUDGETS = {"advise": 4.0, "quick": 0.3}  # runs


@dataclass(frozen=True, eq=False, kw_only=True)
class WindowStudy(Outcome):
    """`choices` has a row for each scene, and `errors` for each window."""

    choices: pd.DataFrame
    errors: pd.DataFrame

    title = "Choosing the window of the paper's method"
    from_paper = False

    def setting(self) -> str:
        sizes = self.choices.drop_duplicates("seed")["size"].value_counts()
        scenes = " and ".join(f"{count} of {size} px" for size, count in sizes.items())
        return (
            f"Random scenes that no rule was tuned on, {scenes}: adhesions or a "
            "monolayer, features of σ 4 to 40 px, peak traction 3 to 30% of E, "
            "0.002 to 0.04 beads/px², SNR 14 to 45, half with camera faults and a "
            "quarter with a clump and a defocused patch. The error is the RMS on one 4 "
            "px grid without the image's outer tenth, over the RMS truth. The best "
            "window is among 16 to 128 px. "
            "The mean is from 32 draws, except at its default window. SNR_t is "
            "averaged with weights |t|². The best fixed window is picked in hindsight. "
            "Time is CPU time, over that of a run at the default window."
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        """`choices`, with each rule's window, and its error over the best window's."""
        table = self.choices.set_index("seed")
        errors = self.errors.set_index(["seed", "window"])["error"]
        by_window = errors.unstack().reindex(table.index).fillna(np.inf)
        table["best"] = by_window.idxmin(axis=1)
        table["best_error"] = by_window.min(axis=1)
        ratios = by_window.div(table["best_error"], axis=0)
        snr = self.errors.pivot(index="seed", columns="window", values="snr")
        table["snr_db"] = table.pop("snr")
        table["snr"] = snr.idxmax(axis=1)
        table["fixed"] = FIXED
        table["hindsight"] = (ratios <= _NEAR).mean().idxmax()
        for rule in _RULES:
            # A rule that names no window has missed.
            table[f"{rule}_ratio"] = [
                ratios.loc[key].get(window, np.inf)
                for key, window in table[rule].items()
            ]
        for rule in _BUDGETS:
            table[f"{rule}_runs"] = table[f"{rule}_s"] / table["run_s"]
        return table

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"advice": self.summary.reset_index(), "advice_windows": self.errors}

    def digest(self) -> pd.DataFrame:
        rows, table = [], self.summary
        for rule, name in _RULES.items():
            ratio = table[f"{rule}_ratio"]
            size = f" ({table[rule].iloc[0]} px)" * ("window" in name.split())
            rows.append(
                {
                    "Rule": name + size,
                    "Within 15% of the best": _share(ratio <= _NEAR),
                    "Median excess": f"{ratio.median() - 1:.0%}",
                    "Worst": f"{ratio.max():.2f}×".replace("inf×", "failed"),
                }
            )
        return pd.DataFrame(rows)

    def claims(self) -> list[Claim]:
        claims, table = [], self.summary
        for rule, budget in _BUDGETS.items():
            near = table[f"{rule}_ratio"] <= _NEAR
            runs, name = table[f"{rule}_runs"].dropna(), _RULES[rule]
            claims += [
                Claim(
                    statement=f"{name} finds a good window",
                    test="error within 15% of the best window's in 90% of scenes",
                    found=_share(near),
                    holds=near.mean() >= _MOSTLY,
                ),
                Claim(
                    statement=f"{name} is cheap",
                    test=f"at most {budget:g} runs in every scene",
                    found=f"median {runs.median():.2g}, most {runs.max():.3g}",
                    holds=runs.max() <= budget,
                    why_not=f"It holds in {_share(runs <= budget)}.",
                ),
            ]
        change = np.exp(np.log(table["quick_ratio"] / table["fixed_ratio"]).mean())
        return [
            *claims,
            Claim(
                statement="`choose_window` is as good as the default window",
                test="geometric mean of its error over the default's, at most 1",
                found=f"{change:.3f}",
                holds=change <= 1,
            ),
        ]

    def scores(self) -> dict[str, float]:
        table = self.summary
        return {
            f"paper {rule} error": (table[f"{rule}_ratio"] * table["best_error"]).mean()
            for rule in _BUDGETS
        }

    def figures(self) -> dict[str, Figure]:
        figure, ((curves, shares, times),) = page(1, 3, self.title)
        table = self.summary
        for seed, rows in self.errors.groupby("seed"):
            ratio = rows["error"] / table.loc[seed, "best_error"]
            curves.plot(rows["window"], ratio, color="0.75", linewidth=0.6, zorder=0)
        for rule, marker in ("advise", "o"), ("quick", "+"):
            label = _RULES[rule].strip("`")
            curves.plot(table[rule], table[f"{rule}_ratio"], marker, label=label)
            times.plot(table["run_s"], table[f"{rule}_runs"], marker, label=label)
            times.axhline(_BUDGETS[rule], color="black", linestyle=":")
        curves.axhline(_NEAR, color="black", linestyle=":")
        curves.set(title="Each scene", xlabel="Window (px)", ylim=(0.95, 2))
        curves.set_ylabel("Error over the best window's")
        plain_log(curves, "x", np.unique(self.errors["window"]))

        for rule, name in _RULES.items():
            shares.ecdf(table[f"{rule}_ratio"].clip(upper=10), label=name.strip("`"))
        shares.plot(_NEAR, _MOSTLY, "k*", label="target")
        shares.set(title="All scenes", xlim=(0.98, 1.8), ylim=(0, 1.02))
        shares.set(xlabel="Error over the best window's", ylabel="Share of scenes")
        times.set(title="Cost", xlabel="One run (CPU s)", ylabel="Runs")
        plain_log(times, "x", [0.3, 1, 3, 10])
        plain_log(times, "y", [0.01, 0.03, 0.1, 0.3, 1, 4])
        curves.legend(loc="upper center")
        shares.legend(loc="lower right")
        return {"advice": figure}


def _share(passed: pd.Series) -> str:
    return f"{passed.sum()} of {len(passed)}"
