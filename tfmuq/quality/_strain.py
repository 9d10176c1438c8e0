"""The largest change of length in the gel's surface, which should stay small."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.fft
from scipy.spatial import KDTree

from tfmuq.elasticity import Compliance, Substrate
from tfmuq.quality._finding import Finding
from tfmuq.results import Displacement, Traction

_MOST_STRAIN = 0.2
_NOISE_PEAK = 8  # the most strain that white noise gives, in its median deviations
_NEIGHBOURS, _ERRORS = 10, 3  # beads in a plane; its standard errors that are noise
_RIM = 2  # nodes, at which a monolayer's traction is cut off and so seems to strain


class Strain(NamedTuple):
    """The best estimate, and how much of it noise cannot explain."""

    value: float
    least: float


def strain_findings(u: Displacement, t: Traction | None) -> Iterator[Finding]:
    """Every measurement averages over some length, so the largest is the nearest."""
    inferred = _of_posterior(t) if t is not None and "young" in t.settings else None
    estimates = [e for e in (_of_vectors(u), _of_beads(u), inferred) if e is not None]
    if not estimates:
        return
    value, least = np.max(estimates, axis=0)
    found = f"The gel is stretched or squeezed by up to {value:.1%}"
    if inferred is None or float(t.settings.get("smoothing", 0) if t else 0):
        found += " (more at adhesions that are finer than this map)"
    remedy = ""
    if least > _MOST_STRAIN:
        found += ", too much for the linear elasticity that traction is computed with"
        remedy = "Treat the peak tractions as rough, and use a stiffer gel next time."
    elif value > _MOST_STRAIN:
        found += f", but noise could account for what exceeds {_MOST_STRAIN:.0%}"
    yield Finding.of("strain", value, "fraction", f"{found}.", remedy)


def _stretches(along_x: np.ndarray, along_y: np.ndarray) -> np.ndarray:
    """Split the slopes of ux + i·uy into a swelling and a shear, without the turn."""
    shear = (along_x + 1j * along_y) / 2
    return np.array([abs(1 + (along_x - 1j * along_y) / 2) - 1, shear.real, shear.imag])


def _principal(stretches: np.ndarray) -> np.ndarray:
    return abs(stretches[0]) + np.hypot(*stretches[1:])


def _of_posterior(t: Traction) -> Strain | None:
    """Of the mean: the largest spike of a draw can be three times the truth."""
    ny, nx = len(t.y), len(t.x)
    if min(ny, nx) <= 2 * _RIM:
        return None
    # A load's strain dies out as 1/r², so a little padding keeps its images away.
    shape = tuple(scipy.fft.next_fast_len(n + n // 4 + 8, real=True) for n in (ny, nx))
    surface = Substrate.from_settings(t.settings).at_depth(0)
    response = Compliance.on_grid(surface, (shape[0], shape[1]), t.spacing).spectrum
    kx = 2 * np.pi * scipy.fft.rfftfreq(shape[1], t.spacing[0])
    ky = 2 * np.pi * scipy.fft.fftfreq(shape[0], t.spacing[1])[:, None]
    modes = (response * scipy.fft.rfft2([t.tx[0], t.ty[0]], shape)).sum(axis=1)
    slopes = scipy.fft.irfft2([1j * kx * modes, 1j * ky * modes], shape)
    slopes = slopes[..., _RIM : ny - _RIM, _RIM : nx - _RIM]
    strain = _principal(_stretches(*(slopes[:, 0] + 1j * slopes[:, 1]))).max()
    return Strain(strain, strain)


def _of_beads(u: Displacement) -> Strain | None:
    """From a plane through each bead and its neighbours, less that plane's error.

    A false bead tilts a plane, but raises its error by more.
    """
    if u.bead_x is None:
        return None
    names = "x", "y", "ux", "uy", "std"
    beads = np.array([getattr(u, f"bead_{name}")[0] for name in names], float)
    x, y, ux, uy, std = beads[:, np.isfinite(beads).all(axis=0)]
    if len(x) < _NEIGHBOURS:
        return None
    places = np.column_stack([x, y])
    near = KDTree(places).query(places, _NEIGHBOURS)[1]
    weights = std[near] ** -2
    arms, shifts = (
        np.sqrt(weights) * (v - np.average(v, 1, weights, keepdims=True))
        for v in ((x + 1j * y)[near], (ux + 1j * uy)[near])
    )
    terms = np.stack([arms.real, arms.imag], axis=-1)
    inverse = np.linalg.pinv(terms.mT @ terms, hermitian=True)
    slopes = inverse @ terms.mT @ shifts[..., None]
    misfit = np.sum(abs(shifts - (terms @ slopes)[..., 0]) ** 2, axis=1)
    variance = misfit / (2 * (_NEIGHBOURS - 3)) * np.trace(inverse, axis1=1, axis2=2)
    strain = _principal(_stretches(*slopes[..., 0].T)) - _ERRORS * np.sqrt(variance)
    least = float(strain.max(initial=0))
    return Strain(least, least)


def _of_vectors(u: Displacement) -> Strain | None:
    shift = np.where(u.valid[0], u.ux[0] + 1j * u.uy[0], np.nan)
    raw = _stretches(
        (shift[1:-1, 2:] - shift[1:-1, :-2]) / (2 * u.spacing[0]),
        (shift[2:, 1:-1] - shift[:-2, 1:-1]) / (2 * u.spacing[1]),
    )
    known = np.isfinite(raw[0])
    if not known[1:-1, 1:-1].any():
        return None
    raw = np.where(known, raw, 0)
    # A false vector spoils only its nearest neighbours, which a median outvotes.
    parts = _median_of_three(_median_of_three(raw).swapaxes(1, 2)).swapaxes(1, 2)
    scatter = (raw[:, 1:-1, 1:-1] - parts)[:, known[1:-1, 1:-1]]
    strain = _principal(parts).max()
    return Strain(strain, strain - _NOISE_PEAK * np.median(abs(scatter)))


def _median_of_three(maps: np.ndarray) -> np.ndarray:
    left, middle, right = maps[..., :-2], maps[..., 1:-1], maps[..., 2:]
    return np.clip(middle, np.minimum(left, right), np.maximum(left, right))
