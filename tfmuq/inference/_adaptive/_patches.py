"""Where a coarse fit shows traction, and so where a finer one is worth its cost."""

import numpy as np
from scipy import ndimage

from tfmuq._backend import download
from tfmuq.inference._adaptive._fit import Fit
from tfmuq.inference._adaptive._lattice import PADDING

_CLEAR = 2.0  # the mean's power over its variance; noise alone gives about 0.5
_FAINTEST = 0.02  # of the peak; fainter traction stays on the coarse lattice
_FEWEST_POINTS = 30
_MARGIN = 4  # nodes of bare gel around a patch, which show its far field
_WORTHWHILE = 0.85  # of the nodes that one lattice would have, at most


def shows_traction(fit: Fit) -> bool:
    return bool(fit.signal.max() > _CLEAR)


def main_fit(fits: list[Fit]) -> Fit:
    """Of a whole fit and then its patches, return the fine one with the most force."""
    return max(fits[1:] or fits, key=lambda fit: fit.force)


def patches_of(fit: Fit, finest: float) -> list[np.ndarray]:
    """Return separate bounds around all clear traction, or none if they save little.

    `finest` is the spacing, in µm, that they will be refined to.
    """
    lattice = fit.lattice
    power = download(fit.power)
    pulls = (download(fit.signal) > _CLEAR) & (power > _FAINTEST**2 * power.max())
    covered = ndimage.maximum_filter(pulls, 2 * _MARGIN + 1)
    while True:
        boxes = ndimage.find_objects(ndimage.label(covered)[0])
        if all(covered[box].all() for box in boxes):
            break
        for box in boxes:
            covered[box] = True
    x, y = lattice.nodes
    corners = [[(x[across][i], y[down][i]) for i in (0, -1)] for down, across in boxes]
    patches = [np.clip(box, *lattice.bounds) for box in corners]
    nodes = [
        np.prod(np.ptp(box, axis=0) / finest + PADDING)
        for box in (lattice.bounds, *patches)
    ]
    cost = (np.prod(lattice.shape) + sum(nodes[1:])) / nodes[0]
    fewest = min((len(fit.data.within(box)) for box in patches), default=0)
    return patches if cost < _WORTHWHILE and fewest >= _FEWEST_POINTS else []
