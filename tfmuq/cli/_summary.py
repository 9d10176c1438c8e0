"""What a finished command tells its user."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tfmuq import io, report
from tfmuq.cli._console import Terminal
from tfmuq.results import Result

CALIBRATION = "calibration"
"""The check whose warnings are shown before the work, and not again after it."""
_HEADLINES = "strain_energy", "total_force", "contractility"
_MOST_REGIONS = 4


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What a job made. `failures` maps a frame's number to why it failed."""

    summary: pd.DataFrame | None
    quality: pd.DataFrame
    failures: dict[int, str]
    overview: dict[str, str]
    folder: Path
    written: list[str]
    removed: list[Path]
    unfinished: list[Path]


def print_outcome(outcome: Outcome, terminal: Terminal) -> None:
    rows = dict(outcome.overview)
    if outcome.summary is not None:
        rows |= _readout_rows(outcome.summary)
    rows["Quality"] = report.verdict(outcome.quality)[1]
    if outcome.removed:
        names = ", ".join(path.name for path in outcome.removed)
        rows["Removed"] = f"{names} (from the earlier analysis)"
    rows["Wrote"] = ", ".join(outcome.written)
    rows["Open"] = io.printable(outcome.folder / "report.html")
    terminal.tell(rows)
    for path in outcome.unfinished:
        terminal.warn(
            f"{path} holds frames of an interrupted run with other inputs or options; "
            "delete it unless you mean to resume that run"
        )
    unsaid = outcome.quality[outcome.quality["check"] != CALIBRATION]
    for status, sentence in report.findings(unsaid):
        (terminal.error if status == "failed" else terminal.warn)(sentence)


def describe(frames: Iterable["io.FinishedFrame"]) -> dict[str, str]:
    """Sum a series up in a few rows, each from the frame where its value is largest."""
    largest: dict[str, tuple[float, str, int]] = {}
    texts: dict[str, set[str]] = defaultdict(set)
    valid, count = [], 0
    for frame in frames:
        count += 1
        u = frame.displacement
        if not (frame.traction or u).failure[0]:
            valid.append(u.valid.mean())
        for label, size, text in _frame_rows(frame):
            texts[label].add(text)
            if label not in largest or size > largest[label][0]:
                largest[label] = size, text, u.frame_number[0]
    rows = {"Frames": f"{len(valid)} of {count} analysed"} if count > 1 else {}
    grid = f"{len(u.x)} × {len(u.y)}, {u.spacing[0]:.3g} µm apart"
    if "window" in u.settings:
        grid += f", {u.settings['window']} px wide"
    elif frame.traction is not None:
        given = "table_window" in u.settings
        grid += f", {'' if given else 'assumed '}{u.window_width:.3g} µm wide"
    rows["Windows"] = f"{grid}; {np.mean(valid):.1%} valid"
    return rows | {
        label: text + f" (largest, in frame {number})" * (len(texts[label]) > 1)
        for label, (_, text, number) in largest.items()
    }


def _frame_rows(frame: "io.FinishedFrame") -> Iterator[tuple[str, float, str]]:
    u, t = frame.displacement, frame.traction
    if u.failure[0]:
        return
    x, y, turn = u.drift_x[0], u.drift_y[0], np.degrees(u.rotation[0])
    yield (
        "Drift",
        np.hypot(x, y),
        f"x {x:+.3f} µm, y {y:+.3f} µm, rotation {turn:+.3f}°",
    )
    length = np.where(u.valid, np.hypot(u.ux, u.uy), np.nan)
    yield "Displacement", *_peak(u, length, np.hypot(u.ux_std, u.uy_std), "µm")
    if t is not None and not t.failure[0]:
        yield "Traction", *_peak(t, t.magnitude, t.std, "Pa")
        yield from report.fitted(t)


def _peak(
    result: Result, length: np.ndarray, std: np.ndarray, unit: str
) -> tuple[float, str]:
    _, row, column = at = np.unravel_index(np.nanargmax(length), length.shape)
    value = f"{length[at]:.3g} {unit}"
    if std[at] > 0:
        places = _places(std[at])
        value = f"{length[at]:.{places}f} ± {std[at]:.{places}f} {unit} (σ)"
    place = f"x {result.x[column]:.1f} µm, y {result.y[row]:.1f} µm"
    return length[at], f"peak {value} at {place}"


def _readout_rows(summary: pd.DataFrame) -> dict[str, str]:
    """The main readouts of the first frame: each cell's if they are few."""
    known = summary[summary["quantity"].isin(_HEADLINES)].dropna(subset="mean")
    first = known[known["frame"] == known["frame"].min()]
    cells = first[first["region"] != "field"]
    few = 0 < cells["region"].nunique() <= _MOST_REGIONS
    shown = cells if few else first[first["region"] == "field"]
    rows = {}
    for quantity, regions in shown.groupby("quantity", sort=False):
        rows[str(quantity).replace("_", " ").capitalize()] = "; ".join(
            f"{row.region}: {row.mean:.{places}f} {row.unit} "
            f"(95%: {row.lower:.{places}f} to {row.upper:.{places}f})"
            for row in regions.itertuples()
            for places in [_places(row.std)]
        ) + f" in frame {first['frame'].iloc[0]}" * (summary["frame"].nunique() > 1)
    return rows


def _places(std: float) -> int:
    """Two figures of σ, and the value to the same place."""
    return max(0, 1 - int(np.floor(np.log10(std)))) if std > 0 else 3
