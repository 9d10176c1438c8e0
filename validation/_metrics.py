"""Measures of a result against the truth. Vector fields have shape (2, ny, nx)."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import spearmanr

from synth import Scene
from tfmuq.inference import TikhonovTraction
from tfmuq.results import Displacement, Result, Traction

_WINDOW_SAMPLES = 12  # along each side
_MARGIN = 0.1


def motion(displacement: Displacement) -> np.ndarray:
    """Return the measured motion with the drift put back, in µm; NaN if not valid."""
    d = displacement
    total = np.array([d.ux[0] + d.drift_x[0], d.uy[0] + d.drift_y[0]])
    return np.where(d.valid[0], total, np.nan)


def motion_std(displacement: Displacement) -> np.ndarray:
    """Return each component's error bar, in µm; NaN where a window is not valid."""
    d = displacement
    return np.where(d.valid[0], np.array([d.ux_std[0], d.uy_std[0]]), np.nan)


def true_motion(scene: Scene, displacement: Displacement) -> np.ndarray:
    """Return the truth for `motion`: each window's mean, with drift and turn, in µm."""
    side = float(displacement.settings["window"]) * scene.pixel_size
    offsets = side * ((np.arange(_WINDOW_SAMPLES) + 0.5) / _WINDOW_SAMPLES - 0.5)
    x, y = displacement.x, displacement.y[:, None]
    samples = scene.displacement(
        x[:, None, None] + offsets, y[..., None, None] + offsets[:, None]
    )
    ux, uy = samples.mean(axis=(-2, -1))
    y0, x0 = (np.array(scene.reference.shape) - 1) / 2 * scene.pixel_size
    arm = x - x0 + 1j * (y - y0)
    moved = (arm + ux + 1j * uy) * np.exp(1j * np.radians(scene.rotation[0])) - arm
    return np.array([moved.real, moved.imag]) + scene.drift[0][:, None, None]


def stress(traction: Traction | TikhonovTraction) -> np.ndarray:
    """In Pa."""
    return np.array([traction.tx[0], traction.ty[0]])


def stress_std(traction: Traction) -> np.ndarray:
    """In Pa."""
    return np.array([traction.tx_std[0], traction.ty_std[0]])


def true_stress(scene: Scene, grid: Result) -> np.ndarray:
    """Return the traction at each node of `grid`, in Pa."""
    return scene.traction(grid.x, grid.y[:, None])


def length(vectors: np.ndarray) -> np.ndarray:
    return np.hypot(*vectors)


def rms(values: np.ndarray) -> float:
    """Return the root mean square of the values that are not NaN; NaN if none."""
    known = values[~np.isnan(values)]
    return float(np.sqrt(np.mean(known**2))) if known.size else np.nan


def relative_error(found: np.ndarray, truth: np.ndarray) -> float:
    """Return the error's norm over the truth's; NaN if every node misses the load."""
    return rms(found - truth) / (rms(truth) or np.nan)


def foreground(traction: np.ndarray) -> np.ndarray:
    """Mark the nodes where |t| is at least its root mean square, as the paper does."""
    return length(traction) >= rms(length(traction))


def regions(grid: Result) -> dict[str, np.ndarray]:
    """Mark the `whole` grid, and its `inner` part, without the outer tenth."""
    x, y = (
        abs(axis - axis.mean()) <= (0.5 - _MARGIN) * np.ptp(axis) * (1 + 1e-9)
        for axis in (grid.x, grid.y)
    )
    inner = np.outer(y, x)
    return {"whole": np.ones_like(inner), "inner": inner}


def traction_error(
    scene: Scene, traction: Traction | TikhonovTraction, region: str
) -> float:
    """Return the RMS length of the error in one of the `regions`, in Pa."""
    error = length(stress(traction) - true_stress(scene, traction))
    return rms(error[regions(traction)[region]])


def interval_width(std: np.ndarray, level: float) -> np.ndarray:
    """Return the full width of a Gaussian's central interval that holds `level`."""
    return 2 * ndtri((1 + level) / 2) * std


def coverage(error: np.ndarray, std: np.ndarray, level: float) -> float:
    """Return the share of components whose interval holds the truth.

    Those with no estimate (NaN) are left out; the result is NaN if all are.
    """
    held = (abs(error) <= interval_width(std, level) / 2)[~np.isnan(error)]
    return float(held.mean()) if held.size else np.nan


def rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Return Spearman's coefficient over the entries that both arrays hold."""
    return float(spearmanr(first.ravel(), second.ravel(), nan_policy="omit").statistic)


def strain(displacement: Displacement) -> np.ndarray:
    """Return the norm of the measured displacement's gradient, shape (ny, nx)."""
    u = np.array([displacement.ux[0], displacement.uy[0]])
    slopes = np.gradient(u, displacement.y, displacement.x, axis=(1, 2))
    return np.sqrt(np.square(slopes).sum(axis=(0, 1)))
