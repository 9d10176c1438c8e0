"""Displacement error bars on the paper's uniform and shear fields, by noise level."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import synth
from validation import _metrics as metrics
from validation._cli import run_study
from validation._methods import METHODS, measure
from validation._panels import page, plain_log, ticks_around
from validation._study import Claim, Outcome, Run

_FIELDS = ("uniform", "shear")
_HONEST = (0.91, 0.98)
_COLUMNS = {
    "coverage": "95% intervals that hold the truth",
    "width_px": "median width of those intervals (px)",
    "error_px": "RMS error (px)",
}


def compute(run: Run) -> "DisplacementCoverage":
    rows = []
    levels = run.pick((10, 20, 30, 50), (10, 50))
    for field, snr, seed in product(_FIELDS, levels, run.seeds(run.pick(10, 1))):
        scene = synth.scene(field, size=run.size, snr=snr, pixel_size=1, rng=seed)
        for method in METHODS:
            found = measure(scene, method, seed)
            error = metrics.motion(found) - metrics.true_motion(scene, found)
            std = metrics.motion_std(found)
            rows.append(
                {"method": method, "field": field, "snr": snr, "seed": seed}
                | {
                    "coverage": metrics.coverage(error, std, 0.95),
                    "width_px": np.nanmedian(metrics.interval_width(std, 0.95)),
                    "error_px": metrics.rms(metrics.length(error)),
                    "valid": found.valid.mean(),
                }
            )
    return DisplacementCoverage(pd.DataFrame(rows), run.size)


@dataclass(frozen=True, eq=False)
class DisplacementCoverage(Outcome):
    values: pd.DataFrame
    size: int

    title = "Displacement error bars, by noise level"
    from_paper = False

    def setting(self) -> str:
        return (
            f"The fields of `fig5`, on {self.values['seed'].nunique()} pairs of "
            f"{self.size}² px at each SNR. Each method has its defaults, so windows "
            "are 64 px for `paper` and 32 px for `adaptive`. Cells read the 95% "
            "intervals' coverage, their median width, and the RMS error."
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        table = self.values.drop(columns="seed")
        return table.groupby(["method", "field", "snr"]).mean()

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"displacement": self.summary.reset_index()}

    def digest(self) -> pd.DataFrame:
        text = "{coverage:.1%}; {width_px:.2g} px; {error_px:.2g} px"
        cells = self.summary.apply(lambda row: text.format(**row), axis=1)
        table = cells.unstack("snr").add_prefix("SNR ")
        return table.rename_axis(["Method", "Field"]).reset_index()

    def scores(self) -> dict[str, float]:
        cells = self.summary.loc["adaptive", list(_COLUMNS)].stack()  # fig5 has paper's
        cells = cells.rename({"coverage": "95% coverage", "width_px": "95% width_px"})
        return {"adaptive {} SNR {} {}".format(*key): v for key, v in cells.items()}

    def claims(self) -> list[Claim]:
        claims = []
        for method, field in product(METHODS, _FIELDS):
            cell = self.summary.loc[method, field]
            held, width = cell["coverage"], cell["width_px"]
            claims.append(
                Claim(
                    statement=f"`{method}`: 95% intervals hold on the {field} field",
                    test="coverage is from {:.0%} to {:.0%} at every SNR".format(
                        *_HONEST
                    ),
                    found=f"{held.min():.1%} (SNR {held.idxmin()}) to {held.max():.1%} "
                    f"(SNR {held.idxmax()}); {width.min():.2g} to {width.max():.2g} px "
                    "wide",
                    holds=held.between(*_HONEST).all(),
                    why_not="The bootstrap has a floor of its own and does not see "
                    "bias; see `fig5`."
                    if method == "paper"
                    else "",
                )
            )
        return claims

    def figures(self) -> dict[str, Figure]:
        figure, (axes,) = page(1, 3, self.title)
        for ax, (column, label) in zip(axes, _COLUMNS.items(), strict=True):
            for (index, method), (field, line) in product(
                enumerate(METHODS), zip(_FIELDS, ("o-", "s--"), strict=True)
            ):
                curve = self.summary.loc[method, field][column]
                ax.plot(curve, line, color=f"C{index}", label=f"{method}, {field}")
            ax.set(xlabel="SNR (dB)", ylabel=label)
        axes[0].axhspan(*_HONEST, color="0.9", zorder=0, label="target")
        axes[0].legend()
        for ax in axes[1:]:
            plain_log(ax, "y", ticks_around(ax.dataLim.intervaly))
        return {"displacement": figure}


if __name__ == "__main__":
    run_study("displacement", compute)
