"""Page layout, and the panels that several studies draw."""

from string import ascii_uppercase
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from tfmuq.report import draw_arrows, draw_map
from tfmuq.results import Result
from validation._maps import Maps
from validation._metrics import length

# In inches. Layout engines cannot see the colour bars that `draw_map` appends.
_WIDTH, _HEIGHT = 2.7, 2.5
_LEFT, _RIGHT, _ABOVE, _BELOW, _HEADING = 0.75, 0.7, 0.45, 0.55, 0.4


def page(
    rows: int, columns: int, heading: str, *, letters: str = ascii_uppercase
) -> tuple[Figure, np.ndarray]:
    """Return a figure and its (rows, columns) axes. A space in `letters` skips one."""
    across, down = _LEFT + _WIDTH + _RIGHT, _ABOVE + _HEIGHT + _BELOW
    width, height = columns * across, rows * down + _HEADING
    figure = Figure(figsize=(width, height))
    figure.suptitle(heading, y=1 - 0.12 / height)
    axes = np.empty((rows, columns), object)
    for (row, column), letter in zip(np.ndindex(axes.shape), letters, strict=False):
        left, bottom = column * across + _LEFT, (rows - 1 - row) * down + _BELOW
        axes[row, column] = figure.add_axes(
            (left / width, bottom / height, _WIDTH / width, _HEIGHT / height)
        )
        corner = (left - 0.6) / width, (bottom + _HEIGHT + 0.15) / height
        figure.text(*corner, letter, weight="bold", size=14)
    return figure, axes


def draw_vectors(
    ax: Axes, grid: Result, vectors: np.ndarray, title: str, **style: Any
) -> None:
    """Show the length of (2, ny, nx) `vectors`, with arrows."""
    draw_map(ax, grid.x, grid.y, length(vectors), title=title, **style)
    draw_arrows(ax, grid.x, grid.y, *vectors)


def draw_stress(
    ax: Axes, grid: Result, stress: np.ndarray, title: str, vmax: float | None
) -> None:
    draw_vectors(ax, grid, stress, title, unit="Pa", cmap="inferno", vmax=vmax)


def draw_comparison(
    axes: np.ndarray, x: np.ndarray, y: np.ndarray, maps: Maps, name: str
) -> None:
    """Fill four axes with the truth, the estimate, its σ, and its error in σ."""
    truth, mean, std = maps
    top = max(length(truth).max(), length(mean).max())
    for ax, values, title in (
        (axes[0], truth, f"{name}: truth"),
        (axes[1], mean, "estimate"),
    ):
        draw_map(
            ax, x, y, length(values), title=title, unit="Pa", cmap="inferno", vmax=top
        )
    draw_map(axes[2], x, y, length(std), title="σ", unit="Pa")
    z = np.divide(mean - truth, std, out=np.zeros_like(truth), where=std > 0)
    draw_map(axes[3], x, y, abs(z).max(axis=0), title="larger |z|", unit="σ", vmax=4)


def draw_beads(
    ax: Axes, image: np.ndarray, pixel_size: float, title: str, unit: str = "counts"
) -> None:
    """Show an image, without letting a few bright pixels set the scale."""
    y, x = (pixel_size * np.arange(n) for n in image.shape)
    low, high = np.nanpercentile(image, [0.5, 99.7])
    shown = draw_map(
        ax, x, y, image, title=title, unit=unit, cmap="gray", vmin=low, vmax=high
    )
    shown.set_interpolation("antialiased")


def ticks_around(values: Any) -> np.ndarray:
    """Return the ticks of 1, 3, 10, 30... that a log axis of `values` needs."""
    ticks = np.outer(10.0 ** np.arange(-4, 5), [1, 3]).ravel()
    return ticks[(ticks > np.nanmin(values) / 2) & (ticks < 2 * np.nanmax(values))]


def plain_log(ax: Axes, axis: str, ticks: Any) -> None:
    """Make the "x" or "y" axis logarithmic, with plain numbers at `ticks`."""
    ax.set(**{f"{axis}scale": "log"})
    ruler = getattr(ax, f"{axis}axis")
    ruler.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
    ruler.set_minor_formatter(NullFormatter())
