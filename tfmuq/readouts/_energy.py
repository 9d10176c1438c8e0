"""The work that traction does on the gel, node by node."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.fft
from scipy import ndimage

from tfmuq._smoothing import gaussian_average
from tfmuq.elasticity import Compliance, Substrate
from tfmuq.readouts._posterior import (
    TINY,
    Evidence,
    Posterior,
    dot,
    interpolation,
)
from tfmuq.results import Displacement, Traction

_DRAWS = 16  # enough for their mean work, which is a sum over many nodes


class Work(NamedTuple):
    """Densities ½ t·u, in Pa·µm, each of shape (ny, nx).

    Attributes
    ----------
    own
        Of the mean traction, along the displacement that it causes.
    borrowed
        Of the same, along the displacement that traction out of view causes.
    excess
        What the draws hold on average beyond `own`: noise, or unresolved detail.
    moved : shape (2, ny, nx)
        The mean's displacement in µm. A draw's error e adds e·`moved` to the density.
    """

    own: np.ndarray
    borrowed: np.ndarray
    excess: np.ndarray
    moved: np.ndarray


def work_of(
    posterior: Posterior,
    evidence: Evidence,
    traction: Traction,
    displacement: Displacement,
    index: int,
    gel: Substrate,
) -> Work:
    surface = gel.at_depth(0)
    mean, spacing = posterior.mean, traction.spacing
    moved = displace(mean, surface, spacing)
    errors = np.moveaxis(posterior.errors[..., :_DRAWS], -1, 0)
    excess = np.einsum("ncyx,ncyx->yx", errors, displace(errors, surface, spacing))
    outside = _edge_share(evidence) * _unexplained(traction, displacement, index, gel)
    own, borrowed = dot(mean, moved) / 2, dot(mean, outside) / 2
    return Work(own, borrowed, excess / (2 * len(errors)), moved)


def displace(
    traction: np.ndarray, gel: Substrate, spacing: tuple[float, float]
) -> np.ndarray:
    """Return how `traction` (..., 2, ny, nx) in Pa moves an unbounded gel, in µm."""
    ny, nx = traction.shape[-2:]
    shape = tuple(2 * scipy.fft.next_fast_len(n, real=True) for n in (ny, nx))
    padded = np.zeros((*traction.shape[:-2], *shape), np.float32)
    padded[..., :ny, :nx] = traction
    return _open_response(gel, shape, spacing).forward(padded)[..., :ny, :nx]


@lru_cache(maxsize=4)
def _open_response(
    gel: Substrate, shape: tuple[int, int], spacing: tuple[float, float]
) -> Compliance:
    """The response to a point force, cut off at half of `shape` so that none wraps."""
    ny, nx = shape
    wider = 2 * ny, 2 * nx
    spectrum = Compliance.on_grid(gel, wider, spacing).spectrum.astype(np.float32)
    spectrum[..., 0, 0] = _uniform_mode(gel, spectrum, spacing)
    rows, columns = (np.r_[: n // 2, -n // 2 : 0] for n in shape)
    point = scipy.fft.irfft2(spectrum, wider)[..., rows[:, None], columns]
    return Compliance(scipy.fft.rfft2(point).real.copy())


def _uniform_mode(
    gel: Substrate, spectrum: np.ndarray, spacing: tuple[float, float]
) -> np.ndarray:
    """Return the 2×2 response to uniform traction that cancels the periodic images.

    From afar they add a uniform displacement. It vanishes when the sum over the grid's
    long waves equals the integral over all long waves.
    """
    (dx, dy), ny, nx = spacing, spectrum.shape[2], 2 * spectrum.shape[3] - 2
    kx = 2 * np.pi * scipy.fft.rfftfreq(nx, dx)
    ky = 2 * np.pi * scipy.fft.fftfreq(ny, dy)
    width = min(3 * max(kx[1], ky[1]), np.pi / max(spacing) / 3)
    long = np.exp(-(kx**2 + ky[:, None] ** 2) / width**2) * np.where(kx > 0, 2, 1)
    on_grid = np.tensordot(spectrum[[0, 1], [0, 1]], long, 2)
    k = width * np.arange(0.005, 4, 0.01)
    rings = k * np.exp(-((k / width) ** 2)) * np.mean(gel.compliances(k), axis=0)
    return np.diag(2 * np.pi * (k[1] - k[0]) * rings.sum() / (kx[1] * ky[1]) - on_grid)


def _edge_share(evidence: Evidence) -> float:
    """From 0 if the map's rim is bare, to 1 if it bears as much as the rest."""
    power = evidence.size**2
    rim = np.concatenate([power[0], power[-1], power[:, 0], power[:, -1]])
    return min(2 * np.sqrt(rim.mean() / (power.mean() + TINY)), 1)


def _unexplained(
    traction: Traction, displacement: Displacement, index: int, gel: Substrate
) -> np.ndarray:
    """The smooth displacement (2, ny, nx) that the map's traction does not cause.

    Its shift and turn are left out, as they cannot be told from the stage's, and so is
    any change of magnification.
    """
    t, u = traction, displacement
    window = u.window_width
    if t.bead_layer is not None and gel.bead_depth is None:
        gel = replace(gel, bead_depth=(0, float(t.bead_layer[index])))
    caused = ndimage.gaussian_filter(
        displace(np.array([t.tx[index], t.ty[index]]), gel, t.spacing),
        window / np.sqrt(12) / np.array(t.spacing[::-1]),
        axes=(1, 2),
        mode="nearest",
    )
    caused = interpolation(u.y, t.y) @ caused @ interpolation(u.x, t.x).T
    measured = np.array([u.ux[index], u.uy[index]])
    known = u.valid[index] & np.isfinite(measured).all(axis=0)
    if not known.any():
        return np.zeros((2, len(t.y), len(t.x)))

    x, y = (axis - axis[known].mean() for axis in np.meshgrid(u.x, u.y))
    if t.magnification is not None:
        measured = measured - t.magnification[index] * np.array([x, y])
    across, down = (
        gaussian_average(len(nodes), float(t.settings.get("smoothing", 0)) / step)
        for nodes, step in zip((u.x, u.y), u.spacing, strict=True)
    )
    left = down @ np.where(known, measured, caused) @ across.T - caused
    turn = known * np.array([-y, x])
    left = np.where(known, left - left[:, known].mean(axis=1)[:, None, None], 0)
    left -= turn * np.vdot(turn, left) / (np.vdot(turn, turn) + TINY)
    sigma = np.maximum(window / 2 / np.array(u.spacing[::-1]), 1)
    left = ndimage.gaussian_filter(left, sigma, axes=(1, 2))
    return interpolation(t.y, u.y) @ left @ interpolation(t.x, u.x).T
