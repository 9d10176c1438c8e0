"""The study's tables, and a page of maps for each pair."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import norm

from tfmuq.report import draw_map
from validation._metrics import length, stress, stress_std
from validation._panels import draw_beads, draw_comparison, draw_stress, page
from validation._study import Claim, Outcome
from validation.real._checked import Checked


@dataclass(frozen=True, eq=False)
class Real(Outcome):
    pairs: list[Checked]

    title = "Error bars without a truth"
    from_paper = False

    def setting(self) -> str:
        labels = ", ".join(one.pair.label for one in self.pairs)
        crowded = ", ".join(one.pair.label for one in self.pairs if not one.planted)
        return (
            f"`adaptive` on {labels}. The beads are split at random, and each half is "
            "inverted alone. The halves share the tracking, and no split can show an "
            "error that neighbouring beads have in common. The foreground is where the "
            "smoothed |t| from all beads is at least its RMS."
        ) + f" There is no bare gel to plant adhesions in: {crowded}." * bool(crowded)

    def tables(self) -> dict[str, pd.DataFrame]:
        several = len(self.pairs) > 1
        columns = {o.pair.label if several else "value": o.numbers for o in self.pairs}
        return {"real": pd.DataFrame(columns).rename_axis("name").reset_index()}

    def claims(self) -> list[Claim]:
        if len(self.pairs) == 1:
            return list(self.pairs[0].claims())
        return [
            replace(claim, statement=f"`{one.pair.label}`: {claim.statement}")
            for one in self.pairs
            for claim in one.claims()
        ]

    def figures(self) -> dict[str, Figure]:
        several = len(self.pairs) > 1
        return {
            "real" + f"_{one.pair.label}" * several: self._page(one)
            for one in self.pairs
        }

    def _page(self, one: Checked) -> Figure:
        rows = 3 if one.planted else 2
        figure, axes = page(rows, 4, f"{self.title}: {one.pair.label}")
        t = one.whole.traction
        mean, std = stress(t), stress_std(t)
        beads, traction, spread, signal = axes[0]
        draw_beads(beads, one.pair.deformed, one.pair.pixel_size, "loaded gel")
        draw_map(
            traction,
            t.x,
            t.y,
            length(mean),
            title="traction",
            unit="Pa",
            cmap="inferno",
        )
        draw_map(spread, t.x, t.y, length(std), title="σ_t", unit="Pa")
        ratio = abs(mean / std).max(axis=0)
        draw_map(signal, t.x, t.y, ratio, title="larger |t|/σ", unit="σ", vmax=4)
        if one.outside is not None:
            signal.contour(t.x, t.y, one.outside, [0.5], colors="red")
            signal.set_title("larger |t|/σ; red: the bare gel's border")

        *halves, apart, counts = axes[1]
        top = length(one.means[0]).max()
        titles = f"one half, at {one.smoothing:g} µm", "the other half"
        for ax, half, title in zip(halves, one.means[1:], titles, strict=True):
            draw_stress(ax, t, half, title, top)
        z = abs(one.z).max(axis=0)
        draw_map(
            apart, t.x, t.y, z, title="larger |z| between halves", unit="σ", vmax=4
        )
        _draw_counts(counts, one)
        if planted := one.planted:
            draw_comparison(axes[2], planted.x, planted.y, planted.nodes, "planted")
        return figure


def _draw_counts(ax: Axes, one: Checked) -> None:
    edges = np.linspace(-5, 5, 51)
    for z, label in (one.z, "traction"), (one.window_z, "displacement"):
        share = np.histogram(z, edges)[0] / max(z.size, 1)
        ax.stairs(share / np.diff(edges), edges, label=label)
    ax.plot(edges, norm.pdf(edges), "k", linewidth=0.8, label="unit normal")
    ax.set(xlabel="z between halves", ylabel="density")
    ax.legend()
