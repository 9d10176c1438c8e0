"""Known adhesions, warped into a bare part of a real loaded image."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

import synth
from validation import _metrics as metrics
from validation._maps import Maps
from validation._methods import Analysis, Pair, analyse
from validation._truth import Load

_PIXEL = 0.13  # µm; with larger pixels, the adhesions and the smoothing grow alike
_SMOOTHING = 2.0  # µm
_RADIUS, _SIDE = 0.09, 0.24  # of the image's shorter side: the cell, and its plot
_STRESS = 0.1  # of the modulus; much more could not be warped
_QUIET = 0.25  # the real traction's RMS on the plot, over that of the adhesions


class Planted(NamedTuple):
    """Maps of the plot at `x` by `y` µm: at the nodes, and at `smoothing` µm."""

    x: np.ndarray
    y: np.ndarray
    nodes: Maps
    smoothed: Maps
    smoothing: float


def plant(pair: Pair, whole: Analysis, rng: int) -> Planted | None:
    """Return None if the real traction is nowhere weak enough to be neglected."""
    scale = max(1, pair.pixel_size / _PIXEL)
    short = pair.pixel_size * min(pair.reference.shape)
    cell = synth.scene(
        "focal_adhesions",
        size=pair.reference.shape,
        pixel_size=pair.pixel_size,
        substrate=pair.substrate,
        n_adhesions=10,
        adhesion_length=3 * scale,
        adhesion_width=scale,
        radius=max(_RADIUS * short, 1),
        stress=_STRESS * pair.substrate.young,
        stress_spread=0.4,
        density=0.0,
        rng=rng,
    )
    load, side = Load.under(cell, whole.traction), _SIDE * short
    place, real = _quietest(whole, side)
    if real > _QUIET * np.sqrt(np.sum(load.stress**2) * load.tile) / side:
        return None

    offset = place - pair.pixel_size * (np.array(pair.reference.shape[::-1]) - 1) / 2
    dx, dy = offset + _motion_at(whole, place)
    warped = synth.from_displacement(
        lambda x, y: cell.displacement(x - dx, y - dy),
        image=pair.deformed,
        pixel_size=pair.pixel_size,
    )
    t = analyse(replace(pair, deformed=warped.deformed[0]), "adaptive", rng).traction
    columns, rows = abs(t.x - place[0]) < side / 2, abs(t.y - place[1]) < side / 2
    centred = replace(t, x=t.x - offset[0], y=t.y - offset[1])
    nodes, smoothed = (
        Maps(*(field[:, rows][..., columns] for field in maps))
        for maps in (
            Maps.at_nodes(cell, centred),
            Maps.smoothed(load, centred, _SMOOTHING * scale),
        )
    )
    return Planted(t.x[columns], t.y[rows], nodes, smoothed, _SMOOTHING * scale)


def _quietest(whole: Analysis, side: float) -> tuple[np.ndarray, float]:
    """Return the centre (µm) of the square of least traction and σ, and its RMS |t|."""
    t = whole.traction
    size = np.ceil(side / np.array(t.spacing[::-1])).astype(int)
    power, doubt = (
        ndimage.uniform_filter(metrics.length(field).astype(float) ** 2, size)
        for field in (metrics.stress(t), metrics.stress_std(t))
    )
    down, across = (abs(v - v.mean()) < (np.ptp(v) - side) / 2 for v in (t.y, t.x))
    cost = np.where(np.outer(down, across), power + doubt, np.inf)
    row, column = np.unravel_index(cost.argmin(), cost.shape)
    return np.array([t.x[column], t.y[row]]), float(np.sqrt(abs(power[row, column])))


def _motion_at(whole: Analysis, place: np.ndarray) -> np.ndarray:
    """How far the loaded image shows `place` from where the reference does, in µm."""
    d = whole.displacement
    motion = metrics.motion(d)
    distance = np.hypot(d.x - place[0], d.y[:, None] - place[1])
    nearest = np.where(np.isnan(motion[0]), np.inf, distance).argmin()
    return motion.reshape(2, -1)[:, nearest]
