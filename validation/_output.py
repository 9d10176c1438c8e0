"""Write a study's figures, tables and verdicts."""

import json
from dataclasses import asdict
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.collections import Collection
from matplotlib.figure import Figure

from tfmuq.results import Result
from validation._study import Outcome, Run

_STYLE = {"font.size": 9, "axes.titlesize": 10, "legend.fontsize": 8}


def map_table(grid: Result, **columns: np.ndarray) -> pd.DataFrame:
    """Lay out (ny, nx) maps with a row for each node."""
    x, y = np.meshgrid(grid.x, grid.y)
    maps = {"x_um": x, "y_um": y, **columns}
    return pd.DataFrame({name: values.ravel() for name, values in maps.items()})


def stack(tables: dict, *names: str) -> pd.DataFrame:
    """Join tables, with their keys in leading columns called `names`."""
    return pd.concat(tables, names=list(names)).reset_index(list(names))


def write_outcome(name: str, outcome: Outcome, run: Run, folder: Path) -> None:
    """Write PNG, PDF and CSV files, and NAME.json, from which the report is made."""
    tables = outcome.tables()
    for stem, table in tables.items():
        table.to_csv(folder / f"{stem}.csv", index=False, float_format="%.4g")
    with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        figures = outcome.figures()
        for stem, figure in figures.items():
            _save(figure, folder / stem)
    digest = outcome.digest()
    record = asdict(run) | {
        "title": outcome.title,
        "from_paper": outcome.from_paper,
        "setting": outcome.setting(),
        "figures": list(figures),
        "tables": list(tables),
        "digest": None if digest is None else [list(digest), *digest.values.tolist()],
        "claims": [
            asdict(claim) | {"holds": bool(claim.holds)} for claim in outcome.claims()
        ],
    }
    text = json.dumps(record, indent=1, ensure_ascii=False)
    (folder / f"{name}.json").write_text(text + "\n", encoding="utf-8")


def _save(figure: Figure, stem: Path) -> None:
    figure.savefig(stem.with_suffix(".png"), dpi=90, pil_kwargs={"optimize": True})
    for layer in figure.findobj(Collection):  # thousands of arrows would bloat the PDF
        layer.set_rasterized(
            len(layer.get_paths()) + np.size(layer.get_offsets()) > 200
        )
    # With no date inside, the same numbers give the same file.
    figure.savefig(stem.with_suffix(".pdf"), dpi=90, metadata={"CreationDate": None})
