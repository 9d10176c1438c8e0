"""`Advice`, and the figures that its table gives for each candidate."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tfmuq.advice._spectra import resolution
from tfmuq.readouts import compute_readouts
from tfmuq.results import Displacement, Traction

COLUMNS = {
    "window": int,
    "recommended": bool,
    "sigma_um": float,
    "bad_fraction": float,
    "resolution_um": float,
    "snr": float,
    "strain_energy_pj": float,
    "strain_energy_lower_pj": float,
    "strain_energy_upper_pj": float,
    "error_pa": float,
    "traction_window": "Int64",
    "failure": str,
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Advice:
    """Candidate windows side by side, and the one to use.

    Attributes
    ----------
    table : DataFrame
        A row for each candidate, smallest first; NaN where a figure is not known.

        - `window` (px) and `recommended`.
        - `sigma_um`: the valid windows' median σ, of both components together.
        - `bad_fraction`: the share of windows that are not valid.
        - `resolution_um`: the traction's `resolution` or, for the paper's method, half
          the shortest wavelength at which it is stronger than its error.
        - `snr`: the paper's SNR_t, |t|/σ_t, averaged with weights |t|².
        - `strain_energy_pj`, and its 95% interval's `..._lower_pj` and `..._upper_pj`.
        - `error_pa`: the estimated RMS error of traction, lost detail included.
        - `traction_window`: `window` again, in the rows that were inverted.
        - `failure`: why the window was not measured or not inverted, or empty.
    window : int or None
        In px. None if no window will do.
    reason : str
        One sentence.
    target_sigma : float or None
        The precision that was asked for, in µm.
    displacements, tractions : mapping
        The results that were computed, by window. The paper's chains are cut short.
    """

    table: pd.DataFrame
    window: int | None
    reason: str
    target_sigma: float | None
    displacements: Mapping[int, Displacement]
    tractions: Mapping[int, Traction]


def displacement_figures(u: Displacement) -> dict[str, float]:
    return {
        "sigma_um": float(np.median(np.hypot(u.ux_std, u.uy_std)[u.valid])),
        "bad_fraction": float(1 - u.valid.mean()),
    }


def traction_figures(
    traction: Traction, u: Displacement, ignore: ArrayLike | None
) -> dict[str, float]:
    """`u` is the displacement that was inverted."""
    readouts = compute_readouts(traction, u, ignore=ignore).set_index("quantity")
    energy = readouts.loc["strain_energy"]
    window = int(u.settings["window"])
    width = window * float(u.settings["pixel_size"]) * (u.bead_std is None)
    return {
        "resolution_um": resolution(traction, width),
        "snr": mean_snr(traction),
        "strain_energy_pj": energy["mean"],
        "strain_energy_lower_pj": energy["lower"],
        "strain_energy_upper_pj": energy["upper"],
        "traction_window": window,
    }


def mean_snr(traction: Traction) -> float:
    """SNR_t averaged with weights |t|², which favour the same places on every grid."""
    weights = traction.magnitude**2
    return float(np.average(traction.snr, weights=weights)) if weights.any() else 0.0
