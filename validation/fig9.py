"""Fig 9: where poor patches of a monolayer's images show in the error bars."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Circle

import synth
from tfmuq import report
from validation._cli import run_study
from validation._methods import Analysis, Pair, analyse
from validation._metrics import (
    length,
    motion,
    motion_std,
    rank_correlation,
    rms,
    strain,
    true_motion,
    true_stress,
)
from validation._output import map_table
from validation._panels import draw_beads, draw_stress, page
from validation._study import Claim, Outcome, Run

_PIXEL_SIZE = 0.325
# x, y and radius, as shares of the image's side.
_PATCHES = {"clump": (0.3, 0.35, 0.05), "defocused patch": (0.7, 0.65, 0.1)}


def compute(run: Run, pair: Pair | None = None, window: int | None = None) -> "Fig9":
    (seed,) = run.seeds(1)
    if pair is not None:
        found = analyse(pair, "paper", seed, window=window)
        return Fig9(pair.label, pair.reference, pair.pixel_size, found)
    patches = {
        name: run.size * _PIXEL_SIZE * np.array(shares)
        for name, shares in _PATCHES.items()
    }
    scene = synth.scene(
        "monolayer",
        size=run.size,
        pixel_size=_PIXEL_SIZE,
        clumps=[patches["clump"]],
        defocused=[patches["defocused patch"]],
        gain=2,
        offset=400,
        bit_depth=12,  # a clump saturates a camera set for single beads
        rng=seed,
    )
    found = analyse(scene, "paper", seed, window=window)
    truth = true_stress(scene, found.traction)
    error = length(motion(found.displacement) - true_motion(scene, found.displacement))
    label = "a synthetic monolayer"
    return Fig9(label, scene.reference, _PIXEL_SIZE, found, truth, error, patches)


@dataclass(frozen=True, eq=False)
class Fig9(Outcome):
    label: str
    image: np.ndarray
    pixel_size: float
    found: Analysis
    # The rest is known only for synthetic images.
    truth: np.ndarray | None = None  # traction, in Pa
    error: np.ndarray | None = None  # of the displacement, in µm
    patches: dict[str, np.ndarray] = field(default_factory=dict)  # x, y, radius in µm

    title = "Poor patches and their error bars (Fig 9)"

    def setting(self) -> str:
        window = self.found.displacement.settings["window"]
        return (
            f"On {self.label}, not the paper's images, with {window} px windows and "
            "the background subtracted."
        ) + (" The clump saturates a 12-bit camera." if self.patches else "")

    def tables(self) -> dict[str, pd.DataFrame]:
        d, t = self.found.displacement, self.found.traction
        table = map_table(
            d,
            valid=d.valid[0],
            ux_um=d.ux[0],
            uy_um=d.uy[0],
            std_um=length(motion_std(d)),
            tx_pa=t.tx[0],
            ty_pa=t.ty[0],
            std_pa=t.std[0],
        )
        return {"fig9": table}

    def _nodes(self, patch: str) -> np.ndarray:
        x, y, radius = self.patches[patch]
        grid = self.found.traction
        return np.hypot(grid.x - x, grid.y[:, None] - y) <= radius

    def claims(self) -> list[Claim]:
        d, std_t = self.found.displacement, self.found.traction.std[0]
        std_u = np.hypot(d.ux_std[0], d.uy_std[0])
        poorest = std_u >= np.percentile(std_u, 95)
        places = {f"the {name}": self._nodes(name) for name in self.patches}
        places = {name: nodes for name, nodes in places.items() if nodes.any()}
        claims = []
        if "the clump" in places and self.error is not None:
            clump = places["the clump"]
            bad, n_clump = np.count_nonzero(~d.valid[0][clump]), clump.sum()
            claims.append(
                Claim(
                    statement="PIV-UQ rejects the windows on a bead clump",
                    test="most windows centred on it are bad",
                    found=f"{bad} of {n_clump}; {np.sum(~d.valid) - bad} elsewhere",
                    holds=2 * bad > n_clump,
                    why_not="Our clump's edge is bright and moves with the gel, so its "
                    "windows correlate well, right or wrong. Their RMS σ is "
                    f"{rms(std_u[clump]):.3f} µm and their error "
                    f"{rms(self.error[clump]):.3f} µm.",
                )
            )
        for name, nodes in (places or {"the 5% least sure windows": poorest}).items():
            excess, given = (np.median(s[nodes]) / np.median(s) for s in (std_t, std_u))
            claims.append(
                Claim(
                    statement=f"σ_t is high on {name}",
                    test="its median there is at least 10% above the field's",
                    found=f"×{excess:.2f}",
                    holds=excess >= 1.1,
                    why_not=f"σ_u there is {given:.1f} times the field's, "
                    + (
                        "but the prior and the global error mask that."
                        if given >= 1.1
                        else "so the inversion gets no warning."
                    ),
                )
            )
        clear = np.where(poorest, np.nan, strain(d))
        for name, std in ("σ_u", std_u), ("σ_t", std_t):
            agreement = rank_correlation(clear, std)
            claims.append(
                Claim(
                    statement=f"{name} is high where the displacement is steep",
                    test="rank correlation with |∇u| is at least 0.2, without the 5% "
                    "least sure windows",
                    found=f"{agreement:.2f}",
                    holds=agreement >= 0.2,
                )
            )
        return claims

    def figures(self) -> dict[str, Figure]:
        d, t = self.found.displacement, self.found.traction
        figure, axes = page(2, 3, f"{self.title}, on {self.label}")
        (beads, moved, moved_std), (first, mean, mean_std) = axes
        draw_beads(beads, self.image, self.pixel_size, "Reference image")
        report.plot_displacement(moved, d)
        report.plot_displacement_std(moved_std, d)
        if d.angle_std is not None:
            report.draw_fans(moved_std, d.x, d.y, d.ux[0], d.uy[0], d.angle_std[0])
        top = None
        if self.truth is None:
            report.plot_snr(first, t)
        else:
            top = length(self.truth).max()
            draw_stress(first, t, self.truth, "True traction", top)
        report.plot_traction(mean, t, vmax=top)
        report.plot_traction_std(mean_std, t)
        report.draw_fans(mean_std, t.x, t.y, t.tx[0], t.ty[0], t.angle_std[0])
        mean_std.set_title("Traction σ (fans: direction ± σ)")
        for name, (x, y, radius) in self.patches.items():
            for ax in beads, moved_std, mean_std:
                ax.add_patch(Circle((x, y), radius, fill=False, color="cyan"))
            label = {"ha": "center", "color": "cyan", "backgroundcolor": "black"}
            beads.text(x, y - radius - 0.05 * np.ptp(d.y), name, **label)
        return {"fig9": figure}


if __name__ == "__main__":
    run_study("fig9", compute, takes_pair=True)
