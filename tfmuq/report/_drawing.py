"""Draw any field on a regular grid: `x` (nx,) and `y` (ny,) in µm, values (ny, nx)."""

import math

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.image import AxesImage
from matplotlib.quiver import Quiver
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.axes_grid1 import make_axes_locatable

_GLYPHS_ACROSS = 28  # on a square map; more cannot be told apart


def draw_map(
    ax: Axes,
    x: np.ndarray,
    y: np.ndarray,
    values: np.ndarray,
    *,
    title: str,
    unit: str,
    cmap: str = "viridis",
    vmin: float = 0,
    vmax: float | None = None,
) -> AxesImage:
    """Show `values` with y downward and a colour bar. NaN is grey."""
    half_x, half_y = (x[1] - x[0]) / 2, (y[1] - y[0]) / 2
    largest = np.max(values, where=np.isfinite(values), initial=vmin)
    if vmax is None:
        vmax = largest if largest > vmin else vmin + 1
    image = ax.imshow(
        values,
        cmap=colormaps[cmap].with_extremes(bad="0.8"),
        vmin=vmin,
        vmax=vmax,
        origin="upper",
        extent=(x[0] - half_x, x[-1] + half_x, y[-1] + half_y, y[0] - half_y),
        interpolation="nearest",
    )
    ax.set(title=title, xlabel="x (µm)", ylabel="y (µm)", autoscale_on=False)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], min_n_ticks=1))
    bar = make_axes_locatable(ax).append_axes("right", size=0.12, pad=0.08)
    extend = "max" if largest > vmax else "neither"
    ax.figure.colorbar(image, cax=bar, label=unit, extend=extend)
    return image


def draw_arrows(
    ax: Axes, x: np.ndarray, y: np.ndarray, vx: np.ndarray, vy: np.ndarray
) -> Quiver:
    """Draw a vector field, thinned to stay legible and scaled to its longest arrow."""
    pitch, (x, y, vx, vy) = _thin(x, y, vx, vy)
    longest = np.hypot(vx, vy).max(initial=0) or 1
    return ax.quiver(
        *(x, y, vx, vy),
        angles="xy",  # follow the downward y axis
        units="xy",
        scale_units="xy",
        scale=longest / (2.2 * pitch),
        width=0.17 * pitch,
        headwidth=3.5,
        headlength=4,
        headaxislength=3.6,
        minlength=0,
        facecolor="white",
        edgecolor="black",
        linewidth=0.35,
    )


def draw_fans(
    ax: Axes,
    x: np.ndarray,
    y: np.ndarray,
    vx: np.ndarray,
    vy: np.ndarray,
    spread: np.ndarray,
) -> PolyCollection:
    """Draw a fan from each node along (vx, vy), opening `spread` rad to each side."""
    pitch, (x, y, vx, vy, spread) = _thin(x, y, vx, vy, spread)
    strength = np.hypot(vx, vy)
    # The floor keeps weak vectors, whose fans are the widest, just visible.
    radius = pitch * (0.12 + 1.8 * strength / (strength.max(initial=0) or 1))
    offsets = np.outer(np.minimum(spread, np.pi), np.linspace(-1, 1, 13))
    apex = (x + 1j * y)[:, None]
    arc = apex + radius[:, None] * np.exp(1j * (np.arctan2(vy, vx)[:, None] + offsets))
    outline = np.hstack([apex, arc])
    fans = PolyCollection(
        list(np.stack([outline.real, outline.imag], axis=-1)),
        facecolor="white",
        edgecolor="lightcoral",
        linewidth=0.35,
    )
    ax.add_collection(fans, autolim=False)
    return fans


def _thin(
    x: np.ndarray, y: np.ndarray, *fields: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the distance between glyphs, and rows of x, y and each field at them."""
    step = math.ceil(math.sqrt(len(x) * len(y)) / _GLYPHS_ACROSS - 0.25) or 1
    nodes = np.stack([*np.meshgrid(x, y), *fields])
    rows, columns = (slice((n - 1) % step // 2, None, step) for n in nodes.shape[1:])
    kept = nodes[:, rows, columns].reshape(len(nodes), -1)
    # On a coarse grid, glyphs as large as its cells would hide the map.
    pitch = min(step * (x[1] - x[0]), math.sqrt(np.ptp(x) * np.ptp(y)) / 20)
    return pitch, kept[:, np.isfinite(kept).all(axis=0)]
