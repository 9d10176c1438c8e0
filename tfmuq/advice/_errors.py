"""An estimate of the error of the paper's method, which needs no truth.

Error bars alone cannot rank windows: a large window gives a smooth map with narrow
ones. So every candidate is held against the most detailed map that the beads give.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from tfmuq.advice._beads import Beads
from tfmuq.advice._pair import Pair
from tfmuq.elasticity import Compliance, Substrate
from tfmuq.elasticity._operator import isotropic_spectrum
from tfmuq.errors import InputError
from tfmuq.results import Traction

_MARGIN = 0.1  # of each side, where no window gives the paper's model a true traction
_NEAR_A_BEAD = 24  # px
_LEAST_RESPONSE = 0.3  # of the surface's; deep beads must not amplify noise without end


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
        errors = found[:, self.scored] - self.traction
        return float(np.sqrt(np.mean(np.sum(errors**2, axis=0))))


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
