"""Each candidate's traction, and an estimate of its error that needs no truth.

Error bars alone cannot rank windows: a large window gives a smooth map with narrow
ones. So every candidate is held against the most detailed map that the beads give.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from tfmuq.advice._beads import MOST_BEADS, Beads
from tfmuq.advice._pair import Pair
from tfmuq.advice._spectra import traction_spectra
from tfmuq.elasticity import Compliance, Substrate
from tfmuq.elasticity._operator import isotropic_spectrum
from tfmuq.errors import InputError
from tfmuq.results import Displacement, Traction

_MARGIN = 0.1  # of each side, where no window gives the paper's model a true traction
_NEAR_A_BEAD = 24  # px
_LEAST_RESPONSE = 0.3  # of the surface's; deep beads must not amplify noise without end
_DETAIL_AT_LIMIT = 0.4  # of the posterior's variance, in the grid's last half octave


def traction_at(traction: Traction, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Interpolate the mean to the nodes `x` by `y` (µm), as (2, ny, nx) in Pa.

    Beyond its own grid it keeps the value at the edge.
    """
    rows, columns = (
        np.interp(wanted, nodes, np.arange(len(nodes)))
        for wanted, nodes in [(y, traction.y), (x, traction.x)]
    )
    index = np.meshgrid(rows, columns, indexing="ij")
    parts = traction.tx[0], traction.ty[0]
    return np.array([ndimage.map_coordinates(t, index, mode="nearest") for t in parts])


@dataclass(frozen=True, eq=False)
class Yardstick:
    """The traction that the single beads imply, to judge the paper's method by.

    It is not regularised, but its noise adds the same to every candidate's distance.
    `traction` is in Pa, at those of the nodes `x` by `y` (µm) that are `scored`.
    """

    x: np.ndarray
    y: np.ndarray
    scored: np.ndarray
    traction: np.ndarray

    @classmethod
    def of(cls, pair: Pair, gel: Substrate) -> Self | None:
        """Return None if the beads cannot be followed."""
        kept = {k: v for k, v in pair.options.items() if k in ("pixel_size", "align")}
        followed = replace(pair, method="adaptive", options=kept)
        try:
            u = followed.measure(followed.usual)
        except InputError:
            return None
        pixel_size, beads = kept["pixel_size"], Beads.of(u)
        x, y, implied = _implied_traction(beads, u.rotation[0], pixel_size, gel)
        nodes = np.stack(np.meshgrid(x, y), axis=-1)
        scored = KDTree(beads.places.T).query(nodes)[0] < _NEAR_A_BEAD
        scored &= np.all(abs(nodes / beads.shape[::-1] - 0.5) < 0.5 - _MARGIN, axis=-1)
        if not scored.any():
            return None
        return cls(pixel_size * x, pixel_size * y, scored, implied[:, scored])

    def error(self, traction: Traction) -> float:
        """Return the RMS distance, in Pa."""
        found = traction_at(traction, self.x, self.y)
        return _rms(found[:, self.scored] - self.traction)


def _implied_traction(
    beads: Beads, turn: float, pixel_size: float, gel: Substrate
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return x and y in px, and traction (2, ny, nx) in Pa, by plain division."""
    x, y = beads.places
    warp = replace(beads, shifts=beads.shifts - turn * np.array([-y, x])).field()
    x, y = (nodes[1:-2] for nodes in warp.nodes)
    u = pixel_size * warp.at(np.reshape(np.meshgrid(x, y), (2, -1)))
    # Mirrored, so that opposite edges meet without a jump.
    u = np.pad(
        u.reshape(2, len(y), -1), [(0, 0), (0, len(y)), (0, len(x))], "symmetric"
    )
    surface = gel.at_depth(0)

    def stiffnesses(k: np.ndarray) -> list[np.ndarray]:
        pairs = zip(gel.compliances(k), surface.compliances(k), strict=True)
        return [1 / np.maximum(own, _LEAST_RESPONSE * top) for own, top in pairs]

    step = pixel_size * warp.spacing / (2 * np.pi)
    kx, ky = (
        np.fft.rfftfreq(2 * len(x), step),
        np.fft.fftfreq(2 * len(y), step)[:, None],
    )
    inverse = Compliance(isotropic_spectrum(stiffnesses, kx**2, ky**2, kx * ky))
    return x, y, inverse.forward(u)[:, : len(y), : len(x)]


def adaptive_tractions(
    pair: Pair,
    displacements: Mapping[int, Displacement],
    invert: Callable[[int], Traction | None],
) -> dict[int, Traction]:
    """Invert the windows in order, but only those that could give another answer.

    The method fits beads and not windows. So a window takes an earlier one's traction
    if it followed the same beads, and its grid neither hides nor frees any detail.
    """
    tractions: dict[int, Traction] = {}
    for window, u in displacements.items():
        finest = pair.node_spacing(window, u) * float(u.settings["pixel_size"])
        alike = (
            traction
            for other, traction in tractions.items()
            if _grid_suits(traction, finest)
            and Beads.of(u).agree_with(Beads.of(displacements[other]))
        )
        if found := next(alike, None) or invert(window):
            tractions[window] = found
    return tractions


def _grid_suits(traction: Traction, finest: float) -> bool:
    """Whether the fit would be the same if it could refine to `finest` µm."""
    limit, used = max(traction.spacing), _model_spacing(traction)
    if finest > 1.1 * used:
        return False
    if finest > 0.9 * limit or used > 1.1 * limit:
        return True
    _, power, _ = traction_spectra(traction)
    return bool(power[-2:].sum() < _DETAIL_AT_LIMIT * np.mean(traction.std**2))


def adaptive_errors(
    displacements: Mapping[int, Displacement], tractions: Mapping[int, Traction]
) -> dict[int, float]:
    """Return RMS errors (Pa), as the most detailed posterior expects them to be."""
    counts = {window: len(Beads.of(displacements[window]).std) for window in tractions}
    complete = [w for w in counts if counts[w] > MOST_BEADS * max(counts.values())]
    best = min((tractions[window] for window in complete), key=_model_spacing)
    # Only where every candidate has nodes.
    seen_x, seen_y = (
        (nodes >= max(a[0] for a in axes)) & (nodes <= min(a[-1] for a in axes))
        for nodes, axes in [
            (best.x, [t.x for t in tractions.values()]),
            (best.y, [t.y for t in tractions.values()]),
        ]
    )
    x, y = best.x[seen_x], best.y[seen_y]
    mean, spread = traction_at(best, x, y), _rms(best.std[:, seen_y][..., seen_x])
    return {
        window: float(np.hypot(spread, _rms(traction_at(traction, x, y) - mean)))
        for window, traction in tractions.items()
    }


def _model_spacing(traction: Traction) -> float:
    assert traction.model_spacing is not None
    return float(traction.model_spacing[0])


def _rms(vectors: np.ndarray) -> float:
    """Of their length; components come first."""
    return float(np.sqrt(np.mean(np.sum(vectors**2, axis=0))))
