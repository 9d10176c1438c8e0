"""What a finished command tells its user."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import typer

from tfmuq.results import Displacement, Result, Traction

_FEW_VALID = 0.8
_FEW_WITH_BEADS = 0.5


def summarize(
    displacement: Displacement,
    traction: Traction | None,
    written: list[Path],
    removed: list[Path],
) -> str:
    rows = dict(_displacement_rows(displacement))
    if traction is not None:
        rows |= _traction_rows(traction)
    if removed:
        rows["Removed"] = f"{_names(removed)} (from the earlier displacement)"
    rows["Wrote"] = _names(written)
    return "\n".join(f"{label:<14}{text}" for label, text in rows.items())


def concerns(displacement: Displacement, traction: Traction | None) -> Iterator[str]:
    from tfmuq.report import pushes_outward

    valid = displacement.valid[displacement.failure == ""].mean()
    if displacement.bead_std is None and valid < _FEW_VALID:
        yield "many windows gave no measurement; a larger --window may help"
    elif valid < _FEW_WITH_BEADS:
        yield "most windows hold no bead; traction between the beads may be missed"
    if traction is not None and pushes_outward(traction):
        yield (
            "the cell seems to push outward. Are the images swapped? The relaxed gel "
            "comes first, then the image with the cell pulling"
        )


def _displacement_rows(u: Displacement) -> Iterator[tuple[str, str]]:
    measured = u.failure == ""
    if u.n_frames > 1:
        yield "Frames", f"{measured.sum()} of {u.n_frames} measured, counted from 0"
    if (count := u.settings.get("n_references", 1)) != 1:
        yield "Reference", f"the average of {count} frames"
    grid = f"{len(u.x)} × {len(u.y)}, {u.spacing[0]:.3g} µm apart"
    yield "Windows", f"{grid}; {u.valid[measured].mean():.1%} valid"
    frame = int(np.nanargmax(np.hypot(u.drift_x, u.drift_y)))
    drift = f"x {u.drift_x[frame]:+.3f} µm, y {u.drift_y[frame]:+.3f} µm"
    turn = f"rotation {np.degrees(u.rotation[frame]):+.3f}°"
    yield "Drift", f"{drift}, {turn}" + _largest_in(u, frame)
    length = np.where(u.valid, np.hypot(u.ux, u.uy), np.nan)
    yield "Displacement", _peak(u, length, np.hypot(u.ux_std, u.uy_std), "µm")


def _traction_rows(t: Traction) -> Iterator[tuple[str, str]]:
    yield "Traction", _peak(t, t.magnitude, t.std, "Pa")
    unsettled = np.flatnonzero(~t.converged & (t.failure == ""))
    if len(unsettled):
        where = f" in frame {', '.join(map(str, unsettled))}" if t.n_frames > 1 else ""
        yield "Inference", f"DID NOT CONVERGE{where}: do not rely on the error bars"
    else:
        yield "Inference", "converged"


def _peak(result: Result, length: np.ndarray, std: np.ndarray, unit: str) -> str:
    frame, row, column = at = np.unravel_index(np.nanargmax(length), length.shape)
    # Two figures of σ, and the value to the same place.
    places = max(0, 1 - int(np.floor(np.log10(std[at])))) if std[at] > 0 else 3
    return (
        f"peak {length[at]:.{places}f} ± {std[at]:.{places}f} {unit} (σ) at "
        f"x {result.x[column]:.1f} µm, y {result.y[row]:.1f} µm"
    ) + _largest_in(result, int(frame))


def _largest_in(result: Result, frame: int) -> str:
    return f" (largest, in frame {frame})" if result.n_frames > 1 else ""


def _names(paths: list[Path]) -> str:
    return ", ".join(map(typer.format_filename, paths))
