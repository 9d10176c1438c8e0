"""Which of the beads that move most the tracker kept."""

import numpy as np
from scipy.spatial import KDTree

from synth import Scene
from tfmuq.results import Displacement
from validation._halves import beads

_APART = 4.0  # bead σ, from any other bead and from the edge, in both images
_FASTEST = 0.01
_TOLERANCE = 1.0  # px, in a bead's place and in its shift


def count_movers(scene: Scene, displacement: Displacement) -> dict[str, int]:
    """Count the fastest separable beads: all, the kept, and the falsely matched."""
    assert scene.tracks is not None
    start, end = (
        places.T / scene.pixel_size
        for places in (scene.tracks.start, scene.tracks.end[0])
    )
    room = _APART * scene.setup.beads.bead_sigma
    last = np.array(scene.reference.shape[::-1]) - 1
    separable = np.ones(len(start), bool)
    for places in start, end:
        separable &= KDTree(places).query(places, [2])[0][:, 0] > room
        separable &= ((places > room) & (places < last - room)).all(axis=1)
    start, move = start[separable], (end - start)[separable]
    distance = np.hypot(*(move - scene.drift[0] / scene.pixel_size).T)
    fastest = np.argsort(-distance)[: int(np.ceil(_FASTEST * len(start)))]

    d, found = displacement, beads(displacement)
    found = found[:4, np.isfinite(found).all(axis=0)].T
    found = (found + np.array([0, 0, d.drift_x[0], d.drift_y[0]])) / scene.pixel_size
    gap, nearest = KDTree(found[:, :2]).query(start[fastest])
    seen = gap < _TOLERANCE
    right = np.hypot(*(found[nearest, 2:] - move[fastest]).T) < _TOLERANCE
    return {
        "movers": len(fastest),
        "movers_kept": int(np.sum(seen & right)),
        "movers_false": int(np.sum(seen & ~right)),
    }
