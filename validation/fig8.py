"""Fig 8: how background subtraction and window size change the traction's SNR."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import synth
from tfmuq.errors import InputError, require_count
from tfmuq.piv._images import prepare
from tfmuq.report import draw_arrows, draw_map, plot_snr, plot_traction
from validation._cli import run_study
from validation._methods import Analysis, Pair, analyse
from validation._metrics import (
    length,
    motion_std,
    rank_correlation,
    rms,
    stress,
    true_stress,
)
from validation._output import map_table, stack
from validation._panels import draw_beads, draw_stress, page
from validation._study import Claim, Outcome, Run

Case = tuple[str, int]  # background and window
_NAMES = {"raw": "Raw", "subtract": "Subtracted"}


def compute(run: Run, pair: Pair | None = None, window: int | None = None) -> "Fig8":
    (seed,) = run.seeds(1)
    window = 128 if window is None else window
    require_count("--window, which is halved twice,", window, 32)
    images = pair or synth.scene("micropattern", size=run.size, rng=seed)
    cases = [("raw", window), *(("subtract", window // n) for n in (1, 2, 4))]
    analyses, refused = {}, {}
    for background, size in cases:
        # A quick run spares the sampler the finest grid.
        spacing = size if run.quick and size == window // 4 else size // 2
        options = {"background": background, "window": size, "spacing": spacing}
        try:
            analyses[background, size] = analyse(images, "paper", seed, **options)
        except InputError as error:  # raw images and small windows may well fail
            if (background, size) == cases[1]:
                raise
            refused[background, size] = str(error)
    truths = {}
    if isinstance(images, synth.Scene):
        truths = {case: true_stress(images, a.traction) for case, a in analyses.items()}
    return Fig8(
        label=pair.label if pair else "a synthetic micropatterned cell",
        images={
            "raw": images.reference,
            "subtract": prepare(images.reference, "the reference").beads,
        },
        pixel_size=images.pixel_size,
        cases=cases,
        analyses=analyses,
        refused=refused,
        truths=truths,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Fig8(Outcome):
    label: str
    images: dict[str, np.ndarray]
    pixel_size: float
    cases: list[Case]
    analyses: dict[Case, Analysis]
    refused: dict[Case, str]
    truths: dict[Case, np.ndarray]

    title = "Image quality and window size (Fig 8)"

    def setting(self) -> str:
        return (
            f"On {self.label}, not the paper's images. The background is subtracted by "
            "tfmuq, where the paper used its microscope's software. SNR_t is |t|/σ_t, "
            "averaged with weights |t|², which favour the same places on every grid."
        ) + "".join(f" {_name(c)} failed: {why}." for c, why in self.refused.items())

    @cached_property
    def summary(self) -> pd.DataFrame:
        rows = {}
        for case, one in self.analyses.items():
            t = one.traction
            rows[case] = {
                "valid": one.displacement.valid.mean(),
                "median_std_um": np.nanmedian(length(motion_std(one.displacement))),
                "peak_pa": t.magnitude.max(),
                "snr": np.average(t.snr, weights=t.magnitude**2),
                "angle_correlation": rank_correlation(t.angle_std, t.magnitude),
            }
            if self.truths:
                rows[case]["rms_error_pa"] = rms(length(stress(t) - self.truths[case]))
        table = pd.DataFrame.from_dict(rows, orient="index").reindex(self.cases)
        return table.rename_axis(["background", "window"])

    def tables(self) -> dict[str, pd.DataFrame]:
        maps = {
            case: map_table(
                one.traction,
                std_um=length(motion_std(one.displacement)),
                traction_pa=one.traction.magnitude[0],
                snr=one.traction.snr[0],
                angle_std_rad=one.traction.angle_std[0],
            )
            for case, one in self.analyses.items()
        }
        return {
            "fig8": self.summary.reset_index(),
            "fig8_maps": stack(maps, "background", "window"),
        }

    def claims(self) -> list[Claim]:
        raw, large, middle, small = self.cases

        def ranks(
            statement: str, column: str, high: Case, low: Case, why: str = ""
        ) -> Claim:
            a, b = self.summary.loc[[high, low], column]
            missing = [self.refused[c] for c in (high, low) if c in self.refused]
            return Claim(
                statement=statement,
                test=f"`{column}`: {_name(high).lower()} above {_name(low).lower()}",
                found="not measured" if missing else f"{a:.3g} against {b:.3g}",
                holds=a > b,
                why_not=f"A run failed: {missing[0]}." if missing else why,
            )

        own_best = "The best window depends on the images; here SNR_t is highest for "
        own_best += f"{_name(self.summary['snr'].idxmax()).lower()}."
        angles = self.summary["angle_correlation"]
        return [
            ranks("Raw images give a larger σ", "median_std_um", raw, large),
            ranks("Raw images give weaker traction", "peak_pa", large, raw),
            ranks("Raw images give a lower SNR_t", "snr", large, raw),
            ranks("Halving the window raises the peak", "peak_pa", middle, large),
            ranks("Halving the window raises SNR_t", "snr", middle, large, own_best),
            ranks("Halving it again does not", "snr", middle, small, own_best),
            Claim(
                statement="The direction is least sure where traction is weak",
                test="its spread has a rank correlation with |t| below −0.5",
                found=f"{angles.min():.2f} to {angles.max():.2f}",
                holds=angles.max() < -0.5,
            ),
        ]

    def figures(self) -> dict[str, Figure]:
        letters = ("ABC " if self.truths else "AB  ") + "DEFGHIJKLMNO"
        figure, axes = page(4, 4, f"{self.title}, on {self.label}", letters=letters)
        for ax, (background, image) in zip(axes[0], self.images.items(), strict=False):
            unit = "counts" if background == "raw" else "brightness (a.u.)"
            title = f"{_NAMES[background]} reference"
            draw_beads(ax, image, self.pixel_size, title, unit)
        top = self.summary["peak_pa"].max()
        if self.truths:
            case, truth = list(self.truths.items())[-1]
            draw_stress(axes[0, 2], self.analyses[case].traction, truth, "Truth", top)
        for ax in axes[0, 3 if self.truths else 2 :]:
            ax.remove()
        stds = {c: length(motion_std(a.displacement)) for c, a in self.analyses.items()}
        top_std = max(np.nanpercentile(std, 90) for std in stds.values())
        top_snr = max(one.traction.snr.max() for one in self.analyses.values())
        for (upper, centre, lower), case in zip(axes[1:].T, self.cases, strict=True):
            if case in self.refused:
                for ax in upper, centre, lower:
                    ax.set_axis_off()
                    ax.text(0.5, 0.5, f"{_name(case)}: failed", ha="center")
                continue
            d, t = self.analyses[case].displacement, self.analyses[case].traction
            title = f"{_name(case)}: u (arrows) and σ"
            draw_map(
                upper,
                d.x,
                d.y,
                stds[case],
                title=title,
                unit="σ (µm)",
                cmap="cividis",
                vmax=top_std,
            )
            draw_arrows(upper, d.x, d.y, d.ux[0], d.uy[0])
            plot_traction(centre, t, vmax=top)
            plot_snr(lower, t, vmax=top_snr)
        return {"fig8": figure}


def _name(case: Case) -> str:
    return f"{_NAMES[case[0]]}, {case[1]} px"


if __name__ == "__main__":
    run_study("fig8", compute, takes_pair=True)
