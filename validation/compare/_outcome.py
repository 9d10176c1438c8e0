"""The comparison's tables, verdicts and figures."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tfmuq.report import draw_map
from tfmuq.results import Result
from validation._metrics import length
from validation._panels import page, plain_log, ticks_around
from validation._study import Claim, Outcome

CAMERAS = {"clean": False, "faults": True}
PEER, IMPORTED = "OpenPIV + Tikhonov", "adaptive on paper's vectors"
_KEYS = ["method", "scene", "camera"]
_BARS = {
    "whole_error_pa": "RMS error, whole field (Pa)",
    "foreground_coverage": "95% coverage, foreground",
    "foreground_width_pa": "95% width, foreground (Pa)",
    "inner_error_pa": "RMS error, inner field (Pa)",
    "background_coverage": "95% coverage, background",
    "background_width_pa": "95% width, background (Pa)",
}


@dataclass(frozen=True, eq=False)
class Comparison(Outcome):
    values: pd.DataFrame
    no_cell: pd.DataFrame
    maps: Mapping[tuple[str, str], tuple[Result, np.ndarray]]  # by scene and method
    size: int

    title = "The adaptive method against the paper's and the classical pipeline"
    from_paper = False

    @property
    def _methods(self) -> list[str]:
        return list(self.values["method"].unique())

    def setting(self) -> str:
        seeds = self.values.groupby("method")["seed"].nunique()
        peer = (
            "OpenPIV makes three passes; its last window, its deformation and "
            "Tikhonov's prior are chosen likewise, and λ by the truth for each pair "
            "and for each of the two errors. Its time leaves out Tikhonov."
            if PEER in seeds
            else "**OpenPIV is not installed, so its rows and its target are left "
            "out**; the `bench` extra installs it."
        )
        return (
            f"{seeds['adaptive']} pairs of {self.size}² px from each scene, clean and "
            "with `synth`'s camera faults. `adaptive` has its defaults. `paper` has "
            "the window with the least true whole-field error on one further pair, and "
            "two chains of 48 steps, which are quicker than its default. "
            f"{peer} The inversion of `paper`'s vectors by `adaptive` stands for "
            f"imported data; it ran on {seeds[IMPORTED]} of the pairs, and its time is "
            "the inversion's alone. Both inversions that `adaptive` is held against "
            "are periodic, so the inner field, without the outer tenth, is kinder to "
            "them. Intervals are 95%: coverage, then median width. A peak is the "
            "largest |t| of a patch above half the true maximum, over the truth's."
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        groups = self.values.drop(columns="seed").groupby(_KEYS, sort=False)
        return groups.mean(numeric_only=True).assign(
            whole_error_std_pa=groups["whole_error_pa"].std(),
            worst_peak_miss=groups["worst_peak_miss"].max(),
            least_foreground_coverage=groups["foreground_coverage"].min(),
            cpu_s=groups["cpu_s"].median(),
            settings=groups["settings"].first(),
        )

    def _of(self, method: str) -> pd.DataFrame:
        return self.summary.xs(method, level="method")

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "compare": self.summary.reset_index(),
            "compare_seeds": self.values,
            "compare_no_cell": self.no_cell,
        }

    def digest(self) -> pd.DataFrame:
        def interval(row: pd.Series, part: str) -> str:
            share, width = row[f"{part}_coverage"], row[f"{part}_width_pa"]
            return "" if np.isnan(share) else f"{share:.1%}; {width:.3g} Pa"

        return pd.DataFrame(
            {
                "Scene": f"{scene}, {camera}",
                "Method": method,
                "Settings": row["settings"],
                "RMS error (Pa)": f"{row['whole_error_pa']:.3g}",
                "Inner (Pa)": f"{row['inner_error_pa']:.3g}",
                "Foreground": interval(row, "foreground"),
                "Background": interval(row, "background"),
                "Peak": f"{row['peak_ratio']:.2f}",
                "CPU (s)": f"{row['cpu_s']:.1f}",
            }
            for (method, scene, camera), row in self.summary.iterrows()
        )

    def claims(self) -> list[Claim]:
        ours = self._of("adaptive")
        claims = [self._gain("paper", ["clean"], 4), self._gain("paper", ["faults"], 3)]
        if PEER in self._methods:
            claims.append(self._gain(PEER, list(CAMERAS), 2))
        for part, most, test in (
            ("foreground", 0.98, "from 90% to 98%"),
            ("background", 1, "at least 90%"),
        ):
            held, width = ours[f"{part}_coverage"], ours[f"{part}_width_pa"]
            claims.append(
                Claim(
                    statement=f"95% traction intervals are true on the {part}",
                    test=f"coverage is {test} in every scene",
                    found="; ".join(
                        f"{', '.join(key)} {held[key]:.1%} ({width[key]:.3g} Pa wide)"
                        for key in held.index
                    ),
                    holds=held.between(0.9, most).all(),
                    why_not=f"They are too wide in {(held > most).sum()} of "
                    f"{len(held)} scenes, and too narrow in {(held < 0.9).sum()}.",
                )
            )
        islands = ours.xs("islands", level="scene")
        claims.append(
            Claim(
                statement="Peaks of features two windows wide or more are right",
                test="every island of every pair is within 10%",
                found="; ".join(
                    f"{camera}: ×{row['peak_ratio']:.3f} on average, and off by "
                    f"{row['worst_peak_miss']:.1%} at worst"
                    for camera, row in islands.iterrows()
                ),
                holds=(islands["worst_peak_miss"] <= 0.1).all(),
            )
        )
        empty = self.no_cell.groupby(["method", "camera"]).mean()
        claims.append(
            Claim(
                statement="With no cell, drift and refocusing give no traction",
                test="at most 5% of `adaptive`'s components have |t| > 1.96σ",
                found="; ".join(
                    f"`{method}`, {camera}: {row['significant']:.2%} "
                    f"({row['width_pa']:.2g} Pa wide)"
                    for (method, camera), row in empty.iterrows()
                ),
                holds=(empty.loc["adaptive", "significant"] <= 0.05).all(),
            )
        )
        return claims

    def _gain(self, rival: str, cameras: list[str], target: float) -> Claim:
        errors = ["whole_error_pa", "inner_error_pa"]
        gain = self._of(rival)[errors] / self._of("adaptive")[errors]
        gain = gain[gain.index.isin(cameras, level="camera")]
        short = gain.index[~(gain["whole_error_pa"] >= target)]
        return Claim(
            statement=f"`adaptive` has less error than {rival} ({', '.join(cameras)})",
            test=f"{target}× less over the whole field, in every scene",
            found="; ".join(
                f"{', '.join(key)} {whole:.1f}× (inner {inner:.1f}×)"
                for key, whole, inner in gain.itertuples()
            ),
            holds=short.empty,
            why_not=f"It falls short on {'; '.join(map(', '.join, short))}.",
        )

    def figures(self) -> dict[str, Figure]:
        return {"compare_maps": self._draw_maps(), "compare": self._draw_bars()}

    def _draw_maps(self) -> Figure:
        scenes = self.values["scene"].unique()
        shown = [
            m
            for m in ("truth", PEER, "paper", "adaptive")
            if m != PEER or m in self._methods
        ]
        heading = "|t| with camera faults, on the first pair of each scene"
        figure, axes = page(len(scenes), len(shown), heading)
        for scene, row in zip(scenes, axes, strict=True):
            top = length(self.maps[scene, "truth"][1]).max()
            for method, ax in zip(shown, row, strict=True):
                grid, stress = self.maps[scene, method]
                title = f"{scene}: {method}"
                style = {"title": title, "unit": "Pa", "cmap": "inferno", "vmax": top}
                draw_map(ax, grid.x, grid.y, length(stress), **style)
        return figure

    def _draw_bars(self) -> Figure:
        figure, axes = page(2, 3, self.title)
        cases = self._of("adaptive").index
        places, step = np.arange(len(cases)), 0.8 / len(self._methods)
        for ax, (column, label) in zip(axes.flat, _BARS.items(), strict=True):
            for index, method in enumerate(self._methods):
                heights = self._of(method)[column].reindex(cases)
                ax.bar(places + (index + 0.5) * step - 0.4, heights, step, label=method)
            ax.set_xticks(places, map("\n".join, cases), fontsize=7, rotation=45)
            ax.set_ylabel(label)
            if column.endswith("coverage"):
                ax.axhline(0.95, color="black", linewidth=0.8)
            else:
                plain_log(ax, "y", ticks_around(self.summary[column]))
        figure.legend(
            *axes[0, 0].get_legend_handles_labels(),
            loc="upper center",
            bbox_to_anchor=(0.5, 0.968),
            ncols=len(self._methods),
            frameon=False,
        )
        return figure
