"""What each map shows, for the page, the figures and the TIFF files alike."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from tfmuq.errors import InputError
from tfmuq.report._geometry import calibration, extent
from tfmuq.results import Displacement, Result, Traction

FALSE_POSITIVE_RATE = 0.01
CHI_SQUARED = -2 * math.log(FALSE_POSITIVE_RATE)  # with two degrees of freedom
NO_DATA = "#cccccc"
_SIGNIFICANCE = {"significant": "#f0a73a", "not significant": "#2b3a4f"}
_IMAGES = {"relaxed": "#ff00ff", "with cells": "#00e000"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Panel:
    """A map on the nodes `x` (nx,) by `y` (ny,), in µm.

    Attributes
    ----------
    values : ndarray, shape (ny, nx) or (ny, nx, 3)
        Numbers in `unit`, for the colour map `cmap`; or 8-bit colours, with a `key`.
    percentile : float
        Of the values, at which the colour scale ends.
    vectors, spread : ndarray, shape (2, ny, nx) and (ny, nx), optional
        Drawn as arrows or, with a `spread` in rad, as fans.
    note : str
        A fact about this frame.
    """

    title: str
    x: np.ndarray
    y: np.ndarray
    values: np.ndarray
    unit: str = ""
    cmap: str = "viridis"
    key: Mapping[str, str] = field(default_factory=dict)
    percentile: float = 100
    vectors: np.ndarray | None = None
    spread: np.ndarray | None = None
    photograph: bool = False
    note: str = ""

    @property
    def largest(self) -> float:
        return float(np.max(self.values, where=np.isfinite(self.values), initial=0))

    @property
    def top(self) -> float:
        """Where this frame's own colour scale ends."""
        if self.percentile == 100 or not self.largest:
            return self.largest or 1
        known = self.values[np.isfinite(self.values)]
        return float(np.percentile(known, self.percentile)) or self.largest


def displacement(u: Displacement, frame: int = 0) -> Panel:
    return _with_arrows(u, u.ux[frame], u.uy[frame], title="Displacement", unit="µm")


def displacement_std(u: Displacement, frame: int = 0) -> Panel:
    valid = u.valid[frame]
    return Panel(
        title="Displacement σ",
        x=u.x,
        y=u.y,
        values=np.where(valid, np.hypot(u.ux_std[frame], u.uy_std[frame]), np.nan),
        unit="µm",
        cmap="cividis",
        percentile=99,  # a few poor windows would otherwise take the whole scale
        note=f"{valid.mean():.1%} of windows valid",
    )


def beads(u: Displacement, frame: int = 0) -> Panel:
    if u.bead_x is None or u.bead_y is None:
        raise InputError("only the adaptive method follows single beads")
    found = np.isfinite(u.bead_x[frame])
    edges = [
        np.append(nodes, nodes[-1] + step) - step / 2
        for nodes, step in zip((u.x, u.y), u.spacing, strict=True)
    ]
    counts = np.histogram2d(u.bead_x[frame, found], u.bead_y[frame, found], edges)[0]
    return Panel(
        title="Beads followed",
        x=u.x,
        y=u.y,
        values=100 * gaussian_filter(counts.T, 1) / np.prod(u.spacing),
        unit="beads per 100 µm²",
        cmap="gray",
        note=f"{found.sum():,} in all",
    )


def traction(t: Traction, frame: int = 0) -> Panel:
    tx, ty = t.tx[frame], t.ty[frame]
    return _with_arrows(t, tx, ty, title="Traction", unit="Pa", cmap="inferno")


def traction_std(t: Traction, frame: int = 0) -> Panel:
    std = np.hypot(t.tx_std[frame], t.ty_std[frame])
    return Panel(
        title="Traction σ", x=t.x, y=t.y, values=std, unit="Pa", cmap="cividis"
    )


def snr(t: Traction, frame: int = 0) -> Panel:
    mean = traction(t, frame)
    return Panel(
        title="Traction SNR",
        x=t.x,
        y=t.y,
        values=_in_sigmas(mean.values, traction_std(t, frame).values),
        unit="× σ",
        vectors=mean.vectors,
        spread=t.angle_std[frame],
    )


def is_significant(t: Traction, frame: int = 0) -> np.ndarray:
    """Find the nodes (ny, nx) whose traction is clearly not zero.

    There (tx / tx_std)² + (ty / ty_std)² exceeds 9.21, which Gaussian noise of that
    size does at 1% of the nodes.
    """
    along_x = _in_sigmas(t.tx[frame], t.tx_std[frame])
    along_y = _in_sigmas(t.ty[frame], t.ty_std[frame])
    return along_x**2 + along_y**2 > CHI_SQUARED


def _in_sigmas(values: np.ndarray, std: np.ndarray) -> np.ndarray:
    """Outside a mask both are 0, and so is the result."""
    return values / np.where(std == 0, np.inf, std)


def significance(t: Traction, frame: int = 0) -> Panel:
    passed = is_significant(t, frame)
    yes, no = (np.array(rgb(colour), np.uint8) for colour in _SIGNIFICANCE.values())
    return Panel(
        title="Significant traction",
        x=t.x,
        y=t.y,
        values=np.where(passed[..., None], yes, no),
        key=_SIGNIFICANCE,
        note=f"{passed.mean():.1%} of the field",
    )


def overlay(
    reference: np.ndarray, image: np.ndarray, u: Displacement, side: int, frame: int = 0
) -> Panel:
    """Lay both images over each other without the drift, in about `side`² pixels.

    They are cropped to the displacement's map, so that the two line up.
    """
    pixel_size, drift = calibration(u, frame)
    left, right, bottom, top = np.array(extent(u.x, u.y)) / pixel_size + 0.5
    factor = max(round(math.sqrt((right - left) * (bottom - top)) / side), 1)
    corner = np.rint([left, top]).astype(int)
    size = np.rint(np.array([right - left, bottom - top]) / factor).astype(int)
    relaxed, loaded = (
        _brightness(one, start, size, factor)
        for one, start in ((reference, corner), (image, corner + drift / pixel_size))
    )
    x, y = (
        pixel_size * (start + factor * (np.arange(n) + 0.5) - 0.5)
        for start, n in zip(corner, size, strict=True)
    )
    return Panel(
        title="Bead images",
        x=x,
        y=y,
        values=np.stack([relaxed, loaded, relaxed], axis=-1),
        key=_IMAGES,
        photograph=True,
    )


def rgb(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))


def _with_arrows(grid: Result, vx: np.ndarray, vy: np.ndarray, **look: Any) -> Panel:
    vectors = np.stack([vx, vy])
    return Panel(x=grid.x, y=grid.y, values=np.hypot(vx, vy), vectors=vectors, **look)


def _brightness(
    image: np.ndarray, corner: np.ndarray, size: np.ndarray, factor: int
) -> np.ndarray:
    """Take `size` (x, y) bins of `factor` px from `corner` on, stretched to 8 bits."""
    box = np.rint(np.append(corner, np.rint(corner) + factor * size)).astype(int)
    cropped = Image.fromarray(image.astype(np.float32)).crop(tuple(box.tolist()))
    binned = np.asarray(cropped.reduce(factor))
    sample = binned[::3, ::3][np.isfinite(binned[::3, ::3])]
    low, high = np.percentile(sample, [40, 99.7]) if sample.size else (0, 1)
    scaled = (binned - np.float32(low)) * np.float32(255 / ((high - low) or 1))
    return np.fmin(np.fmax(scaled, 0), 255).astype(np.uint8)  # NaN turns black
