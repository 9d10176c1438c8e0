"""Map panels. Each draws one frame on `ax`; `vmax` tops the colour scale."""

import numpy as np
from matplotlib.axes import Axes
from scipy.ndimage import gaussian_filter

from tfmuq.errors import InputError
from tfmuq.report._drawing import draw_arrows, draw_fans, draw_map
from tfmuq.results import Displacement, Traction


def plot_displacement(
    ax: Axes, displacement: Displacement, *, frame: int = 0, vmax: float | None = None
) -> None:
    """Show the displacement's length, in µm, with arrows."""
    grid = displacement.x, displacement.y
    u = displacement.ux[frame], displacement.uy[frame]
    draw_map(ax, *grid, np.hypot(*u), title="Displacement", unit="µm", vmax=vmax)
    draw_arrows(ax, *grid, *u)


def plot_displacement_std(
    ax: Axes, displacement: Displacement, *, frame: int = 0, vmax: float | None = None
) -> None:
    """Show σ of both components together, in µm, and cross out the bad windows."""
    x, y, valid = displacement.x, displacement.y, displacement.valid[frame]
    std = np.hypot(displacement.ux_std[frame], displacement.uy_std[frame])
    if vmax is None and valid.any():
        # A few poor windows would otherwise take the whole colour scale.
        vmax = float(np.percentile(std[valid], 99)) or None
    rows, columns = np.nonzero(~valid)
    title = "Displacement σ" + (f" (× bad windows: {len(rows)})" if len(rows) else "")
    shown = np.where(valid, std, np.nan)
    draw_map(ax, x, y, shown, title=title, unit="µm", cmap="cividis", vmax=vmax)
    size = np.clip(150 / np.sqrt(valid.size), 1, 6)
    ax.plot(x[columns], y[rows], "x", color="crimson", ms=size, mew=size / 5)


def plot_beads(ax: Axes, displacement: Displacement, *, frame: int = 0) -> None:
    """Show how many beads were followed near each node; needs the adaptive method."""
    u = displacement
    if u.bead_x is None or u.bead_y is None:
        raise InputError("only the adaptive method follows single beads")
    found = np.isfinite(u.bead_x[frame])
    edges = [
        np.append(nodes, nodes[-1] + step) - step / 2
        for nodes, step in zip((u.x, u.y), u.spacing, strict=True)
    ]
    counts = np.histogram2d(u.bead_x[frame, found], u.bead_y[frame, found], edges)[0]
    density = 100 * gaussian_filter(counts.T, 1) / np.prod(u.spacing)
    title = f"Beads followed: {found.sum():,}"
    draw_map(ax, u.x, u.y, density, title=title, unit="per 100 µm²", cmap="gray")


def plot_traction(
    ax: Axes, traction: Traction, *, frame: int = 0, vmax: float | None = None
) -> None:
    """Show the mean traction's length, in Pa, with arrows."""
    grid = traction.x, traction.y
    t = traction.tx[frame], traction.ty[frame]
    draw_map(
        ax, *grid, np.hypot(*t), title="Traction", unit="Pa", cmap="inferno", vmax=vmax
    )
    draw_arrows(ax, *grid, *t)


def plot_traction_std(
    ax: Axes, traction: Traction, *, frame: int = 0, vmax: float | None = None
) -> None:
    """Show σ_t, in Pa."""
    x, y, std = traction.x, traction.y, traction.std[frame]
    # σ varies little; a shared scale, which `vmax` implies, starts at zero instead.
    vmin = std.min() if vmax is None and np.isfinite(std).all() else 0
    draw_map(
        ax,
        x,
        y,
        std,
        title="Traction σ",
        unit="Pa",
        cmap="cividis",
        vmin=vmin,
        vmax=vmax,
    )


def plot_snr(
    ax: Axes, traction: Traction, *, frame: int = 0, vmax: float | None = None
) -> None:
    """Show SNR_t, with fans that span the direction ± one circular σ."""
    grid = traction.x, traction.y
    title = "Traction SNR (fans: direction ± σ)"
    draw_map(ax, *grid, traction.snr[frame], title=title, unit="|t| / σ", vmax=vmax)
    draw_fans(
        ax, *grid, traction.tx[frame], traction.ty[frame], traction.angle_std[frame]
    )
