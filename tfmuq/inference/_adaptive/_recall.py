"""Recovering a model from a result, to start from it or to share it between frames.

Only stored fields are used, so a series that was resumed equals one that was not.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from tfmuq._backend import Array
from tfmuq.inference._adaptive._blur import Blur
from tfmuq.inference._adaptive._lattice import Lattice
from tfmuq.inference._adaptive._prior import Prior
from tfmuq.results import Traction


class Hyperparameters(NamedTuple):
    """The prior apart from its local amplitude. `spacing` and `length` are in µm."""

    spacing: float
    length: float
    order: float
    tension: float

    @classmethod
    def of(cls, traction: Traction) -> Self:
        """Take those typical of the frames, on a lattice fine enough for them all."""
        assert traction.model_spacing is not None
        names = "prior_length", "prior_order", "prior_tension"
        spacing = float(traction.model_spacing.min())
        return cls(spacing, *(typical(traction, name) for name in names))

    def imposed_on(self, prior: Prior) -> Prior:
        blur = Blur(self.length / prior.lattice.spacing, self.order)
        return replace(prior.reshaped(blur), tension=self.tension, fixed=True)


def typical(traction: Traction, name: str) -> float:
    return float(np.median(getattr(traction, name)))


def on_lattice(traction: Traction, name: str, lattice: Lattice) -> Array:
    """Interpolate a map of the first frame, and continue it beyond its edges."""
    x, y = (
        (wanted - nodes[0]) / (nodes[1] - nodes[0])
        for wanted, nodes in zip(lattice.nodes, (traction.x, traction.y), strict=True)
    )
    index = np.meshgrid(y, x, indexing="ij")
    field = getattr(traction, name)[0]
    return lattice.xp.asarray(
        ndimage.map_coordinates(field, index, order=1, mode="nearest")
    )


def recalled_prior(traction: Traction, lattice: Lattice) -> Prior:
    """Return the prior of a result of one frame."""
    learnt = Hyperparameters.of(traction)
    ratio = learnt.spacing / lattice.spacing
    log_variance = 2 * np.log(ratio * on_lattice(traction, "prior_scale", lattice))
    blur = Blur(learnt.length / lattice.spacing, learnt.order)
    prior = Prior(lattice, log_variance, blur, learnt.tension, recalled=True)
    return prior.reshaped(blur)
