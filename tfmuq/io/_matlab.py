"""Displacement measured by the MATLAB code that accompanies the paper."""

from pathlib import Path
from typing import Any

import numpy as np

from tfmuq.errors import InputError, require_positive
from tfmuq.results import Displacement

_REQUIRED = ("xvec", "yvec", "U", "V", "UPost", "VPost", "UStd", "VStd")
# Positions count from 1 and lie W/2 past a window's first pixel; its centre lies
# (W - 1)/2 past it.
_ORIGIN = 1.5


def read_piv_mat(path: Path, pixel_size: float | None) -> Displacement:
    """Convert the last pass in a `PIV.mat` from pixels to µm."""
    if pixel_size is None:
        raise InputError("a PIV.mat is in pixels; give the pixel size (--pixel-size)")
    require_positive("the pixel size (µm)", pixel_size)
    piv = _last_pass(path)
    x, y = (
        (np.ravel(piv[name]).astype(float) - _ORIGIN) * pixel_size
        for name in ("xvec", "yvec")
    )

    def maps(*names: str) -> np.ndarray:
        """Stack fields as (len(names), n_frames, ny, nx)."""
        stacked = np.array([np.atleast_3d(piv[name]) for name in names], float)
        if stacked.shape[1:3] != (len(y), len(x)):
            raise InputError(f"{names[0]} does not match the grid of xvec and yvec")
        return np.moveaxis(stacked, 3, 1)

    measured, cleaned, std = (
        pixel_size * maps("U" + suffix, "V" + suffix) for suffix in ("", "Post", "Std")
    )
    valid: np.ndarray = np.isfinite(cleaned + std).all(axis=0)
    if np.size(piv.get("delInds", ())):
        valid &= maps("delInds")[0] == 0
    usable = valid.any(axis=(1, 2))
    if not usable.any():
        raise InputError("the file holds no valid displacement")

    def median(field: np.ndarray) -> np.ndarray:
        """Over the valid windows, shape (2, n_frames, 1, 1)."""
        masked = np.ma.masked_invalid(np.where(valid, field, np.nan))
        return np.ma.median(masked, axis=(2, 3), keepdims=True).filled(np.nan)

    # Some versions of that code leave the drift in UPost.
    u = np.where(valid, cleaned - median(cleaned), np.nan)
    drift = median(measured - u)[..., 0, 0]
    std = np.where(valid, std, np.nan)
    return Displacement(
        x=x,
        y=y,
        ux=u[0],
        uy=u[1],
        ux_std=std[0],
        uy_std=std[1],
        valid=valid,
        drift_x=drift[0],
        drift_y=drift[1],
        rotation=np.where(usable, 0.0, np.nan),
        failure=np.where(usable, "", "no window is valid"),
        settings={"method": "paper", "pixel_size": pixel_size},
    )


def _last_pass(path: Path) -> dict[str, Any]:
    import scipy.io  # slow to import, and only this format needs it

    try:
        out = scipy.io.loadmat(path, simplify_cells=True).get("out")
    except NotImplementedError:
        raise InputError(
            "MATLAB's v7.3 format is not supported; save it again with -v7"
        ) from None
    piv = out[-1] if isinstance(out, list) else out
    if not (isinstance(piv, dict) and piv.keys() >= set(_REQUIRED)):
        raise InputError(
            "this is not a PIV.mat from the paper's code, which holds a struct named "
            f"out with the fields {', '.join(_REQUIRED)}"
        )
    return piv
