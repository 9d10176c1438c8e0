"""Signs that a result is not what the experiment meant to measure."""

import numpy as np

from tfmuq.results import Traction

_SIGNIFICANT_SNR = 3
# Single cells and doublets score -0.85 or less; monolayers reach ±0.6 by chance.
_OUTWARD = 0.8


def pushes_outward(traction: Traction) -> bool:
    """Whether the cell seems to push, as it does when the images are swapped.

    One cell or colony pulls towards its centre. Tractions with no such centre, as in
    a monolayer that fills the image, give False whichever way round the images were.
    """
    scores = [
        _outwardness(traction.frame(index))
        for index in np.flatnonzero(traction.failure == "").tolist()
    ]
    return bool(scores) and bool(np.median(scores) > _OUTWARD)


def _outwardness(traction: Traction) -> float:
    """Mean cosine between traction and the way out from its centre, from -1 to 1."""
    weight = np.where(traction.snr[0] > _SIGNIFICANT_SNR, traction.magnitude[0], 0)
    # The outermost nodes also stand in for whatever lies beyond the image.
    weight[[0, -1]] = weight[:, [0, -1]] = 0
    if np.count_nonzero(weight) < 4:
        return 0.0
    position = traction.x + 1j * traction.y[:, None]
    outward = position - np.average(position, weights=weight**2)
    angle = np.angle((traction.tx[0] + 1j * traction.ty[0]) * outward.conj())
    return float(np.average(np.cos(angle), weights=weight**2))
