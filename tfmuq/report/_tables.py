"""The page's headline numbers and tables, as text."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from pandas import DataFrame

from tfmuq.report import _text as text
from tfmuq.report._fitted import fitted, value_of
from tfmuq.report._frame import Frame
from tfmuq.report._trends import PLOTTED

_HEADLINE = "strain_energy", "total_force", "mean_traction", "peak_traction"


class Estimate(NamedTuple):
    name: str
    value: str
    unit: str = ""
    interval: str = ""


Readouts = dict[str, dict[str, Estimate]]
"""By region, then by quantity."""


class ByFrame:
    """A table, split by its `frame` column without being copied."""

    def __init__(self, table: DataFrame | None) -> None:
        self._table = table
        self._rows = {} if table is None else table.groupby("frame").indices

    def rows(self, number: int) -> Iterator[Any]:
        if self._table is not None and number in self._rows:
            yield from self._table.take(self._rows[number]).itertuples(index=False)


def readouts(summary: ByFrame, frame: Frame, most_cells: int) -> tuple[Readouts, int]:
    """Return the field's and the first cells' readouts, and how many are left out."""
    found: Readouts = defaultdict(dict)
    left_out = set()
    for row in () if frame.failure else summary.rows(frame.number):
        new_cell = row.region not in found and row.region != "field"
        if new_cell and len(found) - ("field" in found) >= most_cells:
            left_out.add(row.region)
            continue
        value, interval = text.interval(row.mean, row.lower, row.upper)
        name, unit = text.heading(row.quantity), text.unit_symbol(row.unit)
        found[row.region][row.quantity] = Estimate(name, value, unit, interval)
    return dict(found), len(left_out)


def headline(frame: Frame, found: Readouts, region: str) -> list[Estimate]:
    """The main readouts of `region` or, without any, the displacement's size."""
    if frame.failure:
        return []
    if frame.traction:
        return [found[region][q] for q in _HEADLINE if q in found.get(region, ())]
    length, std = (frame.maps[k].values for k in ("displacement", "displacement_std"))
    measured = frame.displacement.valid[0] & np.isfinite(length)
    if not measured.any():
        return []
    numbers = {
        "Median displacement": np.median(length[measured]),
        "Largest displacement": length[measured].max(),
        "Median error, σ": np.median(std[measured]),
    }
    return [
        *(Estimate(k, text.number(v, 2), "µm") for k, v in numbers.items() if v > 0),
        Estimate("Valid windows", f"{100 * measured.mean():.1f}", "%"),
    ]


def readout_table(found: Readouts) -> dict[str, Any]:
    """Every quantity of a few regions, side by side; many cells get a row each."""
    names = [text.region_name(region) for region in found]
    labels = {q: one for region in found.values() for q, one in region.items()}
    few = len(found) <= 3
    quantities = [q for q in labels if few or q in (*PLOTTED, "area")]
    titles = [
        labels[q].name + (f" ({labels[q].unit})" if labels[q].unit else "")
        for q in quantities
    ]
    cells = [[region.get(q) for q in quantities] for region in found.values()]
    if few:
        rows = zip(titles, zip(*cells, strict=True), strict=True)
        return {"columns": names, "rows": list(rows)}
    return {"columns": titles, "rows": list(zip(names, cells, strict=True))}


def fit_details(frame: Frame) -> dict[str, str]:
    """What the inversion learnt from this frame, and how well its chains mixed."""
    described = {
        "noise_std": "Typical measurement error (µm)",
        "outlier_share": "Share of outliers",
        "model_spacing": "Spacing of the model's nodes (µm)",
        "prior_length": "Length of the prior's blur (µm)",
        "traction_rhat": "Largest R-hat of traction",
        "traction_ess": "Smallest effective sample size",
    }
    values = {k: value_of(frame.traction, name) for name, k in described.items()}
    found = fitted(frame.traction) if frame.traction and not frame.failure else ()
    return {one.label: one.text for one in found} | {
        label: text.number(value, 3 + ("R-hat" in label))
        for label, value in values.items()
        if np.isfinite(value)
    }
