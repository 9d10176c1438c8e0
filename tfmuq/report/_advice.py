"""The candidates of `advise`: their figures against the window, and their maps."""

import math
import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tfmuq.advice import Advice
from tfmuq.report._drawing import NARROW
from tfmuq.report._figures import _DPI, _add_axes, _head, _style
from tfmuq.report._maps import plot_displacement_std, plot_snr, plot_traction

# In inches.
_WIDTH, _GAP, _LINE = 7.2, 0.14, 0.17
_CHART, _LEFT_OF_CHART, _ABOVE, _BELOW = 1.0, 0.5, 0.26, 0.44
_WIDEST_MAP, _TALLEST_MAP = 2.2, 2.4
_MOST_MAPS = 5  # in a row
_CHOSEN = "tab:orange"
_CHARTS = {
    "sigma_um": "Displacement σ (µm)",
    "bad_fraction": "Share of bad windows",
    "resolution_um": "Effective resolution (µm)",
    "snr": "Signal-to-noise ratio, SNR$_t$",
    "strain_energy_pj": "Strain energy (pJ), 95%",
    "error_pa": "Estimated traction error (Pa)",
}


@_style()
def plot_advice(advice: Advice) -> Figure:
    """Draw the table's figures against the window, and the maps of up to five."""
    heading = textwrap.wrap(advice.reason, 92)
    # A lone point says nothing about the window, unless that is the only one.
    fewest = min(max(len(advice.displacements), 1), 2)
    charts = [name for name in _CHARTS if advice.table[name].count() >= fewest]
    shown = _shown_windows(advice)
    across = min((_WIDTH - _GAP) / max(len(shown), 1), _WIDEST_MAP + _GAP)
    map_height, aspect, map_rows = 0.0, 1.0, 0
    if shown:
        u = advice.displacements[shown[0]]
        aspect = len(u.x) / len(u.y)
        map_height = min((across - _GAP) / aspect, _TALLEST_MAP)
        map_rows = 3 if advice.tractions else 1
    # A narrow map's scale bar stands beneath its colour scale, and not beside it.
    below = _BELOW * (
        1.4 if min(across - _GAP, map_height * aspect) < 1.2 * NARROW else 1
    )
    chart_row, map_row = _ABOVE + _CHART + _BELOW, _ABOVE + map_height + below
    maps_top = map_rows * map_row + _LINE * bool(shown)
    charts_top = maps_top + math.ceil(len(charts) / 3) * chart_row
    figure = Figure(figsize=(_WIDTH, charts_top + _LINE * (len(heading) + 1)), dpi=_DPI)
    _head(figure, "\n".join(heading))

    third = (_WIDTH - _GAP) / 3
    for index, name in enumerate(charts):
        row, column = divmod(index, 3)
        bottom = charts_top - (row + 1) * chart_row + _BELOW
        box = column * third + _LEFT_OF_CHART, bottom, third - _LEFT_OF_CHART, _CHART
        _draw_chart(_add_axes(figure, *box), advice, name)
    for column, window in enumerate(shown):
        left = _GAP + column * across
        chosen = window == advice.window
        figure.text(
            (left + (across - _GAP) / 2) / _WIDTH,
            (maps_top - _LINE) / figure.get_figheight(),
            f"{window} px" + ", recommended" * chosen,
            ha="center",
            weight="bold",
            color=_CHOSEN if chosen else "black",
        )
        axes = [
            _add_axes(figure, left, row * map_row + below, across - _GAP, map_height)
            for row in reversed(range(map_rows))
        ]
        _draw_maps(axes, advice, window)
    return figure


def _shown_windows(advice: Advice) -> list[int]:
    """Those nearest to the recommended one, or else the largest."""
    centre = advice.window or max(advice.displacements, default=1)
    nearest = sorted(advice.displacements, key=lambda w: abs(math.log(w / centre)))
    return sorted(nearest[:_MOST_MAPS])


def _draw_chart(ax: Axes, advice: Advice, name: str) -> None:
    table = advice.table
    windows = table["window"]
    if name == "strain_energy_pj":
        ends = table["strain_energy_lower_pj"], table["strain_energy_upper_pj"]
        ax.vlines(windows, *ends, linewidth=1)
    ax.plot(windows, table[name], "o-", markersize=3, linewidth=1)
    if advice.window is not None:
        ax.axvline(advice.window, color=_CHOSEN, linewidth=3, alpha=0.5, zorder=0)
    if name == "sigma_um" and advice.target_sigma is not None:
        ax.axhline(advice.target_sigma, color="black", ls="--", lw=0.8, label="target")
        ax.legend(frameon=False)
    ax.set(title=_CHARTS[name], xlabel="Window (px)", xscale="log")
    ax.set_xlim(windows.min() / 1.15, windows.max() * 1.15)
    ax.set_ylim(0, 1.1 * ax.get_ylim()[1])
    ax.minorticks_off()
    ax.set_xticks(windows, map(str, windows), size=6 if len(windows) > 7 else None)
    ax.spines[["top", "right"]].set_visible(False)


def _draw_maps(axes: list[Axes], advice: Advice, window: int) -> None:
    """All windows have the colour scales that suit the recommended one."""
    model = advice.displacements[advice.window or max(advice.displacements)]
    top = 2 * np.quantile(np.hypot(model.ux_std, model.uy_std)[model.valid], 0.9)
    u = advice.displacements[window]
    plot_displacement_std(axes[0], u, vmax=_rounded(top), scale_bar=True)
    axes[0].set_title("Displacement σ", y=1)
    if window not in advice.tractions:
        for ax in axes[1:]:
            ax.set_axis_off()
            ax.text(0.5, 0.5, "not inverted", ha="center", color="grey")
        return
    traction, best = advice.tractions[window], advice.tractions[advice.window or window]
    plot_traction(
        axes[1], traction, vmax=_rounded(best.magnitude.max()), scale_bar=True
    )
    plot_snr(axes[2], traction, vmax=_rounded(best.snr.max()), scale_bar=True)
    axes[1].set_title("Traction", y=1)
    axes[2].set_title("SNR$_t$", y=1)


def _rounded(top: float) -> float | None:
    return float(f"{top:.2g}") or None
