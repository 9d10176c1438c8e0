"""Vectors at points, from traction in single nodes, against Tikhonov at its best."""

import math
from functools import partial

import numpy as np
from scipy.interpolate import RegularGridInterpolator

import synth
import tfmuq
from synth._truths import balanced
from tfmuq.results import Displacement
from validation import _metrics as metrics
from validation._methods import infer

_GEL = tfmuq.Substrate(young=1e4, poisson=0.3, thickness=math.inf)
_NODES, _SPACING = 51, 1.0  # µm
_SPIKES, _STRESS = 30, 1e3  # Pa
_NOISE = 0.01  # of the largest displacement


def assess_spikes(rng: int) -> dict[str, float]:
    """Return the relative errors of the default method and of Tikhonov's best λ."""
    draw = np.random.default_rng(rng)
    nodes = _SPACING * np.arange(_NODES)
    truth = _spikes(nodes, draw)
    moved = synth.deform_gel(
        synth.GridField(truth, spacing=_SPACING),
        _GEL,
        bounds=((0, 0), (nodes[-1], nodes[-1])),
        spacing=_SPACING,
    )(nodes, nodes[:, None])
    moved += draw.normal(0, _NOISE * metrics.length(moved).max(), moved.shape)
    table = _table(nodes, moved)
    error = partial(metrics.relative_error, truth=truth)

    # λ matters where it rivals the squared compliance of the shortest waves.
    strengths = (
        np.geomspace(0.01, 10, 13) / (_GEL.shear_modulus * np.pi / _SPACING) ** 2
    )
    plain = (
        tfmuq.tikhonov(table, _GEL, prior="identity", strength=s) for s in strengths
    )
    found = infer(table, _GEL, rng=rng)
    at_nodes = RegularGridInterpolator(
        (found.y, found.x),
        np.moveaxis(metrics.stress(found), 0, -1),
        bounds_error=False,
        fill_value=0,
    )((nodes[:, None], nodes))
    return {
        "error": error(np.moveaxis(at_nodes, -1, 0)),
        "tikhonov_error": min(error(metrics.stress(one)) for one in plain),
    }


def _spikes(nodes: np.ndarray, draw: np.random.Generator) -> np.ndarray:
    """Balanced, inward pulls on single nodes of a ring: shape (2, n, n), in Pa."""
    places = nodes + 1j * nodes[:, None] - (1 + 1j) * nodes.mean()
    radius = abs(places) / np.ptp(nodes)
    ring = np.flatnonzero((radius > 0.2) & (radius < 0.33))
    chosen = draw.choice(ring, _SPIKES, replace=False)
    at = places.flat[chosen]
    pulls = -at / abs(at) * _STRESS * draw.lognormal(0, 0.5, _SPIKES)
    stress = np.zeros(places.shape, complex)
    stress.flat[chosen] = balanced(pulls, at, np.ones(_SPIKES))
    return np.array([stress.real, stress.imag])


def _table(nodes: np.ndarray, moved: np.ndarray) -> Displacement:
    unknown, still = np.full(moved[:1].shape, np.nan), np.zeros(1)
    return Displacement(
        x=nodes,
        y=nodes,
        ux=moved[:1],
        uy=moved[1:],
        ux_std=unknown,
        uy_std=unknown,
        valid=np.ones(unknown.shape, bool),
        drift_x=still,
        drift_y=still,
        rotation=still,
        failure=np.array([""]),
        settings={"table_window": 0.0},
    )
