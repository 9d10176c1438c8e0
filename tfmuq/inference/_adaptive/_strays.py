"""Beads that a cell has swallowed and carries along, among others that follow the gel.

Where the gel is calm they stand out one by one. Over an adhesion they do not, so there
each bead is corrected, and doubted, by the chance that it is one of them.
"""

from collections.abc import Callable

import numpy as np

from tfmuq._backend import Array

COMMON = 0.1  # a share of strays that chance and coarse lattices do not reach
_MAJORITY = 0.7
_LEAST_SCATTER = 0.03  # of their squared shift
_STEPS = 4


def stray_motion(
    errors: Array, variance: Array, outlying: Array, around: Callable[[Array], Array]
) -> tuple[Array, Array] | None:
    """Return each point's expected own motion (2, n) and its variance (n,), if any.

    Parameters
    ----------
    errors, variance : shape (2, n) and (n,)
        Each point's departure from what the others predict, and the variance of that.
    outlying : bool, shape (n,)
        Which points are clearly off.
    around : callable
        Averages values (..., n) over each point's neighbours.
    """
    chance = 1.0 * outlying
    if around(chance).max() < 2 * COMMON:
        return None
    for _ in range(_STEPS):
        # Points that cannot be told from strays say little of how common those are.
        clear = 1 / (variance + np.median(variance))
        sums = np.vstack([1 + 0 * chance, chance, chance * errors]) * clear
        total, strays, *moved = around(sums)
        share = np.clip(strays / total, 1e-3, 0.5)
        shift = np.stack(moved) / (strays + 1e-300)
        gap = ((errors - shift) ** 2).sum(axis=0)
        scatter = around(chance * clear * gap) / (2 * strays + 1e-300)
        scatter += _LEAST_SCATTER * (shift**2).sum(axis=0)
        wider = variance + scatter
        evidence = ((errors**2).sum(axis=0) / variance - gap / wider) / 2
        odds = np.log(share / (1 - share) * variance / wider) + evidence
        chance = (1 + np.tanh(odds / 2)) / 2
    chance *= np.clip(share / COMMON - 1, 0, 1)
    # What most beads do is the gel's own motion.
    chance *= np.clip((_MAJORITY - around(chance)) / COMMON, 0, 1)
    doubt = chance * scatter + chance * (1 - chance) * (shift**2).sum(axis=0) / 2
    return chance * shift, doubt
