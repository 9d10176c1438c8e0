"""One figure that shows a whole analysis."""

import math
import os
from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tfmuq.report import _maps as maps
from tfmuq.report._curves import plot_chains, plot_std_variation
from tfmuq.results import Displacement, Traction

# In inches. Placing panels by hand halves the time: layout engines draw twice.
_MAP_SIDE = 3.6
_LARGEST_MAP = 11.0, 8.0
_SMALLEST_PANEL = 2.8, 2.2
_LEFT, _RIGHT, _ABOVE, _BELOW, _HEADING, _BAR = 0.95, 0.75, 0.4, 0.6, 0.4, 0.2


def overview(
    displacement: Displacement,
    traction: Traction | None = None,
    *,
    frame: int | None = None,
) -> Figure:
    """Draw one frame's maps and diagnostics; by default the first that did not fail."""
    if frame is None:
        frame = int(np.argmax((traction or displacement).failure == ""))
    panels: list[Callable[[Axes], None]] = [
        partial(plot, displacement=displacement, frame=frame)
        for plot in (maps.plot_displacement, maps.plot_displacement_std)
    ]
    if traction is not None and _chains(traction, frame):
        panels.append(partial(_plot_hyperparameters, chains=_chains(traction, frame)))
    elif displacement.std_variation is not None:
        panels.append(
            partial(plot_std_variation, displacement=displacement, frame=frame)
        )
    elif displacement.bead_std is not None:
        panels.append(partial(maps.plot_beads, displacement=displacement, frame=frame))
    if traction is not None:
        panels += [
            partial(plot, traction=traction, frame=frame)
            for plot in (maps.plot_traction, maps.plot_traction_std, maps.plot_snr)
        ]
    width, height = np.ptp(displacement.x), np.ptp(displacement.y)
    figure = _arrange(panels, aspect=float(width / height))
    figure.suptitle(
        _heading(displacement, traction, frame), y=1 - 0.12 / figure.get_figheight()
    )
    return figure


def save_overview(
    displacement: Displacement, traction: Traction | None, path: str | os.PathLike[str]
) -> None:
    """Write `overview` as an image file."""
    overview(displacement, traction).savefig(path, dpi=120)


def _arrange(panels: list[Callable[[Axes], None]], aspect: float) -> Figure:
    """Draw the panels on a grid that suits maps of this width over height."""
    width, height = np.clip(
        _MAP_SIDE * aspect ** np.array([0.5, -0.5]), _SMALLEST_PANEL, _LARGEST_MAP
    )
    width += _BAR
    columns = min(len(panels), 6 if aspect < 0.3 else 3 if aspect < 3 else 1)
    rows = math.ceil(len(panels) / columns)
    across, down = _LEFT + width + _RIGHT, _ABOVE + height + _BELOW
    size = np.array([columns * across, rows * down + _HEADING])
    figure = Figure(figsize=tuple(size))
    for index, draw in enumerate(panels):
        row, column = divmod(index, columns)
        box = column * across + _LEFT, (rows - 1 - row) * down + _BELOW, width, height
        draw(figure.add_axes(tuple(box / np.tile(size, 2))))
    return figure


def _chains(traction: Traction, frame: int) -> dict[str, np.ndarray]:
    chains = {"α (Pa⁻²)": traction.alpha, "β (µm⁻²)": traction.beta}
    return {label: one[frame] for label, one in chains.items() if one is not None}


def _plot_hyperparameters(ax: Axes, chains: dict[str, np.ndarray]) -> None:
    """Stack one trace for each parameter in the space of `ax`."""
    ax.set_title("Sampler chains")
    ax.set_axis_off()
    share = 1 / len(chains)
    for index, (label, values) in enumerate(reversed(chains.items())):
        trace = ax.inset_axes((0.08, index * share, 0.92, share - 0.04))
        plot_chains(trace, values, label=label)
        if index:
            trace.set(xlabel="", xticklabels=[])


def _heading(displacement: Displacement, traction: Traction | None, frame: int) -> str:
    parts = [f"{displacement.valid[frame].mean():.1%} of windows valid"]
    if displacement.n_frames > 1:
        parts.insert(0, f"Frame {frame} of 0–{displacement.n_frames - 1}")
    if traction is not None:
        parts.append("converged" if traction.converged[frame] else "NOT CONVERGED")
    return "  ·  ".join(parts)
