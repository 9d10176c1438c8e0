"""Fig 6: four traction islands under a gradient of bead density, measured by PIV-UQ."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tfmuq.report import plot_displacement_std
from tfmuq.results import Displacement
from validation import _islands
from validation._cli import run_study
from validation._metrics import (
    foreground,
    length,
    motion,
    motion_std,
    rms,
    true_motion,
    true_stress,
)
from validation._output import map_table
from validation._panels import draw_beads, draw_stress, draw_vectors, page
from validation._study import Claim, Outcome, Run


def compute(run: Run) -> "Fig6":
    scene, found = _islands.shoot(run, run.seeds(1)[0])
    truth = true_stress(scene, found), true_motion(scene, found)
    return Fig6(found, *truth, scene.reference, scene.pixel_size)


@dataclass(frozen=True, eq=False)
class Fig6(Outcome):
    found: Displacement
    traction: np.ndarray
    displacement: np.ndarray
    image: np.ndarray
    pixel_size: float

    title = "Four islands under a gradient of bead density (Fig 6)"

    def setting(self) -> str:
        return _islands.describe(len(self.image))

    @property
    def _std(self) -> np.ndarray:
        return length(motion_std(self.found))

    def tables(self) -> dict[str, pd.DataFrame]:
        ux, uy = motion(self.found)
        table = map_table(
            self.found,
            true_tx_pa=self.traction[0],
            true_ux_um=self.displacement[0],
            true_uy_um=self.displacement[1],
            ux_um=ux,
            uy_um=uy,
            std_um=self._std,
        )
        return {"fig6": table}

    def claims(self) -> list[Claim]:
        error = rms(length(motion(self.found) - self.displacement))
        share = error / rms(length(self.displacement))
        rise = _islands.rise(self.found, self._std)
        excess = _islands.island_excess(self._std, foreground(self.traction))
        return [
            Claim(
                statement="PIV-UQ recovers the displacement",
                test="RMS error is under 10% of the RMS displacement",
                found=f"{error:.3f} µm, or {share:.1%}",
                holds=share < 0.1,
            ),
            Claim(
                statement="σ grows as the beads thin out",
                test="the right fifth's median is at least 1.5 times the left's",
                found=f"×{rise:.2f}",
                holds=rise >= 1.5,
            ),
            Claim(
                statement="σ is locally higher at the islands",
                test="at least 10% above the rest of the same columns",
                found=f"×{excess:.2f}",
                holds=excess >= 1.1,
            ),
        ]

    def figures(self) -> dict[str, Figure]:
        figure, axes = page(2, 3, self.title)
        (a, b, c), (d, e, f) = axes
        scale = {"unit": "µm", "vmax": length(self.displacement).max()}
        draw_stress(a, self.found, self.traction, "True traction", None)
        draw_vectors(
            b, self.found, self.displacement, "True displacement, window means", **scale
        )
        c.plot([0, self.pixel_size * len(self.image)], _islands.DENSITIES["D"])
        c.set(title="Bead density", xlabel="x (µm)", ylabel="beads/px²", ylim=(0, None))
        c.locator_params(nbins=5)
        draw_beads(d, self.image, self.pixel_size, "Reference image, SNR 50")
        draw_vectors(e, self.found, motion(self.found), "PIV-UQ displacement", **scale)
        plot_displacement_std(f, self.found)
        return {"fig6": figure}


if __name__ == "__main__":
    run_study("fig6", compute)
