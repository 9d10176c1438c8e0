"""Checks of one frame's traction."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tfmuq.quality._finding import Finding
from tfmuq.quality._pulls import Pulls
from tfmuq.quality._resolved import Resolved
from tfmuq.results import Traction

_FALSE_ALARM = 0.01
_WIDESPREAD = 1.2  # RMS of SNR_t; noise gives at most 1
_CLEAR_ENERGY = 0.5  # its interval's lower end over its upper
_MOST_IMBALANCE = 0.1
_CLEAR = 0.6  # of the force
_RADIAL = 0.7  # a cell's contractility over its total force


def traction_findings(t: Traction, readouts: pd.DataFrame | None) -> Iterator[Finding]:
    yield _convergence(t)
    resolved = Resolved.of(t)
    significance = _significance(resolved, readouts)
    yield significance
    if significance.status != "ok":
        return  # noise has neither a direction nor a balance
    pulls = Pulls.of(resolved)
    cells = None if readouts is None else readouts[readouts["region"] != "field"]
    yield _swapped_images(pulls, cells)
    if readouts is not None and cells is not None:
        yield from _balance(t, pulls, readouts, cells)


def _convergence(t: Traction) -> Finding:
    if t.converged[0]:
        return Finding.of("convergence", 1, "", "The computation converged.")
    remedy = "Check that the beads were followed under the cells."
    if t.traction_rhat is not None:
        remedy = "Allow the sampler more steps."
    found = "The computation did not converge, so do not rely on the error bars."
    return Finding.of("convergence", 0, "", found, remedy)


def _significance(resolved: Resolved, readouts: pd.DataFrame | None) -> Finding:
    snr = resolved.snr[resolved.free] if resolved.free.any() else np.zeros(1)
    # Noise alone passes a ratio r at a node with probability exp(-r²).
    needed = np.sqrt(np.log(snr.size / _FALSE_ALARM))
    found = f"The clearest traction is {snr.max():.1f} times its error bar"
    remedy = ""
    together = np.sqrt(np.mean(snr**2)) > _WIDESPREAD or _energy_is_clear(readouts)
    if snr.max() <= needed and together:
        found += "; no one place stands out from noise, but the field as a whole does"
    elif snr.max() <= needed:
        found += f", and it takes {needed:.1f} to stand out from noise"
        remedy = (
            "If a cell was pulling, check that the reference shows the relaxed gel, or "
            "use a softer gel or more beads."
        )
    return Finding.of("significance", snr.max(), "ratio", f"{found}.", remedy)


def _energy_is_clear(readouts: pd.DataFrame | None) -> bool:
    """Sums can be sure where every node is in doubt, as on a coarse grid."""
    if readouts is None:
        return False
    energy = readouts[readouts["quantity"] == "strain_energy"]
    return bool((energy["lower"] > _CLEAR_ENERGY * energy["upper"]).any())


def _swapped_images(pulls: Pulls, cells: pd.DataFrame | None) -> Finding:
    outward = 0.0 if cells is None else _outward_share(cells, pulls.reach_edge)
    if abs(outward) <= _CLEAR:
        outward = pulls.outward_share()
    remedy = ""
    if outward > _CLEAR:
        found = f"The cells seem to push outward, with {outward:.0%} of their force."
        remedy = (
            "The images are probably swapped: the relaxed gel comes first, then the "
            "image with the cells pulling."
        )
    elif outward < -_CLEAR:
        found = "The cells pull inward, so the images are in the right order."
    else:
        found = (
            "The traction has no clear centre, as in a monolayer, so it cannot show "
            "whether the images are in the right order."
        )
    return Finding.of("swapped_images", outward, "fraction", found, remedy)


def _outward_share(cells: pd.DataFrame, reach_edge: bool) -> float:
    """The share of the force in labelled cells that push out, less that pulling in."""
    inward, total = (
        cells["mean"][cells["quantity"] == name].fillna(0).to_numpy()
        for name in ("contractility", "total_force")
    )
    # In a monolayer, one or two outlines can lie around a source by chance.
    if len(inward) != len(total) or total.sum() <= 0 or (reach_edge and len(total) < 5):
        return 0.0
    clear = abs(inward) > _RADIAL * total
    return float(-np.sign(inward[clear]) @ total[clear] / total.sum())


def _balance(
    t: Traction, pulls: Pulls, readouts: pd.DataFrame, cells: pd.DataFrame
) -> Iterator[Finding]:
    # Cells that touch pull on each other, so only a lone one must balance by itself.
    alone = cells["region"].nunique() == 1
    rows = cells if alone else readouts[readouts["region"] == "field"]
    # The paper's model has no net force on the field, whatever the images show.
    blind = not alone and t.settings.get("method") == "paper"
    for kind in ("torque",) if blind else ("force", "torque"):
        row = rows[rows["quantity"] == f"{kind}_imbalance"]
        for mean, lower, upper in row[["mean", "lower", "upper"]].dropna().to_numpy():
            found = (
                f"{mean:.1%} of the {kind} in the {'cell' if alone else 'image'} is "
                f"unbalanced (95% interval {lower:.1%} to {upper:.1%})."
            )
            remedy = ""
            if lower > _MOST_IMBALANCE and pulls.reach_edge:
                found += (
                    " That is no fault here: traction reaches the image's edge, as in "
                    "a monolayer, so cells beyond it can take up the rest."
                )
            elif lower > _MOST_IMBALANCE:
                remedy = (
                    "An isolated cell balances, so check that any mask covers all of "
                    "it, that no other cell touches it, and that the reference is "
                    "fully relaxed."
                )
            yield Finding.of(f"{kind}_balance", mean, "fraction", found, remedy)
